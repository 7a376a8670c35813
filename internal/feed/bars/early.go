package bars

import (
	"slices"
	"time"

	"github.com/tickmux/tickmux/market"
)

const (
	// Early closes are counted in steps of the grace, so that the bars of many
	// symbols go out together.
	stepsInGrace = 40

	// After a later trade, a bar waits only for a tick that this one overtook.
	stepsAfterTrade = 2

	// stampLeadMax is how far a symbol's stamp may be ahead of a trade that it has
	// yet to report. In captures of a broker's feed, one trade in a hundred follows
	// a stamp of the next second, and none that is within the grace a later one.
	stampLeadMax = second
)

// earlyClose is a symbol's bars that are over, and when to close them.
type earlyClose struct {
	symbol  *symbol
	through market.Time
	due     time.Duration // monotonic
}

// noteLaterTrade takes a streamed trade as proof that the symbol's earlier seconds
// are over. Stamps run backwards a little, but one symbol's trade times do not. The
// proof reaches no further than the clock, which one reading cannot move far.
func (b *Builder) noteLaterTrade(s *symbol, r *reading) {
	if r.by != update || b.opts.LocalClock || r.tradedAt() < s.tradedTo+second {
		return
	}
	through := floor(min(r.tradedAt(), r.at, b.clock.now()))
	if through <= max(s.tradedTo, b.horizon) {
		return
	}
	s.tradedTo = through
	step := max((b.opts.Grace / stepsInGrace).Truncate(time.Millisecond), time.Millisecond)
	due := (b.clock.present.Mono + stepsAfterTrade*step).Truncate(step)
	b.early = append(b.early, earlyClose{symbol: s, through: through, due: due})
}

// closeByStamp closes the seconds that a tick's stamp has left too far behind to
// get another trade. It does so at once, so that the bars depend on the order of
// the ticks alone, and are the same in an import. A minute's last second is spared,
// so that a trade that is reported later still goes into its own minute.
func (b *Builder) closeByStamp(s *symbol, r *reading) {
	closed := max(s.earlyTo, b.horizon)
	if r.by != update || b.opts.LocalClock || r.stamp-stampLeadMax < closed+second {
		return
	}
	traded := max(closed, s.tradedTo)
	_, minuteEnd := s.hours.dayOf(traded).Interval(market.Minute1, traded)
	stamp := floor(min(r.stamp, r.at, b.clock.now()))
	b.closeAhead(s, min(stamp-stampLeadMax, minuteEnd-second))
}

// closeAhead closes a symbol's bars through a time that the horizon has not reached.
func (b *Builder) closeAhead(s *symbol, through market.Time) {
	s.earlyTo = max(s.earlyTo, through)
	if len(b.stamps.waiting) == 0 { // or a tick that waits for its time could be late
		b.catchUp(s)
		b.reportAhead(s)
	}
}

func (b *Builder) earlyDue() time.Duration {
	if len(b.early) == 0 {
		return noDeadline
	}
	return b.early[0].due
}

// closeEarly publishes the bars that have had their wait after a later trade.
func (b *Builder) closeEarly() {
	done := 0
	for ; done < len(b.early) && b.early[done].due <= b.clock.present.Mono; done++ {
		b.closeAhead(b.early[done].symbol, b.early[done].through)
	}
	b.early = slices.Delete(b.early, 0, done)
}
