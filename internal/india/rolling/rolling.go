// Package rolling makes the series of a symbol such as NSE.NIFTY-FUT1 out of those of
// its contracts. Only the contracts are fed and stored. Prices are not adjusted.
package rolling

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/market"
)

// Is reports whether a symbol is a rolling one.
func Is(symbol market.Symbol) bool {
	_, ok := instrument.ParseRolling(symbol)
	return ok
}

// Hours are the sessions of a symbol's contracts.
type Hours interface {
	Day(t market.Time) calendar.Day
}

// Series is a rolling symbol with the contracts that it means. An entry belongs to
// the stretch with From < End <= To.
type Series struct {
	Symbol    market.Symbol
	Stretches []instrument.Stretch // oldest first
	Hours     Hours
}

// From returns the stretch that holds t, if one does, and those after it.
func (s Series) From(t market.Time) []instrument.Stretch {
	over := 0
	for over < len(s.Stretches) && s.Stretches[over].To <= t {
		over++
	}
	return s.Stretches[over:]
}

// Adopt returns a contract's entry as the symbol's own, if the symbol meant that contract
// at the time. A gap is cut to the contract's stretch.
func (s Series) Adopt(e series.Entry) (own series.Entry, ok bool) {
	stretch := s.stretchOf(e.Symbol)
	e.Symbol = s.Symbol
	if !e.IsGap() {
		e.Contract = stretch.Contract
		return e, stretch.From < e.End && e.End <= stretch.To
	}
	if e.Start < stretch.From || e.End > stretch.To {
		e.Start = max(e.Start, stretch.From)
		e.End = min(e.End, stretch.To)
		e.Volume = market.Decimal{}
		e.VolumeUnknown = true
	}
	return e, e.Start < e.End
}

// AdoptAbsence is Adopt for an absence.
func (s Series) AdoptAbsence(a series.Absence) (own series.Absence, ok bool) {
	stretch := s.stretchOf(a.Symbol)
	a.Symbol = s.Symbol
	a.From = max(a.From, stretch.From)
	a.Until = min(a.Until, stretch.To)
	return a, a.From < a.Until
}

// stretchOf returns an empty stretch if the symbol never means the contract.
func (s Series) stretchOf(contract market.Symbol) instrument.Stretch {
	for _, stretch := range slices.Backward(s.Stretches) {
		if stretch.Contract == contract {
			return stretch
		}
	}
	return instrument.Stretch{}
}

// Bridge returns a gap for trading time that lies between the end of one contract's
// entries and e, the first of a later contract. Neither contract's series has that gap.
func (s Series) Bridge(end market.Time, e *series.Entry) (gap series.Entry, needed bool) {
	if end == 0 || end >= e.Start {
		return gap, false
	}
	ahead := s.From(end - 1)
	if len(ahead) == 0 || e.End <= ahead[0].To || !s.tradesIn(end, e.Start) {
		return gap, false
	}
	return s.gap(e.Timeframe, end, e.Start), true
}

func (s Series) gap(tf market.Timeframe, start, end market.Time) series.Entry {
	return series.OfGap(market.Gap{Symbol: s.Symbol, Timeframe: tf, Start: start, End: end, Reason: market.GapUnsubscribed})
}

func (s Series) tradesIn(from, to market.Time) bool {
	for t := from; t < to; {
		day := s.Hours.Day(t)
		if !day.Closed && day.Open < to && from < day.Close {
			return true
		}
		t = day.End
	}
	return false
}

// Reader yields the entries of a contract that end after one time, at least as far as
// another. An error need not be its last value.
type Reader func(contract market.Symbol, after, until market.Time) iter.Seq2[series.Entry, error]

// Read yields the entries with after < End <= until, and the contracts' errors among them.
func (s Series) Read(after, until market.Time, read Reader) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		end := after
		for _, stretch := range s.From(after) {
			if stretch.From >= until {
				return
			}
			for e, err := range read(stretch.Contract, max(after, stretch.From), min(until, stretch.To)) {
				if err != nil {
					if !yield(series.Entry{}, err) {
						return
					}
					continue
				}
				own, ok := s.Adopt(e)
				if !ok || own.End <= end {
					continue
				}
				if gap, needed := s.Bridge(end, &own); needed && !yield(gap, nil) {
					return
				}
				if !yield(own, nil) {
					return
				}
				end = own.End
			}
		}
	}
}

// ErrUnresolved says that a span begins before the oldest list of instruments at hand.
var ErrUnresolved = errors.New("it is not known which contract the symbol meant")

// Fetch is Read for a span that must be accounted for. Trading time before the first
// stretch is a gap, which an error wrapping ErrUnresolved follows.
func (s Series) Fetch(tf market.Timeframe, after, until market.Time, read Reader) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		known := until
		if ahead := s.From(after); len(ahead) > 0 {
			known = min(until, ahead[0].From)
		}
		if s.tradesIn(after, known) {
			unresolved := fmt.Errorf("%w before %s: expired contracts are no longer listed", ErrUnresolved, instrument.Date(known))
			if !yield(s.gap(tf, after, known), nil) || !yield(series.Entry{}, unresolved) {
				return
			}
		}
		s.Read(max(after, known), until, read)(yield)
	}
}

// Last returns the bars that are wanted and the gaps among them, going back through
// the contracts until it has enough. last gives those of one contract.
func (s Series) Last(want series.Recent, now market.Time, last func(series.Recent) ([]series.Entry, error)) (entries []series.Entry, short bool, err error) {
	until := cmp.Or(want.Until, now)
	for _, stretch := range slices.Backward(s.Stretches) {
		if want.Bars == 0 || err != nil {
			break
		}
		if stretch.From >= until {
			continue
		}
		want.Symbol = stretch.Contract
		if stretch.To < until {
			want.Until = stretch.To
		}
		var found []series.Entry
		found, err = last(want)
		earlier, bars := s.adoptAll(found)
		want.Bars = max(want.Bars-bars, 0)
		if len(earlier) > 0 && len(entries) > 0 {
			if gap, needed := s.Bridge(earlier[len(earlier)-1].End, &entries[0]); needed {
				earlier = append(earlier, gap)
			}
		}
		entries = append(earlier, entries...)
	}
	return entries, want.Bars > 0, err
}

func (s Series) adoptAll(entries []series.Entry) (own []series.Entry, bars int) {
	for _, e := range entries {
		adopted, ok := s.Adopt(e)
		if !ok {
			continue
		}
		own = append(own, adopted)
		if !e.IsGap() {
			bars++
		}
	}
	return own, bars
}
