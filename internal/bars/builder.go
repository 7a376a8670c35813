// Package bars turns a venue's ticks into series of bars and gaps in every
// timeframe. It has no clock, lock or I/O: time comes in as an argument, so any
// run can be repeated exactly. docs/bars.md states the rules.
package bars

import (
	"math"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/calendar"
	"github.com/tickmux/tickmux/internal/series"
	"github.com/tickmux/tickmux/market"
)

const (
	second market.Time = 1000
	never  market.Time = math.MaxInt64 / 2

	// keepReleased outlasts every interval that was open at the release.
	keepReleased = 25 * time.Hour
)

// floor returns the start of t's second.
func floor(t market.Time) market.Time { return t - t%second }

// Options configure a Builder.
type Options struct {
	Calendar *calendar.Calendar

	// Grace is how long a bar waits past its end for ticks still on their way.
	Grace time.Duration

	// LocalClock places ticks by arrival rather than by stamp, with no grace.
	LocalClock bool

	// ByTrade builds bars from Trade. Tick then only moves the clock.
	ByTrade bool

	// Warn, if set, is told once of each day or year in which trades came that
	// the calendar did not expect.
	Warn func(message string)
}

// Builder makes the bars of one venue. One goroutine at a time may use it. What
// its methods produce piles up until Take.
type Builder struct {
	opts     Options
	clock    clock
	doubt    doubt
	witness  witness
	symbols  map[market.Symbol]*symbol
	ordered  []*symbol // as added, so that the output has a fixed order
	hours    map[*calendar.Schedule]*hours
	warnings map[string]bool

	horizon market.Time // bars ending by now are closed, unless they wait for a poll
	through market.Time
	due     market.Time // nothing closes before the horizon gets here
	late    uint64

	entries []series.Entry
	marks   []series.Mark
	moved   []*symbol // those that owe a mark
}

// New returns a Builder with no symbols.
func New(opts Options) *Builder {
	if opts.LocalClock {
		opts.Grace = 0
	}
	return &Builder{
		opts:     opts,
		symbols:  map[market.Symbol]*symbol{},
		hours:    map[*calendar.Schedule]*hours{},
		warnings: map[string]bool{},
		due:      never,
	}
}

// Add starts building bars for a symbol, carrying on from its past, which is
// the zero value if it has none. For a symbol that was released within the last
// day, the Builder goes by what it remembers instead.
func (b *Builder) Add(name market.Symbol, past Past) {
	if s := b.symbols[name]; s != nil {
		s.forgetAt = 0
		return
	}
	s := &symbol{name: name, hours: b.hoursOf(name), longerDue: never}
	s.restore(&past)
	b.symbols[name] = s
	b.ordered = append(b.ordered, s)
	b.schedule(s)
}

// Release stops taking a symbol's ticks. Its open seconds close at once and its
// longer bars on time, flagged partial. Adding it again gives an "unsubscribed"
// gap.
func (b *Builder) Release(now Instant, name market.Symbol) {
	b.Advance(now)
	b.stopWaiting(name)
	if s := b.held(name); s != nil {
		b.stop(s, market.GapUnsubscribed)
		s.forgetAt = max(b.clock.now(), s.closed).Add(keepReleased)
	}
}

// Close ends the open seconds and marks where each symbol stands. Longer bars
// stay open, for Recall to rebuild. Only Take may follow.
func (b *Builder) Close(now Instant) {
	b.Advance(now)
	b.dismissDoubt()
	for _, s := range b.ordered {
		if s.forgetAt == 0 {
			b.stop(s, market.GapRestart)
		}
	}
}

// Finish is Close for series that will never go on: it ends the longer bars too.
func (b *Builder) Finish(now Instant) {
	b.Close(now)
	for _, s := range b.ordered {
		b.closeLonger(s, never-1)
	}
}

// Advance closes the bars that are due. Every method that is given the time
// does so first.
func (b *Builder) Advance(now Instant) {
	b.clock.present = now
	if b.opts.LocalClock {
		b.clock.set(now.Wall, now.Mono)
	}
	if now.Mono >= b.doubt.arrived+doubtMax {
		b.stopWaiting(b.doubt.symbol)
	}
	b.sweep()
}

// Next returns how long from now Advance can wait, or false if nothing is due.
func (b *Builder) Next(now Instant) (wait time.Duration, ok bool) {
	wait = math.MaxInt64
	if (b.clock.known || b.opts.LocalClock) && b.due != never {
		wait, ok = max(b.due, b.horizon+second).Sub(b.Clock(now))+b.opts.Grace, true
	}
	if b.doubt.symbol != "" {
		wait, ok = min(wait, b.doubt.arrived+doubtMax-now.Mono), true
	}
	return max(wait, 0), ok
}

// Output is what a Builder has produced.
type Output struct {
	Entries []series.Entry // of every timeframe, each series in order
	Marks   []series.Mark  // where the symbols stand after Entries

	// Through, if not 0, promises that no later entry ends at or before it,
	// except for bars that were left open in a Past and have ended since.
	Through market.Time
}

// Take returns what was produced since it was last called. The slices are valid
// until the next call of any method that is given the time.
func (b *Builder) Take() Output {
	b.marks = b.marks[:0]
	for _, s := range b.moved {
		b.marks, s.moved = append(b.marks, b.mark(s)), false
	}
	out := Output{b.entries, b.marks, b.through}
	b.entries, b.moved = series.Emptied(b.entries), b.moved[:0]
	return out
}

// LateTicks returns how many ticks have missed their own bar.
func (b *Builder) LateTicks() uint64 { return b.late }

// held returns the symbol if it was added and not released.
func (b *Builder) held(name market.Symbol) *symbol {
	if s := b.symbols[name]; s != nil && s.forgetAt == 0 {
		return s
	}
	return nil
}

// sweep visits the symbols once each time the horizon passes a whole second.
func (b *Builder) sweep() {
	horizon := floor(b.clock.now().Add(-b.opts.Grace))
	if !b.clock.known || horizon <= b.horizon {
		return
	}
	b.horizon = horizon
	through := horizon
	b.due = never
	b.entries = slices.Grow(b.entries, b.closing())
	b.ordered = slices.DeleteFunc(b.ordered, func(s *symbol) bool {
		if s.due <= horizon {
			b.catchUp(s)
		}
		if s.covered != 0 {
			through = min(through, max(s.covered, s.closed))
		}
		b.due = min(b.due, s.due)
		forget := s.forgetAt != 0 && s.forgetAt <= horizon && s.due == never
		if forget {
			delete(b.symbols, s.name)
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

// catchUp brings one symbol up to the horizon.
func (b *Builder) catchUp(s *symbol) {
	b.tryResume(s)
	if s.covered != 0 && b.horizon.Sub(s.covered) >= coverMax {
		b.lose(s, s.covered, market.GapUpstream)
		s.covered = 0
	}
	if s.covered != 0 {
		b.closeTo(s, min(b.horizon, s.covered))
	} else {
		b.closeTo(s, b.horizon)
	}
	b.schedule(s)
}

// schedule notes when the symbol next needs a visit.
func (b *Builder) schedule(s *symbol) {
	s.due = min(s.nextSecond()+second, s.longerDue)
	if s.covered != 0 && s.due > s.covered {
		s.due = s.covered.Add(coverMax)
	}
	if s.back.waiting {
		s.due = min(s.due, s.back.stamp.Add(-aheadMax-b.opts.Grace))
	}
	b.due = min(b.due, s.due)
}
