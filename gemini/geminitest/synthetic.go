package geminitest

import (
	"context"
	"math"
	"time"

	"github.com/tickmux/tickmux/market"
)

const (
	syntheticLevels  = 60     // a side
	stridesPerPrice  = 50_000 // the opening price over the distance between levels
	syntheticTradeAt = 500    // the most that one trade is worth, in the quote asset
)

// Run calls Step at once and then at every interval, until ctx ends.
func (e *Exchange) Run(ctx context.Context, interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		e.Step()
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

// Step moves each market that has a Price by one random step: it rebuilds what
// other traders offer around a new middle and, half of the time, makes a trade.
// The same Seed gives the same steps.
func (e *Exchange) Step() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, m := range e.markets {
		if m.mid > 0 {
			e.step(m)
		}
	}
}

func (e *Exchange) step(m *listing) {
	stride, ceiling := max(1, m.openingTicks()/stridesPerPrice), int64(math.MaxInt64)
	if m.isContract() {
		ceiling = m.inTicks(market.Int(1))
	}
	if mid := m.mid + stride*(e.random.Int64N(3)-1); mid > stride && mid < ceiling-stride {
		m.mid = mid
	}
	old := m.others
	m.others = newBook()
	for side, away := range []int64{-stride, stride} {
		ladder := m.others.ladder(sides[side])
		price, gap := m.ticks(m.mid), m.ticks(away)
		for n := int64(1); n <= syntheticLevels && m.mid+n*away > 0 && m.mid+n*away < ceiling; n++ {
			price = price.Add(gap)
			size := old.ladder(ladder.side).size(price)
			if size.IsZero() || e.random.Int64N(4*n) == 0 { // levels near the middle change most
				size = m.sizeWorth(10 * syntheticTradeAt * e.random.Float64())
			}
			ladder.set(price, size)
		}
	}
	taker := sides[e.random.IntN(len(sides))]
	if best := m.others.ladder(opposite(taker)).best(); e.random.IntN(2) == 0 && !best.Size.IsZero() {
		e.take(m, taker, best.Price, m.sizeWorth(syntheticTradeAt*e.random.Float64()))
	}
	e.settle(m)
}

var sides = [...]market.Side{market.Buy, market.Sell}

// sizeWorth returns a size above 0 that costs about that much at the opening price.
func (m *listing) sizeWorth(cost float64) market.Decimal {
	size := cost / m.Price.Float64()
	if m.isContract() || m.Price.Less(market.Int(1)) {
		return market.Int(1 + int64(size))
	}
	return market.NewDecimal(1+int64(size*1e8), 8)
}

func (m *listing) ticks(n int64) market.Decimal { return value(m.Tick, market.Int(n)) }

// inTicks returns 0 for a price that is not a whole number of ticks.
func (m *listing) inTicks(price market.Decimal) int64 {
	quotient, _ := price.Div(m.Tick)
	n, _ := quotient.Scaled(0)
	return n
}

func (m *listing) openingTicks() int64 {
	return int64(math.Round(m.Price.Float64() / m.Tick.Float64()))
}
