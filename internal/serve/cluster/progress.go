package cluster

import (
	"cmp"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/hub"
	"github.com/tickmux/tickmux/market"
)

const (
	// waitMax is how long markers wait for a symbol that the source has not
	// vouched for, or that lacks an entry here. It is then absent.
	waitMax = 10 * time.Second

	// clockWrong is how far the source's horizon must fall behind ours to replace it.
	clockWrong = time.Minute
)

// horizons is what an edge knows of how far its market has got.
type horizons struct {
	published market.Time // in the last Progress

	// The source's latest and when it came, or else our own clock.
	heard   market.Time
	heardAt time.Time
}

// takeReport adds the source's progress to the batch, as far as it holds here.
// The caller holds e.mu.
func (e *Edge) takeReport(m *report) {
	for _, h := range m.Hours {
		e.hoursOf(h.Market).learn(h.Days)
	}
	p := &e.batch.Progress
	for _, standing := range m.Symbols {
		r := e.symbols[standing.Symbol]
		if r == nil || r.channels == 0 {
			continue
		}
		p.Absences = append(p.Absences, standing.Absences...)
		if hub.Checksum(r.ends) != standing.Checksum {
			continue
		}
		r.complete = standing.Complete
		r.vouched = time.Now()
		if m.Early {
			p.Ahead = append(p.Ahead, series.Wait{Symbol: standing.Symbol, Through: r.complete})
		}
	}
	if m.Horizon == 0 {
		return
	}
	e.horizons.heard = m.Horizon
	e.horizons.heardAt = time.Now()
	if m.Horizon < e.horizons.published.Add(-clockWrong) {
		e.horizons.published = 0
	}
	e.advance(max(m.Horizon, e.horizons.published))
}

// advanceUnheard keeps the markers coming while the source is silent, with every symbol missing.
func (e *Edge) advanceUnheard() []feed.Loss {
	if late := time.Since(e.horizons.heardAt) - waitMax; late > 0 && len(e.symbols) > 0 {
		e.advance(max(e.horizons.heard.Add(late.Truncate(time.Second)), e.horizons.published))
	}
	return nil
}

func (e *Edge) advance(horizon market.Time) {
	e.horizons.published = horizon
	p := &e.batch.Progress
	p.Horizon = horizon
	p.Waiting = nil
	for symbol, r := range e.symbols {
		if r.channels == 0 || r.complete >= horizon {
			continue
		}
		r.firstHorizon = cmp.Or(r.firstHorizon, horizon)
		if time.Since(r.vouched) <= waitMax {
			p.Waiting = append(p.Waiting, series.Wait{Symbol: symbol, Through: r.complete})
		} else {
			p.Absences = append(p.Absences, series.Absence{Symbol: symbol, From: cmp.Or(r.complete, r.firstHorizon), Until: horizon, Withheld: true})
		}
	}
}
