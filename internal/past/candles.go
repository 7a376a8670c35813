package past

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
	at     market.Time
	first  market.Time // the start of the oldest candle given; the venue may keep none before it
	losses uint64      // of the cache, before it took the candles
}

// answer is what is known of some holes, by their start.
type answer struct {
	candles map[market.Time]market.Bar
	quiet   map[market.Time]bool // nothing traded
}

func (q question) settles(s span, now market.Time) bool {
	return q.start <= s.start && s.end <= q.end && (q.at.Sub(s.end) > freshFor || now.Sub(q.at) < freshFor)
}

// quiet reports whether the lack of a candle shows that nothing traded in s. It
// does if the venue has given an older one, then or since.
func quiet(asked []question, s span, now market.Time) bool {
	return slices.ContainsFunc(asked, func(q question) bool {
		return q.settles(s, now) && slices.ContainsFunc(asked, func(since question) bool { return since.at >= q.at && since.first < s.start })
	})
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

// find returns what is known of holes, even if it fails for some. Identical calls
// share one answer, which they must not change.
func (c *candles) find(k key, holes []span) (answer, error) {
	shared, err, _ := c.flights.Do(fmt.Sprint(k, holes[0], holes[len(holes)-1], len(holes)), func() (any, error) {
		found, now := map[market.Time]market.Bar{}, market.TimeOf(c.Now())
		asked, err := c.gather(found, k, holes, now)
		if err != nil && !errors.Is(err, feed.ErrNoCandles) && !errors.Is(err, errPaused) && c.life.Err() == nil {
			c.Log.Warn("no candles for history", "symbol", k.symbol, "tf", k.tf, "err", err)
		}
		a := answer{map[market.Time]market.Bar{}, map[market.Time]bool{}}
		for _, h := range holes {
			if b, ok := found[h.start]; ok && b.End == h.end {
				a.candles[h.start] = b
			} else if quiet(asked, h, now) {
				a.quiet[h.start] = true
			}
		}
		return a, err
	})
	return shared.(answer), err
}

// gather adds the candles of holes to found, and returns the questions that
// vouch for the absence of others.
func (c *candles) gather(found map[market.Time]market.Bar, k key, holes []span, now market.Time) ([]question, error) {
	c.mu.Lock()
	asked, paused := slices.Clone(c.asked[k]), time.Now().Before(c.pausedUntil)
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
		return nil, err
	}
	losses := c.Cache.Losses()
	asked = slices.DeleteFunc(asked, func(q question) bool { return q.losses != losses })
	q := question{at: now, first: store.Forever, losses: losses}
	for i, h := range holes {
		if _, cached := found[h.start]; !cached && !slices.ContainsFunc(asked, func(q question) bool { return q.settles(h, now) }) {
			// Asking again for the hole before shows whether the venue reaches back so far.
			q.start, q.end = cmp.Or(q.start, holes[max(i-1, 0)].start), h.end
		}
	}
	switch {
	case q.end == 0:
		return asked, nil
	case paused:
		return asked, errPaused
	}
	if err := c.ask(found, k, &q); err != nil {
		return asked, err
	}
	return append(asked, q), nil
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

func (c *candles) ask(found map[market.Time]market.Bar, k key, q *question) error {
	ctx, cancel := context.WithTimeout(c.life, askTimeout)
	defer cancel()
	bars, err := c.Venue.Candles(ctx, k.symbol, k.tf, q.start, q.end)
	entries := make([]series.Entry, len(bars))
	for i, b := range bars {
		b.Flags |= market.Backfill
		found[b.Start], entries[i].Bar, q.first = b, b, min(q.first, b.Start)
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
		c.asked[k] = append([]question{*q}, older[:min(len(older), questionsKept-1)]...)
	}
	return err
}
