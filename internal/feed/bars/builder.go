// Package bars turns a venue's ticks into series of bars and gaps in every
// timeframe. It has no clock, lock or I/O: time comes in as an argument, so any
// run can be repeated exactly. docs/reference/bars.md states the rules.
//
// A tick or a trade becomes a reading, which passes these stages once, in order:
//
//  1. standby.go compares it with a second stream's, if the symbol has one.
//  2. stamp.go judges its stamp, and gives it a time.
//  3. jump.go makes it wait for the next reading if one of its values is far off.
//  4. runningtotal.go or trade.go, the symbol's front end, works out what traded.
//  5. accumulate.go adds that to the bars.
//
// Bars close when the clock passes them (sweep.go), or sooner after the symbol's next
// tick (early.go). When a symbol's feed breaks, outage.go makes the gap.
package bars

import (
	"fmt"
	"math"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

const (
	second market.Time = 1000
	never  market.Time = math.MaxInt64 / 2

	noDeadline time.Duration = math.MaxInt64

	// keepReleased outlasts every interval that was open at the release.
	keepReleased = 25 * time.Hour

	// warnEvery is how often a symbol's readings that are set aside get a warning.
	warnEvery = time.Minute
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

	// ByTrade builds bars from Trade rather than from Tick.
	ByTrade bool

	// Streams is how many streams may feed it, if more than one.
	Streams int

	// Progress has Take report each second that passes while a symbol is held.
	Progress bool

	// Warn, if set, is told of readings that are set aside, and once of each day
	// with trades that the calendar calls shut.
	Warn func(message string)
}

// Builder makes the bars of one market. One goroutine at a time may use it. What
// its methods produce piles up until Take.
type Builder struct {
	opts       Options
	clock      clock
	stamps     stampGuard
	streams    []streamClock
	reading    reading // the one that is passing the stages; a field, so that it is not allocated
	symbols    map[market.Symbol]*symbol
	lastFound  *symbol   // saves the later stages of a tick their look-ups
	ordered    []*symbol // as added, so that the output has a fixed order
	hours      map[*calendar.Schedule]*hours
	warnedDays map[string]bool

	horizon market.Time   // bars that end by now are closed, unless their symbol is held back
	through market.Time   // as in Output
	due     market.Time   // nothing closes before the horizon gets here
	jumpDue time.Duration // monotonic; no jump stops waiting before this
	leadDue time.Duration // monotonic; no comparison of two streams needs a review before this

	early []earlyClose // in order of due time

	holds      int         // symbols that are added and not released
	reported   market.Time // the horizon of the last Progress
	promised   market.Time // the last such horizon for which a symbol was called complete by the local clock
	reportedBy clockSource // unset if that went by the local clock

	counts []counts // by stream

	entries  []series.Entry
	marks    []series.Mark
	moved    []*symbol // those that owe a mark
	ahead    []series.Wait
	stalled  []Stall
	misdated []market.Symbol
}

type counts struct{ late, setAside uint64 }

// New returns a Builder with no symbols.
func New(opts Options) *Builder {
	if opts.LocalClock {
		opts.Grace = 0
	}
	if opts.Warn == nil {
		opts.Warn = func(string) {}
	}
	return &Builder{
		opts:       opts,
		symbols:    map[market.Symbol]*symbol{},
		hours:      map[*calendar.Schedule]*hours{},
		warnedDays: map[string]bool{},
		due:        never,
		jumpDue:    noDeadline,
		leadDue:    noDeadline,
		streams:    make([]streamClock, max(opts.Streams, 1)),
		counts:     make([]counts, max(opts.Streams, 1)),
	}
}

// Handle is where a Builder keeps a symbol. A Tick that carries it spares the
// look-up by name, which is a fifth of a tick's cost. One that is out of date is ignored.
type Handle struct{ symbol *symbol }

// Add starts building bars for a symbol, carrying on from its past, which is
// the zero value if it has none. For a symbol that was released within the last
// day, the Builder goes by what it remembers instead.
func (b *Builder) Add(name market.Symbol, past Past) Handle {
	if b.held(name) == nil {
		b.holds++
	}
	if s := b.symbols[name]; s != nil {
		s.forgetAt = 0
		s.presence = presence{}
		return Handle{s}
	}
	s := &symbol{name: name, hours: b.hoursOf(name), longer: new(intervals), longerDue: never, front: new(runningTotal)}
	if b.opts.ByTrade {
		s.front = new(singleTrades)
	}
	s.restore(&past)
	b.symbols[name] = s
	b.ordered = append(b.ordered, s)
	b.schedule(s)
	return Handle{s}
}

// Release stops taking a symbol's ticks. Its open seconds close at once and its
// longer bars on time, flagged partial. Adding it again gives an "unsubscribed"
// gap.
func (b *Builder) Release(now Instant, name market.Symbol) {
	b.Advance(now)
	b.keepOrder(name)
	if s := b.held(name); s != nil {
		b.stop(s, market.GapUnsubscribed)
		b.holds--
		s.comparison = nil
		s.forgetAt = max(b.clock.now(), s.closed).Add(keepReleased)
	}
}

// Close ends the open seconds and marks where each symbol stands. Longer bars
// stay open, for Recall to rebuild. Only Take may follow.
func (b *Builder) Close(now Instant) {
	b.Advance(now)
	b.endStampWait()
	for _, s := range b.ordered {
		if s.forgetAt == 0 {
			b.stop(s, market.GapRestart)
		}
	}
	b.holds = 0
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
		b.clock.set(now.Wall, now.Mono, borrowed)
	}
	if now.Mono >= b.stamps.deadline() {
		b.endStampWait()
	}
	if now.Mono >= b.jumpDue {
		b.endOverdueJumps()
	}
	if now.Mono >= b.leadDue {
		b.reviewComparisons()
	}
	b.sweep()
	if now.Mono >= b.earlyDue() {
		b.closeEarly()
	}
}

// Next returns how long from now Advance can wait, or false if nothing is due.
func (b *Builder) Next(now Instant) (wait time.Duration, ok bool) {
	deadline := min(b.stamps.deadline(), b.jumpDue, b.leadDue, b.earlyDue())
	if (b.clock.known() || b.opts.LocalClock) && b.due != never && len(b.stamps.waiting) == 0 {
		closing := max(b.due, b.horizon+second).Add(b.opts.Grace + b.slowestLag())
		deadline = min(deadline, now.Mono+min(closing.Sub(b.Clock(now)), keepReleased))
	}
	if b.reportsProgress() {
		passed := b.Clock(now).Add(-b.horizonLag())
		deadline = min(deadline, now.Mono+(floor(passed)+second).Sub(passed))
	}
	return max(deadline-now.Mono, 0), deadline != noDeadline
}

// Output is what a Builder has produced.
type Output struct {
	Entries []series.Entry // of every timeframe, each series in order
	Marks   []series.Mark  // where the symbols stand after Entries

	// Through, if not 0, promises that no later entry ends at or before it,
	// except for bars that were left open in a Past and have ended since.
	Through market.Time

	// Progress is set if Options.Progress asks for it, and there is any.
	Progress series.Progress

	// Stalled lists what has just been found. If the stream is the symbol's feeder,
	// its bars wait for Switch or EndStandby.
	Stalled []Stall

	// Misdated lists the symbols whose series have turned out to reach into the
	// future. The Builder has forgotten them, and the promises that it made by
	// the wrong clock. Add them again with a Past that is cleared of the future.
	Misdated []market.Symbol
}

// Take returns what was produced since it was last called. The slices are valid
// until the next call of any method that is given the time.
func (b *Builder) Take() (out Output) {
	b.marks = b.marks[:0]
	for _, s := range b.moved {
		b.marks = append(b.marks, series.Mark{})
		b.mark(s, &b.marks[len(b.marks)-1])
		s.moved = false
	}
	out.Entries = b.entries
	out.Marks = b.marks
	out.Through = b.through
	out.Stalled = b.stalled
	out.Misdated = b.misdated
	if b.reportsProgress() {
		out.Progress = b.progress()
	}
	out.Progress.Ahead = b.ahead
	b.ahead = b.ahead[:0]
	b.stalled = nil
	b.entries = series.Emptied(b.entries)
	b.moved = b.moved[:0]
	b.misdated = nil
	return out
}

// LateTicks returns how many of a stream's ticks have missed their own bar.
func (b *Builder) LateTicks(of Stream) uint64 { return b.counts[of].late }

// SetAside returns how many of a stream's stamps, totals, ids, prices and sizes were not believed.
func (b *Builder) SetAside(of Stream) uint64 { return b.counts[of].setAside }

// setAside counts a value that was not believed, and warns of it unless the
// symbol has had a warning lately.
func (b *Builder) setAside(s *symbol, what string, value fmt.Stringer) {
	if s == nil {
		b.counts[b.reading.stream].setAside++
		return
	}
	b.counts[s.stream].setAside++
	now := b.clock.present.Mono
	if s.quietUntil > now {
		return
	}
	s.quietUntil = now + warnEvery
	b.opts.Warn(fmt.Sprintf("%s: set aside a %s of %s, which the other readings contradict", s.name, what, value))
}

// held returns the symbol if it was added and not released.
func (b *Builder) held(name market.Symbol) *symbol {
	if s := b.find(name); s != nil && s.forgetAt == 0 {
		return s
	}
	return nil
}

// find returns the symbol, held or released, or nil.
func (b *Builder) find(name market.Symbol) *symbol {
	if s := b.lastFound; s == nil || s.name != name || s.forgotten {
		b.lastFound = b.symbols[name]
	}
	return b.lastFound
}

func (b *Builder) forget(s *symbol) {
	delete(b.symbols, s.name)
	s.forgotten = true
}
