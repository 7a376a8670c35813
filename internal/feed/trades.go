package feed

import (
	"time"

	"github.com/tickmux/tickmux/internal/bars"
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
func (r *Runner) joinStream(h *holding) {
	switch {
	case h.streamed:
	case h.followed:
		h.catchUp = &catchUp{joined: r.instant.Mono}
	default:
		r.builder.Resume(r.instant, h.symbol, false)
	}
	h.streamed, h.followed = true, true
}

func (r *Runner) streamTrade(h *holding, t *Trade) {
	r.joinStream(h)
	c := h.catchUp
	if c == nil {
		r.applyTrade(h, t, false)
		return
	}
	if len(c.waiting) == 0 {
		c.deadline = r.instant.Mono + waitingFor
	}
	if c.waiting = append(c.waiting, *t); len(c.waiting) == waitingMax {
		r.abandonCatchUp(h)
	}
}

// applyTrade counts and publishes a trade, unless its id was seen before.
func (r *Runner) applyTrade(h *holding, t *Trade, polled bool) {
	trade := bars.Trade{Symbol: t.Symbol, Time: t.Time, ID: t.Number, Price: t.Price, Size: t.Size, Polled: polled}
	if !r.builder.Trade(r.instant, &trade) {
		return
	}
	if polled {
		r.socket.silence = 0
		if t.Time < h.since {
			return // it only adds to the gap since the symbol was last held
		}
	}
	if h.channels&Trades != 0 {
		r.batch.Trades = append(r.batch.Trades, t.Trade)
	}
	quote := h.quote
	quote.Time, quote.Last = t.Time, market.Some(t.Price)
	r.setQuote(h, &quote)
}

// cover notes that a poll has brought the symbol's every trade up to asked.
func (r *Runner) cover(h *holding, asked bars.Instant) {
	r.builder.Covered(r.instant, h.symbol, bars.Instant{Wall: asked.Wall.Add(-restLag), Mono: asked.Mono - restLag})
	h.followed = true
	if h.catchUp != nil {
		r.endCatchUp(h, true)
	}
}

func (r *Runner) abandonCatchUp(h *holding) {
	if h.catchUp != nil {
		r.endCatchUp(h, false)
	}
}

func (r *Runner) endCatchUp(h *holding, complete bool) {
	waiting := h.catchUp.waiting
	h.catchUp = nil
	r.builder.Resume(r.instant, h.symbol, complete)
	for i := range waiting {
		r.applyTrade(h, &waiting[i], false)
	}
}

// nextToCatchUp returns the symbol whose poll is the most urgent, if any is
// due. It gives up on those that have waited too long.
func (r *Runner) nextToCatchUp() *holding {
	var next *holding
	for _, h := range r.held {
		switch c := h.catchUp; {
		case c == nil || r.instant.Mono < c.joined+restLag:
		case len(c.waiting) > 0 && r.instant.Mono >= c.deadline:
			r.abandonCatchUp(h)
		case next == nil || len(c.waiting) > len(next.catchUp.waiting),
			len(c.waiting) == len(next.catchUp.waiting) && h.symbol < next.symbol:
			next = h
		}
	}
	return next
}
