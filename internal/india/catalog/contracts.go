package catalog

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/india/daily"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/market"
)

// Related returns a symbol's own instrument and the contracts on it, each once and in no
// order. For a Family, such as NSE.NIFTY or MCX.GOLD, it returns the contracts and the
// share or index that they are on. Its errors are those of Find.
func (c *Catalog) Related(ctx context.Context, symbol market.Symbol) ([]Instrument, error) {
	own, err := c.Find(ctx, symbol)
	if _, ok := errors.AsType[*NotListedError](err); ok {
		return c.family(ctx, symbol, err)
	}
	if err != nil {
		return nil, err
	}
	var masters []*master
	for _, m := range c.masters {
		onCash := m.cash != nil && m.cash.segment == own.Segment
		onFuture := m.class == calendar.Commodity && m.segment == own.Segment
		if onCash || onFuture {
			masters = append(masters, m)
		}
	}
	contracts, err := contractsWith(ctx, masters, fieldUnderlying, exchangeTokenOf(own.MasterToken))
	if err != nil {
		return nil, err
	}
	return append(contracts, own), nil
}

// family returns notListed if there is no such Family.
func (c *Catalog) family(ctx context.Context, family market.Symbol, notListed error) ([]Instrument, error) {
	contracts, err := contractsWith(ctx, c.contractMasters(family.Exchange()), fieldRoot, family.Name())
	if err != nil {
		return nil, err
	}
	if len(contracts) == 0 {
		return nil, notListed
	}
	if first := contracts[0]; first.Segment.Class() == calendar.Derivatives && first.Underlying != family {
		underlying, err := c.Find(ctx, first.Underlying)
		return append(contracts, underlying), err
	}
	return contracts, nil
}

func (c *Catalog) contractMasters(exchange string) []*master {
	return slices.DeleteFunc(slices.Clone(c.masters), func(m *master) bool { return m.exchange != exchange || m.class == calendar.Cash })
}

// contractsWith returns those whose rows have a value in a field, from the first master
// that has any.
func contractsWith(ctx context.Context, masters []*master, field int, value string) ([]Instrument, error) {
	for e, err := range wholeEditions(ctx, masters) {
		if err != nil {
			return nil, err
		}
		var contracts []Instrument
		seen := map[market.Symbol]bool{}
		for row := range e.Rows("") {
			if row.Field(field) == value && !seen[symbolOf(row)] {
				seen[symbolOf(row)] = true
				contracts = append(contracts, e.instrument(ctx, row))
			}
		}
		if len(contracts) > 0 {
			return contracts, ctx.Err()
		}
	}
	return nil, nil
}

// wholeEditions yields today's edition of each master, or why there is none with every
// field. Only the first master has to be published.
func wholeEditions(ctx context.Context, masters []*master) iter.Seq2[*edition, error] {
	return func(yield func(*edition, error) bool) {
		for i, m := range masters {
			e, err := m.get(ctx, daily.Today)
			if i > 0 && errors.Is(err, daily.ErrNotPublished) {
				continue
			}
			if err == nil && e.Outdated {
				err = fmt.Errorf("cannot download the symbol master %s.csv, and the cached copy has no underlyings", m.master)
			}
			if !yield(e, err) {
				return
			}
		}
	}
}

// Families returns those of an exchange that have contracts of the given kinds, master
// by master and the largest first.
func (c *Catalog) Families(ctx context.Context, exchange string, kinds ...instrument.Kind) ([]market.Symbol, error) {
	var families []market.Symbol
	for e, err := range wholeEditions(ctx, c.contractMasters(exchange)) {
		if err != nil {
			return nil, err
		}
		sizes := map[market.Symbol]int{}
		for row := range e.Rows("") {
			if slices.Contains(kinds, kindOf(row)) {
				sizes[market.Symbol(exchange+"."+row.Field(fieldRoot))]++
			}
		}
		families = append(families, instrument.LargestFirst(sizes)...)
	}
	return families, nil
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
