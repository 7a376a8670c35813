package bars

import (
	"slices"
	"time"

	"github.com/tickmux/tickmux/market"
)

// futureMax is how far a series may reach beyond both the venue's clock and
// the local one. A stream that lags turns the clock back, but by less than this.
const futureMax = 2 * time.Minute

// sweep visits the symbols once each time the horizon passes a whole second. It
// stands still while updates wait for their time, so that they are not late.
func (b *Builder) sweep() {
	now := b.clock.now()
	unmoved := b.horizon <= now && now.Add(-b.opts.Grace) < b.horizon+second
	if !unmoved && b.clock.known() && len(b.stamps.waiting) == 0 {
		b.moveHorizon(now)
	}
}

func (b *Builder) moveHorizon(now market.Time) {
	future := never
	if b.clock.source == stamped {
		future = max(now, b.clock.present.Wall).Add(futureMax)
	}
	if b.horizon > future {
		b.horizon = 0
		b.through = 0
	}
	horizon := floor(now.Add(-b.opts.Grace))
	if horizon > b.horizon {
		horizon = b.keepPromise(floor(now.Add(-b.opts.Grace - b.slowestLag())))
	}
	if horizon <= b.horizon {
		return
	}
	b.horizon = horizon
	b.due = never
	b.entries = slices.Grow(b.entries, b.closing())
	for _, h := range b.hours {
		h.refresh()
	}
	through := horizon
	b.ordered = slices.DeleteFunc(b.ordered, func(s *symbol) bool {
		if s.closed > future {
			if s.forgetAt == 0 {
				b.holds--
			}
			b.misdated = append(b.misdated, s.name)
			b.forget(s)
			return true
		}
		if s.due <= horizon {
			b.catchUp(s)
		}
		s.swept = min(horizon, max(s.closeLimit(), s.closed))
		through = min(through, s.swept)
		b.due = min(b.due, s.due)
		forget := s.forgetAt != 0 && s.forgetAt <= horizon && s.due == never
		if forget {
			b.forget(s)
		}
		return forget
	})
	b.through = max(b.through, through)
}

// closing returns about how many bars end by the horizon. At an hour's end that is
// megabytes of them, and growing step by step would allocate five times as much.
func (b *Builder) closing() (n int) {
	for _, s := range b.ordered {
		if s.due <= b.horizon {
			n++
		}
		for i := 0; i < len(s.longer) && s.longerDue <= b.horizon; i++ {
			if end := s.longer[i].end; end != 0 && end <= b.horizon {
				n++
			}
		}
	}
	return n
}

// catchUp brings one symbol up to the horizon, or beyond it if its own trades allow.
func (b *Builder) catchUp(s *symbol) {
	b.tryResume(s)
	if s.covered != 0 && b.horizon.Sub(s.covered) >= coverMax {
		b.lose(s, s.covered, market.GapUpstream)
		s.covered = 0
	}
	if to := min(max(b.horizon, s.earlyTo), s.closeLimit()); to > s.closed || to >= s.longerDue {
		b.closeTo(s, to)
	}
	b.schedule(s)
}

// closeLimit returns how far the symbol's bars may close, whatever the clock says.
func (s *symbol) closeLimit() market.Time {
	switch {
	case s.pending != nil:
		return s.closed
	case s.covered != 0:
		return s.covered
	case s.comparison != nil && len(s.comparison.backlog) > 0:
		return max(s.closed, floor(s.comparison.backlog[0].tradedAt()))
	}
	return never
}

// schedule notes when the symbol next needs a visit.
func (b *Builder) schedule(s *symbol) {
	s.due = min(s.nextSecond()+second, s.longerDue)
	if s.covered != 0 && s.due > s.covered {
		s.due = s.covered.Add(coverMax)
	}
	if s.resuming.waiting {
		s.due = min(s.due, s.resuming.stamp.Add(-aheadMax-b.opts.Grace))
	}
	b.due = min(b.due, s.due)
}
