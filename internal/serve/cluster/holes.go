package cluster

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/feed/wake"
	"github.com/tickmux/tickmux/market"
)

const (
	fillsAtOnce = 16

	// overdueAfter is how late a fetched entry may be and still pass as live. It
	// allows for one that only the next renewal shows to be lost.
	overdueAfter = renewEvery + time.Second
)

// fillHoles fetches from the source's recording whatever NATS did not bring. A
// fetch that fails is tried again after the next renewal.
func (e *Edge) fillHoles(ctx context.Context, sink feed.Sink) {
	for {
		select {
		case <-e.behind:
		case <-ctx.Done():
			return
		}
		fills, ctx := errgroup.WithContext(ctx)
		fills.SetLimit(fillsAtOnce)
		for _, hole := range e.holes() {
			fills.Go(func() error { return e.fill(ctx, sink, hole) })
		}
		_ = fills.Wait() // the venue's status says that the source is away
	}
}

type hole struct {
	pastRequest
	known market.Time // the series had reached this before it was asked for
}

func (e *Edge) holes() (holes []hole) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for symbol, r := range e.symbols {
		for tf := range series.Timeframes {
			if r.channels != 0 && r.known[tf] > r.ends[tf] {
				holes = append(holes, hole{pastRequest: pastRequest{Symbol: symbol, Timeframe: tf, After: r.ends[tf]}, known: r.known[tf]})
			}
		}
	}
	return holes
}

func (e *Edge) fill(ctx context.Context, sink feed.Sink, h hole) error {
	asked := time.Now()
	a, err := e.ask(ctx, request{Past: &h.pastRequest}, untilAway)
	if err != nil && a.Refusal == nil {
		return err
	}
	if a.Refusal != nil {
		// The recording is damaged somewhere in the span, so none of it is sure.
		e.log.Warn("the source cannot read its recording", "symbol", h.Symbol, "reason", a.Refusal.Reason)
	}
	e.publish(sink, func() []feed.Loss {
		r := e.symbols[h.Symbol]
		if r == nil || r.channels == 0 {
			return nil
		}
		tf := h.Timeframe
		if a.Refusal != nil {
			gap := market.Gap{Symbol: h.Symbol, Timeframe: tf, Start: r.ends[tf], End: h.known, Reason: market.GapStore}
			a.Entries = []series.Entry{series.OfGap(gap)}
		}
		overdue := time.Since(r.level[tf]) > overdueAfter
		for _, entry := range a.Entries {
			entry.Overdue = overdue
			e.extend(r, entry, h.After)
		}
		if !a.More {
			r.level[tf] = asked
		}
		if !a.More && r.known[tf] == h.known {
			r.known[tf] = r.ends[tf] // any more was lost in a crash of the source, whose gap will follow
		}
		if a.More || r.known[tf] > r.ends[tf] {
			wake.Up(e.behind)
		}
		return nil
	})
	return nil
}
