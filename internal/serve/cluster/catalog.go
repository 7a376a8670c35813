package cluster

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/internal/serve/hub"
	"github.com/tickmux/tickmux/market"
)

// An edge works out chains and rolling symbols itself, from the contracts that it
// leases. These requests give it the instruments, and any span of the past.

const specsPerReply = 2000

var (
	_ hub.Catalog = (*Edge)(nil)
	_ hub.Archive = (*Edge)(nil)
)

// Instruments implements hub.Catalog.
func (e *Edge) Instruments(ctx context.Context, symbol market.Symbol, needed ...instrument.Kind) (list instrument.List, err error) {
	for {
		a, err := e.ask(ctx, request{Instruments: &instrumentsRequest{Symbol: symbol, Needed: needed, Skip: len(list)}}, untilAway)
		if err != nil {
			return nil, err
		}
		list = append(list, a.Instruments...)
		if !a.More {
			return list, nil
		}
	}
}

func (a *reply) instruments(ctx context.Context, catalog hub.Catalog, r instrumentsRequest) error {
	list, err := catalog.Instruments(ctx, r.Symbol, r.Needed...)
	rest := list[min(max(r.Skip, 0), len(list)):]
	a.Instruments = rest[:min(len(rest), specsPerReply)]
	a.More = len(rest) > specsPerReply
	return err
}

// Stretches implements hub.Catalog.
func (e *Edge) Stretches(ctx context.Context, symbol market.Symbol) ([]instrument.Stretch, error) {
	a, err := e.ask(ctx, request{Stretches: &symbol}, untilAway)
	if err != nil || len(a.Stretches) == 0 {
		return nil, cmp.Or(err, errNoSource)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.lookedUp[symbol] = lookedUp{hours: a.Hours}
	return a.Stretches, nil
}

// Check implements hub.Archive.
func (e *Edge) Check(ctx context.Context, symbol market.Symbol) error {
	_, err := e.ask(ctx, request{Check: &symbol}, untilAway)
	return err
}

// Between implements hub.Archive.
func (e *Edge) Between(ctx context.Context, symbol market.Symbol, tf market.Timeframe, after, until market.Time) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		r := pastRequest{Symbol: symbol, Timeframe: tf, After: after, Until: until}
		var flaw error
		for more := true; more; {
			a, err := e.ask(ctx, request{Between: &r}, untilAway)
			for _, entry := range a.Entries {
				r.After = entry.End
				if !yield(entry, nil) {
					return
				}
			}
			flaw = cmp.Or(flaw, err)
			more = a.More
		}
		if flaw != nil {
			yield(series.Entry{}, flaw)
		}
	}
}

// between gives a page of a span. Its error says that something is missing from that page.
func (a *reply) between(ctx context.Context, archive hub.Archive, r pastRequest) (flaw error) {
	if r.After <= 0 {
		return errors.New("a span must have a start")
	}
	for e, err := range archive.Between(ctx, r.Symbol, r.Timeframe, r.After, r.Until) {
		if err != nil {
			return err
		}
		a.More = len(a.Entries) == entriesPerReply
		if a.More {
			break
		}
		a.Entries = append(a.Entries, e)
	}
	if a.More && slices.ContainsFunc(a.Entries, func(e series.Entry) bool { return e.IsGap() }) {
		// Why it is a gap would have come at the end of the span.
		for _, err := range archive.Between(ctx, r.Symbol, r.Timeframe, r.After, a.Entries[len(a.Entries)-1].End) {
			flaw = err
		}
	}
	return flaw
}

// fillFromCatalog answers the requests of this file.
func (a *reply) fillFromCatalog(ctx context.Context, u hub.Upstream, r request) (err error) {
	switch {
	case r.Check != nil:
		return u.Archive.Check(ctx, *r.Check)
	case r.Between != nil:
		return a.between(ctx, u.Archive, *r.Between)
	case r.Instruments == nil && r.Stretches == nil:
		return errors.New("the source gateway does not know this request: upgrade it")
	case u.Catalog == nil:
		return &feed.Refusal{Code: feed.Unsupported, Reason: r.Market + " has no contracts"}
	case r.Instruments != nil:
		return a.instruments(ctx, u.Catalog, *r.Instruments)
	}
	a.Stretches, err = u.Catalog.Stretches(ctx, *r.Stretches)
	a.Hours = u.Hours(*r.Stretches).Market()
	return err
}
