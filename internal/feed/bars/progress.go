package bars

import (
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// waitMax is how far a symbol's bars may fall behind the horizon before the
// markers stop waiting for them.
const waitMax = 10 * time.Second

// presence is what the last Progress said of a symbol.
type presence struct {
	// through is the latest end for which it was called complete or absent. It
	// starts at the time when the symbol was added, and is 0 until then.
	through market.Time

	absentFrom market.Time // 0 unless it was absent
	withheld   bool

	owesPast bool // bars that ended before it was added have yet to go out
}

func (b *Builder) reportsProgress() bool { return b.opts.Progress && b.holds > 0 }

// horizonLag returns how far the horizon is behind the clock. Until the venue has
// told the time, it allows for a local clock that is a little fast.
func (b *Builder) horizonLag() time.Duration {
	if b.clock.known() {
		return b.opts.Grace + b.slowestLag()
	}
	return b.opts.Grace + aheadMax
}

// progress reports the horizon, if it has moved, and the symbols that fall short of it.
func (b *Builder) progress() series.Progress {
	if len(b.stamps.waiting) > 0 {
		return series.Progress{}
	}
	now, horizon := b.Clock(b.clock.present), b.horizon
	if !b.clock.known() {
		horizon = floor(now.Add(-b.horizonLag()))
	}
	clockWasWrong := b.reported > horizon.Add(futureMax) || b.reported > horizon && b.reportedBy == unset && b.clock.known()
	if horizon <= b.reported && !clockWasWrong {
		return series.Progress{}
	}
	b.reported = horizon
	b.reportedBy = b.clock.source

	p := series.Progress{Horizon: horizon}
	for _, s := range b.ordered {
		if s.forgetAt != 0 {
			continue
		}
		if s.presence.through == 0 || clockWasWrong {
			s.presence = presence{through: floor(now), owesPast: s.publishedThrough() < floor(now)}
			if s.publishedThrough() < horizon {
				s.presence.through = horizon - second
			}
		}
		s.report(&p)
		if !b.clock.known() && s.resuming.waiting && s.presence.through == horizon {
			b.promised = horizon
		}
	}
	return p
}

// keepPromise returns the horizon to close bars by. If the local clock has called
// a symbol complete a little further, a trade from before that must be late.
func (b *Builder) keepPromise(horizon market.Time) market.Time {
	if b.promised.Sub(horizon) > waitMax { // the local clock is wrong, and Progress will go back
		b.promised = 0
	}
	return max(horizon, b.promised)
}

// reportAhead notes that the symbol's series are complete beyond the horizon.
func (b *Builder) reportAhead(s *symbol) {
	present := s.feed == streamed && s.presence.through != 0 && s.presence.absentFrom == 0
	if b.opts.Progress && present && s.closed > max(b.horizon, s.presence.through) {
		s.presence.through = s.closed
		b.ahead = append(b.ahead, series.Wait{Symbol: s.name, Through: s.closed})
	}
}

// publishedThrough returns the time after which the symbol's next bar may end.
func (s *symbol) publishedThrough() market.Time {
	return min(s.closeLimit(), s.nextSecond(), s.longerDue-second)
}

// report adds the symbol to p, unless it is fed and complete.
func (s *symbol) report(p *series.Progress) {
	was := s.presence
	published := s.publishedThrough()
	behind := published < p.Horizon
	unfed := (s.feed == lost || s.feed == unseen) && !s.resuming.waiting

	switch {
	case behind && p.Horizon.Sub(max(published, was.through)) <= waitMax && was.absentFrom == 0:
		p.Waiting = append(p.Waiting, series.Wait{Symbol: s.name, Through: published})
		s.presence.through = max(was.through, published)
		return
	case p.Horizon <= was.through:
		return
	case behind, unfed && s.hours.schedule.NextOpen(was.through) < p.Horizon:
		s.presence = presence{through: p.Horizon, absentFrom: was.through, withheld: behind}
		if behind && was.owesPast {
			s.presence.absentFrom = published
		}
		if was.absentFrom != 0 && was.withheld == behind {
			s.presence.absentFrom = was.absentFrom
		}
	default:
		s.presence = presence{through: p.Horizon}
	}

	if was.absentFrom != 0 && was.absentFrom != s.presence.absentFrom {
		p.Absences = append(p.Absences, was.absence(s.name))
	}
	if s.presence.absentFrom != 0 {
		p.Absences = append(p.Absences, s.presence.absence(s.name))
	}
}

func (p presence) absence(name market.Symbol) series.Absence {
	return series.Absence{Symbol: name, From: p.absentFrom, Until: p.through, Withheld: p.withheld}
}
