package bars

import (
	"cmp"
	"strconv"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// coverMax is how long bars wait for a poll to cover them. After that they
// close as partial, and their trades go into a gap.
const coverMax = 5 * time.Minute

// Trade is an execution at a venue whose stamps are exact and whose ids rise.
type Trade struct {
	Symbol      market.Symbol
	Time        market.Time
	ID          uint64
	Price, Size market.Decimal
	Stream      Stream
	Polled      bool // from a poll that began at the symbol's Cursor
}

// worthMax is far more than any one trade is worth, in any currency that prices are quoted in.
var worthMax = market.Int(1_000_000_000)

// Possible reports whether the trade has a price, and a size that could have traded at it.
func (t *Trade) Possible() bool { return !t.Price.IsZero() && possibleSize(t.Size, t.Price) }

func possibleSize(size, price market.Decimal) bool {
	worth, err := size.Mul(price.Abs())
	return size.Sign() > 0 && err == nil && worth.Less(worthMax)
}

// singleTrades is the front end of a symbol whose every trade comes, with its size.
type singleTrades struct {
	filter    TradeFilter
	lastPrice market.Optional
	bid       market.Optional // the latest, if the ask was near it

	// counted is the id of the last trade that is in a bar or a gap. It is 0 after
	// a span whose trades were skipped, since a poll cannot carry on from before it.
	counted uint64

	// previous is the id that was counted before that one, or 0.
	previous uint64

	// suspectAt stands in for counted while the only trade since then has a suspect id.
	suspectAt market.Time
}

// pollFrom returns the time of the first trade that a poll must bring, while counted is 0.
func (f *singleTrades) pollFrom(s *symbol) market.Time { return cmp.Or(f.suspectAt, floor(s.settled)) }

func (s *symbol) trades() *singleTrades { return s.front.(*singleTrades) }

type tradeID uint64

func (id tradeID) String() string { return strconv.FormatUint(uint64(id), 10) }

// Trade takes in a trade, and reports whether it is new. A symbol's trades come
// oldest first. A streamed one that follows a break implies Resume. Of a symbol
// that was not added, only the stamp counts.
func (b *Builder) Trade(now Instant, t *Trade) bool {
	b.Advance(now)
	r := &b.reading
	*r = reading{symbol: t.Symbol, stream: t.Stream, arrived: now, stamp: t.Time, id: t.ID, price: market.Some(t.Price), size: t.Size}
	s := b.held(t.Symbol)
	if s == nil {
		if !t.Polled {
			b.judgeStamp(r)
		}
		return false
	}
	filter := &s.trades().filter
	before := *filter
	verdict := filter.Judge(t)
	if id, wild := filter.givenUpSince(&before); wild {
		b.setAside(s, "trade id", tradeID(id))
	}
	switch verdict {
	case Repeat:
		return false
	case SuspectID:
		r.id = 0
	}
	if !t.Polled {
		b.judgeStamp(r)
		return true
	}
	b.keepOrder(t.Symbol)
	// A stream whose last words were delayed leaves the clock behind, and only
	// polls can bring it on. The local clock vouches for their stamps.
	if t.Time > b.unstamped().Add(aheadMax) && t.Time <= now.Wall.Add(aheadMax) && !b.opts.LocalClock {
		b.clock.set(t.Time, now.Mono, b.clock.source)
	}
	r.by = poll
	r.flags = market.Polled
	r.at = min(t.Time, b.clock.now().Add(aheadMax))
	b.judgeJump(r)
	return true
}

// NoteSpread takes in a symbol's best bid and ask, which are evidence for or
// against the price of its next trade.
func (b *Builder) NoteSpread(name market.Symbol, bid, ask market.Decimal) {
	s := b.held(name)
	if s == nil {
		return
	}
	s.trades().bid = market.Optional{}
	if !bid.IsZero() && !ask.IsZero() && within(bid, ask, 2) {
		s.trades().bid = market.Some(bid)
	}
}

// Cursor says where a poll for the symbol must begin: after the trade id or, if
// that is 0, at the time.
func (b *Builder) Cursor(now Instant, name market.Symbol) (id uint64, since market.Time) {
	s := b.symbols[name]
	if s == nil || s.feed == unseen {
		return 0, b.Clock(now)
	}
	return s.trades().pollAfter(), s.trades().pollFrom(s)
}

// pollAfter returns the id after which a poll begins. The last one may be too
// high, which would hide every later trade, so that trade is fetched again.
func (f *singleTrades) pollAfter() uint64 {
	if f.previous != 0 && f.counted > f.previous+1 {
		return f.previous
	}
	return f.counted
}

// Covered reports that a poll which was sent at asked has delivered the
// symbol's every trade up to then. After Down, its bars close only this way.
func (b *Builder) Covered(now Instant, name market.Symbol, asked Instant) {
	b.Advance(now)
	if s := b.held(name); s != nil {
		b.keepOrder(name)
		b.stopWaitingForJump(s)
		b.unstamped()
		b.cover(s, b.clock.at(asked.Mono).Add(-b.opts.Grace))
	}
}

// Resume reports that the symbol's trades are being streamed. If complete, polls
// have delivered all trades from before the stream began. If not, the time since
// the break or the last poll becomes a gap of unknown volume.
func (b *Builder) Resume(now Instant, name market.Symbol, complete bool) {
	b.Advance(now)
	s := b.held(name)
	if s == nil || s.feed == streamed {
		return
	}
	b.stopWaitingForJump(s)
	if complete && b.clock.known() && s.feed != unseen {
		b.cover(s, s.closed)
		s.carryOn(streamed, b.clock.now())
		s.sampled = s.covered // the stream may be dead already
		s.covered = 0
	} else {
		b.skipTrades(s)
	}
	b.catchUp(s)
}

// skipTrades gives up on the trades that the symbol's stream did not bring.
func (b *Builder) skipTrades(s *symbol) {
	b.lose(s, s.covered, market.GapUpstream)
	s.outage.missed = true
	s.outage.uncounted = true
	s.resuming = pendingResume{waiting: true, feed: streamed, mono: b.clock.present.Mono}
}

// cover notes that polls have delivered every trade before the given time.
func (b *Builder) cover(s *symbol, to market.Time) {
	b.catchUp(s)
	if s.feed == streamed {
		return
	}
	if s.feed != polled {
		at := s.closed
		if s.feed == unseen {
			at = b.clock.now()
		}
		s.resuming = pendingResume{feed: polled}
		b.resume(s, at)
	}
	s.covered = max(s.covered, s.closed, floor(to))
	b.catchUp(s)
}

func (f *singleTrades) jump(_ *Builder, _ *symbol, r *reading) *jump {
	fromBid := priceJump(f.bid, r.price)
	switch {
	case !f.lastPrice.Known():
		return fromBid
	case f.bid.Known() && fromBid == nil:
		return nil
	}
	return priceJump(f.lastPrice, r.price)
}

// skip leaves a trade out. The bars that lack it are partial.
func (f *singleTrades) skip(b *Builder, s *symbol, r *reading, _ *jump) {
	if !f.reach(b, s, r) {
		return
	}
	s.see(r.at, max(r.at+1, s.seenFrom))
	f.noteCounted(r)
}

// makeGap gives a trade's second to a gap that has its size.
func (f *singleTrades) makeGap(b *Builder, s *symbol, r *reading) {
	if !f.reach(b, s, r) {
		return
	}
	feed, covered := s.feed, s.covered
	b.lose(s, r.at, market.GapUpstream)
	s.outage.missed = true
	s.outage.volume = r.size
	s.outage.uncounted = r.size.Sign() <= 0
	f.noteCounted(r)
	s.resuming = pendingResume{feed: feed}
	b.resume(s, floor(r.at)+second)
	s.covered = covered
}

func (f *singleTrades) add(b *Builder, s *symbol, r *reading) Outcome {
	price := r.price.OrZero()
	switch {
	case price.IsZero():
		b.setAside(s, "price", price)
		f.skip(b, s, r, nil)
	case !possibleSize(r.size, price):
		b.setAside(s, "size", r.size)
		f.skip(b, s, r, nil)
	case f.reach(b, s, r):
		at := r.at
		if n := len(s.open); n > 0 {
			at = max(at, s.open[n-1].start) // so that ids are published in order
		}
		f.lastPrice = r.price
		f.noteCounted(r)
		bar := b.addTrade(s, at, price, r.size, r.flags)
		bar.tradeID = f.counted
		bar.confirmsFrom = cmp.Or(r.confirmsFrom, bar.confirmsFrom)
		b.noteLaterTrade(s, r)
	}
	return NoBreak
}

// reach brings the symbol to a trade's time, and reports whether it belongs in a bar.
func (f *singleTrades) reach(b *Builder, s *symbol, r *reading) bool {
	if r.by == update && s.feed != streamed {
		if !s.resuming.waiting {
			b.skipTrades(s)
		}
		b.resume(s, min(r.at, b.resumeTime(s)))
	}
	b.catchUp(s)
	if r.by == update {
		return true
	}
	if s.feed == unseen {
		b.cover(s, b.clock.now())
	}
	switch {
	case f.counted == 0 && r.stamp < f.pollFrom(s):
		return false // from before the symbol was watched, or inside a gap
	case s.feed == lost && r.stamp < s.closed:
		s.outage.missed = true
		s.outage.volume = s.outage.volume.Add(r.size)
		s.outage.uncounted = s.outage.uncounted || !possibleSize(r.size, r.price.OrZero())
		f.noteCounted(r)
		return false
	}
	b.cover(s, r.at)
	return true
}

func (f *singleTrades) noteCounted(r *reading) {
	if r.id == 0 {
		if f.counted == 0 {
			f.suspectAt = r.at
		}
		return
	}
	if r.id > f.counted {
		f.previous = f.counted
	}
	f.counted = r.id
	f.suspectAt = 0
}

// interrupt holds the symbol's bars open, for polls to fill.
func (f *singleTrades) interrupt(b *Builder, s *symbol) {
	if s.resuming.waiting {
		b.unstamped() // no trade has set the clock, yet polls must know where to begin
		b.catchUp(s)
	}
	if s.feed == streamed {
		s.covered = max(s.closed, floor(b.streams[s.stream].heard))
	}
}

func (f *singleTrades) shapeGap(s *symbol, gap *market.Gap, at market.Time) {
	o := &s.outage
	if o.uncounted {
		gap.End = max(gap.End, at) // the second's earlier trades were not seen either
		f.counted = 0
		f.suspectAt = 0
	}
	if gap.Start == floor(o.lostAt)+second {
		// The gap may hold trades of the last bar's second, so it reaches into
		// that bar, but not so far as to supersede it.
		gap.Start = max(o.lostAt, floor(o.lostAt)+1)
	}
	s.publishedID = f.counted
}

func (f *singleTrades) save(s *symbol, m *series.Mark) { m.TradeID = s.publishedID }

func (f *singleTrades) restore(m *series.Mark) {
	f.filter = TradeFilter{last: Trade{ID: m.TradeID, Time: m.Through}, previous: m.TradeID}
	f.counted = m.TradeID
	if m.TradeID > firstIDMax {
		*f = singleTrades{} // a poll from a wild id would find nothing, and miss all
	}
}
