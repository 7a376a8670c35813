package cluster

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/serve/hub"
	"github.com/tickmux/tickmux/market"
)

// hours are the trading days that the source has given for some symbols. An edge
// has no calendar of its own, since only the source knows what its venues and its
// settings say.
type hours struct {
	market calendar.Market

	mu   sync.Mutex
	days []calendar.Day // in order
}

// Market implements hub.Hours.
func (h *hours) Market() calendar.Market { return h.market }

// Day implements hub.Hours. Time that the source has not described has no session.
func (h *hours) Day(t market.Time) calendar.Day {
	day, _ := h.find(t)
	return day
}

func (h *hours) find(t market.Time) (day calendar.Day, known bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	i, _ := slices.BinarySearchFunc(h.days, t+1, func(d calendar.Day, t market.Time) int { return cmp.Compare(d.End, t) })
	switch {
	case i == len(h.days):
		return calendar.Day{Start: t, End: t.Add(24 * time.Hour), Closed: true}, false
	case t < h.days[i].Start:
		return calendar.Day{Start: t, End: h.days[i].Start, Closed: true}, false
	}
	return h.days[i], true
}

func (h *hours) learn(days []day) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, d := range days {
		i, found := slices.BinarySearchFunc(h.days, d.End, func(d calendar.Day, end market.Time) int { return cmp.Compare(d.End, end) })
		if found {
			h.days[i] = d.ofCalendar()
		} else {
			h.days = slices.Insert(h.days, i, d.ofCalendar())
		}
	}
}

// hoursOf returns the one hours of a market. The caller holds e.mu.
func (e *Edge) hoursOf(m calendar.Market) *hours {
	if e.hours[m] == nil {
		e.hours[m] = &hours{market: m}
	}
	return e.hours[m]
}

// Hours is the hub's Upstream.Hours, for a symbol that has been looked up.
func (e *Edge) Hours(symbol market.Symbol) hub.Hours { return e.hoursFor(symbol) }

func (e *Edge) hoursFor(symbol market.Symbol) *hours {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.hoursOf(e.lookedUp[symbol].hours)
}

// FetchDays implements hub.Remote.
func (e *Edge) FetchDays(ctx context.Context, symbol market.Symbol, from, until market.Time) error {
	h := e.hoursFor(symbol)
	for t := from; t < until; t = h.Day(t).End {
		if _, known := h.find(t); known {
			continue
		}
		a, err := e.ask(ctx, request{Days: &spanRequest{Symbol: symbol, After: t, Until: until}}, untilAway)
		if err != nil {
			return err
		}
		h.learn(a.Days)
	}
	return nil
}

// daysOf returns the days that reach into a span, as many as fit a reply.
func daysOf(h hub.Hours, r spanRequest) (days []day) {
	for t := r.After; t < r.Until && len(days) < entriesPerReply; {
		d := h.Day(t)
		days = append(days, dayOf(d))
		t = d.End
	}
	return days
}
