package bars_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed/bars"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// busyMarket returns a function that sends the next trade of a market in which
// each symbol has four a second.
func busyMarket(symbols int) (next func()) {
	b := bars.New(bars.Options{Calendar: calendar.AlwaysOpen(calendar.IST()), Grace: 2 * time.Second})
	names := make([]market.Symbol, symbols)
	handles := make([]bars.Handle, symbols)
	for i := range names {
		names[i] = market.Symbol(fmt.Sprintf("NSE.S%d-EQ", i))
		handles[i] = b.Add(names[i], bars.Past{})
	}
	start, n := at("09:15:00"), 0
	var tick bars.Tick
	next = func() {
		now := bars.Instant{Mono: time.Duration(n) * time.Second / time.Duration(4*symbols)}
		tick.Symbol = names[n%symbols]
		tick.Handle = handles[n%symbols]
		tick.Time = start.Add(now.Mono.Truncate(time.Second))
		tick.Last = some(int64(100 + n%7))
		tick.Volume = some(int64(n))
		tick.TradeTime = tick.Time
		b.Tick(now, &tick)
		b.Take()
		n++
	}
	for range 4 * symbols * 65 { // past a minute's end, so that the buffers have grown
		next()
	}
	return next
}

func TestTicksDoNotAllocate(t *testing.T) {
	next := busyMarket(20)
	allocations := testing.AllocsPerRun(1, func() {
		for range 4 * 20 * 60 {
			next()
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations in a minute of ticks", allocations)
	}
}

// The time per tick includes its share of closing the bars of every timeframe.
func BenchmarkTick(b *testing.B) {
	next := busyMarket(5000)
	b.ReportAllocs()
	for b.Loop() {
		next()
	}
}
