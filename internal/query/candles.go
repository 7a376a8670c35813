package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/tickmux/tickmux/internal/feed"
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

	// trustedFor is how long a reply vouches for the cache. The venue does not
	// say when it adjusts its candles.
	trustedFor = time.Hour

	// keptMax bounds the replies that are remembered, together with the candles
	// and refusals that they hold. Past it all are forgotten, which costs only calls.
	keptMax = 100_000
)

var errPaused = errors.New("the venue has just failed to answer in time")

type key struct {
	symbol market.Symbol
	tf     market.Timeframe
}

// reply is the venue's latest answer for a series. Most of its candles are in
// the cache, which cannot tell an interval with no trade from one that was never
// asked about.
type reply struct {
	span
	at       market.Time
	first    market.Time  // the start of the oldest candle given; the venue may keep none before it
	refused  []span       // where its candles were bad
	uncached []market.Bar // the candles that the cache does not give back
	cache    cacheVersion // that holds the others
}

func (r reply) size() int { return 1 + len(r.refused) + len(r.uncached) }

func (r reply) covers(s span) bool { return r.start <= s.start && s.end <= r.end }

// answer is what is known of a span of a series.
type answer struct {
	reply    // zero if the venue has not answered
	now      market.Time
	candles  map[span]market.Bar
	shutDays []span // the candles, good or bad, of days that the calendar calls shut
}

func (a answer) refuses(s span) bool {
	from, to := overlapping(a.refused, s.start, s.end)
	return from < to
}

// settled reports whether asking again for s would bring nothing new.
func (a answer) settled(s span) bool {
	_, given := a.candles[s]
	return a.covers(s) && (given || a.at.Sub(s.end) > freshFor || a.now.Sub(a.at) < freshFor)
}

// quiet reports whether the lack of a candle shows that nothing traded in s. It
// does if the venue has given an older one.
func (a answer) quiet(s span) bool { return a.settled(s) && a.first < s.start }

// candles is the venue's candles behind their cache.
type candles struct {
	Options
	life    context.Context
	flights singleflight.Group

	mu          sync.Mutex
	replies     map[key]reply
	kept        int       // the sum of their sizes
	pausedUntil time.Time // on the monotonic clock
}

// find returns the candles of s. They come from one reply, and so have one
// scale; the cache adds only what that does not mention. An earlier reply will
// do if it settles all of needed. If the venue fails, find gives what the cache
// has. Identical calls share one answer, which they must not change.
func (c *candles) find(k key, s span, needed []span) (answer, error) {
	shared, err, _ := c.flights.Do(fmt.Sprint(k, s, len(needed)), func() (any, error) {
		known, err := c.recall(k, s)
		if err != nil {
			c.Log.Warn("cannot read the cached candles", "symbol", k.symbol, "tf", k.tf, "err", err)
		}
		if err != nil || !c.suffices(known, k, s, needed) {
			err = c.ask(&known, k, s)
		}
		if err != nil && !errors.Is(err, feed.ErrNoCandles) && !errors.Is(err, errPaused) && c.life.Err() == nil {
			c.Log.Warn("no candles for history", "symbol", k.symbol, "tf", k.tf, "err", err)
		}
		known.shutDays = c.onShutDays(known, k)
		return known, err
	})
	return shared.(answer), err
}

// recall returns what is known without a call.
func (c *candles) recall(k key, s span) (answer, error) {
	c.mu.Lock()
	last := c.replies[k]
	c.mu.Unlock()
	cached, err := c.readCache(k, s)
	known := answer{now: market.TimeOf(c.Now()), candles: cached}
	if err == nil && last.cache == c.cacheVersion(k.symbol) {
		known.reply = last
		for _, b := range last.uncached {
			if s.start <= b.Start && b.End <= s.end {
				known.candles[spanOf(b)] = b
			}
		}
	}
	return known, err
}

func (c *candles) suffices(known answer, k key, s span, needed []span) bool {
	today := c.Calendar.For(k.symbol).Day(known.now)
	switch {
	case !today.Holds(known.at) || known.now.Sub(known.at) >= trustedFor || s.start < known.start:
		return false
	case known.now < known.at: // the clock was fast, so the reply may lack candles that had yet to close
		return false
	case today.Closed && known.end < s.end: // nothing is needed of a shut day, yet it may be trading
		return false
	}
	return !slices.ContainsFunc(needed, func(h span) bool { return !known.settled(h) })
}

// ask calls the venue, and brings known and the cache up to date with its reply.
func (c *candles) ask(known *answer, k key, s span) error {
	c.mu.Lock()
	paused := time.Now().Before(c.pausedUntil)
	c.mu.Unlock()
	if paused {
		return errPaused
	}
	ctx, cancel := context.WithTimeout(c.life, askTimeout)
	defer cancel()
	entries, err := c.Venue.Candles(ctx, k.symbol, k.tf, s.start, s.end)
	if ctx.Err() != nil {
		c.mu.Lock()
		c.pausedUntil = time.Now().Add(askPause)
		c.mu.Unlock()
	}
	if err != nil {
		return err
	}

	fresh := reply{span: s, at: known.now, first: store.Forever}
	var bars []market.Bar
	for _, e := range entries {
		fresh.first = min(fresh.first, e.Start)
		if e.IsGap() {
			fresh.refused = append(fresh.refused, spanOf(e.Bar))
		} else {
			e.Flags |= market.Backfill
			bars = append(bars, e.Bar)
		}
	}
	known.reply = fresh
	if contradicts(*known, bars) {
		c.outdateCache(k.symbol)
	}
	known.cache = c.cacheVersion(k.symbol)
	known.candles = c.writeCache(k, s, bars)
	for _, b := range bars {
		if known.candles[spanOf(b)] != b {
			known.candles[spanOf(b)] = b
			known.uncached = append(known.uncached, b)
		}
	}
	c.remember(k, known.reply)
	return nil
}

// contradicts reports whether the venue has changed the prices of a known candle,
// or now sends a bad one in its place.
func contradicts(known answer, fresh []market.Bar) bool {
	for s := range known.candles {
		if known.refuses(s) {
			return true
		}
	}
	return slices.ContainsFunc(fresh, func(b market.Bar) bool {
		old, ok := known.candles[spanOf(b)]
		return ok && (old.Open != b.Open || old.High != b.High || old.Low != b.Low || old.Close != b.Close)
	})
}

func (c *candles) remember(k key, r reply) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old, ok := c.replies[k]; ok {
		c.kept -= old.size()
	}
	if c.kept+r.size() > keptMax {
		clear(c.replies)
		c.kept = 0
	}
	c.replies[k] = r
	c.kept += r.size()
}

func (c *candles) onShutDays(known answer, k key) (spans []span) {
	schedule := c.Calendar.For(k.symbol)
	for s := range known.candles {
		if schedule.Day(s.start).Closed {
			spans = append(spans, s)
		}
	}
	for _, s := range known.refused {
		start, end := schedule.Interval(k.tf, s.start)
		if s == (span{start: start, end: end}) && schedule.Day(start).Closed {
			spans = append(spans, s)
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	return spans
}
