package faultsim

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/testkit/memnet"
	"github.com/tickmux/tickmux/market"
)

// day is one run of a script. Only the test's own goroutine acts on it.
type day struct {
	*testing.T
	*script
	dir     string
	random  dice // of the market and the pauses
	clock   clock
	network *memnet.Network
	met     tally

	traded map[market.Symbol]trades
	quotes int64 // how many there have been

	venues     []*venue // one for each of the script's rows
	gateway    *gateway
	strategies [strategyCount]*strategy
	tapes      []*tape // of every stream that there has been
}

// withDay sets up the venues and the gateway in fake time, calls live, and checks
// that nothing is left open. The bubble itself fails if a goroutine is left.
func withDay(t *testing.T, s *script, live func(*day)) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(dayStart))
		d := &day{
			T: t, script: s, dir: t.TempDir(), random: newDice(s.seed, "market"), network: memnet.NewSeeded(s.seed),
			met: tally{}, traded: map[market.Symbol]trades{},
		}
		files := openFiles(t)
		for _, r := range s.rows {
			d.venues = append(d.venues, d.openVenue(r))
		}
		for _, symbol := range symbols {
			d.quote(symbol)
		}
		d.gateway = newGateway(d)
		defer d.explain()

		live(d)

		for _, v := range d.venues {
			v.close()
			if err := v.breach(); err != nil {
				t.Errorf("at %s, %v", v.name, err)
			}
		}
		d.pause()
		if n := d.network.Open(); n != 0 {
			t.Errorf("%d ends of connections are left open", n)
		}
		if n := openFiles(t) - files; n > 0 {
			t.Errorf("%d files are left open", n)
		}
	})
}

func (d *day) explain() {
	if d.Failed() || oneDay() {
		d.Logf("go test ./internal/testkit/faultsim -run '%s' -seed %d -v\n%v", d.Name(), d.seed, d.script)
	}
}

// happened adds to the script a step that was decided during the day.
func (d *day) happened(format string, args ...any) {
	d.add(d.clock.elapsed(), fmt.Sprintf(format, args...), func(*day) {})
}

// pause follows each act of the day. It lets the act's effects cross the network,
// and ends at an odd nanosecond, where no timer of the gateway or a client is due.
func (d *day) pause() {
	time.Sleep(time.Millisecond + time.Duration(d.random.Int64N(int64(time.Millisecond))))
}

// playScript trades through the faults and the calm after them.
func (d *day) playScript() {
	for _, step := range slices.Clone(d.steps) {
		d.tradeUntil(step.at)
		step.do(d)
		d.pause()
	}
	d.tradeUntil(faultsEnd)
	// These two faults have no end of their own. The gateway must find its way out of the rest.
	d.clock.skew.Store(0)
	d.logIn()
	d.pause()
	d.tradeUntil(calmEnd)
}

// serveStrategies is a day in which strategies come and go, and which ends with
// every bar closed.
func (d *day) serveStrategies() {
	for i := range d.strategies {
		d.strategies[i] = d.newStrategy("strategy" + string(rune('0'+i)))
	}
	d.gateway.start()
	// Every symbol is seen before its first trade, so that all its volume is owed.
	auditor := d.newStrategy("auditor")
	auditor.follow(everything)
	d.quietFor(3 * time.Second)
	auditor.quit()

	d.playScript()
	d.checkSubscriptions()

	// A gap is published when it ends, so every symbol is held once more.
	auditor.follow(everything)
	d.tradeUntil(dayEnd)
	d.quietFor(5 * time.Second)
	d.closeEveryBar(auditor)

	d.gateway.stop()
	for _, s := range append(d.strategies[:], auditor) {
		for _, t := range s.open {
			t.toTheEnd = true
		}
		s.quit()
	}
}

// closeEveryBar sleeps the machine into the next week, which ends even the daily bars.
func (d *day) closeEveryBar(auditor *strategy) {
	d.clock.skipped.Add(int64(afterwards.Sub(d.clock.venue())))
	d.logIn()
	// Only a trade tells Gemini's time, so there is one in a symbol that is not checked.
	const spare = "GEMINI.SOLUSD"
	auditor.follow(interest{symbols: []market.Symbol{spare}})
	d.quietFor(3 * time.Second)
	d.venue(geminiRow).trade(market.Trade{Symbol: spare, Price: market.Int(1), Size: market.Int(1)})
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
