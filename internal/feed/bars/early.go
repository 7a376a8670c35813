package bars

import (
	"slices"
	"time"

	"github.com/tickmux/tickmux/market"
)

// Early closes are counted in steps of the grace, so that the bars of many symbols
// go out together. The figures were worked out on captures of a broker's feed.
const (
	stepsInGrace = 40

	// After a later trade, a bar waits only for a tick that this one overtook.
	stepsAfterTrade = 2

	// After a later stamp, it waits until this long past its end for a trade that
	// the stamp ran ahead of.
	stepsAfterStamp = 18
)

// earlyClose is a symbol's bars that are over, and when to close them.
type earlyClose struct {
	symbol  *symbol
	through market.Time
	due     time.Duration // monotonic
}

// earlyQueue is in order of due time.
type earlyQueue []earlyClose

func (q earlyQueue) due() time.Duration {
	if len(q) == 0 {
		return noDeadline
	}
	return q[0].due
}

func (b *Builder) step() time.Duration {
	return max((b.opts.Grace / stepsInGrace).Truncate(time.Millisecond), time.Millisecond)
}

// closeAfter plans to close a symbol's bars at the last step within the wait.
func (b *Builder) closeAfter(wait time.Duration, s *symbol, through market.Time) earlyClose {
	return earlyClose{symbol: s, through: through, due: (b.clock.present.Mono + wait).Truncate(b.step())}
}

// noteLaterTrade takes a streamed trade as proof that the symbol's earlier seconds
// are over. Stamps run backwards a little, but one symbol's trade times do not. The
// proof reaches no further than the clock, which one reading cannot move far.
func (b *Builder) noteLaterTrade(s *symbol, r *reading) {
	through := floor(min(r.tradedAt(), r.at, b.clock.now()))
	if r.by == update && !b.opts.LocalClock && through > max(s.tradedTo, b.horizon) {
		s.tradedTo = through
		b.soon = append(b.soon, b.closeAfter(stepsAfterTrade*b.step(), s, through))
	}
}

// noteLaterStamp shortens the wait of the seconds before a tick's stamp. The rare
// trade that is reported later still goes into its own minute, since a stamp never
// closes a minute's last second.
func (b *Builder) noteLaterStamp(s *symbol, r *reading) {
	over := max(s.tradedTo, s.stampedTo, b.horizon)
	if r.by != update || b.opts.LocalClock || r.stamp < over+second {
		return
	}
	now, wait, shortest := b.clock.now(), stepsAfterStamp*b.step(), stepsAfterTrade*b.step()
	_, minuteEnd := s.hours.dayOf(over).Interval(market.Minute1, over)
	through := floor(min(r.stamp, r.at, now, minuteEnd-second))
	s.stampedTo = max(s.stampedTo, through)
	waitedOut := min(through, floor(now.Add(shortest-wait)))
	if waitedOut > over {
		b.soon = append(b.soon, b.closeAfter(shortest, s, waitedOut))
	}
	if through > max(waitedOut, over) {
		b.later = append(b.later, b.closeAfter(through.Add(wait).Sub(now), s, through))
	}
}

func (b *Builder) earlyDue() time.Duration { return min(b.soon.due(), b.later.due()) }

// closeEarly publishes the bars of a queue that are due, and returns the rest of it.
func (b *Builder) closeEarly(queue earlyQueue) earlyQueue {
	done := 0
	for ; done < len(queue) && queue[done].due <= b.clock.present.Mono; done++ {
		s := queue[done].symbol
		s.earlyTo = max(s.earlyTo, queue[done].through)
		if len(b.stamps.waiting) == 0 { // or a tick that waits for its time could be late
			b.catchUp(s)
			b.reportAhead(s)
		}
	}
	return slices.Delete(queue, 0, done)
}
