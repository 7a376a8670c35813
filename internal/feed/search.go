package feed

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tickmux/tickmux/internal/venue/fuzzy"
	"github.com/tickmux/tickmux/market"
)

// Search implements Source. An instrument that several venues list comes once. A venue
// that is slow is left out, once another has found something.
func (m *Market) Search(ctx context.Context, query string, limit int) ([]Instrument, error) {
	if len(m.accounts) == 1 {
		return m.accounts[0].venue.Search(ctx, query, limit)
	}
	results := make([][]Instrument, len(m.accounts))
	errs := make([]error, len(m.accounts))
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var searching sync.WaitGroup
	for i, a := range m.accounts {
		searching.Go(func() {
			results[i], errs[i] = a.venue.Search(ctx, query, limit)
			if len(results[i]) > 0 {
				time.AfterFunc(standbyLookupWait, cancel)
			}
		})
	}
	searching.Wait()

	var found []Instrument
	position := map[market.Symbol]int{}
	for _, instrument := range slices.Concat(results...) {
		if i, listed := position[instrument.Symbol]; listed {
			found[i].Channels |= instrument.Channels
			continue
		}
		position[instrument.Symbol] = len(found)
		found = append(found, instrument)
	}
	if len(found) == 0 && !slices.Contains(errs, nil) {
		return nil, errs[0]
	}
	best, _ := fuzzy.Best(fuzzy.ParseQuery(query, m.info.Exchanges...), found, limit, func(in Instrument) (market.Symbol, string) {
		return in.Symbol, in.Description
	})
	return best, nil
}
