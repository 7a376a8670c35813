package cluster

import (
	"slices"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/serve/hub"
	"github.com/tickmux/tickmux/market"
)

// Stats implements feed.Source with the source gateway's counters. Their lists
// have only the symbols that are wanted here.
func (e *Edge) Stats() []feed.Stats {
	e.mu.Lock()
	defer e.mu.Unlock()
	all := slices.Clone(e.stats)
	if len(all) == 0 {
		all = []feed.Stats{{Venue: e.info.Venues[0]}}
	}
	all[0].Missed = e.missed
	if e.silences > 0 {
		all[0].Unfed = len(e.symbols)
	}
	return all
}

// narrowed returns counters that list only the symbols of some claims, so that they fit a reply.
func narrowed(all []feed.Stats, claims []hub.Claim) []feed.Stats {
	claimed := symbolsOf(claims)
	other := func(symbol market.Symbol) bool { return !claimed[symbol] }
	all = slices.Clone(all)
	for i := range all {
		for _, list := range symbolLists(&all[i]) {
			*list = slices.DeleteFunc(slices.Clone(*list), other)
		}
	}
	return all
}

// takeStats takes narrowed counters, and keeps what earlier ones said of other symbols.
func (e *Edge) takeStats(all []feed.Stats, claims []hub.Claim) {
	claimed := symbolsOf(claims)
	outdated := func(symbol market.Symbol) bool { return claimed[symbol] }
	for i := range min(len(all), len(e.stats)) {
		before := symbolLists(&e.stats[i])
		for j, list := range symbolLists(&all[i]) {
			*list = append(*list, slices.DeleteFunc(slices.Clone(*before[j]), outdated)...)
			slices.Sort(*list)
		}
	}
	e.stats = all
}

func symbolLists(s *feed.Stats) []*[]market.Symbol {
	return []*[]market.Symbol{&s.Feeds, &s.Standby, &s.Disagree}
}

func symbolsOf(claims []hub.Claim) map[market.Symbol]bool {
	symbols := map[market.Symbol]bool{}
	for _, c := range claims {
		symbols[c.Symbol] = true
	}
	return symbols
}
