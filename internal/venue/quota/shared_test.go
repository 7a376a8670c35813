package quota

import (
	"context"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gofrs/flock"
)

func TestADownloadAndAGatewayThatStartsLaterShareOneBudget(t *testing.T) {
	for name, c := range map[string]struct {
		limits  Limits
		pollGap time.Duration
		spare   bool // polls leave the download some calls
	}{
		"a minute's limit": {standard, 1800 * time.Millisecond, true},
		"a second's limit": {Limits{PerSecond: 3}, time.Second, true},
		"both":             {Limits{PerSecond: 2, PerMinute: 120}, time.Second, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				o := Options{Limits: c.limits, File: filepath.Join(t.TempDir(), "calls")}
				ctx, cancel := context.WithTimeout(t.Context(), 150*time.Second)
				defer cancel()
				var mu sync.Mutex
				var arrivals []time.Time
				latency := rand.New(rand.NewPCG(1, 0))
				call := func() error {
					mu.Lock()
					delay := time.Duration(latency.IntN(300)) * time.Millisecond
					mu.Unlock()
					time.Sleep(delay)
					mu.Lock()
					defer mu.Unlock()
					arrivals = append(arrivals, time.Now())
					return nil
				}

				var processes sync.WaitGroup
				var downloadedAt time.Time
				download := open(t, o)
				processes.Go(func() {
					for download.Do(ForBulk(ctx), call) == nil {
						downloadedAt = time.Now()
					}
				})
				time.Sleep(70 * time.Second)
				gateway := open(t, o)
				polls := 0
				for due := time.Now(); gateway.Do(ForPoll(ctx), call) == nil; due = time.Now() {
					if waited := time.Since(due); waited > 3*time.Second {
						t.Errorf("poll %d waited %v", polls, waited)
					}
					polls++
					time.Sleep(time.Until(due.Add(c.pollGap)))
				}
				processes.Wait()

				if want := int(80*time.Second/c.pollGap) * 3 / 4; polls < want {
					t.Errorf("%d polls, want at least %d", polls, want)
				}
				if idle := time.Since(downloadedAt); c.spare && idle > 15*time.Second {
					t.Errorf("the download got no call in the last %v", idle)
				}
				for window, limit := range map[time.Duration]int{time.Second: c.limits.PerSecond, time.Minute: c.limits.PerMinute} {
					for i := limit; limit > 0 && i < len(arrivals); i++ {
						if took := arrivals[i].Sub(arrivals[i-limit]); took <= window {
							t.Fatalf("%d calls arrived within %v", limit+1, took)
						}
					}
				}
			})
		})
	}
}

func TestBulkCallsLeaveHalfOfTheDay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := Options{Limits: Limits{PerDay: 10}, File: filepath.Join(t.TempDir(), "calls")}
		gateway := open(t, o)
		download := open(t, o)
		spend(t, gateway, 2)
		calls := 0
		var err error
		for err == nil {
			err = download.Do(ForBulk(t.Context()), func() error { calls++; return nil })
		}
		spend(t, gateway, 1)
		if left := gateway.Left().PerDay; calls != 3 || left != 4 || !errors.Is(err, ErrSpent) {
			t.Errorf("%d bulk calls ended with %v, and %d are left", calls, err, left)
		}
	})
}

func TestARefusalPausesOtherProcesses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := Options{File: filepath.Join(t.TempDir(), "calls")}
		gateway := open(t, o)
		_ = open(t, o).Do(t.Context(), func() error { return &Exceeded{} })
		start := time.Now()
		spend(t, gateway, 1)
		if waited := time.Since(start); waited != pauseMin {
			t.Errorf("the call waited %v", waited)
		}
	})
}

func TestAProcessThatIsStoppedWithTheLockStopsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := Options{Limits: standard, File: filepath.Join(t.TempDir(), "calls")}
		stopped := flock.New(o.File + lockSuffix)
		if err := stopped.Lock(); err != nil {
			t.Fatal(err)
		}
		defer stopped.Close()
		spend(t, open(t, o), 1)
		if left := open(t, o).Left().PerDay; left != standard.PerDay-1 {
			t.Errorf("%d calls are left", left)
		}
	})
}
