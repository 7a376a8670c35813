package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/singleflight"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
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
	// and refusals that they hold. Past it the oldest are forgotten, which costs only calls.
	keptMax = 100_000
)

var errPaused = errors.New("the venue has just failed to answer in time")

type key struct {
	symbol market.Symbol
	tf     market.Timeframe
}

// request asks for the candles of a span.
type request struct {
	key
	span
	needed []span // an earlier reply will do if it settles these
	longer longerSeries
}

// reply is the venue's latest answer for a series. Most of its candles are in
// the cache.
type reply struct {
	span
	at       market.Time
	first    market.Time  // the start of the oldest candle given; the venue may keep none before it
	refused  []span       // where its candles were bad
	uncached []market.Bar // the candles that the cache does not give back
	cache    cacheVersion // that holds the others
}

func (r reply) size() int { return 1 + len(r.refused) + len(r.uncached) }

// cached is what earlier replies said of a span.
type cached struct {
	candles  map[span]market.Bar
	untraded []span
}

// answer is what one venue has for a span of a series.
type answer struct {
	reply // zero if the venue has not answered
	cached
	now market.Time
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
func (a answer) quiet(s span) bool {
	return a.settled(s) && a.first < s.start || s.coveredBy(a.untraded)
}

// candles is one venue's candles behind their cache.
type candles struct {
	market   Market
	venue    string
	recorder *store.Recorder // of the cache
	cache    cache
	log      *slog.Logger
	life     context.Context
	flights  singleflight.Group

	mu          sync.Mutex
	replies     *simplelru.LRU[key, reply]
	kept        int       // the sum of their sizes
	pausedUntil time.Time // on the monotonic clock
}

func newCandles(life context.Context, m Market, venue string, recorder *store.Recorder, log *slog.Logger) *candles {
	c := &candles{
		market: m, venue: venue, recorder: recorder, cache: cache{Reader: recorder.Reader},
		log: log.With("venue", venue), life: life,
	}
	c.replies, _ = simplelru.NewLRU(keptMax, func(_ key, r reply) { c.kept -= r.size() }) // the size is positive
	return c
}

// find returns the candles that are asked for. They come from one reply, and so
// have one scale; the cache adds only what that does not mention. With an error it
// still gives what the cache has. Identical calls share one answer, which they
// must not change.
func (c *candles) find(r request) (answer, error) {
	shared, err, _ := c.flights.Do(fmt.Sprint(r.key, r.span, len(r.needed)), func() (any, error) {
		known, err := c.recall(r.key, r.span)
		if err != nil {
			c.log.Warn("cannot read the cached candles", "symbol", r.symbol, "tf", r.tf, "err", err)
		}
		if err != nil || !c.suffices(known, r) {
			err = c.ask(&known, r)
		}
		if err != nil && !errors.Is(err, feed.ErrNoCandles) && !errors.Is(err, errPaused) && c.life.Err() == nil {
			c.log.Warn("no candles for history", "symbol", r.symbol, "tf", r.tf, "err", err)
		}
		return known, err
	})
	return shared.(answer), err
}

func (c *candles) lastReply(k key) reply {
	c.mu.Lock()
	defer c.mu.Unlock()
	last, _ := c.replies.Get(k)
	return last
}

// answeredLately reports whether the venue gave candles of the series within trustedFor.
func (c *candles) answeredLately(k key, now market.Time) bool {
	last := c.lastReply(k)
	return last.at > now.Add(-trustedFor) && last.first != store.Forever
}

// recall returns what is known without a call.
func (c *candles) recall(k key, s span) (answer, error) {
	last := c.lastReply(k)
	version := c.cacheVersion(k.symbol)
	found, err := c.cache.read(c.life, k, s, version.outdated)
	known := answer{now: market.TimeOf(c.market.Now()), cached: found}
	if err == nil && last.cache == version {
		known.reply = last
		for _, b := range last.uncached {
			if s.start <= b.Start && b.End <= s.end {
				known.candles[spanOf(b)] = b
			}
		}
	}
	return known, err
}

func (c *candles) suffices(known answer, r request) bool {
	today := c.market.Calendar().For(r.symbol).Day(known.now)
	switch {
	case !today.Holds(known.at) || known.now.Sub(known.at) >= trustedFor || r.start < known.start:
		return false
	case known.now < known.at: // the clock was fast, so the reply may lack candles that had yet to close
		return false
	case today.Closed && known.end < r.end: // nothing is needed of a shut day, yet it may be trading
		return false
	}
	return !slices.ContainsFunc(r.needed, func(h span) bool { return !known.settled(h) })
}

// ask calls the venue, and brings known and the cache up to date with its reply.
// The longer timeframes that the reply serves are then known too.
func (c *candles) ask(known *answer, r request) error {
	asked := r.span
	if len(r.longer.timeframes) > 0 {
		asked.start = min(asked.start, r.longer.from)
	}
	entries, err := c.call(r.key, asked)
	if err != nil {
		return err
	}
	fresh := reply{span: asked, at: known.now, first: store.Forever}
	if len(entries) > 0 {
		fresh.first = entries[0].Start
	}
	*known = c.accept(r.key, fresh, slices.Clone(entries))
	maps.DeleteFunc(known.candles, func(s span, _ market.Bar) bool { return s.end <= r.start })

	for _, tf := range r.longer.timeframes {
		var longer []series.Entry
		longer, fresh.span = rollUp(c.market.Calendar().For(r.symbol), tf, entries, asked, fresh.at)
		if fresh.start < fresh.end {
			c.accept(key{symbol: r.symbol, tf: tf}, fresh, longer)
		}
	}
	return nil
}

func (c *candles) call(k key, s span) ([]series.Entry, error) {
	c.mu.Lock()
	paused := time.Now().Before(c.pausedUntil)
	c.mu.Unlock()
	if paused {
		return nil, errPaused
	}
	ctx, cancel := context.WithTimeout(c.life, askTimeout)
	defer cancel()
	entries, err := c.market.Candles(ctx, c.venue, k.symbol, k.tf, s.start, s.end)
	if ctx.Err() != nil {
		c.mu.Lock()
		c.pausedUntil = time.Now().Add(askPause)
		c.mu.Unlock()
	}
	return entries, err
}

// accept caches and remembers a reply, and returns what is then known of its span.
func (c *candles) accept(k key, fresh reply, entries []series.Entry) answer {
	known, _ := c.recall(k, fresh.span) // what the cache cannot give is kept as uncached
	known.now = fresh.at
	var bars []market.Bar
	for i := range entries {
		e := &entries[i]
		if e.IsGap() {
			fresh.refused = append(fresh.refused, spanOf(e.Bar))
		} else {
			e.Flags |= market.Backfill
			bars = append(bars, e.Bar)
		}
	}
	known.reply = fresh
	if contradicts(known, bars) {
		c.outdateCache(k.symbol)
	}
	known.cache = c.cacheVersion(k.symbol)
	known.cached = c.writeCache(k, fresh, entries)
	for _, b := range bars {
		if known.candles[spanOf(b)] != b {
			known.candles[spanOf(b)] = b
			known.uncached = append(known.uncached, b)
		}
	}
	c.remember(k, known.reply)
	return known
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
	c.replies.Remove(k)
	c.replies.Add(k, r)
	c.kept += r.size()
	for c.kept > keptMax {
		c.replies.RemoveOldest()
	}
}

// onShutDays returns the candles, good or bad, of days that the calendar calls shut.
func (a answer) onShutDays(schedule *calendar.Schedule, tf market.Timeframe) (spans []span) {
	for s := range a.candles {
		if schedule.Day(s.start).Closed {
			spans = append(spans, s)
		}
	}
	for _, s := range a.refused {
		start, end := schedule.Interval(tf, s.start)
		if s == (span{start: start, end: end}) && schedule.Day(start).Closed {
			spans = append(spans, s)
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	return spans
}
