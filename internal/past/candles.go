package past

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/series"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

const (
	// askTimeout leaves time to wait out a spent minute of the budget. After
	// one, the venue is left alone for askPause, so that a request for hundreds
	// of symbols does not wait for each in turn.
	askTimeout = 90 * time.Second
	askPause   = 10 * time.Second

	// A venue may be slow to show its latest candles, so their absence is
	// believed only for this long.
	freshFor = time.Minute

	// Forgetting a question costs at most a call.
	questionsKept = 8      // for each series
	seriesKept    = 20_000 // past it, all are forgotten
)

var errPaused = errors.New("the venue has just failed to answer in time")

type key struct {
	symbol market.Symbol
	tf     market.Timeframe
}

// question is a span that the venue has answered for. The cache cannot tell an
// interval with no trade from one that was never asked about.
type question struct {
	span
	at market.Time
}

func (q question) settles(s span, now market.Time) bool {
	return q.start <= s.start && s.end <= q.end && (q.at.Sub(s.end) > freshFor || now.Sub(q.at) < freshFor)
}

// candles is the venue's candles behind their cache, and behind imported bars.
type candles struct {
	Options
	life    context.Context
	flights singleflight.Group

	mu          sync.Mutex
	asked       map[key][]question
	pausedUntil time.Time // on the monotonic clock
}

// find returns the candles of holes by their start, even if it fails for some.
// Identical calls share one answer, which they must not change.
func (c *candles) find(k key, holes []span) (map[market.Time]market.Bar, error) {
	found, err, _ := c.flights.Do(fmt.Sprint(k, holes[0], holes[len(holes)-1], len(holes)), func() (any, error) {
		found := map[market.Time]market.Bar{}
		err := c.gather(found, k, holes)
		if err != nil && !errors.Is(err, feed.ErrNoCandles) && !errors.Is(err, errPaused) && c.life.Err() == nil {
			c.Log.Warn("no candles for history", "symbol", k.symbol, "tf", k.tf, "err", err)
		}
		maps.DeleteFunc(found, func(_ market.Time, b market.Bar) bool {
			from, to := overlapping(holes, b.Start, b.End)
			return from == to || holes[from] != span{b.Start, b.End}
		})
		return found, err
	})
	return found.(map[market.Time]market.Bar), err
}

func (c *candles) gather(found map[market.Time]market.Bar, k key, holes []span) error {
	now := market.TimeOf(c.Now())
	c.mu.Lock()
	asked, paused := c.asked[k], time.Now().Before(c.pausedUntil)
	c.mu.Unlock()
	all := span{holes[0].start, holes[len(holes)-1].end}
	imported, err := c.Imported()
	if err == nil {
		err = c.read(found, imported, k, all)
	}
	if err != nil {
		c.Log.Warn("history goes without imported bars", "symbol", k.symbol, "err", err)
	}
	if err := c.read(found, c.Cache.Reader, k, all); err != nil {
		return err
	}
	open := slices.DeleteFunc(slices.Clone(holes), func(h span) bool {
		_, cached := found[h.start]
		return cached || slices.ContainsFunc(asked, func(q question) bool { return q.settles(h, now) })
	})
	switch {
	case len(open) == 0:
		return nil
	case paused:
		return errPaused
	}
	return c.ask(found, k, question{span{open[0].start, open[len(open)-1].end}, now})
}

// read adds the bars of s that r has whole.
func (c *candles) read(found map[market.Time]market.Bar, r *store.Reader, k key, s span) error {
	for e, err := range r.Read(c.life, k.symbol, k.tf, s.start, s.end) {
		if err != nil {
			return err
		}
		if !e.IsGap() && !e.Flags.Has(market.Partial) {
			e.Flags |= market.Backfill
			found[e.Start] = e.Bar
		}
	}
	return nil
}

func (c *candles) ask(found map[market.Time]market.Bar, k key, q question) error {
	ctx, cancel := context.WithTimeout(c.life, askTimeout)
	defer cancel()
	bars, err := c.Venue.Candles(ctx, k.symbol, k.tf, q.start, q.end)
	entries := make([]series.Entry, len(bars))
	for i, b := range bars {
		b.Flags |= market.Backfill
		found[b.Start], entries[i].Bar = b, b
	}
	// A cache that cannot be written shows in the recorder's health, and costs only calls.
	cached := err == nil && c.Cache.Put(c.life, entries) == nil

	c.mu.Lock()
	defer c.mu.Unlock()
	if ctx.Err() != nil {
		c.pausedUntil = time.Now().Add(askPause)
	}
	if len(c.asked) >= seriesKept {
		clear(c.asked)
	}
	if older := c.asked[k]; cached {
		c.asked[k] = append([]question{q}, older[:min(len(older), questionsKept-1)]...)
	}
	return err
}
