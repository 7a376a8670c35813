package bars_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed/bars"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// night is what happens to the gateway between two days.
type night string

const (
	watched     night = "watched"
	reconnected night = "reconnected"
	restarted   night = "restarted"
	evening     night = "reconnected after the close"
	begun       night = "begun" // it is first started before the open
)

// twoDays is the last trades of two symbols on one day, and their first on the next.
type twoDays struct {
	messages []message
	morning  int // the first message of the second day
	night    night
	index    bool
}

func newTwoDays(dice *rand.Rand) twoDays {
	s := twoDays{night: []night{watched, reconnected, evening, restarted, begun}[dice.IntN(5)], index: dice.IntN(4) == 0}
	withRange := dice.IntN(3) > 0
	latest := []bars.Tick{{}, {}}
	play := func(from market.Time, total int64) {
		totals, highs, lows, opens := []int64{total, total / 20}, []int64{0, 0}, []int64{2000, 2000}, []int64{0, 0}
		for now, turn := from, 0; now < from+59_000; turn++ {
			i, price := turn%2, 985+dice.Int64N(30)
			totals[i] += 1 + dice.Int64N(500)
			highs[i] = max(highs[i], price)
			lows[i] = min(lows[i], price)
			if opens[i] == 0 {
				opens[i] = price
			}
			tick := bars.Tick{Quote: market.Quote{Symbol: []market.Symbol{sbin, tcs}[i], Time: now - now%1000, Last: some(price)}}
			if !s.index {
				tick.Volume = some(totals[i])
				tick.TradeTime = tick.Time
			}
			if withRange {
				tick.Open = some(opens[i])
				tick.High = some(highs[i])
				tick.Low = some(lows[i])
			}
			tick.Snapshot = len(s.messages) < 2
			latest[i] = tick
			s.messages = append(s.messages, message{arrives: now, tick: tick})
			now += market.Time(100 + dice.IntN(700))
		}
	}
	play(at("15:29:00"), 1_000_000)
	if s.night == begun {
		s.messages = nil
	}
	s.morning = len(s.messages)
	back := at("2026-12-24 09:10:00")
	if s.night == evening {
		back = at("17:00:00")
	}
	if s.night != watched {
		for _, tick := range latest {
			tick.Snapshot = true
			s.messages = append(s.messages, message{arrives: back, tick: tick})
		}
	}
	play(at("2026-12-24 09:15:00"), 0)
	return s
}

func (s twoDays) play(t *testing.T) *rig {
	r := newRig(t, "15:29:00")
	for i, m := range s.messages {
		if i == s.morning && s.night != watched {
			r.waitUntil("16:00:00")
			if s.night == reconnected || s.night == evening {
				r.Down(r.now())
			} else {
				r.Close(r.now())
				r.take()
				r.venue = m.arrives
				r.boot()
			}
		}
		r.wait(m.arrives.Sub(r.venue))
		r.send(&m.tick)
	}
	r.waitUntil("2026-12-25 00:01:00")
	return r
}

func TestOneWildValueAtTheCloseOrOpenSpoilsOnlyAFewSeconds(t *testing.T) {
	for seed := range uint64(*wildSeeds) {
		dice := rand.New(rand.NewPCG(seed, 1))
		clean := newTwoDays(dice)
		want := clean.play(t)
		if slices.ContainsFunc(want.entries, func(e series.Entry) bool { return e.Flags.Has(market.Unconfirmed) }) {
			t.Errorf("seed %d: a clean bar is unconfirmed", seed)
		}
		for _, wild := range wildValues(false) {
			i := max(0, clean.morning-3+dice.IntN(9))
			spoilt := clean
			spoilt.messages = slices.Clone(clean.messages)
			m := &spoilt.messages[i]
			wild.apply(m)
			if was := clean.messages[i].tick; clean.index && (m.tick.Volume != was.Volume || m.tick.TradeTime != was.TradeTime) {
				continue // an index has neither
			}
			m.tick.Snapshot = clean.messages[i].tick.Snapshot
			got := spoilt.play(t)
			for _, symbol := range []market.Symbol{sbin, tcs} {
				from, to := at("2026-12-24 09:09:59"), at("2026-12-24 09:10:01") // a restart's gap may end a second off
				if symbol == m.tick.Symbol {
					from = min(from, m.arrives.Add(-2*time.Second))
					to = at("2026-12-24 09:15:08")
				}
				seconds := got.series(symbol, market.Second1)
				fault := cmp.Or(falseBar(seconds), falseDay(got.series(symbol, market.Day1)))
				if got, want := outside(seconds, from, to), outside(want.series(symbol, market.Second1), from, to); !slices.Equal(got, want) {
					fault = firstDifference(got, want)
				}
				if fault != "" {
					t.Errorf("seed %d, %s, index %v, range %v: with the %s in message %+d, of %s at %s, %s %s",
						seed, clean.night, clean.index, clean.messages[5].tick.Open.Known(), wild.name, i-clean.morning, m.tick.Symbol, clock(m.arrives), symbol, fault)
				}
			}
		}
	}
}
