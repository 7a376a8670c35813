package feed

import (
	"cmp"
	"time"

	"github.com/tickmux/tickmux/internal/feed/bars"
	"github.com/tickmux/tickmux/internal/feed/wake"
	"github.com/tickmux/tickmux/market"
)

// streamBegan is told that an account's socket has delivered for the first time, or after a stall.
func (m *Market) streamBegan(now time.Time) {
	m.reroute(now)
	m.report()
	wake.Up(m.wake)
}

// streamed takes in one message of an account's socket. This is the hot path: it
// allocates nothing and wakes no other goroutine.
func (m *Market) streamed(a *account, u *Update, now time.Time) {
	for i := range u.Ticks {
		t := &u.Ticks[i]
		switch s := a.delivered(t.Symbol, now); {
		case s == nil:
		case s.holding.route.Feeder == a.index:
			m.intake.tick(a, s.holding, t)
		case s.holding.route.Standby == a.index:
			m.intake.standBy(a, s, t)
		}
	}
	for i := range u.Trades {
		if s := a.delivered(u.Trades[i].Symbol, now); s != nil && s.holding.route.Feeder == a.index {
			m.intake.trade(a, s.holding, &u.Trades[i])
		}
	}
	for i := range u.Books {
		switch s := a.subscriptions[u.Books[i].Symbol]; {
		case s == nil || s.holding.channels&Books == 0:
		case s.holding.route.Feeder == a.index:
			m.publishBook(a, s.holding, u.Books[i])
		default:
			s.book = keep(s.book, &u.Books[i])
		}
	}
	for _, loss := range u.Losses {
		m.refused(a, loss)
	}
	m.publish()
	m.wakeForBars()
}

// keep copies a value into kept, which it allocates the first time.
func keep[T any](kept, value *T) *T {
	if kept == nil {
		kept = new(T)
	}
	*kept = *value
	return kept
}

// delivered returns the account's subscription to a symbol that has just come, if it has one.
func (a *account) delivered(symbol market.Symbol, now time.Time) *subscription {
	s := a.subscriptions[symbol]
	if s != nil && !s.delivering() {
		s.deliveringSince = now
	}
	return s
}

// forBars returns a copy of a tick that is valid until the next call.
func (m *Market) forBars(a *account, h *holding, t *Tick, polled bool) *bars.Tick {
	tick := &m.tick
	tick.Quote = t.Quote
	tick.Handle = h.handle
	tick.TradeTime = t.TradeTime
	tick.LastSize = t.LastSize
	tick.Stream = bars.Stream(a.index)
	tick.Snapshot = t.Snapshot
	tick.Polled = polled
	return tick
}

// quoteTick publishes a tick that the builder has had as the symbol's quote. It changes the tick.
func (m *Market) quoteTick(a *account, h *holding, t *bars.Tick) {
	if t.Volume.Known() {
		t.Volume = m.builder.Total(h.symbol)
	}
	if t.Time <= 0 && (t.Snapshot || t.Polled) {
		t.Time = m.timeOfState(h, t)
	}
	m.setQuote(a, h, &t.Quote)
}

// timeOfState dates a quote that has no stamp and need not be news, so that an old
// price does not look fresh. It returns 0 if nothing shows that the price is old.
func (m *Market) timeOfState(h *holding, t *bars.Tick) market.Time {
	tradeTime := bars.KnownTradeTime(t.TradeTime)
	if volume, known := t.Volume.Get(); known && volume.IsZero() { // it has not traded today
		return cmp.Or(tradeTime, h.schedule.Day(m.builder.Clock(m.instant)).Start)
	}
	return tradeTime
}

// setQuote publishes q if anything but its time has changed. It overwrites q.Time.
func (m *Market) setQuote(a *account, h *holding, q *market.Quote) {
	at := q.Time
	q.Time = 0
	if *q == h.quote {
		return
	}
	h.quote = *q
	q.Time = m.notAhead(at)
	a.batch.Quotes = append(a.batch.Quotes, *q)
}

// notAhead returns a stamp, or the clock's time if that is missing or in the future.
func (m *Market) notAhead(stamp market.Time) market.Time {
	if future, sure := m.builder.Future(m.instant); stamp <= 0 || sure && stamp > future {
		return m.builder.Clock(m.instant)
	}
	return stamp
}

func (m *Market) publishBook(a *account, h *holding, book market.Book) {
	h.hasBook = !book.Stale
	a.batch.Books = append(a.batch.Books, book)
}

func (m *Market) markBookStale(a *account, h *holding) {
	if h.channels&Books != 0 && h.hasBook {
		m.publishBook(a, h, market.Book{Symbol: h.symbol, Time: m.builder.Clock(m.instant), Stale: true})
	}
}
