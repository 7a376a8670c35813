package faultsim

import (
	"flag"
	"fmt"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

var (
	firstSeed = flag.Uint64("seed", 0, "run the day of this seed; with -seeds, start from it")
	seedCount = flag.Uint64("seeds", 0, "how many days each test runs")
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(400) // the heap is small, so collecting would take a fifth of the time
	m.Run()
}

// oneDay reports whether a single day is being looked into.
func oneDay() bool { return *firstSeed != 0 && *seedCount == 0 }

// eachSeed runs a subtest for each seed that the flags ask for, or for the usual number.
func eachSeed(t *testing.T, usual uint64, test func(t *testing.T, seed uint64)) {
	count := usual
	if *firstSeed != 0 || *seedCount != 0 {
		count = max(*seedCount, 1)
	}
	first := max(*firstSeed, 1)
	for seed := first; seed < first+count; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { test(t, seed) })
	}
}

func TestSeededDays(t *testing.T) {
	const usual = 20
	days := 0
	met := tally{}
	eachSeed(t, usual, func(t *testing.T, seed uint64) {
		days++
		withDay(t, badDay(seed), func(d *day) {
			d.met = met
			d.serveStrategies()
			d.checkRecording()
		})
	})
	t.Log(met)
	for _, what := range []string{"upstream", "restart", "unsubscribed", "store", "too_slow", "backfill", "polled", "late", "set_aside"} {
		if met[what] == 0 && days >= usual {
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

// checkSame shows where two lists first differ.
func checkSame(t *testing.T, nameA string, a []string, nameB string, b []string) {
	t.Helper()
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	if same == len(a) && same == len(b) {
		return
	}
	excerpt := func(lines []string, from, to int) string {
		return strings.Join(lines[max(from, 0):min(to, len(lines))], "\n\t")
	}
	t.Errorf("after\n\t%s\n%s has\n\t%s\nbut %s has\n\t%s", excerpt(a, same-2, same), nameA, excerpt(a, same, same+3), nameB, excerpt(b, same, same+3))
}

// Each of these meetings of faults once found a bug, and chance seldom brings them about.
func TestHardDays(t *testing.T) {
	days := map[string]func(s *script){
		"a store gap inside a gap": func(s *script) {
			s.memoryMax = smallMemory
			s.fillDisk(secondOpen, 150*time.Second)
			s.refuseAll(secondOpen+100*time.Second, 75*time.Second)
		},
		"yesterday's total from a poll": func(s *script) {
			s.stopGateway(firstClose-20*time.Second, 2*time.Minute)
			s.refuseAll(midnight, 2*time.Minute)
		},
		"a short sleep while idle": func(s *script) {
			s.add(secondOpen, "strategy0 ends its stream", func(d *day) { d.strategies[0].unfollow() })
			s.sleep(faultsEnd-time.Minute, 6500*time.Millisecond)
		},
		"polls after a delayed stream": func(s *script) {
			s.holdUp(firstOpen, 8*time.Second)
			s.refuseAll(firstOpen+3*time.Second, 2*time.Minute)
		},
	}
	for name, stage := range days {
		t.Run(name, func(t *testing.T) {
			s := calmScript(max(*firstSeed, 1), fyersRow)
			s.follow(10*time.Second, 0, interest{symbols: symbols, tf: market.Second1})
			stage(s)
			withDay(t, s, func(d *day) {
				d.serveStrategies()
				d.checkRecording()
			})
		})
	}
}

func (s *script) refuseAll(at, length time.Duration) {
	for _, r := range s.rows {
		s.trouble(at, length, r, refusing)
	}
}
