package cluster

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

const (
	// A request with no reply by replyWait is taken as lost. The source may only
	// be slow, so each repeat waits twice as long, up to replyWaitMax.
	replyWait    = 3 * time.Second
	replyWaitMax = time.Minute

	retryPause = 250 * time.Millisecond
)

var errNoSource = errors.New("the source gateway does not answer over NATS: check that both are running")

// askOnce fails only if there is no reply that can be used.
func (e *Edge) askOnce(ctx context.Context, r request, wait time.Duration) (a reply, err error) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	defer e.askedOnce()
	asked := time.Now()
	r.Market = e.info.Name
	body, err := json.Marshal(r)
	if err != nil {
		return a, err
	}
	msg, err := e.nc.RequestWithContext(ctx, askSubject, body)
	if err != nil {
		return a, errNoSource
	}
	if err := json.Unmarshal(msg.Data, &a); err != nil {
		return reply{}, err
	}
	if err := e.noteReply(a.stamp, asked); err != nil {
		return reply{}, err
	}
	return a, nil
}

// patience is how long a request is repeated for.
type patience uint8

const (
	untilAway     patience = iota // until the source is known to be away
	untilAnswered                 // however long that takes
)

// ask repeats a request that gets no answer. Every request is safe to repeat.
func (e *Edge) ask(ctx context.Context, r request, patience patience) (reply, error) {
	wait := replyWait
	attempt := func() (reply, error) {
		asked := time.Now()
		a, err := e.askOnce(ctx, r, wait)
		unanswered := errors.Is(err, errNoSource) || errors.Is(err, errSimulated)
		switch {
		case a.Refusal != nil:
			return a, backoff.Permanent(a.Refusal)
		case !unanswered, patience == untilAway && e.sourceAway():
			return a, backoff.Permanent(err)
		case time.Since(asked) >= wait && !e.sourceAway():
			wait = min(2*wait, replyWaitMax)
		}
		return a, err
	}
	return backoff.Retry(ctx, attempt, backoff.WithBackOff(backoff.NewConstantBackOff(retryPause)), backoff.WithMaxElapsedTime(0))
}

// Lookup implements feed.Source.
func (e *Edge) Lookup(ctx context.Context, symbol market.Symbol) (feed.Instrument, error) {
	a, err := e.ask(ctx, request{Lookup: &symbol}, untilAway)
	if err != nil || len(a.Found) == 0 {
		return feed.Instrument{}, cmp.Or(err, errNoSource)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.lookedUp[symbol] = lookedUp{ends: a.Found[0].Ends, hours: a.Hours}
	return a.Found[0], nil
}

// Search implements feed.Source.
func (e *Edge) Search(ctx context.Context, query string, limit int) ([]feed.Instrument, error) {
	a, err := e.ask(ctx, request{Search: &searchRequest{Query: query, Limit: limit}}, untilAway)
	if a.Refusal != nil && a.Refusal.Code == feed.Unsupported {
		return nil, nil
	}
	return a.Found, err
}

// After implements hub.Past. It waits for a source that is away, since going
// live without it would leave a hole.
func (e *Edge) After(ctx context.Context, symbol market.Symbol, tf market.Timeframe, after market.Time) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		r := pastRequest{Symbol: symbol, Timeframe: tf, After: after}
		for {
			a, err := e.ask(ctx, request{Past: &r}, untilAnswered)
			for _, entry := range a.Entries {
				r.After = entry.End
				if !yield(entry, nil) {
					return
				}
			}
			if err != nil {
				yield(series.Entry{}, err)
			}
			if err != nil || !a.More {
				return
			}
		}
	}
}

// Last implements hub.Past.
func (e *Edge) Last(ctx context.Context, want series.Recent) (entries []series.Entry, short bool, err error) {
	r := pastRequest{Symbol: want.Symbol, Timeframe: want.Timeframe, Last: want.Bars, Session: want.SessionOnly, Until: want.Until, Also: want.Also}
	patience := untilAway
	for {
		a, err := e.ask(ctx, request{Past: &r}, patience)
		entries = append(entries, a.Entries...)
		if err != nil || !a.More {
			return entries, a.Short, err
		}
		r.After = entries[len(entries)-1].End
		patience = untilAnswered // or live bars would follow a hole
	}
}

// Absences implements hub.Past.
func (e *Edge) Absences(ctx context.Context, symbol market.Symbol, after, until market.Time) (absences []series.Absence, err error) {
	r := spanRequest{Symbol: symbol, After: after, Until: until}
	for {
		a, err := e.ask(ctx, request{Absences: &r}, untilAway)
		absences = append(absences, a.Absences...)
		if err != nil || !a.More {
			return absences, err
		}
		r.After = absences[len(absences)-1].Until
	}
}
