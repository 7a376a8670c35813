package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

const (
	secondsRangeMax = 366 // days, for timeframes under a minute
	rangeMax        = 20  // years
)

// Archive is where any span of a source's series can be had, held or not.
type Archive interface {
	// Check gets ready to read a symbol. It fails, as Source.Lookup does, if the
	// symbol is neither stored nor listed.
	Check(ctx context.Context, symbol market.Symbol) error

	// Between yields the entries with after < End <= until, oldest first. An error
	// comes last, and says that something is missing.
	Between(ctx context.Context, symbol market.Symbol, tf market.Timeframe, after, until market.Time) iter.Seq2[series.Entry, error]
}

// Range is the bars and gaps with From < End <= To.
type Range struct {
	Symbols     []string
	Timeframe   market.Timeframe
	From, To    market.Time // To is the present if it is 0
	SessionOnly bool
}

// Incomplete says that something of one symbol's Range could not be had.
type Incomplete struct {
	Symbol market.Symbol
	Err    error
}

func (e *Incomplete) Error() string { return fmt.Sprintf("%s: %v", e.Symbol, e.Err) }
func (e *Incomplete) Unwrap() error { return e.Err }

// Now returns the time on the gateway's clock, or the replay's.
func (h *Hub) Now() market.Time { return h.now() }

// Bars returns a range's entries, one symbol after another. It fails at once for a bad
// range, or with a *feed.Refusal for a symbol. The errors among the entries are
// *Incomplete, at most one after each symbol.
func (h *Hub) Bars(ctx context.Context, r Range) (iter.Seq2[series.Entry, error], error) {
	now := h.now()
	if err := r.check(now); err != nil {
		return nil, err
	}
	r.To = min(cmp.Or(r.To, now), now)
	list := h.candidates(r.Symbols)
	if err := h.checkArchived(ctx, list); err != nil {
		return nil, err
	}
	return func(yield func(series.Entry, error) bool) {
		for _, c := range list {
			var flaw error
			for e, err := range c.between(ctx, r) {
				flaw = cmp.Or(flaw, err)
				if err == nil && (e.InSession() || !r.SessionOnly) && !yield(e, nil) {
					return
				}
			}
			if flaw != nil && !yield(series.Entry{}, &Incomplete{Symbol: c.name, Err: flaw}) {
				return
			}
		}
	}, nil
}

func (r Range) check(now market.Time) error {
	const day = 24 * time.Hour
	days := int64(min(cmp.Or(r.To, now), now)-r.From) / day.Milliseconds()
	switch {
	case r.From <= 0:
		return errors.New(`"from" is missing`)
	case r.To != 0 && r.To < r.From:
		return errors.New("the range ends before it begins")
	case r.Timeframe < market.Minute1 && days > secondsRangeMax:
		return fmt.Errorf("the range is %d days long, and the limit for %s bars is %d: ask for less at a time", days, r.Timeframe, secondsRangeMax)
	case days > rangeMax*366:
		return fmt.Errorf("the range is %d years long, and the limit is %d: ask for less at a time", days/365, rangeMax)
	}
	return nil
}

// checkArchived returns the refusal of the first symbol that has one.
func (h *Hub) checkArchived(ctx context.Context, list []*candidate) error {
	if len(list) == 0 || len(list) > wire.MaxAsked {
		return fmt.Errorf("%d symbols: ask for 1 to %d", len(list), wire.MaxAsked)
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	for _, c := range list {
		var err error
		switch {
		case c.refusal != nil:
			h.suggest(ctx, []*candidate{c})
			err = c.refusal
		case c.upstream.isRolling(c.name):
			c.series, err = c.upstream.rollingSeries(ctx, c.name)
		default:
			err = c.upstream.Archive.Check(ctx, c.name)
		}
		if err != nil {
			return c.refuse(err)
		}
	}
	return nil
}

func (c *candidate) between(ctx context.Context, r Range) iter.Seq2[series.Entry, error] {
	archive := c.upstream.Archive
	if c.series.Symbol == "" {
		return archive.Between(ctx, c.name, r.Timeframe, r.From, r.To)
	}
	return c.upstream.withDays(ctx, c.series).Fetch(r.Timeframe, r.From, r.To, func(contract market.Symbol, after, until market.Time) iter.Seq2[series.Entry, error] {
		_ = archive.Check(ctx, contract) // an expired one gives a gap
		return archive.Between(ctx, contract, r.Timeframe, after, until)
	})
}
