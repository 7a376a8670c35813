package bars

import (
	"slices"

	"github.com/tickmux/tickmux/market"
)

// unconfirmedJumps follows the jumps that went into a symbol's bars with no evidence.
// Most are real, such as the opening auction's volume, and the next trade shows that.
// The longer bars that hold that trade too then lose the flag.
type unconfirmedJumps struct {
	awaiting *pendingJump // the latest, until a reading says something of it

	// The times of the last two that nothing has borne out, or 0.
	latest, previous market.Time
}

// takeUnconfirmed ends a jump's wait by putting it into its bar, flagged.
func (b *Builder) takeUnconfirmed(s *symbol) {
	p, before := s.pending, s.ranges.today.dayRange
	first := &p.readings[0]
	first.flags |= market.Unconfirmed
	b.endJump(s, believed)
	inBar := slices.ContainsFunc(s.open, func(bar openSecond) bool { return bar.flags.Has(market.Unconfirmed) })
	if inBar || s.ranges.today.dayRange != before {
		s.unconfirmed = unconfirmedJumps{awaiting: p, latest: max(b.timeOf(first), s.openUntil()-1), previous: s.unconfirmed.latest}
	}
}

// judge notes in a reading that it bears out the latest jump, if it does.
func (u *unconfirmedJumps) judge(r *reading) {
	p := u.awaiting
	if p == nil || !p.isEvidence(r) {
		return
	}
	u.awaiting = nil
	if p.confirmedBy(r.value(p.field)) {
		u.latest = u.previous
		r.confirmsFrom = u.previous + 1
	}
}

// confirm takes the flag off the open bars that start at or after the given time.
func (v *intervals) confirm(from market.Time) {
	for i := range v {
		if v[i].start >= from {
			v[i].flags &^= market.Unconfirmed
		}
	}
}
