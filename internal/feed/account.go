package feed

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/tickmux/tickmux/internal/feed/route"
	"github.com/tickmux/tickmux/internal/feed/wake"
	"github.com/tickmux/tickmux/internal/venue/quota"
	"github.com/tickmux/tickmux/market"
)

// account is one login at a venue. It keeps its socket subscribed to the symbols
// that it is given, and polls those that it is asked to. It knows nothing of bars
// or of other accounts: what arrives goes to its Market, whose lock guards it.
type account struct {
	market *Market
	index  int // in the order of preference
	venue  Venue
	traits Traits
	log    *slog.Logger
	counts struct{ ticks, reconnects, failovers, lastTick atomic.Uint64 }

	subscriptions map[market.Symbol]*subscription
	sessions      sessions // of the subscriptions
	login         login
	socket        socket
	poller        poller
	statusCall    statusCall
	lookups       lookups
	status        Status
	batch         Batch // what it has fed since the last Publish
}

// subscription is a symbol on one account's socket, as its feeder, its standby or a probe.
type subscription struct {
	holding *holding

	// deliveringSince is when the present connection first delivered it; zero until then.
	deliveringSince time.Time

	// The latest that it delivered as a standby, to be published if it takes over.
	tick *Tick
	book *market.Book
}

func (s *subscription) delivering() bool { return s != nil && !s.deliveringSince.IsZero() }

func newAccount(m *Market, index int, venue Venue) *account {
	traits := venue.Traits()
	if traits.Budget == nil {
		traits.Budget, _ = quota.Open(quota.Options{}) // which has no limit, and no file that could fail
	}
	return &account{
		market: m, index: index, venue: venue, traits: traits, log: m.opts.Log.With("venue", traits.Name),
		subscriptions: map[market.Symbol]*subscription{},
		sessions:      sessions{},
		poller:        poller{symbols: map[market.Symbol]*holding{}, sessions: sessions{}, sampled: map[*holding]bool{}},
		status:        Status{Venue: traits.Name, State: Idle},
	}
}

// subscribe has the socket deliver a symbol. One that it has already starts again from a snapshot.
func (a *account) subscribe(h *holding) {
	a.unsubscribe(h)
	a.subscriptions[h.symbol] = &subscription{holding: h}
	a.sessions.add(h.schedule)
	a.socket.silence = 0 // the extra silence was allowed for thin symbols, and this may be a busy one
	a.subscriptionsChanged()
}

func (a *account) unsubscribe(h *holding) {
	if a.subscriptions[h.symbol] != nil {
		delete(a.subscriptions, h.symbol)
		a.sessions.remove(h.schedule)
		a.subscriptionsChanged()
	}
}

func (a *account) subscriptionsChanged() {
	if c := a.socket.conn; c != nil {
		wake.Up(c.changed)
	}
}

// tend does whatever is due.
func (a *account) tend(ctx context.Context, now time.Time) {
	a.tendSocket(ctx, now)
	a.tendPoller(ctx, now)
}

// deadlines returns the times at which a wait of the account ends.
func (a *account) deadlines() [3]time.Time {
	return [...]time.Time{a.socket.redial.at, a.poller.nextAt, a.poller.retry.at}
}

// describe returns what routing must know of the account.
func (a *account) describe(now time.Time) route.Account {
	described := route.Account{Socket: route.Up, CanPoll: a.canPoll(now), Capacity: a.traits.Capacity, FreeBooks: a.traits.FreeBooks}
	switch {
	case a.socket.stalled():
		described.Socket = route.Redialling
	case a.socket.live():
	case a.socket.failed() || a.loginProblem() != "":
		described.Socket = route.Failed
	case a.socket.err != nil:
		described.Socket = route.Redialling
	}
	return described
}

// countTicks notes what an update has brought.
func (a *account) countTicks(u *Update) {
	if n := len(u.Ticks) + len(u.Trades); n > 0 {
		a.counts.ticks.Add(uint64(n))
		a.counts.lastTick.Store(uint64(a.market.instant.Wall))
	}
}
