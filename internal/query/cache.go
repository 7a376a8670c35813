package query

import (
	"context"
	"slices"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// untradedReason is that of the gaps, of volume 0, that stand in a cache where the
// venue showed that nothing traded. Time with no row was never asked about.
const untradedReason = market.GapUnsubscribed

// cache reads one venue's cached candles.
type cache struct{ *store.Reader }

// outdated returns the time up to which the symbol's cached candles are void.
func (c cache) outdated(symbol market.Symbol) market.Time {
	mark, _ := c.State(symbol)
	return mark.Through
}

// read returns the candles of s that end after outdated, even if it fails for some.
func (c cache) read(ctx context.Context, k key, s span, outdated market.Time) (cached, error) {
	found := cached{candles: map[span]market.Bar{}}
	for e, err := range c.Read(ctx, k.symbol, k.tf, max(s.start, outdated), s.end) {
		if err != nil {
			return found, err
		}
		if e.Reason == untradedReason {
			found.untraded = append(found.untraded, spanOf(e.Bar))
		} else if !e.IsGap() && feed.Possible(e.Bar) {
			found.candles[spanOf(e.Bar)] = e.Bar
		}
	}
	for next := range c.Read(ctx, k.symbol, k.tf, max(s.end, outdated), store.Forever) {
		if next.Reason == untradedReason { // it may begin within s
			found.untraded = append(found.untraded, spanOf(next.Bar))
		}
		break
	}
	return found, nil
}

// fullest answers from the cache that has the most of what is asked. Outdated
// candles count, since a warm-up that is being replayed may have had them, but
// the answer does not vouch for them.
func fullest(ctx context.Context, caches []cache, r request) (best answer, failure error) {
	lacksSeries := func(c cache) bool {
		_, ends := c.State(r.symbol)
		return ends[r.tf] == 0
	}
	caches = slices.DeleteFunc(slices.Clone(caches), lacksSeries)
	if len(caches) == 0 {
		return best, feed.ErrNoCandles
	}
	for _, c := range caches {
		found, err := c.read(ctx, r.key, r.span, 0)
		if err != nil {
			failure = err
		}
		if len(found.candles) > len(best.candles) {
			vouched := span{start: c.outdated(r.symbol), end: store.Forever}
			best = answer{cached: found, reply: reply{span: vouched, first: store.Forever}}
		}
	}
	return best, failure
}

// cacheVersion changes whenever the cache stops giving some of a symbol's candles.
type cacheVersion struct {
	losses   uint64 // to the retention or to damage
	outdated market.Time
}

func (c *candles) cacheVersion(symbol market.Symbol) cacheVersion {
	return cacheVersion{losses: c.recorder.Losses(), outdated: c.cache.outdated(symbol)}
}

// outdateCache gives up all that is cached of a symbol, in every timeframe. The
// store never rewrites a row, so the symbol's mark says how far they are void.
func (c *candles) outdateCache(symbol market.Symbol) {
	c.log.Info("the venue has changed its candles, so those cached are given up", "symbol", symbol)
	_, ends := c.recorder.State(symbol)
	c.recorder.Append(nil, []series.Mark{{Symbol: symbol, Through: slices.Max(ends[:])}}, nil)
}

// writeCache adds a reply to the cache, and returns what that then has of its span.
// A cache that fails shows in the recorder's health, and the caller keeps what it lacks.
func (c *candles) writeCache(k key, r reply, entries []series.Entry) cached {
	rows := slices.DeleteFunc(slices.Clone(entries), func(e series.Entry) bool { return e.IsGap() })
	schedule := c.market.Calendar().For(k.symbol)
	for i, e := range entries {
		next := min(r.end, r.at.Add(-freshFor))
		if i+1 < len(entries) {
			next = entries[i+1].Start
		}
		if e.End < next && schedule.NextOpen(e.End) < next {
			rows = append(rows, untraded(k, e.End, next))
		}
	}
	_ = c.recorder.Put(c.life, rows)
	found, _ := c.cache.read(c.life, k, r.span, c.cache.outdated(k.symbol))
	return found
}

func untraded(k key, start, end market.Time) series.Entry {
	return series.OfGap(market.Gap{
		Symbol: k.symbol, Timeframe: k.tf, Start: start, End: end, Volume: market.Some(market.Int(0)), Reason: untradedReason,
	})
}
