package feed

import (
	"github.com/tickmux/tickmux/internal/feed/bars"
	"github.com/tickmux/tickmux/market"
)

// deliver takes in one message of a connection. This is the hot path: it
// allocates nothing and wakes no other goroutine.
func (r *Market) deliver(c *connection, u *Update) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.readClocks()
	if c.cut {
		return
	}
	if len(u.Ticks)+len(u.Trades) > 0 { // books may come by another socket
		wasLive := r.socket.live()
		r.socket.hear(now)
		if !wasLive {
			r.stopPoll()
			r.report()
		}
	}
	r.apply(u, false)
	r.publish()
	r.wakeForBars(now)
}

func (r *Market) apply(u *Update, polled bool) {
	for i := range u.Ticks {
		if h := r.held[u.Ticks[i].Symbol]; h != nil {
			r.applyTick(h, &u.Ticks[i], polled)
		}
	}
	for i := range u.Trades {
		if h := r.held[u.Trades[i].Symbol]; h != nil && polled {
			r.applyTrade(h, &u.Trades[i], true)
		} else if h != nil {
			r.streamTrade(h, &u.Trades[i])
		}
	}
	for _, book := range u.Books {
		if h := r.held[book.Symbol]; h != nil && h.channels&Books != 0 {
			r.batch.Books = append(r.batch.Books, book)
		}
	}
	for _, loss := range u.Losses {
		r.drop(loss)
	}
	if n := len(u.Ticks) + len(u.Trades); n > 0 {
		r.counts.ticks.Add(uint64(n))
		r.counts.lastTick.Store(uint64(r.instant.Wall))
	}
}

func (r *Market) applyTick(h *holding, t *Tick, polled bool) {
	if r.traits.ByTrade {
		r.applyQuote(h, t.Quote, polled)
		return
	}
	tick := bars.Tick{Quote: t.Quote, TradeTime: t.TradeTime, Snapshot: t.Snapshot, Polled: polled}
	if r.builder.Tick(r.instant, &tick) == bars.Missed {
		r.socket.silence = 0
	}
	if tick.Volume.Known() {
		tick.Volume = r.builder.Total(h.symbol)
	}
	r.setQuote(h, &tick.Quote)
}

// setQuote publishes q if anything but its time has changed. It overwrites q.Time.
func (r *Market) setQuote(h *holding, q *market.Quote) {
	at := q.Time
	q.Time = 0
	if *q == h.quote {
		return
	}
	h.quote = *q
	q.Time = r.notAhead(at)
	r.batch.Quotes = append(r.batch.Quotes, *q)
}

// notAhead returns a stamp, or the clock's time if that is missing or in the future.
func (r *Market) notAhead(stamp market.Time) market.Time {
	if future, sure := r.builder.Future(r.instant); stamp <= 0 || sure && stamp > future {
		return r.builder.Clock(r.instant)
	}
	return stamp
}

// interruptAll notes that a live socket has ended.
func (r *Market) interruptAll() {
	r.builder.Down(r.instant)
	for _, h := range r.held {
		h.streamed = false
		h.catchUp = nil // its waiting trades will come by poll
		if r.traits.ByTrade {
			h.quote = market.Quote{Symbol: h.symbol, Last: h.quote.Last} // polls bring no bid or ask
		}
		if h.channels&Books != 0 {
			r.batch.Books = append(r.batch.Books, market.Book{Symbol: h.symbol, Time: r.builder.Clock(r.instant), Stale: true})
		}
	}
}

// publish hands the Sink whatever is ready.
func (r *Market) publish() {
	b, built := &r.batch, r.builder.Take()
	b.Entries = built.Entries
	b.Marks = built.Marks
	b.Through = built.Through
	b.Progress = built.Progress
	b.Venue = r.traits.Name
	r.latest.note(b.Entries)
	r.counts.late.Store(r.builder.LateTicks())
	r.counts.setAside.Store(r.builder.SetAside())
	if len(b.Entries)+len(b.Marks)+len(b.Quotes)+len(b.Trades)+len(b.Books) > 0 || b.Progress.Horizon != 0 {
		r.sink.Publish(b)
		b.Reset()
	}
	for _, symbol := range built.Misdated { // its holders ask again, and the look-up heals it
		r.drop(Loss{Symbol: symbol, Why: Refusal{Code: Unavailable, Reason: "its recording has bars in the future, which are being set aside"}})
	}
}
