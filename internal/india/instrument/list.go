package instrument

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tickmux/tickmux/market"
)

// List is instruments in any order, each once. No method changes it.
type List []Spec

// Of returns a symbol's own instrument and its contracts, or all of a Family. What is
// no contract comes first. Contracts follow by expiry: the future, then the options
// by strike, each call before its put.
func (l List) Of(symbol market.Symbol) List {
	related := l.where(func(s Spec) bool { return s.Symbol == symbol || s.Underlying == symbol || s.Family() == symbol })
	slices.SortFunc(related, func(a, b Spec) int {
		return cmp.Or(cmp.Compare(dayOf(a.Expiry), dayOf(b.Expiry)), a.Strike.Cmp(b.Strike), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Symbol, b.Symbol))
	})
	if at := slices.IndexFunc(related, func(s Spec) bool { return s.Symbol == symbol }); at > 0 {
		// A commodity's future expires after its options.
		return slices.Concat(related[at:at+1], related[:at], related[at+1:])
	}
	return related
}

// Find returns the instrument that has a symbol.
func (l List) Find(symbol market.Symbol) (Spec, bool) {
	at := slices.IndexFunc(l, func(s Spec) bool { return s.Symbol == symbol })
	if at < 0 {
		return Spec{}, false
	}
	return l[at], true
}

// OfKind returns the instruments of the given kinds.
func (l List) OfKind(kinds ...Kind) List {
	return l.where(func(s Spec) bool { return slices.Contains(kinds, s.Kind) })
}

// Trading returns all but the contracts that have expired by now.
func (l List) Trading(now market.Time) List {
	return l.where(func(s Spec) bool { return s.Expiry == 0 || now < s.Expiry })
}

// Expiring returns the contracts that expire on the Indian date of t.
func (l List) Expiring(t market.Time) List {
	return l.where(func(s Spec) bool { return dayOf(s.Expiry) == dayOf(t) })
}

// Expiries returns one for each date on which a contract expires, soonest first. If
// the contracts of a date differ, it is the latest.
func (l List) Expiries() []market.Time {
	var expiries []market.Time
	for _, s := range l {
		if s.Expiry != 0 {
			expiries = append(expiries, s.Expiry)
		}
	}
	slices.SortFunc(expiries, func(a, b market.Time) int { return cmp.Compare(b, a) })
	expiries = slices.CompactFunc(expiries, func(a, b market.Time) bool { return dayOf(a) == dayOf(b) })
	slices.Reverse(expiries)
	return expiries
}

// Families returns those that have an instrument, the largest first.
func (l List) Families() []market.Symbol {
	sizes := map[market.Symbol]int{}
	for _, s := range l {
		sizes[s.Family()]++
	}
	return LargestFirst(sizes)
}

// LargestFirst orders families by their numbers of contracts, which puts the indices
// before the shares.
func LargestFirst(sizes map[market.Symbol]int) []market.Symbol {
	return slices.SortedFunc(maps.Keys(sizes), func(a, b market.Symbol) int {
		return cmp.Or(sizes[b]-sizes[a], cmp.Compare(a, b))
	})
}

func (l List) where(keep func(Spec) bool) List {
	var kept List
	for _, s := range l {
		if keep(s) {
			kept = append(kept, s)
		}
	}
	return kept
}

// MissingError says that a symbol lacks what was asked for, and what there is instead.
// It has Expiries if the symbol has such contracts at all, and else Families.
type MissingError struct {
	Symbol market.Symbol
	Wanted string // "options", "expiry on 2027-01-05"

	Expiries []market.Time
	Families []market.Symbol // that have such contracts
}

func (e *MissingError) Error() string {
	text := fmt.Sprintf("%s has no %s", e.Symbol, e.Wanted)
	var names []string
	for _, expiry := range e.Expiries {
		names = append(names, Date(expiry))
	}
	if len(names) > 0 {
		return text + "; its expiries are " + strings.Join(names, ", ")
	}
	const mostNamed = 12 // NSE has over 200
	for _, family := range e.Families[:min(mostNamed, len(e.Families))] {
		names = append(names, string(family))
	}
	if len(e.Families) > mostNamed {
		names = append(names, fmt.Sprintf("and %d more", len(e.Families)-mostNamed))
	}
	if len(names) > 0 {
		return text + "; these have: " + strings.Join(names, ", ")
	}
	return text
}
