package replay

import (
	"context"
	"fmt"
	"slices"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/internal/india/rolling"
	"github.com/tickmux/tickmux/internal/serve/hub"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// listOn returns nil unless the day's list has the symbol, with a contract of a needed kind.
func (s *source) listOn(day market.Time, symbol market.Symbol, needed []instrument.Kind) (instrument.List, error) {
	all, err := s.Listed.On(day)
	list := all.Of(symbol)
	if len(list) == 0 || len(needed) > 0 && len(list.OfKind(needed...)) == 0 {
		return nil, err
	}
	return list, nil
}

// listAt returns the last list that was kept by the given time, or else the first after it.
func (s *source) listAt(at market.Time, symbol market.Symbol, needed []instrument.Kind) (instrument.List, error) {
	days, err := s.Listed.Days(s.Period(symbol))
	if err != nil {
		return nil, err
	}
	begun, _ := slices.BinarySearch(days, at+1)
	slices.Reverse(days[:begun])
	for _, day := range days {
		if list, err := s.listOn(day, symbol, needed); list != nil || err != nil {
			return list, err
		}
	}
	return nil, nil
}

// Instruments implements hub.Catalog.
func (s *source) Instruments(_ context.Context, symbol market.Symbol, needed ...instrument.Kind) (instrument.List, error) {
	list, err := s.listAt(s.now, symbol, needed)
	switch {
	case list != nil || err != nil:
		return list, err
	case len(needed) > 0:
		return nil, &feed.Refusal{Code: feed.Unsupported, Reason: fmt.Sprintf("the recording has no options of %s in this period", symbol)}
	case !s.has(symbol):
		return nil, notRecorded
	}
	return instrument.List{{Symbol: symbol, Kind: instrument.Other}}, nil
}

// Stretches implements hub.Catalog.
func (s *source) Stretches(_ context.Context, symbol market.Symbol) ([]instrument.Stretch, error) {
	return s.Listed.Stretches(symbol)
}

// contractOf returns what a rolling symbol means at the replayed moment, and any other symbol itself.
func (s *source) contractOf(symbol market.Symbol) market.Symbol {
	if !rolling.Is(symbol) {
		return symbol
	}
	stretches, _ := s.Listed.Stretches(symbol) // the hub asks too, and reports a failure
	for _, stretch := range stretches {
		if stretch.From < s.now && s.now <= stretch.To {
			return stretch.Contract
		}
	}
	return symbol
}

var options = []instrument.Kind{instrument.Call, instrument.Put}

// InstrumentsAt implements hub.Recording.
func (s *source) InstrumentsAt(symbol market.Symbol, at market.Time) instrument.List {
	list, err := s.listAt(at, symbol, options)
	if err != nil {
		s.Log.Warn("cannot read the instruments", "symbol", symbol, "err", err)
	}
	return list
}

// Contracts implements hub.Recording.
func (s *source) Contracts(symbol market.Symbol) (recorded []market.Symbol, err error) {
	days, err := s.Listed.Days(s.Period(symbol))
	if err != nil {
		return nil, err
	}
	for _, day := range days {
		list, err := s.listOn(day, symbol, options)
		if err != nil {
			return nil, err
		}
		for _, spec := range list {
			if s.has(spec.Symbol) {
				recorded = append(recorded, spec.Symbol)
			}
		}
	}
	slices.Sort(recorded)
	return slices.Compact(recorded), nil
}

// HeldUntil implements hub.Recording.
func (s *source) HeldUntil(symbol market.Symbol, heard market.Time) market.Time {
	if s.unheld[symbol] == nil {
		s.unheld[symbol] = s.findUnheld(symbol)
	}
	for _, span := range s.unheld[symbol] {
		if heard < min(span.from.Add(hub.ReleaseSlack), span.to) {
			return span.from
		}
	}
	return store.Forever
}

// findUnheld returns the spans in which no gateway held a symbol. The last has no end.
func (s *source) findUnheld(symbol market.Symbol) (spans []period) {
	p := s.periods[symbol]
	for e, err := range s.stored.Read(s.ctx, symbol, market.Second1, p.from, store.Forever) {
		if err == nil && (e.Reason == market.GapUnsubscribed || e.Reason == market.GapRestart) {
			spans = append(spans, period{from: e.Start, to: e.End})
		}
		if e.End > p.to {
			break
		}
	}
	mark, _ := s.stored.State(symbol)
	return append(spans, period{from: mark.Through, to: store.Forever})
}
