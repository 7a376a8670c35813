package geminitest

import (
	"hash/crc32"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/tickmux/tickmux/market"
)

const minuteMillis = 60_000

// frame is a length of candle, with the number of rows that the venue returns.
type frame struct{ minutes, rows int64 }

var frames = map[string]frame{
	"1m": {1, 1440}, "5m": {5, 2015}, "15m": {15, 1343}, "30m": {30, 1439}, "1hr": {60, 1463}, "6hr": {360, 367}, "1day": {1440, 364},
}

type candle struct {
	minute                         int64 // its start, since 1970
	open, high, low, close, volume market.Decimal
}

// extend adds a later candle to c, which may be empty.
func (c *candle) extend(next candle) {
	if c.open.IsZero() {
		c.open = next.open
		c.high = next.high
		c.low = next.low
	}
	if c.high.Less(next.high) {
		c.high = next.high
	}
	c.low = least(c.low, next.low)
	c.close = next.close
	c.volume = c.volume.Add(next.volume)
}

func (m *listing) addToMinute(t trade) {
	minute := int64(t.time) / minuteMillis
	if n := len(m.minutes); n == 0 || m.minutes[n-1].minute < minute {
		m.minutes = append(m.minutes, candle{minute: minute})
	}
	m.minutes[len(m.minutes)-1].extend(candle{minute: minute, open: t.price, high: t.price, low: t.price, close: t.price, volume: t.size})
}

// candles returns a market's rows, newest first. The first is still forming,
// and a period with no trade is flat.
func (e *Exchange) candles(m *listing, f frame) [][]any {
	e.mu.Lock()
	traded := slices.Clone(m.minutes)
	e.mu.Unlock()
	past := e.pastOf(m)
	newest := e.opts.Now().UnixMilli() / minuteMillis / f.minutes * f.minutes
	oldest := newest - (f.rows-1)*f.minutes
	last := m.Price
	var rows [][]any
	for start := oldest; start <= newest; start += f.minutes {
		c := past.candle(start, start+f.minutes)
		for ; len(traded) > 0 && traded[0].minute < start+f.minutes; traded = traded[1:] {
			last = traded[0].close
			if traded[0].minute >= start {
				c.extend(traded[0])
			}
		}
		if c.open.IsZero() {
			c = candle{open: last, high: last, low: last, close: last}
		}
		last = c.close
		if !last.IsZero() {
			rows = append(rows, []any{start * minuteMillis, c.open, c.high, c.low, c.close, c.volume})
		}
	}
	slices.Reverse(rows)
	return rows
}

// past is a market's made-up history. It is a function of the minute, so it
// needs no memory and all frames agree with each other.
type past struct {
	market  *listing
	seed    uint64
	end     int64 // the minute in which the exchange was made
	opening float64
	lot     market.Decimal
}

func (e *Exchange) pastOf(m *listing) past {
	p := past{market: m, seed: e.opts.Seed ^ uint64(crc32.ChecksumIEEE([]byte(m.Symbol))), opening: float64(m.openingTicks())}
	if p.opening > 0 {
		p.end = e.started.UnixMilli() / minuteMillis
		p.lot = m.sizeWorth(syntheticTradeAt)
	}
	return p
}

// ticksAt returns the price as a minute starts: slow waves and some noise, which
// lead up to the opening price.
func (p past) ticksAt(minute int64) (ticks int64, noise uint64) {
	noise = rand.NewPCG(p.seed, uint64(minute)).Uint64()
	ago, pace := float64(p.end-minute), 1+float64(p.seed%100)/100
	drift := 0.05*math.Sin(ago*pace/9000) + 0.004*math.Sin(ago*pace/130) + min(ago, 1)*(float64(noise%1000)-500)/1e6
	return max(1, int64(math.Round(p.opening*(1+drift)))), noise
}

// candle covers those of the minutes from start up to end that are in the past.
func (p past) candle(start, end int64) candle {
	end = min(end, p.end)
	if start >= end {
		return candle{}
	}
	open, _ := p.ticksAt(start)
	high, low, last, lots := open, open, open, int64(0)
	for minute := start + 1; minute <= end; minute++ {
		ticks, noise := p.ticksAt(minute)
		high = max(high, ticks)
		low = min(low, ticks)
		last = ticks
		lots = lots + 1 + int64(noise>>58)
	}
	m := p.market
	return candle{minute: start, open: m.ticks(open), high: m.ticks(high), low: m.ticks(low), close: m.ticks(last), volume: value(p.lot, market.Int(lots))}
}
