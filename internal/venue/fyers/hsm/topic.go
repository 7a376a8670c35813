package hsm

import (
	"encoding/binary"
	"math"
	"strings"

	"github.com/tickmux/tickmux/market"
)

// Kind is what a topic carries. It is the first part of the topic's name.
type Kind string

// The kinds.
const (
	Scrip Kind = "sf" // the quote of anything that trades
	Index Kind = "if"
	Depth Kind = "dp" // five levels a side
)

// Topic returns the name to subscribe to, such as "sf|nse_cm|3045".
func (k Kind) Topic(segment, token string) string { return string(k) + "|" + segment + "|" + token }

// The position of each value that we use.
const (
	scripLast, scripVolume, scripTradeTime, scripFeedTime = 0, 1, 2, 3
	scripBidSize, scripAskSize, scripBid, scripAsk        = 4, 5, 6, 7
	scripOpenInterest, scripLow, scripHigh                = 12, 13, 14
	scripAverage, scripLowerCircuit, scripUpperCircuit    = 11, 17, 18
	scripLastSize                                         = 8
	scripOpen, scripPrevClose                             = 19, 20

	indexLast, indexPrevClose, indexFeedTime = 0, 1, 2
	indexHigh, indexLow, indexOpen           = 3, 4, 5

	depthBids, depthAsks, depthBidSizes, depthAskSizes = 0, 5, 10, 15
	depthLevels                                        = 5

	valuesKept = 21
)

const (
	// noValue means absent in a snapshot and unchanged in an update.
	noValue = math.MinInt32

	// Dividing by a multiplier keeps this many more places, which is exact for
	// every power of ten and still fits 64 bits.
	extraPlaces, extraScale = 9, 1e9
	maxPrecision            = market.MaxPlaces - extraPlaces
)

// Topic is the latest state of one subscription.
type Topic struct {
	Name string
	Kind Kind

	// Owner is for the user of the Decoder. It is nil at each snapshot.
	Owner any

	id         int
	multiplier int64 // a price is its value / (multiplier x 10^precision)
	precision  int
	values     [valuesKept]int32
}

func newTopic(id int, name string, multiplier, precision int) *Topic {
	kind, _, _ := strings.Cut(name, "|")
	t := &Topic{Name: name, Kind: Kind(kind), id: id, multiplier: int64(max(multiplier, 1)), precision: precision}
	for i := range t.values {
		t.values[i] = noValue
	}
	return t
}

func (t *Topic) apply(values []byte) {
	for i := 0; i < valuesKept && len(values) >= valueSize; i++ {
		if v := int32(binary.BigEndian.Uint32(values)); v != noValue {
			t.values[i] = v
		}
		values = values[valueSize:]
	}
}

// Quote sets every field of q but its symbol from a Scrip or Index topic. The
// volume is the venue's own 32-bit count, which can wrap.
func (t *Topic) Quote(q *market.Quote) {
	if t.Kind == Index {
		*q = market.Quote{Symbol: q.Symbol, Time: t.time(indexFeedTime)}
		q.Last = t.price(indexLast)
		q.PrevClose = t.price(indexPrevClose)
		q.Open = t.price(indexOpen)
		q.High = t.price(indexHigh)
		q.Low = t.price(indexLow)
		return
	}
	q.Time = t.time(scripFeedTime)
	q.Last = t.price(scripLast)
	q.PrevClose = t.price(scripPrevClose)
	q.Open = t.price(scripOpen)
	q.High = t.price(scripHigh)
	q.Low = t.price(scripLow)
	q.AveragePrice = t.price(scripAverage)
	q.LowerCircuit = t.price(scripLowerCircuit)
	q.UpperCircuit = t.price(scripUpperCircuit)
	q.Volume = t.quantity(scripVolume)
	q.OpenInterest = t.quantity(scripOpenInterest)
	q.Bid, q.BidSize = t.offer(scripBid, scripBidSize)
	q.Ask, q.AskSize = t.offer(scripAsk, scripAskSize)
}

// LastTrade returns the time of the latest trade, or 0 if there is none.
func (t *Topic) LastTrade() market.Time {
	if t.Kind != Scrip {
		return 0
	}
	return t.time(scripTradeTime)
}

// LastSize returns the size of the latest trade, or 0 if there is none.
func (t *Topic) LastSize() market.Decimal {
	if t.Kind != Scrip {
		return market.Decimal{}
	}
	return t.quantity(scripLastSize).OrZero()
}

// Levels returns the two sides of a Depth topic, best first, in new memory.
func (t *Topic) Levels() (bids, asks []market.Level) {
	levels := make([]market.Level, 2*depthLevels)
	return t.side(levels[:0:depthLevels], depthBids, depthBidSizes), t.side(levels[depthLevels:depthLevels], depthAsks, depthAskSizes)
}

func (t *Topic) side(levels []market.Level, prices, sizes int) []market.Level {
	for i := range depthLevels {
		if price, size := t.offer(prices+i, sizes+i); price.Known() {
			levels = append(levels, market.Level{Price: price.OrZero(), Size: size.OrZero()})
		}
	}
	return levels
}

func (t *Topic) offer(priceAt, sizeAt int) (price, size market.Optional) {
	price = t.price(priceAt)
	if price.Known() {
		size = t.quantity(sizeAt)
	}
	return price, size
}

// price reads 0 as unknown: FYERS sends it for an empty side, and for the day's
// range before the first trade.
func (t *Topic) price(at int) market.Optional {
	switch v := int64(t.values[at]); {
	case v == noValue || v == 0:
		return market.Optional{}
	case t.multiplier == 1:
		return market.Some(market.NewDecimal(v, t.precision))
	default:
		return market.Some(market.NewDecimal(v*extraScale/t.multiplier, t.precision+extraPlaces))
	}
}

// quantity is unsigned, since a penny stock can trade over 2^31 shares a day.
func (t *Topic) quantity(at int) market.Optional {
	if t.values[at] == noValue {
		return market.Optional{}
	}
	return market.Some(market.Int(int64(uint32(t.values[at]))))
}

func (t *Topic) time(at int) market.Time {
	if t.values[at] == noValue {
		return 0
	}
	return market.Time(uint32(t.values[at])) * 1000
}
