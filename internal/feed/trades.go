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

// catchUp keeps a symbol's trades whole and in order across a reconnect.
type catchUp struct {
	joined   time.Duration // monotonic; a poll sent restLag later brings all that was missed
	waiting  []Trade
	deadline time.Duration // monotonic; set by the first that waits
}

// joinStream notes that the socket is delivering the symbol.
func (r *Market) joinStream(h *holding) {
	switch {
	case h.streamed:
	case h.followed:
		h.catchUp = &catchUp{joined: r.instant.Mono}
	default:
		r.builder.Resume(r.instant, h.symbol, false)
	}
	h.streamed = true
	h.followed = true
}

func (r *Market) streamTrade(h *holding, t *Trade) {
	r.joinStream(h)
	c := h.catchUp
	if c == nil {
		r.applyTrade(h, t, false)
		return
	}
	if len(c.waiting) == 0 {
		c.deadline = r.instant.Mono + waitingFor
	}
	c.waiting = append(c.waiting, *t)
	if len(c.waiting) == waitingMax {
		r.abandonCatchUp(h)
	}
}

// applyQuote takes in a tick that has no bearing on bars. Its stamp does not
// set the clock, since it may be that of a change made hours ago.
func (r *Market) applyQuote(h *holding, quote market.Quote, polled bool) {
	if !polled {
		r.builder.Witness(r.instant, quote.Time)
		r.joinStream(h)
	}
	if quote == (market.Quote{Symbol: h.symbol}) {
		return
	}
	if !quote.Last.Known() {
		quote.Last = h.quote.Last
	}
	r.setQuote(h, &quote)
}

// applyTrade counts and publishes a trade, unless its id was seen before.
func (r *Market) applyTrade(h *holding, t *Trade, polled bool) {
	trade := t.forBars(polled)
	if !r.builder.Trade(r.instant, &trade) {
		return
	}
	if polled {
		r.socket.silence = 0
		if t.Time < h.since {
			return // it only adds to the gap since the symbol was last held
		}
	}
	r.publishTrade(h, t, polled)
}

func (t *Trade) forBars(polled bool) bars.Trade {
	return bars.Trade{Symbol: t.Symbol, Time: t.Time, ID: t.Number, Price: t.Price, Size: t.Size, Polled: polled}
}

func (r *Market) publishTrade(h *holding, t *Trade, polled bool) {
	trade := t.forBars(polled)
	if h.published.Judge(&trade) == bars.Repeat || !trade.Possible() {
		return
	}
	if h.channels&Trades != 0 {
		published := t.Trade
		published.Time = r.notAhead(t.Time)
		r.batch.Trades = append(r.batch.Trades, published)
	}
	quote := h.quote
	quote.Time = t.Time
	quote.Last = market.Some(t.Price)
	r.setQuote(h, &quote)
}

// applyPage takes in the answer to a poll for one symbol's trades.
func (r *Market) applyPage(h *holding, u *Update, asked bars.Instant) {
	if u.Skipped {
		if h.catchUp != nil {
			u.Trades = append(u.Trades, h.catchUp.waiting...)
			h.catchUp = nil
		}
		r.resumeAfterGap(h, u.Trades)
		if !h.streamed {
			r.builder.Down(r.instant) // so that its bars wait for polls again
		}
		return
	}
	r.apply(u, true)
	if u.More {
		return
	}
	r.builder.Covered(r.instant, h.symbol, bars.Instant{Wall: asked.Wall.Add(-restLag), Mono: asked.Mono - restLag})
	h.followed = true
	if c := h.catchUp; c != nil {
		// These go in as polled, which keeps their seconds open for them.
		for i := range c.waiting {
			r.applyTrade(h, &c.waiting[i], true)
		}
		h.catchUp = nil
		r.builder.Resume(r.instant, h.symbol, true)
	}
}

func (r *Market) abandonCatchUp(h *holding) {
	if c := h.catchUp; c != nil {
		h.catchUp = nil
		r.resumeAfterGap(h, c.waiting)
	}
}

// resumeAfterGap ends an outage with a gap of unknown volume that runs to the
// present second. The given trades are published, but those in it make no bar.
func (r *Market) resumeAfterGap(h *holding, trades []Trade) {
	r.builder.Resume(r.instant, h.symbol, false)
	end := market.TimeOf(r.builder.Clock(r.instant).UTC().Truncate(time.Second))
	for i := range trades {
		if t := &trades[i]; t.Time < end || !h.streamed {
			r.publishTrade(h, t, true)
		} else {
			r.applyTrade(h, t, false)
		}
	}
}

// nextToCatchUp returns the symbol whose poll is the most urgent, if any is
// due. It gives up on those that have waited too long.
func (r *Market) nextToCatchUp() *holding {
	var next *holding
	for _, h := range r.held {
		switch c := h.catchUp; {
		case c == nil || r.instant.Mono < c.joined+restLag:
		case len(c.waiting) > 0 && r.instant.Mono >= c.deadline:
			r.abandonCatchUp(h)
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
