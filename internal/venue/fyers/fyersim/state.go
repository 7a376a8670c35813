package fyersim

import (
	"cmp"
	"errors"
	"math"

	"github.com/tickmux/tickmux/market"
)

// Positions in an instrument's state: the values of a quote topic in the
// wire's order, then those of a depth topic.
const (
	last = iota
	volume
	tradeTime
	feedTime
	bidSize
	askSize
	bid
	ask
	lastSize
	totalBuy
	totalSell
	average
	openInterest
	low
	high
	yearHigh
	yearLow
	lowerCircuit
	upperCircuit
	open
	prevClose

	bidPrices
	askPrices = bidPrices + levels
	bidSizes  = askPrices + levels
	askSizes  = bidSizes + levels
	bidOrders = askSizes + levels
	askOrders = bidOrders + levels
	stateSize = askOrders + levels
)

const (
	levels  = 5
	noValue = math.MinInt32
)

// Trade makes a trade at the venue's clock. The first of an Indian day starts
// the total, open, high and low afresh. The size of an index's trade is ignored.
//
// Like the other methods that take a symbol, it panics if that is not listed.
func (v *Venue) Trade(symbol market.Symbol, price market.Decimal, size int64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	in := v.mustFind(symbol)
	raw, err := in.raw(price)
	must(err)
	v.trade(in, v.opts.Now().Unix(), raw, size)
	v.publish(in)
}

// Push sends a tick with whatever values the caller likes, sensible or not.
// What q leaves unknown stays as it was, and so does the time of the last trade
// if that is 0. A q.Time of 0 is the venue's clock.
func (v *Venue) Push(q market.Quote, lastTrade market.Time) {
	v.mu.Lock()
	defer v.mu.Unlock()
	in := v.mustFind(q.Symbol)
	q.Time = cmp.Or(q.Time, market.TimeOf(v.opts.Now()))
	must(v.apply(in, q, lastTrade))
	v.publish(in)
}

// PushBook replaces a symbol's depth with the first five levels of each side.
func (v *Venue) PushBook(book market.Book) {
	v.mu.Lock()
	defer v.mu.Unlock()
	in := v.mustFind(book.Symbol)
	clear(in.state[bidPrices:])
	for side, list := range [][]market.Level{book.Bids, book.Asks} {
		for i, level := range list[:min(levels, len(list))] {
			price, err := in.raw(level.Price)
			must(err)
			at := side*levels + i
			in.state[bidPrices+at] = price
			in.state[bidSizes+at] = int32(whole(level.Size))
			in.state[bidOrders+at] = 1
		}
	}
	v.publish(in)
}

// Quote returns a symbol's state. Empty sides of the book are unknown.
func (v *Venue) Quote(symbol market.Symbol) market.Quote {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.mustFind(symbol).quoted()
}

func (in *instrument) quoted() market.Quote {
	q := market.Quote{Symbol: in.Symbol, Time: market.Time(in.state[feedTime]) * 1000}
	for _, f := range quoteFields(&q) {
		switch raw := in.state[f.at]; {
		case raw == 0 || raw == noValue:
		case f.price:
			*f.value = market.Some(in.decimal(raw))
		default:
			*f.value = market.Some(market.Int(int64(uint32(raw))))
		}
	}
	if !in.index {
		q.Volume = market.Some(market.Int(in.total))
	}
	return q
}

// Traded returns the volume of a symbol since it was listed, over all days.
func (v *Venue) Traded(symbol market.Symbol) int64 {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.mustFind(symbol).traded
}

type quoteField struct {
	at    int
	price bool
	value *market.Optional
}

func quoteFields(q *market.Quote) []quoteField {
	return []quoteField{
		{last, true, &q.Last}, {bid, true, &q.Bid}, {ask, true, &q.Ask},
		{open, true, &q.Open}, {high, true, &q.High}, {low, true, &q.Low}, {prevClose, true, &q.PrevClose},
		{average, true, &q.AveragePrice}, {lowerCircuit, true, &q.LowerCircuit}, {upperCircuit, true, &q.UpperCircuit},
		{bidSize, false, &q.BidSize}, {askSize, false, &q.AskSize}, {openInterest, false, &q.OpenInterest},
	}
}

// open sets the state that an instrument is listed with.
func (in *instrument) open(now int64) {
	s, today := &in.state, midnight(now)
	s[last] = in.past.priceAt(in.past.end)
	s[prevClose] = in.past.priceAt(in.past.hours.until(today))
	s[feedTime] = int32(now)
	if !in.derivative {
		s[openInterest] = noValue
	}
	sum := in.past.sum(today, now)
	s[tradeTime] = int32(cmp.Or(sum.start, today-1))
	s[open] = sum.open
	s[high] = sum.high
	s[low] = sum.low
	if !in.index {
		s[average] = sum.close
	}
	if !in.index && !in.derivative {
		band := s[prevClose] / 5 / in.tick() * in.tick()
		s[lowerCircuit] = s[prevClose] - band
		s[upperCircuit] = s[prevClose] + min(band, math.MaxInt32-s[prevClose])
	}
	in.setTotal(sum.volume)
	in.day = midnight(int64(s[tradeTime]))
	in.counted = in.total
}

func (in *instrument) setTotal(total int64) {
	in.total = total
	in.state[volume] = int32(total)
}

func (v *Venue) trade(in *instrument, now int64, price int32, size int64) {
	s := &in.state
	if in.index {
		size = 0
	}
	if today := midnight(now); today != in.day {
		s[prevClose] = s[last]
		s[open] = price
		s[high] = price
		s[low] = price
		in.day = today
		in.total = 0
	}
	in.setTotal(in.total + size)
	in.counted = in.total
	if size > 0 {
		s[average] += int32(math.Round(float64(price-s[average]) * float64(size) / float64(in.total)))
	}
	s[last] = price
	s[lastSize] = int32(size)
	s[tradeTime] = int32(now)
	s[feedTime] = int32(now)
	s[high] = max(s[high], price)
	s[low] = min(s[low], price)
	v.record(in, size)
}

// apply copies what q knows into the state, and records any trade that implies.
func (v *Venue) apply(in *instrument, q market.Quote, lastTrade market.Time) error {
	price, day, counted := in.state[last], in.day, in.counted
	err := in.set(q, lastTrade)
	if in.day != day {
		counted = 0
	}
	in.counted = max(counted, in.total)
	today := in.day == midnight(int64(in.state[feedTime]))
	if today && (in.counted > counted || in.state[last] != price) {
		v.record(in, in.counted-counted)
	}
	return err
}

func (in *instrument) set(q market.Quote, lastTrade market.Time) (err error) {
	for _, f := range quoteFields(&q) {
		switch value, known := f.value.Get(); {
		case !known:
		case f.price:
			raw, bad := in.raw(value)
			in.state[f.at] = raw
			err = errors.Join(err, bad)
		default:
			in.state[f.at] = int32(whole(value))
		}
	}
	if total, known := q.Volume.Get(); known {
		in.setTotal(whole(total))
	}
	in.state[feedTime] = int32(q.Time / 1000)
	in.day = midnight(int64(q.Time / 1000))
	if lastTrade != 0 {
		// BSE dates yesterday's total 00:00:00 of today.
		in.state[tradeTime] = int32(lastTrade / 1000)
		in.day = midnight(int64(lastTrade/1000) - 1)
	}
	return err
}

func whole(quantity market.Decimal) int64 {
	n, _ := quantity.Scaled(0)
	return n
}
