package feed

import (
	"time"

	"github.com/tickmux/tickmux/internal/feed/bars"
	"github.com/tickmux/tickmux/market"
)

const (
	// restLag is how long a trade may take to show in REST.
	restLag = 500 * time.Millisecond

	// Streamed trades wait this long and this many for those missed before
	// them. Past that they go out, and the outage is a gap of unknown volume.
	waitingFor = 10 * time.Second
	waitingMax = 10_000
)

// byTrade is the intake of venues that send each trade, with an id. What a stream
// misses is fetched by polls, while newer trades wait.
type byTrade struct{ *Market }

// tradeState is how a symbol's trades are reaching us.
type tradeState uint8

const (
	noTrades     tradeState = iota // none have come, so a poll has nothing to carry on from
	polledTrades                   // the present connection has not delivered it
	catchingUp                     // it has, and a poll is to bring what was missed before
	streamedTrades
)

// tradeFeed is the part of a holding that is for byTrade.
type tradeFeed struct {
	trades    tradeState
	catchUp   catchUp // while catchingUp
	published bars.TradeFilter
}

func (f *tradeFeed) isStreamed() bool { return f.trades == catchingUp || f.trades == streamedTrades }

// endCatchUp goes over to the stream, and returns the trades that were waiting.
func (f *tradeFeed) endCatchUp() []Trade {
	waiting := f.catchUp.waiting
	f.trades = streamedTrades
	f.catchUp = catchUp{}
	return waiting
}

// catchUp keeps a symbol's trades whole and in order across a reconnect.
type catchUp struct {
	joined   time.Duration // monotonic; a poll sent restLag later brings all that was missed
	waiting  []Trade
	deadline time.Duration // monotonic; set by the first that waits
}

// joinStream notes that an account's socket is delivering the symbol.
func (m byTrade) joinStream(a *account, h *holding) {
	_, polls := a.venue.(Poller)
	switch {
	case h.isStreamed():
	case h.trades == polledTrades && polls:
		h.trades = catchingUp
		h.catchUp = catchUp{joined: m.instant.Mono}
	default:
		h.trades = streamedTrades
		m.builder.Resume(m.instant, h.symbol, false)
	}
}

func (m byTrade) tick(a *account, h *holding, t *Tick) { m.applyQuote(a, h, t.Quote, false) }

// standBy ignores the tick, since it says nothing of what has traded.
func (byTrade) standBy(*account, *subscription, *Tick) {}

func (byTrade) streamLost(h *holding) {
	if h.isStreamed() { // trades that were waiting will come by poll
		h.trades = polledTrades
		h.catchUp = catchUp{}
	}
	h.quote = market.Quote{Symbol: h.symbol, Last: h.quote.Last} // polls bring no bid or ask
}

func (m byTrade) trade(a *account, h *holding, t *Trade) {
	m.joinStream(a, h)
	c := &h.catchUp
	if h.trades != catchingUp {
		m.applyTrade(a, h, t, false)
		return
	}
	if len(c.waiting) == 0 {
		c.deadline = m.instant.Mono + waitingFor
	}
	c.waiting = append(c.waiting, *t)
	if len(c.waiting) == waitingMax {
		m.abandonCatchUp(h)
	}
}

// applyQuote takes in a tick that has no bearing on bars. Its stamp does not
// set the clock, since it may be that of a change made hours ago.
func (m byTrade) applyQuote(a *account, h *holding, quote market.Quote, polled bool) {
	if !polled {
		m.builder.NoteStamp(m.instant, quote.Time)
		m.joinStream(a, h)
	}
	if quote == (market.Quote{Symbol: h.symbol}) {
		return
	}
	m.builder.NoteSpread(h.symbol, quote.Bid.OrZero(), quote.Ask.OrZero())
	if !quote.Last.Known() {
		quote.Last = h.quote.Last
	}
	m.setQuote(a, h, &quote)
}

// applyTrade counts and publishes a trade, unless its id was seen before.
func (m byTrade) applyTrade(a *account, h *holding, t *Trade, polled bool) {
	trade := t.forBars(a, polled)
	if !m.builder.Trade(m.instant, &trade) {
		return
	}
	if polled {
		a.socket.silence = 0
		if t.Time < h.since {
			return // it only adds to the gap since the symbol was last held
		}
	}
	m.publishTrade(a, h, t, polled)
}

func (t *Trade) forBars(a *account, polled bool) bars.Trade {
	return bars.Trade{Symbol: t.Symbol, Time: t.Time, ID: t.Number, Price: t.Price, Size: t.Size, Stream: bars.Stream(a.index), Polled: polled}
}

func (m byTrade) publishTrade(a *account, h *holding, t *Trade, polled bool) {
	trade := t.forBars(a, polled)
	if h.published.Judge(&trade) == bars.Repeat || !trade.Possible() {
		return
	}
	if h.channels&Trades != 0 {
		published := t.Trade
		published.Time = m.notAhead(t.Time)
		a.batch.Trades = append(a.batch.Trades, published)
	}
	quote := h.quote
	quote.Time = t.Time
	quote.Last = market.Some(t.Price)
	m.setQuote(a, h, &quote)
}

func (m byTrade) cursor(h *holding) Cursor {
	id, from := m.builder.Cursor(m.instant, h.symbol)
	return Cursor{Symbol: h.symbol, TradeID: id, Since: from - 1}
}

func (m byTrade) polled(a *account, call *pollCall, u *Update) {
	if h := m.held[call.batch[0].symbol]; h != nil && h.route.Source() == a.index {
		m.applyPage(a, h, u, call.asked)
	}
}

// applyPage takes in the answer to a poll for one symbol's trades.
func (m byTrade) applyPage(a *account, h *holding, u *Update, asked bars.Instant) {
	if u.Skipped {
		if h.trades == catchingUp {
			u.Trades = append(u.Trades, h.endCatchUp()...)
		}
		m.resumeAfterGap(a, h, u.Trades)
		if !h.isStreamed() {
			m.lose(h) // so that its bars wait for polls again
		}
		return
	}
	for i := range u.Ticks {
		m.applyQuote(a, h, u.Ticks[i].Quote, true)
	}
	for i := range u.Trades {
		m.applyTrade(a, h, &u.Trades[i], true)
	}
	for _, loss := range u.Losses {
		m.refused(a, loss)
	}
	if u.More {
		return
	}
	m.builder.Covered(m.instant, h.symbol, bars.Instant{Wall: asked.Wall.Add(-restLag), Mono: asked.Mono - restLag})
	if h.trades != catchingUp {
		h.trades = polledTrades
		return
	}
	waiting := h.endCatchUp()
	for i := range waiting {
		m.applyTrade(a, h, &waiting[i], true) // as polled, which keeps their seconds open for them
	}
	m.builder.Resume(m.instant, h.symbol, true)
}

func (m byTrade) abandonCatchUp(h *holding) {
	if h.trades == catchingUp {
		m.resumeAfterGap(m.accounts[h.route.Feeder], h, h.endCatchUp())
	}
}

// resumeAfterGap ends an outage with a gap of unknown volume that runs to the
// present second. The given trades are published, but those in it make no bar.
func (m byTrade) resumeAfterGap(a *account, h *holding, trades []Trade) {
	m.builder.Resume(m.instant, h.symbol, false)
	end := market.TimeOf(m.builder.Clock(m.instant).UTC().Truncate(time.Second))
	for i := range trades {
		if t := &trades[i]; t.Time < end || !h.isStreamed() {
			m.publishTrade(a, h, t, true)
		} else {
			m.applyTrade(a, h, t, false)
		}
	}
}

// nextToCatchUp returns the account's symbol whose poll is the most urgent, if any is
// due. It gives up on those that have waited too long.
func (m byTrade) nextToCatchUp(a *account) *holding {
	if !a.socket.live() {
		return nil
	}
	var next *holding
	for _, h := range m.held {
		switch c := &h.catchUp; {
		case h.trades != catchingUp || h.route.Feeder != a.index || m.instant.Mono < c.joined+restLag:
		case len(c.waiting) > 0 && m.instant.Mono >= c.deadline:
			m.abandonCatchUp(h)
		case next == nil || h.catchesUpBefore(next):
			next = h
		}
	}
	return next
}

func (h *holding) catchesUpBefore(other *holding) bool {
	switch mine, theirs := len(h.catchUp.waiting), len(other.catchUp.waiting); {
	case h.lingering != other.lingering:
		return other.lingering
	case mine != theirs:
		return mine > theirs
	}
	return h.symbol < other.symbol
}
