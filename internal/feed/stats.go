package feed

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/feed/bars"
	"github.com/tickmux/tickmux/internal/feed/route"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// disputesNamed is how many symbols a warning names.
const disputesNamed = 5

// Stats implements Source.
func (m *Market) Stats() []Stats {
	all := slices.Clone(*m.overview.Load())
	for i, a := range m.accounts {
		stats := &all[i]
		stats.Venue = a.traits.Name
		stats.Capacity = a.traits.Capacity
		stats.Ticks = a.counts.ticks.Load()
		stats.Reconnects = a.counts.reconnects.Load()
		stats.Failovers = a.counts.failovers.Load()
		stats.LastTick = market.Time(a.counts.lastTick.Load())
		stats.Quota = a.quotas()
	}
	first := &all[0]
	if now := m.wallAt(time.Now()); !m.calendar.Covers(market.TimeOf(now)) {
		first.Warnings = append(slices.Clip(first.Warnings), fmt.Sprintf(
			"the calendar has only the fixed-date holidays of %d: list the others in %s.calendar_file", now.In(calendar.IST()).Year(), first.Venue))
	}
	return all
}

func (a *account) quotas() (quotas []Quota) {
	limits, left := a.traits.Budget.Limits(), a.traits.Budget.Left()
	for _, q := range []Quota{
		{Per: "second", Limit: limits.PerSecond, Left: left.PerSecond},
		{Per: "minute", Limit: limits.PerMinute, Left: left.PerMinute},
		{Per: "day", Limit: limits.PerDay, Left: left.PerDay},
	} {
		if q.Limit > 0 {
			quotas = append(quotas, q)
		}
	}
	return quotas
}

// updateOverview works out the part of the Stats that needs the lock.
func (m *Market) updateOverview() {
	all := make([]Stats, len(m.accounts))
	polls := make([]bool, len(m.accounts))
	for i, a := range m.accounts {
		all[i].LoginDue = a.loginDue()
		all[i].LateTicks = m.builder.LateTicks(bars.Stream(i))
		all[i].SetAside = m.builder.SetAside(bars.Stream(i))
		polls[i] = a.restProblem() == "" && a.restStatus().State == Degraded
	}
	for _, h := range m.holdings() {
		streamed := h.route.Feeder != route.None && m.accounts[h.route.Feeder].status.State == Live
		polled := h.route.Poller != route.None && polls[h.route.Poller]
		if !streamed && !polled {
			all[0].Unfed++
		}
		if len(m.accounts) > 1 {
			m.listRoute(all, h)
		}
	}
	if len(m.accounts) > 1 {
		m.listDisputes(all)
	}
	m.overview.Store(&all)
	m.overviewStale = false
}

func (m *Market) listRoute(all []Stats, h *holding) {
	for i, a := range m.accounts {
		stats, s := &all[i], a.subscriptions[h.symbol]
		switch {
		case h.route.Source() == i:
			stats.Feeds = append(stats.Feeds, h.symbol)
		case h.route.Standby == i && s.delivering() && a.status.State == Live:
			stats.Standby = append(stats.Standby, h.symbol)
		case h.displacedFrom == a && a.status.State != Live && a.status.State != Idle:
			stats.Displaced++
		}
		if s != nil {
			stats.Topics++
		}
		if s != nil && h.channels&Books != 0 && !a.traits.FreeBooks {
			stats.Topics++
		}
	}
}

// listDisputes gives each feeder the symbols on which its standbys disagree with it.
func (m *Market) listDisputes(all []Stats) {
	between := map[[2]bars.Stream][]string{}
	for d := range m.builder.Disputes(m.instant) {
		pair := [2]bars.Stream{d.Feeder, d.Standby}
		between[pair] = append(between[pair], string(d.Symbol))
		all[d.Feeder].Disagree = append(all[d.Feeder].Disagree, d.Symbol)
	}
	for _, feeder := range m.accounts {
		for _, standby := range m.accounts {
			symbols := between[[2]bars.Stream{bars.Stream(feeder.index), bars.Stream(standby.index)}]
			if len(symbols) == 0 {
				continue
			}
			named := strings.Join(symbols[:min(len(symbols), disputesNamed)], ", ")
			if more := len(symbols) - disputesNamed; more > 0 {
				named += fmt.Sprintf(" and %d more", more)
			}
			all[feeder.index].Warnings = append(all[feeder.index].Warnings, fmt.Sprintf(
				"%s and %s disagree about the price or volume of %s, so a switch between them would leave a gap",
				feeder.traits.Name, standby.traits.Name, named))
		}
	}
}
