package feed

import (
	"github.com/tickmux/tickmux/internal/feed/bars"
)

// intake is the way that a market's venues show what trades: byTotal or byTrade.
type intake interface {
	// tick and trade take in what a symbol's feeder has streamed.
	tick(a *account, h *holding, t *Tick)
	trade(a *account, h *holding, t *Trade)

	// standBy takes in what its standby has.
	standBy(a *account, s *subscription, t *Tick)

	// streamLost forgets what only a stream can keep true of a symbol.
	streamLost(h *holding)

	// cursor says where a poll for a symbol begins, and polled takes in the answer.
	cursor(h *holding) Cursor
	polled(a *account, call *pollCall, u *Update)

	// nextToCatchUp returns a streamed symbol that needs a poll for what it missed, or nil.
	nextToCatchUp(a *account) *holding

	// abandonCatchUp has a symbol go on without what it missed.
	abandonCatchUp(h *holding)
}

// byTotal is the intake of venues whose ticks have the day's running volume. Each
// tick accounts for all before it, so there is never anything to catch up on.
type byTotal struct{ *Market }

func (byTotal) trade(*account, *holding, *Trade) {}
func (byTotal) streamLost(*holding)              {}
func (byTotal) nextToCatchUp(*account) *holding  { return nil }
func (byTotal) abandonCatchUp(*holding)          {}

func (byTotal) cursor(h *holding) Cursor { return Cursor{Symbol: h.symbol} }

func (m byTotal) tick(a *account, h *holding, t *Tick) { m.apply(a, h, m.forBars(a, h, t, false)) }

func (m byTotal) standBy(a *account, s *subscription, t *Tick) {
	m.builder.Standby(m.instant, m.forBars(a, s.holding, t, false))
	s.tick = keep(s.tick, t)
}

func (m byTotal) polled(a *account, call *pollCall, u *Update) {
	p := &a.poller
	for _, h := range call.batch {
		if p.symbols[h.symbol] == h {
			p.sampled[h] = true
		}
	}
	for i := range u.Ticks {
		if h := p.symbols[u.Ticks[i].Symbol]; h != nil {
			m.apply(a, h, m.forBars(a, h, &u.Ticks[i], true))
		}
	}
	for _, loss := range u.Losses {
		m.refused(a, loss)
	}
}

func (m byTotal) apply(a *account, h *holding, tick *bars.Tick) {
	outcome := m.builder.Tick(m.instant, tick)
	if outcome == bars.Missed {
		a.socket.silence = 0
	}
	if outcome != bars.Outdated {
		m.quoteTick(a, h, tick)
	}
}
