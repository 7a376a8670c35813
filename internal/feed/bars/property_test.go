package bars_test

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tickmux/tickmux/internal/feed/bars"
	"github.com/tickmux/tickmux/internal/feed/series"
	_ "github.com/tickmux/tickmux/internal/testkit/seeded"
	"github.com/tickmux/tickmux/market"
)

// step is one event of a random day. Its size means what the kind makes of it.
type step struct {
	Kind string
	Size int
}

var steps = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) step {
	kinds := []string{
		"trade", "trade", "trade", "trade", "moment", "moment", "moment", "minutes", "pulse", "lag", "wild stamp",
		"down", "connect", "connect", "poll", "suspend", "release", "restart", "crash", "step",
	}
	return step{rapid.SampledFrom(kinds).Draw(t, "kind"), rapid.IntRange(1, 3000).Draw(t, "size")}
}), 20, 120)

// exchange is a venue with one symbol, and a feed that gives it to a rig.
type exchange struct {
	*rig
	price, total int64
	tradeTime    market.Time
	trades       []bars.Trade
	connected    bool
}

func playDay(t *rapid.T, start string, day []step, options ...func(*bars.Options)) *exchange {
	x := &exchange{rig: newRig(t, start, options...), price: 1000}
	x.tradeTime = x.venue
	x.pulse()
	x.connect()
	for _, s := range day {
		x.do(s)
		x.take()
	}
	x.connect()
	for range 2 {
		x.wait(10 * time.Second)
		x.pulse()
	}
	x.Finish(x.now())
	x.take()
	return x
}

func (x *exchange) do(s step) {
	size := time.Duration(s.Size)
	switch s.Kind {
	case "trade":
		x.trade(int64(s.Size), 0)
	case "lag":
		x.trade(int64(s.Size), -2*size*time.Millisecond)
	case "wild stamp":
		x.trade(int64(s.Size), time.Hour)
		x.do(step{Kind: "pulse"})
	case "pulse":
		if x.connected {
			x.pulse()
		}
	case "moment":
		x.wait(size * time.Millisecond)
	case "minutes":
		x.wait(size * 150 * time.Millisecond)
	case "step":
		x.skew = (size - 1500) * 5 * time.Millisecond
	case "connect":
		x.connect()
	case "poll":
		x.poll()
	case "down":
		x.Down(x.now())
		x.connected = false
	case "suspend":
		x.venue = x.venue.Add(size * 50 * time.Millisecond)
		x.slept += size * 50 * time.Millisecond
		x.connected = false
		x.Suspend(x.now())
	case "release":
		x.Release(x.now(), sbin)
		x.wait(size * 20 * time.Millisecond)
		x.add(sbin)
		x.connected = false
	case "restart", "crash":
		if s.Kind == "restart" {
			x.Close(x.now())
			x.take()
		}
		x.venue = x.venue.Add(size * 20 * time.Millisecond)
		x.connected = false
		x.boot()
	}
}

// trade makes a trade, whose stamp on the stream is off by the given amount.
func (x *exchange) trade(size int64, off time.Duration) {
	x.price = x.price + size%5 - 2
	x.total += size
	x.tradeTime = x.venue
	trade := bars.Trade{Symbol: sbin, Time: x.venue, ID: uint64(len(x.trades) + 1), Price: market.Int(x.price), Size: market.Int(size)}
	x.trades = append(x.trades, trade)
	switch {
	case !x.connected:
	case x.opts.ByTrade:
		trade.Time = trade.Time.Add(max(off, 0))
		x.Trade(x.now(), &trade)
	default:
		t := x.quote(x.price, x.total)
		t.Time = t.Time.Add(off)
		x.send(t)
	}
}

func (x *exchange) connect() {
	switch {
	case x.connected:
	case x.opts.ByTrade:
		x.pulse()
		x.poll()
		x.Resume(x.now(), sbin, true)
	default:
		t := x.quote(x.price, x.total)
		t.Snapshot = true
		t.TradeTime = x.tradeTime
		x.send(t)
	}
	x.connected = true
	x.take()
}

func (x *exchange) poll() {
	switch {
	case x.connected:
	case x.opts.ByTrade:
		id, since := x.Cursor(x.now(), sbin)
		for _, trade := range x.trades {
			trade.Polled = true
			if trade.ID > id && (id != 0 || trade.Time >= since) {
				x.Trade(x.now(), &trade)
			}
		}
		x.Covered(x.now(), sbin, x.now())
	default:
		x.sample(x.price, x.total)
	}
}

// check holds every timeframe to the venue's total, and to the seconds in it.
func (x *exchange) check(t *rapid.T) {
	seconds := x.series(sbin, market.Second1)
	for tf := range series.Timeframes {
		entries := x.series(sbin, tf)
		var sum market.Decimal
		for _, e := range entries {
			sum = sum.Add(e.Volume)
			if e.IsGap() {
				for _, bar := range entries {
					if !bar.IsGap() && !bar.Flags.Has(market.Flat) && e.Start <= bar.Start && bar.End <= e.End {
						t.Fatalf("%s: %s supersedes %s", tf, show(e), show(bar))
					}
				}
			} else if tf != market.Second1 {
				x.checkRollUp(t, e, seconds)
			}
		}
		if sum != market.Int(x.total) {
			t.Fatalf("%s: volumes add up to %s, and the venue's total is %d", tf, sum, x.total)
		}
	}
}

func (x *exchange) checkRollUp(t *rapid.T, bar series.Entry, seconds []series.Entry) {
	if start, end := x.opts.Calendar.For(sbin).Interval(bar.Timeframe, bar.Start); start != bar.Start || end != bar.End {
		t.Fatalf("%s %s is off the grid", bar.Timeframe, show(bar))
	}
	want, traded := bar, false
	want.Volume = market.Decimal{}
	want.Flags = bar.Flags&market.Partial | market.Flat
	for _, s := range seconds {
		if s.IsGap() || s.Start < bar.Start || s.End > bar.End || s.Flags.Has(market.Flat) {
			continue
		}
		if !traded {
			want.Open = s.Open
			want.High = s.High
			want.Low = s.Low
			traded = true
		}
		want.High = slices.MaxFunc([]market.Decimal{want.High, s.High}, market.Decimal.Cmp)
		want.Low = slices.MinFunc([]market.Decimal{want.Low, s.Low}, market.Decimal.Cmp)
		want.Close = s.Close
		want.Volume = want.Volume.Add(s.Volume)
		want.Flags = want.Flags&^market.Flat | s.Flags
	}
	if bar.Timeframe == market.Day1 {
		want.Flags &^= market.OffSession // the pre-open and the evening belong to the day
	}
	if bar != want {
		t.Fatalf("%s %s, but its seconds make %s", bar.Timeframe, show(bar), show(want))
	}
}

func TestInvariants(t *testing.T) {
	for name, option := range map[string]func(*bars.Options){
		"totals":      func(*bars.Options) {},
		"local clock": func(o *bars.Options) { o.LocalClock = true },
		"trades":      byTrade,
	} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			start := rapid.SampledFrom([]string{"09:13:30", "11:14:00", "15:28:00"}).Draw(t, "start")
			if name == "trades" { // a total starts again at midnight, but trades go on
				start = rapid.SampledFrom([]string{start, "23:58:30"}).Draw(t, "or midnight")
			}
			day := steps.Draw(t, "day")
			x := playDay(t, start, day, option, withProgress)
			x.check(t)
			if again := playDay(t, start, day, option); !slices.Equal(x.entries, again.entries) {
				t.Fatalf("the same day gave other bars")
			}
		}))
	}
}

// Only what has no believable stamp, a poll or a wild one, is placed with the local clock's help.
func TestWrongWallClockChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		day := slices.DeleteFunc(steps.Draw(t, "day"), func(s step) bool { return s.Kind == "poll" || s.Kind == "wild stamp" })
		wrong := playDay(t, "10:00:00", day)
		right := playDay(t, "10:00:00", slices.DeleteFunc(day, func(s step) bool { return s.Kind == "step" }))
		if !slices.Equal(wrong.entries, right.entries) {
			t.Fatalf("the bars depend on the wall clock")
		}
	})
}
