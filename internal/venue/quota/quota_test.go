package quota

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var standard = Limits{PerSecond: 5, PerMinute: 50, PerDay: 5000}

func open(t *testing.T, o Options) *Budget {
	t.Helper()
	b, err := Open(o)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func spend(t *testing.T, b *Budget, calls int) {
	t.Helper()
	for range calls {
		if err := b.Do(t.Context(), func() error { return nil }); err != nil {
			t.Fatal(err)
		}
	}
}

func TestNoWindowIsBreachedWhateverTheLatency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := open(t, Options{Limits: Limits{PerSecond: 5, PerMinute: 50, PerDay: 600}})
		var mu sync.Mutex
		var arrivals []time.Time
		var callers sync.WaitGroup
		start := time.Now()
		for seed := range uint64(12) {
			callers.Go(func() {
				r := rand.New(rand.NewPCG(seed, 0))
				call := func() error {
					time.Sleep(time.Duration(r.IntN(1500)) * time.Millisecond)
					mu.Lock()
					defer mu.Unlock()
					arrivals = append(arrivals, time.Now())
					return nil
				}
				for err := error(nil); err == nil; {
					err = b.Do(t.Context(), call)
				}
			})
		}
		callers.Wait()
		if len(arrivals) != 600 || time.Since(start) > 13*time.Minute {
			t.Errorf("%d calls took %v, want 600 in about 12 minutes", len(arrivals), time.Since(start))
		}
		for window, limit := range map[time.Duration]int{time.Second: 5, time.Minute: 50} {
			for i, at := range arrivals[limit:] {
				if took := at.Sub(arrivals[i]); took <= window {
					t.Fatalf("%d calls arrived within %v", limit+1, took)
				}
			}
		}
	})
}

func TestTheDaySlidesAndSurvivesRestarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := Options{Limits: Limits{PerDay: 10}, File: filepath.Join(t.TempDir(), "new", "calls")}
		spend(t, open(t, o), 4)
		time.Sleep(12 * time.Hour)
		spend(t, open(t, o), 6)
		if err := open(t, o).Do(t.Context(), nil); !errors.Is(err, ErrSpent) {
			t.Errorf("the 11th call gave %v", err)
		}
		time.Sleep(12 * time.Hour)
		if left := open(t, o).Left().PerDay; left != 4 {
			t.Errorf("%d calls are left a day after the first 4", left)
		}
	})
}

func TestACallIsOnDiskBeforeItIsMade(t *testing.T) {
	o := Options{Limits: standard, File: filepath.Join(t.TempDir(), "calls")}
	_ = open(t, o).Do(t.Context(), func() error {
		if left := open(t, o).Left().PerDay; left != 4999 {
			t.Errorf("a process started now would have %d calls", left)
		}
		return nil
	})
}

func TestTheMinuteSurvivesARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, start := Options{Limits: standard, File: filepath.Join(t.TempDir(), "calls")}, time.Now()
		spend(t, open(t, o), 50)
		spend(t, open(t, o), 1)
		if took := time.Since(start); took <= time.Minute {
			t.Errorf("51 calls took %v", took)
		}
	})
}

func TestATornFileKeepsItsWholeStamps(t *testing.T) {
	o := Options{Limits: Limits{PerDay: 10}, File: filepath.Join(t.TempDir(), "calls")}
	spend(t, open(t, o), 3)
	if err := os.Truncate(o.File, 2*stampSize+3); err != nil {
		t.Fatal(err)
	}
	spend(t, open(t, o), 2)
	if left := open(t, o).Left().PerDay; left != 6 {
		t.Errorf("%d calls are left, want 6", left)
	}
}

func TestAFailingDiskStopsNoCallAndLosesNoCount(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "venue")
	o := Options{Limits: Limits{PerDay: 10}, File: filepath.Join(folder, "calls")}
	b := open(t, o)
	if err := os.WriteFile(folder, nil, 0o600); err != nil { // in the folder's way
		t.Fatal(err)
	}
	spend(t, b, 2)
	if err := os.Remove(folder); err != nil {
		t.Fatal(err)
	}
	spend(t, b, 1)
	if left := open(t, o).Left().PerDay; left != 7 {
		t.Errorf("%d calls are left, want 7", left)
	}
}

func TestAClockStepOpensNoWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var step time.Duration
		b, start := open(t, Options{Limits: standard, Now: func() time.Time { return time.Now().Add(step) }}), time.Now()
		spend(t, b, 50)
		step = time.Hour
		spend(t, b, 1)
		if took := time.Since(start); took <= time.Minute {
			t.Errorf("51 calls took %v", took)
		}
	})
}

func TestARefusalPausesEveryCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := open(t, Options{Limits: standard})
		var pauses []time.Duration
		for _, reply := range []error{&Exceeded{}, &Exceeded{}, nil, &Exceeded{}, &Exceeded{RetryAfter: 2 * time.Hour}} {
			want, start := b.Paused(), time.Now()
			_ = b.Do(t.Context(), func() error { return reply })
			if waited := time.Since(start); waited != want {
				t.Errorf("waited %v in a pause of %v", waited, want)
			}
			pauses = append(pauses, b.Paused())
		}
		if want := []time.Duration{pauseMin, 4 * pauseMin, 0, 16 * pauseMin, 2 * time.Hour}; !slices.Equal(pauses, want) {
			t.Errorf("paused for %v, want %v", pauses, want)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if _, ok := errors.AsType[*Exceeded](b.Do(ctx, nil)); !ok || ctx.Err() != nil {
			t.Error("a caller that cannot outwait the pause was not told at once")
		}
		time.Sleep(4 * time.Hour)
		_ = b.Do(t.Context(), func() error { return &Exceeded{} })
		if b.Paused() != pauseMin {
			t.Errorf("a refusal after a quiet spell paused for %v", b.Paused())
		}
	})
}

func TestAPauseAndItsGrowthSurviveRestarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := Options{Limits: standard, File: filepath.Join(t.TempDir(), "calls")}
		for _, want := range []time.Duration{pauseMin, 4 * pauseMin, 16 * pauseMin} {
			_ = open(t, o).Do(t.Context(), func() error { return &Exceeded{} })
			time.Sleep(time.Second)
			if got := open(t, o).Paused(); got != want-time.Second {
				t.Errorf("a second into a pause of %v, a restart has %v left", want, got)
			}
		}
	})
}

func TestNoDayHasAFourthBreach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := Options{Limits: standard, File: filepath.Join(t.TempDir(), "calls")}
		for range 2 {
			start, breaches := time.Now(), 0
			for ; time.Since(start) < 10*time.Hour; time.Sleep(90 * time.Minute) {
				if b := open(t, o); b.Paused() == 0 {
					_ = b.Do(t.Context(), func() error { breaches++; return &Exceeded{Breach: true} })
				}
			}
			if breaches != 3 {
				t.Errorf("%d breaches in a day, want 3", breaches)
			}
			time.Sleep(day - time.Since(start))
		}
	})
}

func TestACallerThatGivesUpSpendsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := open(t, Options{Limits: standard})
		spend(t, b, 5)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second/2)
		defer cancel()
		if err := b.Do(ctx, nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		if left, want := b.Left(), (Limits{0, 45, 4995}); left != want {
			t.Errorf("left %v, want %v", left, want)
		}
	})
}

func TestPaceLastsTheSessionDayAfterDay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const session, reserve = 375 * time.Minute, 100
		b := open(t, Options{Limits: Limits{PerDay: 500}})
		for n := range 3 {
			calls, end := 0, time.Now().Add(session)
			for time.Now().Before(end) {
				wait, ok := b.Pace(time.Until(end), reserve)
				if ok {
					spend(t, b, 1)
					calls++
				}
				if left := b.Left().PerDay; wait > 3*time.Minute || left < reserve {
					t.Fatalf("day %d: a wait of %v with %d calls left", n, wait, left)
				}
				time.Sleep(max(wait, time.Second))
			}
			if calls < 390 {
				t.Errorf("day %d: only %d of 400 calls were used", n, calls)
			}
			time.Sleep(day - session)
		}
	})
}
