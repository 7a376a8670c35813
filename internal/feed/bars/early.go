package bars

import (
	"slices"
	"time"

	"github.com/tickmux/tickmux/market"
)

// earlySteps divides the grace into steps. A bar that a later trade has ended stays
// open for one or two of them, so that an overtaken tick can still join it, and so
// that the bars of many symbols go out together.
const earlySteps = 40

// earlyClose is a symbol's bars that are over, and when to close them.
type earlyClose struct {
	symbol  *symbol
	through market.Time
	due     time.Duration // monotonic
}

// proveOver takes a streamed trade as proof that the symbol's earlier seconds are
// over. Stamps run backwards a little, but one symbol's trade times do not. The
// proof reaches no further than the clock, which one reading cannot move far.
func (b *Builder) proveOver(s *symbol, r *reading) {
	through := floor(min(r.tradedAt(), r.at, b.clock.now()))
	if r.by != update || b.opts.LocalClock || through <= max(s.provedTo, b.horizon) {
		return
	}
	s.provedTo = through
	step := max((b.opts.Grace / earlySteps).Truncate(time.Millisecond), time.Millisecond)
	b.early = append(b.early, earlyClose{symbol: s, through: through, due: (b.clock.present.Mono/step + 2) * step})
}

func (b *Builder) earlyDue() time.Duration {
	if len(b.early) == 0 {
		return noDeadline
	}
	return b.early[0].due
}

// closeEarly publishes the bars whose steps have passed.
func (b *Builder) closeEarly() {
	done := 0
	for ; done < len(b.early) && b.early[done].due <= b.clock.present.Mono; done++ {
		s := b.early[done].symbol
		s.earlyTo = b.early[done].through
		if len(b.stamps.waiting) == 0 { // or a tick that waits for its time could be late
			b.catchUp(s)
			b.reportAhead(s)
		}
	}
	b.early = slices.Delete(b.early, 0, done)
}
