// Package hub joins sources to clients. It keeps track of who holds what,
// asks each source for the union, and routes what comes to those who hold it.
//
// All of that state has one owner at a time, whoever holds Hub.mu, and nothing
// slow happens under it: look-ups and reads of the past run on the goroutine of
// the client that needs them, and sends only ever queue.
package hub

import (
	"context"
	"iter"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// Past is where a source's series can be read back. It must hold each entry by
// the time Upstream.Record has returned with it.
type Past interface {
	// After yields every entry that ends after the given time, as first sent.
	After(ctx context.Context, symbol market.Symbol, tf market.Timeframe, after market.Time) iter.Seq2[series.Entry, error]

	// Last returns the closed bars that are wanted and the gaps among them, oldest first,
	// and whether that is less than was asked for.
	Last(ctx context.Context, want series.Recent) (entries []series.Entry, short bool, err error)

	// Absences returns the spans that reach into (after, until] in which no venue fed a symbol.
	Absences(ctx context.Context, symbol market.Symbol, after, until market.Time) ([]series.Absence, error)
}

// Upstream is a source with its recording.
type Upstream struct {
	Source  feed.Source
	Past    Past
	Archive Archive
	Catalog Catalog // nil if the market has no contracts

	// Hours gives a symbol's sessions, in which quiet intervals get markers too.
	Hours func(market.Symbol) Hours

	// Quote, if set, gives the latest quote of any symbol, held or not.
	Quote func(market.Symbol) (market.Quote, bool)

	// Record, if set, is given every batch that clients are, and Recorded says
	// how far that has brought a symbol. Neither may wait for long.
	Record   func(*feed.Batch)
	Recorded func(market.Symbol) series.Ends
}

// Options configure a Hub. Those after Log may be left out.
type Options struct {
	InboxBars     int
	QuoteInterval time.Duration
	Linger        time.Duration
	Log           *slog.Logger

	Now       func() time.Time // the local clock, if not time.Now
	Pinned    []market.Symbol  // held with no client attached
	Absentees []Absentee       // as an earlier run left them
	Recorder  func() *wire.RecorderStats
	Edges     Edges // required for Lease
}

// Hub is a server.Handler of live data.
type Hub struct {
	opts      Options
	now       func() market.Time
	upstreams []*upstream
	wake      chan struct{} // an inbox has something

	basketLacks chan struct{} // a basket wants a symbol that must be looked up

	mu     sync.Mutex
	seated []*client  // with nil for a free seat
	marked []*markers // oldest first
	outbox

	rollers     []*roller
	chains      []*sharedChain // replaced rather than changed, so that one can end during a round
	endedChains []*sharedChain // of a replay, whose symbols are still held

	changed    []*symbol   // their quotes await the next round
	quoted     []*upstream // have had a quote since the last round
	quoteRound *time.Timer
	lastRound  time.Time
	lingerEnd  *time.Timer
	lingerDue  time.Time  // when lingerEnd fires; zero if it is stopped
	unrestored []Absentee // of an earlier run; only restoreAbsentees replaces it
	changes    uint64     // counts changes to absentees, and to the holds of clients that have left
}

// upstream is the hub's side of one Upstream: a market, which several brokers may feed.
type upstream struct {
	Upstream
	feed.Info
	inbox     inbox
	replayed  bool      // its series are always complete through the horizon
	recording Recording // if it is replayed

	// Guarded by Hub.mu.
	symbols  map[market.Symbol]*symbol
	names    sortedNames
	topics   int
	changes  map[market.Symbol]change // since the source last heard
	statuses []feed.Status            // of each of its venues
	through  market.Time
	gaps     map[string]uint64
	holes    map[seriesKey]*hole // the overflow gaps that no other gap has followed yet

	// As of the last of its reports of progress.
	reports uint64
	horizon market.Time
	waiting map[market.Symbol]market.Time
}

// New returns a Hub of the given upstreams.
func New(upstreams []Upstream, opts Options) *Hub {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	h := &Hub{
		now:  func() market.Time { return market.TimeOf(opts.Now()) },
		opts: opts, wake: make(chan struct{}, 1), basketLacks: make(chan struct{}, 1),
		quoteRound: stoppedTimer(), lingerEnd: stoppedTimer(), unrestored: opts.Absentees,
	}
	for _, u := range upstreams {
		h.upstreams = append(h.upstreams, &upstream{
			Upstream: u, Info: u.Source.Info(), inbox: inbox{limit: opts.InboxBars}, statuses: idle(u.Source.Info()),
			symbols: map[market.Symbol]*symbol{}, changes: map[market.Symbol]change{}, gaps: map[string]uint64{}, holes: map[seriesKey]*hole{},
			waiting: map[market.Symbol]market.Time{},
		})
	}
	return h
}

// Run runs the sources until ctx ends. By the time it returns, all that they
// published has been recorded and queued for the clients.
func (h *Hub) Run(ctx context.Context) {
	var sources, router sync.WaitGroup
	for _, v := range h.upstreams {
		sources.Go(func() { v.Source.Run(ctx, &sink{hub: h, upstream: v}) })
	}
	sources.Go(func() { h.keepPinned(ctx) })
	sources.Go(func() { h.restoreAbsentees(ctx) })
	sources.Go(func() { h.keepBaskets(ctx) })
	stopped := make(chan struct{})
	router.Go(func() {
		for {
			select {
			case <-h.wake:
				h.locked(h.emptyInboxes)
			case <-h.quoteRound.C:
				h.locked(h.sendAwaitedQuotes)
			case <-h.lingerEnd.C:
				h.locked(h.endLingering)
			case <-stopped:
				h.locked(h.emptyInboxes)
				return
			}
		}
	})
	<-ctx.Done()
	sources.Wait()
	close(stopped)
	router.Wait()
}

// Serve implements server.Handler.
func (h *Hub) Serve(conn *server.Conn) {
	c := newClient(conn)
	h.locked(func() {
		h.seat(c)
		for _, v := range h.upstreams {
			for _, status := range v.statuses {
				conn.Send(wireStatus(status))
			}
		}
	})
	for request := range conn.Requests() {
		if rest := h.answer(c, request); rest != nil {
			c.answers.Go(rest)
		}
	}
	h.locked(func() { h.leave(c) })
	c.answers.Wait()
}

// answer carries out a request, and returns the slow part that is left to run, if any.
func (h *Hub) answer(c *client, request wire.Message) (rest func()) {
	switch r := request.(type) {
	case *wire.Sub:
		if past := h.sub(c, r); past != nil {
			return past.run
		}
	case *wire.HistoryRequest:
		return c.later(r.ID, func(ctx context.Context) { h.history(ctx, c, r) })
	case *wire.Cancel:
		c.cancel(r.ID)
	case *wire.QuotesRequest:
		return c.later(r.ID, func(ctx context.Context) { h.quotes(ctx, c, r) })
	case *wire.InstrumentsRequest:
		h.instruments(c.conn, r)
	case *wire.Unsub:
		h.unsub(c, r)
	case *wire.SearchRequest:
		h.search(c.conn, r)
	case *wire.Peek:
		h.peek(c.conn, r)
	}
	return nil
}

// locked runs f as the owner of the hub's state, then sends out what f encoded
// and tells the sources what it changed.
func (h *Hub) locked(f func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f()
	h.flush()
	for _, v := range h.upstreams {
		v.tellSource()
	}
}

func idle(info feed.Info) (statuses []feed.Status) {
	for _, name := range info.Venues {
		statuses = append(statuses, feed.Status{Venue: name, State: feed.Idle})
	}
	return statuses
}

func wireStatus(s feed.Status) wire.Status {
	return wire.Status{Venue: s.Venue, State: string(s.State), Detail: s.Detail}
}

// setStatuses tells the clients of each venue whose state has changed.
func (h *Hub) setStatuses(v *upstream, statuses []feed.Status) {
	origin := h.knownOrigin()
	for _, status := range statuses {
		if slices.Contains(v.statuses, status) {
			continue
		}
		for c := range h.clients() {
			if c.conn.CheckOrigin(origin) {
				c.conn.Send(wireStatus(status))
			}
		}
	}
	v.statuses = statuses
}

func stoppedTimer() *time.Timer {
	t := time.NewTimer(time.Hour)
	t.Stop()
	return t
}
