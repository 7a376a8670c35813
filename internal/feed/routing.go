package feed

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed/bars"
	"github.com/tickmux/tickmux/internal/feed/route"
	"github.com/tickmux/tickmux/internal/feed/wake"
	"github.com/tickmux/tickmux/market"
)

// snapshotWait is how long a feeder that has yet to deliver a symbol keeps it
// from a standby that has.
const snapshotWait = 5 * time.Second

// routing is what the routes were last worked out from.
type routing struct {
	accounts []route.Account
	holdings []*holding // sorted by symbol; nil once one has come or gone
	stale    bool       // something else has changed since
}

// holdings returns the held symbols in order.
func (m *Market) holdings() []*holding {
	if m.routing.holdings == nil {
		m.routing.holdings = slices.SortedFunc(maps.Values(m.held), bySymbol)
	}
	return m.routing.holdings
}

func bySymbol(a, b *holding) int { return cmp.Compare(a.symbol, b.symbol) }

// reroute brings the routes up to date, if anything has changed that they depend on.
func (m *Market) reroute(now time.Time) {
	accounts := make([]route.Account, len(m.accounts))
	for i, a := range m.accounts {
		accounts[i] = a.describe(now)
	}
	if !m.routing.stale && slices.Equal(accounts, m.routing.accounts) {
		return
	}
	m.publishBeforeMoves()
	m.routing.accounts = accounts
	m.routing.stale = false

	holdings := m.holdings()
	symbols := make([]route.Symbol, len(holdings))
	for i, h := range holdings {
		symbols[i] = route.Symbol{ServedBy: h.servedBy(), Book: h.channels&Books != 0, Lingering: h.lingering, Route: h.route}
	}
	for i, next := range route.Assign(accounts, symbols) {
		h := holdings[i]
		if old := h.route.Feeder; old != route.None && old != next.Feeder && accounts[old].Socket != route.Up {
			m.noteFailover(h)
		}
		m.setRoute(h, next)
		if next.Feeder == route.None && h.isListed() {
			m.drop(h, Loss{Why: Refusal{Code: Capacity, Reason: "every venue that serves it is full: release some symbols"}})
		}
	}
	m.overviewStale = true
}

// publishBeforeMoves sends the bars that are due while they still count as their old feeders'.
func (m *Market) publishBeforeMoves() {
	if len(m.accounts) > 1 {
		m.builder.Advance(m.instant)
		m.publish()
	}
}

// setRoute tells the accounts and the builder of a symbol's new route.
func (m *Market) setRoute(h *holding, next route.Route) {
	old := h.route
	if next == old {
		return
	}
	h.route = next
	if old.Poller != next.Poller && old.Poller != route.None {
		m.accounts[old.Poller].stopPolling(h)
	}
	if old.Poller != next.Poller && next.Poller != route.None {
		m.accounts[next.Poller].startPolling(h)
	}
	for _, a := range m.accounts {
		switch was, is := old.Subscribers().Has(a.index), next.Subscribers().Has(a.index); {
		case is && !was:
			a.subscribe(h)
		case was && !is:
			a.unsubscribe(h)
		}
	}
	switch source := next.Source(); source {
	case old.Source():
	case route.None:
		m.lose(h)
	default:
		m.feedFrom(h, m.accounts[source])
	}
	if next.Standby != old.Standby {
		m.builder.EndStandby(h.symbol)
	}
}

// feedFrom makes an account the source of a symbol's bars, quotes and books.
func (m *Market) feedFrom(h *holding, a *account) {
	handover := m.builder.Switch(m.instant, h.symbol, bars.Stream(a.index))
	s := a.subscriptions[h.symbol]
	if !s.delivering() {
		m.streamLost(h, a)
		return
	}
	switch handover {
	case bars.Seamless:
		if !s.tick.Volume.Known() || !s.tick.Volume.OrZero().Less(h.quote.Volume.OrZero()) {
			m.quoteTick(a, h, m.forBars(a, h, s.tick, false))
		}
	case bars.FromLatest:
		s.tick.Snapshot = true
		m.intake.tick(a, h, s.tick)
	case bars.FromNextOne:
		m.streamLost(h, a)
		a.subscribe(h) // a thin symbol's next tick may be hours away
		return
	}
	if s.book != nil && h.channels&Books != 0 {
		m.publishBook(a, h, *s.book)
	} else {
		m.markBookStale(a, h)
	}
	s.tick = nil
	s.book = nil
}

// promote has a symbol's feeder and standby change places, if the standby
// delivers. It reports whether they did.
func (m *Market) promote(h *holding) bool {
	if h.route.Standby == route.None || !m.accounts[h.route.Standby].subscriptions[h.symbol].delivering() {
		return false
	}
	m.noteFailover(h)
	m.setRoute(h, route.Route{Feeder: h.route.Standby, Standby: h.route.Feeder, Poller: route.None, Probes: h.route.Probes})
	m.routing.stale = true
	wake.Up(m.wake)
	return true
}

func (m *Market) noteFailover(h *holding) {
	failed := m.accounts[h.route.Feeder]
	failed.counts.failovers.Add(1)
	h.displacedFrom = failed
}

// leaveStalled moves symbols whose standbys have trades that their feeders lack.
func (m *Market) leaveStalled(stalls []bars.Stall) {
	for _, stall := range stalls {
		a := m.accounts[stall.Stream]
		a.noteMissedTrade(time.Now())
		if h := m.held[stall.Symbol]; h != nil && h.route.Feeder == a.index {
			m.promote(h)
		}
	}
}

// leaveMute moves symbols whose feeders have not delivered them, though their standbys have.
func (m *Market) leaveMute(now time.Time) {
	for _, h := range m.holdings() {
		if h.route.Standby == route.None || m.accounts[h.route.Feeder].subscriptions[h.symbol].delivering() {
			continue
		}
		standby := m.accounts[h.route.Standby].subscriptions[h.symbol]
		if standby.delivering() && now.Sub(standby.deliveringSince) >= snapshotWait {
			m.promote(h)
		}
	}
}

func (m *Market) fedBy(a *account) (fed []*holding) {
	for _, h := range m.holdings() {
		if h.route.Source() == a.index {
			fed = append(fed, h)
		}
	}
	return fed
}

// streamEnded is told that an account's live socket has ended.
func (m *Market) streamEnded(a *account) {
	m.publishBeforeMoves()
	m.forgetDeliveries(a)
	var lost []*holding
	for _, h := range m.fedBy(a) {
		if h.route.Poller == route.None && !m.promote(h) {
			m.streamLost(h, a)
			lost = append(lost, h)
		}
	}
	m.lose(lost...)
}

func (m *Market) forgetDeliveries(a *account) {
	for _, s := range a.subscriptions {
		*s = subscription{holding: s.holding}
		if s.holding.route.Standby == a.index {
			m.builder.EndStandby(s.holding.symbol)
		}
	}
}

// streamLost forgets what only a stream can keep true of a symbol. Its stale book
// goes out with the given account's batch.
func (m *Market) streamLost(h *holding, a *account) {
	m.intake.streamLost(h)
	m.markBookStale(a, h)
}

// lose makes a gap of what the symbols trade until they are next delivered.
func (m *Market) lose(holdings ...*holding) {
	if len(holdings) == len(m.held) {
		m.builder.Down(m.instant)
		return
	}
	symbols := make([]market.Symbol, len(holdings))
	for i, h := range holdings {
		symbols[i] = h.symbol
	}
	m.builder.Lose(m.instant, symbols...)
}
