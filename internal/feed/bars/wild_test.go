package bars_test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed/bars"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

const day, year = 24 * time.Hour, 365 * 24 * time.Hour

var wildSeeds = flag.Int("wild-seeds", 30, "how many streams get wild values")

// message is a tick or a trade of a made-up stream, and when it arrives.
type message struct {
	arrives market.Time
	tick    bars.Tick
	trade   bars.Trade
}

// stream is a hundred or so trades each of one or two symbols.
type stream struct {
	messages  []message
	pace      market.Time // a symbol trades about once in this many seconds
	byTrade   bool
	skew      time.Duration // of the machine's clock
	breakAt   int           // before this message
	breakKind breakKind
}

type breakKind string

const (
	restart   breakKind = "restart"
	reconnect breakKind = "reconnect"
	polling   breakKind = "spell of polling"
)

func newStream(dice *rand.Rand, byTrade bool) stream {
	s := stream{byTrade: byTrade, skew: []time.Duration{0, 0, 7 * time.Second, -12 * time.Second, -time.Hour, 2 * day}[dice.IntN(6)]}
	symbols := []market.Symbol{sbin, tcs}[:1+dice.IntN(2)]
	withRange := dice.IntN(2) == 0
	s.pace = []market.Time{1, 1, 10}[dice.IntN(3)]
	total := []int64{[]int64{1_000_000, 30_000_000}[dice.IntN(2)], 40_000}
	high, low := int64(1010), int64(990)
	id := uint64(2_840_000_000_000_000)
	s.breakKind = []breakKind{restart, restart, reconnect, polling}[dice.IntN(4)]
	start := at("11:00:00")
	if byTrade {
		s.breakKind = restart
		start = []market.Time{start, at("23:59:30")}[dice.IntN(2)]
	}
	for now, turn := start, 0; now < start+s.pace*90_000; turn++ {
		i := turn % len(symbols)
		price, size := 985+dice.Int64N(30), 1+dice.Int64N(500)
		total[i] += size
		high = max(high, price)
		low = min(low, price)
		id += 1 + dice.Uint64N(1000)
		m := message{arrives: now}
		m.trade = bars.Trade{Symbol: symbols[i], Time: now, ID: id, Price: market.Int(price), Size: market.Int(size)}
		m.tick = bars.Tick{Quote: market.Quote{Symbol: symbols[i], Time: now - now%1000, Last: some(price), Volume: some(total[i])}, TradeTime: now - now%1000}
		if withRange {
			m.tick.Open = some(1000)
			m.tick.High = some(high)
			m.tick.Low = some(low)
		}
		s.messages = append(s.messages, m)
		now += s.pace * market.Time(100+dice.IntN(1400/len(symbols)))
	}
	s.breakAt = 8 + dice.IntN(len(s.messages)-25)
	return s
}

func (s stream) play(t *testing.T) *rig {
	r := newRig(t, "11:00:00")
	if s.byTrade {
		r = newRig(t, "11:00:00", byTrade, alwaysOpen)
	}
	r.venue = s.messages[0].arrives
	r.skew = s.skew
	seen := map[market.Symbol]bool{}
	for i, m := range s.messages {
		r.wait(m.arrives.Sub(r.venue))
		switch {
		case i != s.breakAt:
		case s.breakKind == restart:
			r.pulse()
			r.Close(r.now())
			r.take()
			r.boot()
			clear(seen)
		default:
			r.pulse()
			r.Down(r.now())
			clear(seen)
		}
		if s.byTrade {
			r.NoteStamp(r.now(), m.arrives) // of the quote that came before it
			r.NoteSpread(m.trade.Symbol, market.Int(985), market.Int(1015))
			r.Trade(r.now(), &m.trade)
			r.take()
			continue
		}
		m.tick.Polled = s.breakKind == polling && s.breakAt <= i && i < s.breakAt+8
		m.tick.Snapshot = !seen[m.tick.Symbol] && !m.tick.Polled
		seen[m.tick.Symbol] = !m.tick.Polled
		r.send(&m.tick)
	}
	r.wait(day)
	return r
}

type wildness struct {
	name  string
	apply func(*message)
}

func wildValues(byTrade bool) (all []wildness) {
	add := func(name string, value any, apply func(*message)) {
		all = append(all, wildness{fmt.Sprint(name, " ", value), apply})
	}
	for _, off := range []time.Duration{
		year, 3 * day, day, 14 * time.Hour, 3 * time.Hour, 5 * time.Minute, 70 * time.Second, 20 * time.Second, 4700 * time.Millisecond,
		-20 * time.Second, -70 * time.Second, -5 * time.Minute, -3 * time.Hour, -14 * time.Hour, -day, -3 * day, -56 * year,
	} {
		add("stamp", off, func(m *message) {
			m.tick.Time = m.tick.Time.Add(off)
			m.trade.Time = m.trade.Time.Add(off)
		})
		if !byTrade {
			add("trade time", off, func(m *message) { m.tick.TradeTime = m.tick.TradeTime.Add(off) })
			add("both times", off, func(m *message) {
				m.tick.Time = m.tick.Time.Add(off)
				m.tick.TradeTime = m.tick.TradeTime.Add(off)
			})
		}
	}
	for _, value := range []int64{0, -5, 1, 300, 3000, 24_150, 2_000_000_000, 4_000_000_000} {
		add("price", value, func(m *message) {
			m.tick.Last = some(value)
			m.trade.Price = market.Int(value)
		})
		if byTrade {
			add("size", value, func(m *message) { m.trade.Size = market.Int(value) })
			continue
		}
		add("total", value, func(m *message) { m.tick.Volume = some(value) })
		add("open", value, func(m *message) { m.tick.Open = some(value) })
		add("high", value, func(m *message) { m.tick.High = some(value) })
		add("low", value, func(m *message) { m.tick.Low = some(value) })
	}
	if byTrade {
		for _, id := range []uint64{0, 5, 2_850_000_000_000_000, 1e17, 1<<64 - 1} {
			add("id", id, func(m *message) { m.trade.ID = id })
		}
		for _, off := range []int64{-1e6, 5000, 1e6, 1 << 29} {
			add("id off by", off, func(m *message) { m.trade.ID += uint64(off) })
		}
		return all
	}
	for _, tenths := range []int64{1, 16, 30} {
		add("total times a tenth of", tenths, func(m *message) {
			total, _ := m.tick.Volume.OrZero().Scaled(0)
			m.tick.Volume = some(total * tenths / 10)
		})
	}
	add("high", 1100, func(m *message) { m.tick.High = some(1100) })
	add("low", 900, func(m *message) { m.tick.Low = some(900) })
	add("tick", "of zeros", func(m *message) {
		m.tick = bars.Tick{Quote: market.Quote{Symbol: m.tick.Symbol, Last: some(0), Volume: some(0)}}
	})
	return all
}

// outside returns the entries that end outside [from, to].
func outside(entries []series.Entry, from, to market.Time) []series.Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e series.Entry) bool { return from <= e.End && e.End <= to })
}

// falseBar describes a bar that no clean stream could have, and that no flag or gap labels, or returns "".
func falseBar(seconds []series.Entry) string {
	for _, e := range seconds {
		plausible := e.Volume.Less(market.Int(20_000)) && e.High.Less(market.Int(1020)) && market.Int(980).Less(e.Low)
		supersedes := func(gap series.Entry) bool { return gap.IsGap() && gap.Start <= e.Start && e.End <= gap.End }
		if !e.IsGap() && !plausible && !e.Flags.Has(market.Unconfirmed) && !slices.ContainsFunc(seconds, supersedes) {
			return "has " + show(e)
		}
	}
	return ""
}

// falseDay is falseBar for daily bars.
func falseDay(days []series.Entry) string {
	for _, e := range days {
		plausible := e.Volume.Less(market.Int(100_000)) && e.High.Less(market.Int(1020)) && market.Int(980).Less(e.Low)
		if !e.IsGap() && !plausible && !e.Flags.Has(market.Unconfirmed) {
			return "has the day " + show(e)
		}
	}
	return ""
}

func firstDifference(got, want []series.Entry) string {
	same := 0
	for same < len(got) && same < len(want) && got[same] == want[same] {
		same++
	}
	next := func(entries []series.Entry) (shown string) {
		for _, e := range entries[same:min(same+3, len(entries))] {
			shown += "\n" + e.Start.UTC().Format(time.DateOnly) + " " + show(e)
		}
		return shown
	}
	return "got" + next(got) + "\nwant" + next(want)
}

func TestAWildFirstStampIsNotSettledByAWrongLocalClock(t *testing.T) {
	r := newRig(t, "11:00:00")
	r.skew = 2 * day
	r.snapshot(100, 1000)
	wild := r.to("11:00:01").quote(101, 1010)
	wild.Time = wild.Time.Add(year)
	r.send(wild)
	r.waitUntil("11:00:20")
	r.tick(102, 1030)
	r.wait(5 * time.Second)
	r.want(market.Second1, "11:00:01-11:00:02 101 101 101 101 v=10", "11:00:20-11:00:21 102 102 102 102 v=20")
}

func TestOneWildValueSpoilsOnlyAFewSeconds(t *testing.T) {
	const few = 8 * time.Second
	for seed := range uint64(*wildSeeds) {
		dice := rand.New(rand.NewPCG(seed, 0))
		clean := newStream(dice, seed%3 == 0)
		want := clean.play(t)
		for _, wild := range wildValues(clean.byTrade) {
			// The first readings of a run are the ones with the least to contradict them.
			i := []int{0, 1, 2, clean.breakAt - 1, clean.breakAt, clean.breakAt + 1, clean.breakAt + 2 + dice.IntN(8), dice.IntN(len(clean.messages) - 15)}[dice.IntN(8)]
			spoilt := clean
			spoilt.messages = slices.Clone(clean.messages)
			m := &spoilt.messages[i]
			wild.apply(m)
			got := spoilt.play(t)
			for _, symbol := range []market.Symbol{sbin, tcs} {
				var from, to market.Time
				if symbol == m.tick.Symbol {
					from = m.arrives.Add(-2 * time.Second)
					if delay := m.arrives.Sub(m.tick.Time); time.Second < delay && delay < 90*time.Second {
						from = from.Add(-delay) // real ticks are held up for as long, so it may be taken at its word
					}
					to = m.arrives.Add(few * time.Duration(clean.pace))
				}
				seconds := got.series(symbol, market.Second1)
				fault := cmp.Or(falseBar(seconds), falseDay(got.series(symbol, market.Day1)))
				if clean.byTrade && m.trade.Size != clean.messages[i].trade.Size && m.trade.Size.Less(market.Int(100_000)) {
					fault = "" // it may be a block trade
				}
				got, want := outside(seconds, from, to), outside(want.series(symbol, market.Second1), from, to)
				if !slices.Equal(got, want) {
					fault = firstDifference(got, want)
				}
				if fault != "" {
					t.Errorf("seed %d, skew %v, pace %d, %s at message %d: with the %s in message %d, of %s at %s, %s %s",
						seed, clean.skew, int(clean.pace), clean.breakKind, clean.breakAt, wild.name, i, m.tick.Symbol, clock(m.arrives), symbol, fault)
				}
			}
		}
	}
}
