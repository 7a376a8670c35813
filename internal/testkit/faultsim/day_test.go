package faultsim

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/testkit/memnet"
	"github.com/tickmux/tickmux/market"
)

var (
	firstSeed = flag.Uint64("seed", 0, "run the day of this seed; with -seeds, start from it")
	seedCount = flag.Uint64("seeds", 0, "how many days to run")
)

const quickBatch = 30

func TestSeededDays(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(400)) // the heap is small, so collecting would take a fifth of the time
	first, count := max(*firstSeed, 1), *seedCount
	if count == 0 {
		if count = quickBatch; *firstSeed != 0 {
			count = 1
		}
	}
	days, met := uint64(0), tally{}
	for seed := first; seed < first+count; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			days++
			synctest.Test(t, func(t *testing.T) { runDay(t, newScript(seed), met, count == 1) })
		})
	}
	t.Log(met)
	for _, what := range []string{"upstream", "restart", "unsubscribed", "store", "too_slow", "backfill", "polled", "late", "set_aside"} {
		if met[what] == 0 && days >= quickBatch {
			t.Errorf("%q never came about in %d days, so the faults have lost their bite", what, days)
		}
	}
}

// tally counts the gaps, flags and cuts that came about, by their names in the protocol.
type tally map[string]uint64

func (met tally) add(entries []series.Entry) {
	for _, e := range entries {
		if e.IsGap() {
			met[string(e.Reason)]++
		}
		for flag := range e.Flags.Names() {
			met[flag]++
		}
	}
}

// day is one run. Only the test's own goroutine acts on it.
type day struct {
	*testing.T
	*script
	random  *rand.Rand // of the market
	clock   clock
	network *memnet.Network
	met     tally

	venues     *venues
	gateway    *gateway
	strategies [strategyCount]*strategy
	tapes      []*tape // of every stream that there has been
	bursts     []span
}

func runDay(t *testing.T, s *script, met tally, verbose bool) {
	defer func() {
		if t.Failed() || verbose {
			t.Logf("go test ./internal/testkit/faultsim -seed %d -v\n%v", s.seed, s)
		}
	}()
	time.Sleep(time.Until(dayStart))
	d := &day{T: t, script: s, random: rand.New(rand.NewPCG(s.seed, 1)), network: memnet.New(), met: met}
	goroutines, files := runtime.NumGoroutine(), openFiles(t)

	d.venues = newVenues(d)
	d.gateway = newGateway(d, verbose)
	for i := range d.strategies {
		d.strategies[i] = &strategy{day: d, name: fmt.Sprint("strategy", i)}
	}
	d.live()
	d.venues.close()
	d.checkRecording()
	d.checkQuotas()

	synctest.Wait()
	if n := runtime.NumGoroutine() - goroutines; n > 0 {
		t.Errorf("%d goroutines are left", n)
	}
	if n := d.network.Open(); n != 0 {
		t.Errorf("%d ends of connections are left open", n)
	}
	if n := openFiles(t) - files; n > 0 {
		t.Errorf("%d files are left open", n)
	}
}

func (d *day) live() {
	d.gateway.start()
	// Every symbol is seen before its first trade, so that all its volume is owed.
	auditor := &strategy{day: d, name: "auditor"}
	auditor.follow(everything)
	d.quietFor(3 * time.Second)
	auditor.quit()

	for _, step := range d.steps {
		d.tradeUntil(step.at)
		step.do(d)
	}
	d.tradeUntil(calmEnd)
	d.checkSubscriptions()

	// A gap is published when it ends, so every symbol is held once more.
	auditor.follow(everything)
	d.tradeUntil(dayEnd)
	d.quietFor(5 * time.Second)
	d.closeEveryBar(auditor)

	d.gateway.stop()
	synctest.Wait()
	for _, s := range append(d.strategies[:], auditor) {
		for _, t := range s.open {
			t.toTheEnd = true
		}
		s.quit()
	}
}

func (d *day) tradeUntil(at time.Duration) {
	for d.clock.elapsed() < at {
		d.venues.move()
		time.Sleep(min(at-d.clock.elapsed(), time.Duration(1+d.random.IntN(1500))*time.Millisecond))
	}
}

func (d *day) quietFor(length time.Duration) {
	for range length / time.Second {
		time.Sleep(time.Second)
		d.venues.heartbeat()
	}
}

// closeEveryBar sleeps the machine into the next week, which ends even the daily bars.
func (d *day) closeEveryBar(auditor *strategy) {
	d.gateway.upstream.holdAll(time.Millisecond)
	d.clock.skipped.Add(int64(afterwards.Sub(d.clock.venue())))
	d.venues.logIn()
	// Only a trade tells Gemini's time, so there is one in a symbol that is not checked.
	auditor.follow(interest{symbols: []market.Symbol{"GEMINI.SOLUSD"}})
	d.quietFor(3 * time.Second)
	d.venues.gemini.Trade("SOLUSD", market.Buy, market.Int(1), market.Int(1))
	d.quietFor(2 * time.Second)
}

func openFiles(t *testing.T) int {
	files, err := os.ReadDir("/dev/fd")
	must(t, err)
	return len(files)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// These days once found a fault that the quick batch does not meet.
func TestHardDays(t *testing.T) {
	for name, seed := range map[string]uint64{
		"a store gap inside a gap": 526, "yesterday's total from a poll": 1341, "a short sleep while idle": 1377, "polls after a delayed stream": 2285,
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { runDay(t, newScript(seed), tally{}, false) })
		})
	}
}
