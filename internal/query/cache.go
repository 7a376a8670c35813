package query

import (
	"slices"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// cacheVersion changes whenever the cache stops giving some of a symbol's candles.
type cacheVersion struct {
	losses   uint64      // to the retention or to damage
	outdated market.Time // candles that end by then are not to be used
}

func (c *candles) cacheVersion(symbol market.Symbol) cacheVersion {
	mark, _ := c.Cache.State(symbol)
	return cacheVersion{losses: c.Cache.Losses(), outdated: mark.Through}
}

// outdateCache gives up all that is cached of a symbol, in every timeframe. The
// store never rewrites a row, so the symbol's mark says how far they are void.
func (c *candles) outdateCache(symbol market.Symbol) {
	c.Log.Info("the venue has changed its candles, so those cached are given up", "symbol", symbol)
	_, ends := c.Cache.State(symbol)
	c.Cache.Append(nil, []series.Mark{{Symbol: symbol, Through: slices.Max(ends[:])}}, nil)
}

// readCache returns the usable candles of s, even if it fails for some.
func (c *candles) readCache(k key, s span) (map[span]market.Bar, error) {
	found := map[span]market.Bar{}
	after := max(s.start, c.cacheVersion(k.symbol).outdated)
	for e, err := range c.Cache.Read(c.life, k.symbol, k.tf, after, s.end) {
		if err != nil {
			return found, err
		}
		if !e.IsGap() && feed.Possible(e.Bar) {
			found[spanOf(e.Bar)] = e.Bar
		}
	}
	return found, nil
}

// writeCache adds bars to the cache, and returns what that then has of s. A cache
// that fails shows in the recorder's health, and the caller keeps what it lacks.
func (c *candles) writeCache(k key, s span, bars []market.Bar) map[span]market.Bar {
	entries := make([]series.Entry, len(bars))
	for i, b := range bars {
		entries[i].Bar = b
	}
	_ = c.Cache.Put(c.life, entries)
	cached, _ := c.readCache(k, s)
	return cached
}
