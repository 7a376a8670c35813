package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/india/daily"
	"github.com/tickmux/tickmux/market"
)

// Contracts returns the futures and options on an underlying: by expiry, and within
// one the future, then by strike, the call first.
//
// The underlying is an Instrument.Underlying, such as NSE.NIFTY50-INDEX or a
// commodity's future, or else an exchange and a Root, such as NSE.NIFTY or MCX.GOLD.
func (c *Catalog) Contracts(ctx context.Context, underlying market.Symbol) ([]Instrument, error) {
	field, value, masters, err := c.contractsKey(ctx, underlying)
	if err != nil {
		return nil, err
	}
	for i, m := range masters {
		e, err := m.get(ctx, daily.Today)
		if i > 0 && errors.Is(err, daily.ErrNotPublished) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if e.Outdated {
			return nil, fmt.Errorf("cannot download the symbol master %s.csv, and the cached copy has no underlyings", m.master)
		}
		var contracts []Instrument
		for row := range e.Rows("") {
			if row.Field(field) == value {
				contracts = append(contracts, e.instrument(ctx, row))
			}
		}
		if len(contracts) > 0 {
			slices.SortFunc(contracts, compareContracts)
			return contracts, ctx.Err()
		}
	}
	return nil, nil
}

// contractsKey returns what a field holds in the rows of an underlying's contracts, and
// the masters that could have them.
func (c *Catalog) contractsKey(ctx context.Context, underlying market.Symbol) (field int, value string, masters []*master, err error) {
	in, err := c.Find(ctx, underlying)
	_, isRoot := errors.AsType[*NotListedError](err)
	if err != nil && !isRoot {
		return 0, "", nil, err
	}
	for _, m := range c.masters {
		onRoot := isRoot && m.exchange == underlying.Exchange() && m.class != calendar.Cash
		onCash := m.cash != nil && m.cash.segment == in.Segment
		onFuture := m.class == calendar.Commodity && m.segment == in.Segment
		if onRoot || onCash || onFuture {
			masters = append(masters, m)
		}
	}
	if isRoot {
		return fieldRoot, underlying.Name(), masters, nil
	}
	return fieldUnderlying, exchangeTokenOf(in.MasterToken), masters, nil
}

func compareContracts(a, b Instrument) int {
	day := func(in Instrument) int64 { return daily.EndOfDay(in.Expiry.UTC()).Unix() }
	return cmp.Or(cmp.Compare(day(a), day(b)), a.Strike.Cmp(b.Strike), strings.Compare(string(a.Kind), string(b.Kind)))
}

// Instruments returns all of a segment, in the order of its master.
func (c *Catalog) Instruments(ctx context.Context, segment Segment) (iter.Seq[Instrument], error) {
	at := slices.IndexFunc(c.masters, func(m *master) bool { return m.segment == segment })
	if at < 0 {
		return nil, fmt.Errorf("%q is not a segment", segment)
	}
	e, err := c.masters[at].get(ctx, daily.Today)
	if err != nil {
		return nil, err
	}
	return func(yield func(Instrument) bool) {
		for row := range e.Rows("") {
			if !yield(c.complete(ctx, e.instrument(ctx, row))) {
				return
			}
		}
	}, nil
}
