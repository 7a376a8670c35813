package fyersim

import (
	"iter"
	"math"
	"slices"
)

const (
	candleSeconds = 5 // the finest history that FYERS has

	// Once maxCandles are kept of what was played, an instrument that has over its
	// share of them forgets its older half.
	maxCandles = 2_000_000
)

type candle struct {
	start                  int64
	open, high, low, close int32
	openInterest           int32
	volume                 int64
}

// merge extends c, which may be empty, by a later candle.
func (c *candle) merge(next candle) {
	if c.start == 0 {
		*c = next
		return
	}
	c.high = max(c.high, next.high)
	c.low = min(c.low, next.low)
	c.close = next.close
	c.volume += next.volume
	c.openInterest = next.openInterest
}

// record adds the trade that the instrument's state now shows to its history.
func (v *Venue) record(in *instrument, size int64) {
	in.traded += size
	price := in.state[last]
	c := candle{floor(int64(in.state[feedTime]), candleSeconds), price, price, price, price, max(in.state[openInterest], 0), size}
	n := len(in.candles)
	if n > 0 && c.start <= in.candles[n-1].start {
		in.candles[n-1].merge(c)
		return
	}
	if v.candles >= maxCandles && n >= maxCandles/len(v.listed) {
		in.candles = slices.Delete(in.candles, 0, n/2)
		v.candles -= n / 2
	}
	in.candles = append(in.candles, c)
	v.candles++
}

// A past is an instrument's made-up history. It is a function of time, so any
// span of it costs no memory and is the same whenever it is asked for.
type past struct {
	seed  uint64
	hours Hours
	end   int64 // Unix seconds
	price int32 // at the end
	tick  int32
	lot   int64 // 0 for no volume

	pricing *pricing // if not nil, the prices above are an underlying's
}

// candles yields the candles that start in [from, to).
func (p past) candles(from, to int64) iter.Seq[candle] {
	return func(yield func(candle) bool) {
		level := p.level(p.end)
		var closed int32 // the close of the candle just before, if there was one
		for start := floor(from+candleSeconds-1, candleSeconds); start < min(to, p.end); start += candleSeconds {
			if !p.hours.contains(start) {
				closed = 0
				continue
			}
			c := candle{start: start, open: closed, close: p.priceFor(p.level(start+candleSeconds)-level, start+candleSeconds)}
			if closed == 0 {
				c.open = p.priceAt(start)
			}
			c.high = max(c.open, c.close)
			c.low = min(c.open, c.close)
			closed = c.close
			c.volume = p.lot * p.lots(start)
			if !yield(c) {
				return
			}
		}
	}
}

// lots returns what a candle trades. It is a little more than a Market does, so that the
// total does not fall when a demo restarts.
func (p past) lots(start int64) int64 {
	if p.pricing != nil {
		return int64(math.Ceil(800 * p.pricing.activity))
	}
	return int64(120 * (1.5 + p.noise(start, 0)) * (3.5 + p.noise(start/60, 1)))
}

// sum returns the candles from a midnight on as one, which has the start of the last.
func (p past) sum(from, to int64) (sum candle) {
	candles := p.candles(from, to)
	if p.pricing != nil {
		candles = p.quarters(from, min(to, p.end))
	}
	for c := range candles {
		sum.merge(c)
		sum.start = c.start
	}
	return sum
}

// quarters yields the last candle of each quarter of an hour, with the volume of all of
// it. A chain has too many contracts to go through each one's whole day.
func (p past) quarters(from, to int64) iter.Seq[candle] {
	const quarterHour = 900
	return func(yield func(candle) bool) {
		for start := from; start < to; start += quarterHour {
			end := min(start+quarterHour, to)
			for c := range p.candles(end-candleSeconds, end) {
				c.volume *= (end - start) / candleSeconds
				if !yield(c) {
					return
				}
			}
		}
	}
}

func (p past) priceAt(unix int64) int32 { return p.priceFor(p.level(unix)-p.level(p.end), unix) }

func (p past) priceFor(level float64, unix int64) int32 {
	ticks := int64(math.Round(float64(p.price) * level / float64(p.tick)))
	price := int32(min(int64(p.price)+ticks*int64(p.tick), math.MaxInt32))
	if p.pricing == nil {
		return price
	}
	return p.tick * int32(max(1, math.Round(p.pricing.value(price, unix)/float64(p.tick))))
}

// level looks like a random walk: noise at periods from seconds to weeks, each
// as strong as the square root of its period. It stays within 0.1 of zero.
func (p past) level(unix int64) (sum float64) {
	strength := 0.00012
	for period := int64(candleSeconds); period < 30*daySeconds; period *= 9 {
		before, after := p.noise(unix/period, period), p.noise(unix/period+1, period)
		sum += strength * (before + (after-before)*float64(unix%period)/float64(period))
		strength *= 3
	}
	return sum
}

// noise hashes its arguments to a number in [-1, 1).
func (p past) noise(n, stream int64) float64 {
	x := p.seed + uint64(n)*0x9e3779b97f4a7c15 + uint64(stream)<<40
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return float64(int64(x^x>>31)) / (1 << 63)
}
