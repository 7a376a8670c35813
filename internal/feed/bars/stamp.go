package bars

import (
	"slices"
	"time"

	"github.com/tickmux/tickmux/market"
)

const (
	// stampWait is how long updates wait for evidence of their stamps. No more
	// than stampWaitMax of them do; past either limit they take the clock's time.
	stampWait    = 5 * time.Second
	stampWaitMax = 1024

	// stampsNeeded is how many stamps of one symbol count as much as two symbols'.
	stampsNeeded = 3

	// outlast is how long stamps must contradict a clock that has good evidence.
	outlast = time.Minute
)

// stampGuard keeps one wild stamp from moving the clock. A bar in the future
// cannot be taken back, and every tick until then would be late.
type stampGuard struct {
	vouched bool     // the local clock has agreed with a stamp of this connection
	noted   sighting // the newest stamp that may be old, such as a snapshot's
	rival   rivalClock
	waiting []reading // the updates that are to be placed by one clock or the other

	// patience is how long they may wait for evidence.
	patience time.Duration
}

// sighting is a stamp, and the monotonic time at which it arrived.
type sighting struct {
	stamp market.Time
	mono  time.Duration
}

// at returns the venue's time at a later moment, if the stamp was fresh.
func (s sighting) at(mono time.Duration) market.Time { return s.stamp.Add(mono - s.mono) }

// fits reports whether an update's stamp is the sighting's time, or a delayed one.
func (s sighting) fits(r *reading) bool {
	now := s.at(r.arrived.Mono)
	return s.stamp != 0 && now.Add(-behindMax) <= r.stamp && r.stamp <= now.Add(aheadMax)
}

// rivalClock is a run of stamps that agree with each other and not with the clock.
type rivalClock struct {
	stamps     int // different ones; 0 if there is no rival
	first      sighting
	last       market.Time
	symbol     market.Symbol
	twoSymbols bool
}

// add counts an update's stamp for the rival, or starts a new rival with it.
func (c *rivalClock) add(r *reading) {
	expected := c.first.at(r.arrived.Mono)
	switch {
	case c.stamps == 0 || r.stamp < expected.Add(-aheadMax) || r.stamp > max(expected, c.last).Add(behindMax):
		*c = rivalClock{stamps: 1, first: sighting{stamp: r.stamp, mono: r.arrived.Mono}, symbol: r.symbol}
	case r.symbol != c.symbol:
		c.twoSymbols = true
	case r.stamp != c.last: // a venue may repeat a value until it changes
		c.stamps++
	}
	c.last = r.stamp
}

// proved reports whether the rival has evidence that is independent of its first stamp.
func (c *rivalClock) proved() bool { return c.twoSymbols || c.stamps >= stampsNeeded }

func (g *stampGuard) deadline() time.Duration {
	if len(g.waiting) == 0 {
		return noDeadline
	}
	since := g.waiting[0].arrived.Mono
	if g.rival.stamps > 0 { // a run that a wild stamp interrupted gets time to begin again
		since = min(max(since, g.rival.first.mono), since+stampWait)
	}
	return since + g.patience
}

// NoteStamp takes in a stamp that may be old, such as a snapshot's. It never sets
// the clock, but it is evidence for or against the stamps of updates.
func (b *Builder) NoteStamp(now Instant, stamp market.Time) {
	g := &b.stamps
	g.vouched = g.vouched || agree(stamp, now.Wall)
	if stamp > g.noted.stamp {
		g.noted = sighting{stamp: stamp, mono: now.Mono}
	}
}

// judgeStamp gives an update its time, or makes it wait for evidence of the clock.
func (b *Builder) judgeStamp(r *reading) Outcome {
	g, c := &b.stamps, &b.clock
	if b.opts.LocalClock || r.stamp <= 0 && c.known() && len(g.waiting) == 0 {
		return b.place(r, c.now())
	}
	if r.stamp <= 0 && r.isBlank() {
		return NoBreak // it is not worth a guess at the clock
	}
	if r.stamp <= 0 {
		return b.wait(r)
	}
	vouched := agree(r.stamp, r.arrived.Wall)
	fits := c.fits(r.stamp)
	if !fits && (c.source != stamped || r.stamp > c.now()) && (vouched || g.noted.fits(r)) {
		c.set(b.startOfClock(r), r.arrived.Mono, stamped)
		fits = c.fits(r.stamp)
	}
	if fits {
		g.vouched = g.vouched || vouched
		g.rival.stamps = 0
		b.endStampWait()
		c.follow(r, b.opts.Grace/2)
		if own := &b.streams[r.stream]; r.stamp > own.newest.stamp {
			own.newest = sighting{stamp: r.stamp, mono: r.arrived.Mono}
		}
		b.sweep()
		return b.place(r, r.stamp)
	}

	g.rival.add(r)
	outweighed := b.clockIsFirm(r) && r.arrived.Mono-g.rival.first.mono < outlast
	if outweighed && c.known() {
		b.endStampWait()
		b.setAside(b.held(r.symbol), "stamp", r.stamp)
		return b.place(r, c.now())
	}
	if outweighed || !g.rival.proved() {
		return b.wait(r)
	}
	g.waiting = append(g.waiting, *r)
	g.rival.stamps = 0
	c.set(g.rival.first.stamp, g.rival.first.mono, stamped)
	b.replayWaiting(func(r *reading) { b.judgeStamp(r) })
	return NoBreak
}

// startOfClock returns the time by a stamp that other evidence bears out. That is
// only good to aheadMax, so the evidence stands if the stamp is a leap from it.
func (b *Builder) startOfClock(r *reading) market.Time {
	evidence := r.arrived.Wall
	if b.stamps.noted.fits(r) {
		evidence = b.stamps.noted.at(r.arrived.Mono)
	}
	if r.stamp.Sub(evidence) > b.opts.Grace {
		return evidence
	}
	return r.stamp
}

func (b *Builder) wait(r *reading) Outcome {
	g := &b.stamps
	if len(g.waiting) == 0 {
		g.patience = stampWait
	}
	// With nothing to side with either, the stamp may be wild or the local clock
	// wrong. A guess could date the series ahead, so a thin symbol gets time to say more.
	lead := r.stamp.Sub(r.arrived.Wall)
	if !b.clock.known() && !g.vouched && r.stamp > 0 && (lead > aheadMax || lead < -behindMax) {
		g.patience = outlast
	}
	g.waiting = append(g.waiting, *r)
	if len(g.waiting) == stampWaitMax {
		b.endStampWait()
	}
	return NoBreak
}

// clockIsFirm reports whether a few stamps like r's are too little to move the
// clock: the local clock agrees with it, or they would turn it far back.
func (b *Builder) clockIsFirm(r *reading) bool {
	if b.clock.source == stamped && r.stamp < b.clock.now() {
		return true
	}
	now := b.stamps.noted.at(r.arrived.Mono)
	if b.clock.known() {
		now = b.clock.now()
	}
	return b.stamps.vouched && agree(now, r.arrived.Wall)
}

// endStampWait places the waiting updates by the clock, or by the best guess at one.
func (b *Builder) endStampWait() {
	if len(b.stamps.waiting) == 0 {
		return
	}
	if now := b.clock.present; !b.clock.known() {
		b.clock.set(b.stamps.guess(now), now.Mono, borrowed)
	}
	if g := &b.stamps; g.rival.stamps > 0 && !b.ClockIsSure() {
		// A local clock that is a little wrong is likelier than a stamp that is a little wild.
		if lead := g.rival.first.at(b.clock.present.Mono).Sub(b.clock.now()); lead.Abs() <= behindMax {
			b.clock.set(g.rival.first.stamp, g.rival.first.mono, borrowed)
		}
	}
	b.replayWaiting(func(r *reading) {
		b.sweep()
		if b.clock.fits(r.stamp) {
			b.place(r, r.stamp)
			return
		}
		if r.stamp > 0 {
			b.setAside(b.held(r.symbol), "stamp", r.stamp)
		}
		b.place(r, b.clock.now())
	})
}

// guess returns the middle one of the times that the waiting stamps, the noted one
// and the local clock suggest. Of two it is the earlier, which shuts out no later bar.
func (g *stampGuard) guess(now Instant) market.Time {
	times := []market.Time{now.Wall}
	var last market.Time
	for i := range g.waiting {
		if r := &g.waiting[i]; r.stamp > 0 && r.stamp != last {
			last = r.stamp
			times = append(times, r.stamp.Add(now.Mono-r.arrived.Mono))
		}
	}
	if len(times) > 1 && g.noted.stamp != 0 {
		times = append(times, g.noted.at(now.Mono))
	}
	slices.Sort(times)
	return times[(len(times)-1)/2]
}

func median(a, b, c market.Time) market.Time { return max(min(a, b), min(max(a, b), c)) }

// replayWaiting hands on each waiting update as of the moment that it arrived.
func (b *Builder) replayWaiting(handle func(*reading)) {
	waiting := b.stamps.waiting
	b.stamps.waiting = nil
	b.replay(waiting, handle)
}

func (b *Builder) replay(readings []reading, handle func(*reading)) {
	present := b.clock.present
	for i := range readings {
		b.clock.present = readings[i].arrived
		handle(&readings[i])
	}
	b.clock.present = present
	b.sweep()
}

// keepOrder ends the wait of the symbol's updates, before something later of its own.
func (b *Builder) keepOrder(name market.Symbol) {
	if slices.ContainsFunc(b.stamps.waiting, func(r reading) bool { return r.symbol == name }) {
		b.endStampWait()
	}
}

// place gives an update its time, and hands it to the next stage.
func (b *Builder) place(r *reading, at market.Time) Outcome {
	b.streams[r.stream].heard = b.clock.now()
	r.at = at
	return b.judgeJump(r)
}
