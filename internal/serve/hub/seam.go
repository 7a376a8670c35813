package hub

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/rolling"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// seam is where one series' past meets its present. The catch-up owns the times
// until it is done, and the hub after.
type seam struct {
	symbol     *symbol
	client     *client
	tf         market.Timeframe
	track      *track         // nil once the catch-up is done; guarded by Hub.mu
	sent       market.Time    // the end of the last entry that the client has
	backfilled market.Time    // the end of the last of the venue's candles among them
	unrecorded bool           // nothing was recorded of the series by the end of its history
	series     rolling.Series // if the symbol is a rolling one
	cancelled  atomic.Bool
}

// routeTo has a topic of s sent to c, by way of a seam if it asked for the past.
func (s *symbol) routeTo(c *client, t topic, add *seam) {
	live := s.liveSeam(c, t)
	if live != nil { // an "after" in the future must not starve this request too
		live.sent = min(live.sent, max(s.ends[t], live.backfilled))
	}
	if add != nil {
		s.seams = append(s.seams, add)
	} else if live == nil {
		s.holders[t].add(c.seat)
	}
}

// liveSeam returns the seam by which c holds t, if it has one that has caught up.
func (s *symbol) liveSeam(c *client, t topic) *seam {
	for _, j := range s.seams {
		if j.client == c && topic(j.tf) == t && j.track == nil {
			return j
		}
	}
	return nil
}

func (s *symbol) cancelSeams(match func(*seam) bool) {
	for _, j := range s.seams {
		if match(j) {
			j.cancelled.Store(true)
		}
	}
	s.seams = slices.DeleteFunc(s.seams, func(j *seam) bool { return j.cancelled.Load() })
}

// goLive hands the seam to the hub. An earlier Sub may hold the series live
// already, and one hold is enough.
func (j *seam) goLive() {
	s, t := j.symbol, topic(j.tf)
	if s.holders[t].has(j.client.seat) || s.liveSeam(j.client, t) != nil {
		s.cancelSeams(func(other *seam) bool { return other == j })
	}
	j.track = nil
}

// bridge returns the gap, if any, between the last of the venue's candles and e,
// the first bar ever recorded. Any later hole has its gap in the series, unless it lies
// between two contracts of a rolling symbol.
func (j *seam) bridge(e *series.Entry) *series.Entry {
	if j.series.Symbol != "" && j.sent != 0 {
		if gap, needed := j.series.Bridge(j.sent, e); needed {
			return &gap
		}
	}
	if !j.unrecorded || j.backfilled == 0 || j.sent != j.backfilled || e.Start <= j.sent || e.IsGap() || e.Flags.Has(market.Backfill) {
		return nil
	}
	return new(series.OfGap(market.Gap{Symbol: e.Symbol, Timeframe: e.Timeframe, Start: j.sent, End: e.Start, Reason: market.GapUnsubscribed}))
}

// pass returns e as the client should get it, or nil if it has had it. A gap is
// cut short where candles stood in, since it would otherwise supersede them.
func (j *seam) pass(e *series.Entry) *series.Entry {
	if e.End <= j.sent {
		return nil
	}
	j.sent = e.End
	if e.Flags.Has(market.Backfill) {
		j.backfilled = e.End
	} else if e.IsGap() && e.Start < j.backfilled {
		rest := series.OfGap(market.Gap{Symbol: e.Symbol, Timeframe: e.Timeframe, Start: j.backfilled, End: e.End, Reason: e.Reason})
		return &rest
	}
	return e
}

// crossSeam deals with a new entry, whose frame is in the batch, for a hold that
// has a seam. It reports whether that has become a hold like any other.
func (h *Hub) crossSeam(j *seam, e *series.Entry, frame server.Run) bool {
	if t := j.track; t != nil {
		t.catchUp.holdAside(t, e)
		return false
	}
	gap := j.bridge(e)
	passed := j.pass(e)
	if own := cmp.Or(gap, passed); own != nil && own != e {
		h.give(j.client, h.batch.Grow(wire.AppendEntry(h.batch.Bytes, own)))
	}
	if passed != e {
		return false
	}
	if !j.symbol.notFor(e).has(j.client.seat) {
		h.give(j.client, frame)
	}
	j.symbol.holders[j.tf].add(j.client.seat)
	return true
}
