package cluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/feed/wake"
	"github.com/tickmux/tickmux/internal/serve/hub"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// silencesAway is how many renewals must go unanswered before requests stop
// waiting for the source. Fewer happen whenever a NATS server is lost.
const silencesAway = 3

func (e *Edge) sourceAway() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.silences >= silencesAway
}

// keepLeases tells the source of each change at once, and of everything at
// intervals. The answers bring the venue's state and the end of each series,
// which shows a lost bar even if no other follows it.
func (e *Edge) keepLeases(ctx context.Context, sink feed.Sink) {
	var told []feed.Status
	for _, name := range e.info.Venues {
		told = append(told, feed.Status{Venue: name, State: feed.Idle})
	}
	renewals := time.Tick(renewEvery)
	all := true
	for {
		statuses, problem := e.claim(ctx, sink, e.claims(all))
		if statuses == nil {
			statuses = slices.Clone(told)
		}
		for i := 0; i < len(statuses) && problem.State != ""; i++ {
			statuses[i].State = problem.State
			statuses[i].Detail = problem.Detail
		}
		if !slices.Equal(statuses, told) && ctx.Err() == nil {
			told = statuses
			e.publishing.Lock()
			sink.SetStatus(statuses...)
			e.publishing.Unlock()
		}
		select {
		case <-renewals:
			all = true
		case <-e.changed:
			all = false
		case <-ctx.Done():
			return
		}
	}
}

// claims brings the NATS subscriptions in line, and lists first the claims
// that make room for the others.
func (e *Edge) claims(all bool) (claims []hub.Claim) {
	e.mu.Lock()
	remotes := map[*remote]hub.Claim{}
	for symbol, r := range e.symbols {
		if all || !r.claimed {
			remotes[r] = hub.Claim{Symbol: symbol, Channels: r.channels, Lingering: r.lingering, Seen: r.seen}
			r.claimed = true
		}
	}
	e.mu.Unlock()
	// Only this goroutine touches data. Its calls fail only on a closed connection.
	for r, c := range remotes {
		claims = append(claims, c)
		if c.Channels != 0 && r.data == nil {
			r.data, _ = e.nc.ChanSubscribe(subjectOf(c.Symbol), e.inbox)
		} else if c.Channels == 0 && r.data != nil {
			_ = r.data.Unsubscribe()
			r.data = nil
		}
	}
	slices.SortFunc(claims, func(a, b hub.Claim) int {
		return cmp.Or(cmp.Compare(need(a), need(b)), cmp.Compare(a.Channels, b.Channels), cmp.Compare(a.Symbol, b.Symbol))
	})
	return claims
}

// need ranks a release below a lingering claim, and that below any other.
func need(c hub.Claim) int {
	switch {
	case c.Channels == 0:
		return 0
	case c.Lingering:
		return 1
	}
	return 2
}

// claim returns the states that the source gave, and a problem of the edge's own that overrides them.
func (e *Edge) claim(ctx context.Context, sink feed.Sink, claims []hub.Claim) (statuses []feed.Status, problem feed.Status) {
	for {
		part := claims[:min(len(claims), claimsPerRequest)]
		a, err := e.askOnce(ctx, request{Lease: &leaseRequest{Edge: e.name, Claims: part}}, replyWait)
		if err != nil {
			e.publish(sink, e.unanswered)
			if !e.nc.IsConnected() {
				return nil, feed.Status{State: feed.Connecting, Detail: "not connected to NATS: the gateway's log says why"}
			}
			return nil, feed.Status{State: feed.Connecting, Detail: err.Error()}
		}
		e.publish(sink, func() []feed.Loss { return e.answered(part, &a) })
		if a.Refusal != nil {
			return nil, feed.Status{State: feed.Idle, Detail: a.Refusal.Reason}
		}
		for _, no := range a.Leased.Rejected {
			if feed.Code(no.Code) == feed.Unavailable {
				problem = feed.Status{State: feed.Connecting, Detail: no.Symbol + ": " + no.Reason}
			}
		}
		claims = claims[len(part):]
		if len(claims) == 0 {
			return a.Statuses, problem
		}
	}
}

// unanswered marks the books as stale, until the next answer brings them again.
func (e *Edge) unanswered() []feed.Loss {
	e.silences++
	for symbol, r := range e.symbols {
		r.seen = 0
		if r.channels&feed.Books != 0 {
			e.batch.Books = append(e.batch.Books, market.Book{Symbol: symbol, Stale: true})
		}
	}
	return nil
}

func (e *Edge) answered(claims []hub.Claim, a *reply) (losses []feed.Loss) {
	e.takeStats(a.Stats, claims)
	e.silences = 0
	for _, c := range claims {
		r := e.symbols[c.Symbol]
		if r.channels == 0 && r.claimed {
			delete(e.symbols, c.Symbol)
		}
		if ends, granted := a.Leased.Ends[c.Symbol]; granted {
			e.compare(r, ends)
		}
	}
	for _, no := range a.Leased.Rejected {
		loss := feed.Loss{Symbol: market.Symbol(no.Symbol), Channels: ^feed.Channels(0), Why: feed.Refusal{Code: feed.Code(no.Code), Reason: no.Reason}}
		if no.Channel == wire.ChannelBook {
			loss.Channels = feed.Books
		}
		// The next claim settles a symbol that was unavailable, or that is wanted otherwise by now.
		r := e.symbols[loss.Symbol]
		if r != nil && r.claimed && loss.Why.Code != feed.Unavailable {
			losses = append(losses, loss)
		}
	}
	return losses
}

// compare looks for holes, given where a symbol's series end at the source. An
// answer often overtakes the latest entries, which are then only on their way.
func (e *Edge) compare(r *remote, ends series.Ends) {
	now := time.Now()
	for tf, end := range ends {
		if end <= r.ends[tf] {
			r.level[tf] = now
			continue
		}
		if r.known[tf] <= r.ends[tf] {
			r.level[tf] = r.compared
		}
		r.known[tf] = max(r.known[tf], end)
		wake.Up(e.behind)
	}
	r.compared = now
}
