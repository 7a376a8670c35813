package faultsim

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

const (
	// usualDelay is how long after its end a bar comes when nothing fails: the
	// grace, and what the venue's clock loses to stamps of whole seconds.
	usualDelay = 3 * time.Second

	// failoverDelay is how much later it may come when its broker fails.
	failoverDelay = 3 * time.Second

	// recoveryMax is time for the longest failure, silence limit and wait to redial.
	recoveryMax = 4 * time.Minute
)

// With a standby, a broker that fails costs no bar.
func TestFailover(t *testing.T) {
	eachSeed(t, 10, func(t *testing.T, seed uint64) {
		s := failoverDay(seed, severalBrokers(seed))
		s.add(firstOpen-10*time.Second, "the brokers fail in turn", (*day).failInTurn)
		withDay(t, s, func(d *day) {
			d.serveStrategies()
			d.checkRecording()
			stream := d.tapes[1] // the auditor's is the first
			for _, symbol := range indianSymbols {
				d.eachSeries(symbol, func(_ market.Timeframe, entries []series.Entry) {
					d.report("the recording", entries, d.checkUnbroken(entries))
				})
				got := stream.series[symbol]
				d.report(stream.name, got.entries, checkPunctual(got))
			}
		})
	})
}

func failoverDay(seed uint64, brokers []*row) *script {
	s := calmScript(seed, brokers...)
	s.follow(5*time.Second, 0, interest{symbols: indianSymbols, tf: market.Second1, books: s.dice.IntN(2) == 0})
	return s
}

// failure breaks a broker, and returns what mends it, if it does not mend by itself.
type failure struct {
	text  string
	begin func(*day, *venue) (mend func())
}

var failures = []failure{
	{"drops its sockets", func(_ *day, v *venue) func() {
		v.drop()
		return nil
	}},
	{"stalls", func(_ *day, v *venue) func() {
		v.broker().Stall()
		return nil
	}},
	{"hangs", func(_ *day, v *venue) func() {
		v.hang()
		return nil
	}},
	{"loses its login", func(_ *day, v *venue) func() {
		v.broker().ExpireToken()
		return v.logIn
	}},
	{"goes away", func(_ *day, v *venue) func() {
		v.suffer(troubles{refusing: true, restDown: true})
		v.drop()
		return func() { v.suffer(nil) }
	}},
	{"flaps", func(d *day, v *venue) func() {
		d.flap(v)
		return nil
	}},
}

// breakdown is a broker's latest failure.
type breakdown struct {
	mend    func() // nil once it has been called
	mendAt  time.Duration
	sockets int // the broker had accepted so many when it was mended, and only a later one works
}

// failInTurn breaks one broker after another, most often one that is feeding, but
// only while the others could stand in for it.
func (d *day) failInTurn() {
	for d.clock.elapsed() < faultsEnd {
		d.failOnce(pick(d.dice, d.anyFeeder, d.anyFeeder, d.anyFeeder, d.anyBroker))
		d.tradeAndMend(d.dice.upTo(30 * time.Second))
	}
	for _, v := range d.venues {
		v.mend()
	}
}

func (d *day) anyBroker() *venue { return pick(d.dice, d.venuesOf(pinned)...) }
func (d *day) anyFeeder() *venue { return d.feeders()[pick(d.dice, indianSymbols...)] }

// failOnce waits until another broker has streamed each of the victim's symbols for three seconds.
func (d *day) failOnce(choose func() *venue) {
	victim := choose()
	began := d.clock.elapsed()
	for covered := 0; covered <= 3; covered++ {
		d.tradeAndMend(time.Second)
		if d.clock.elapsed() >= faultsEnd {
			return
		}
		if d.clock.elapsed()-began > recoveryMax {
			d.Errorf("from %s, no standby came for %s in %v", stamp(d.clock.now().Add(-recoveryMax)), victim.name, recoveryMax)
			return
		}
		if !d.couldStandIn(victim) {
			covered = -1
		}
	}
	if d.dice.IntN(len(failures)+1) == 0 {
		d.holdUpOne(victim)
		return
	}
	f := pick(d.dice, failures...)
	d.happened("%s %s", victim.name, f.text)
	victim.mend()
	mend := f.begin(d, victim)
	victim.breakdown = breakdown{mend: mend, mendAt: d.clock.elapsed() + d.dice.upTo(time.Minute), sockets: victim.broker().connections()}
	d.pause()
}

// holdUpOne is a stall that ends by itself, after which all that was held up arrives.
func (d *day) holdUpOne(v *venue) {
	length := d.dice.between(time.Second/2, lagMax)
	d.happened("%s's data is held up for %v", v.name, length)
	for _, conn := range d.gateway.upstream.open() {
		if conn.RemoteAddr().String() == v.address() {
			conn.HoldReads(length)
		}
	}
	d.tradeUntil(d.clock.elapsed() + length)
}

func (d *day) tradeAndMend(length time.Duration) {
	d.tradeUntil(d.clock.elapsed() + length)
	for _, v := range d.venues {
		if v.breakdown.mend != nil && d.clock.elapsed() >= v.breakdown.mendAt {
			d.happened("%s is mended", v.name)
			v.mend()
		}
	}
}

func (v *venue) mend() {
	if v.breakdown.mend != nil {
		v.breakdown.mend()
		v.breakdown = breakdown{sockets: v.broker().connections()}
	}
}

// couldStandIn asks the simulators, not the gateway, whether sound brokers other
// than the victim are streaming every symbol.
func (d *day) couldStandIn(victim *venue) bool {
	for _, symbol := range indianSymbols {
		streams := func(v *venue) bool {
			sound := v.breakdown.mend == nil && v.broker().connections() > v.breakdown.sockets
			return v != victim && sound && slices.Contains(v.subscribed(), string(symbol))
		}
		if !slices.ContainsFunc(d.venuesOf(symbol), streams) {
			return false
		}
	}
	return true
}

// feeders returns whom the gateway says each Indian symbol is fed by.
func (d *day) feeders() map[market.Symbol]*venue {
	feeders := map[market.Symbol]*venue{}
	for _, stats := range d.gateway.running.Stats().Venues {
		for _, symbol := range stats.Symbols {
			i := slices.IndexFunc(d.venues, func(v *venue) bool { return v.name == stats.Venue })
			feeders[symbol] = d.venues[i]
		}
	}
	return feeders
}

// flap drops a broker again and again. Only the first drop may move a symbol.
func (d *day) flap(v *venue) {
	v.drop()
	d.tradeUntil(d.clock.elapsed() + 2*time.Second)
	moved := d.feeders()
	for range 4 {
		d.tradeUntil(d.clock.elapsed() + d.dice.upTo(8*time.Second))
		if !maps.Equal(moved, d.feeders()) {
			d.Errorf("by %s, %s's flapping has moved a symbol a second time", stamp(d.clock.now()), v.name)
		}
		v.drop()
	}
}

// checkUnbroken demands of the day's sessions what a broker that never failed would give.
func (d *day) checkUnbroken(entries []series.Entry) *finding {
	watched := span{market.TimeOf(dayStart.Add(firstOpen)), lastEnd}
	for i := range entries {
		e := &entries[i]
		switch {
		case e.IsGap() && e.Start < watched.end:
			return found(e, "there was a standby")
		case e.Start < watched.start || e.End > watched.end:
		case e.Flags.Has(market.Partial | market.Late | market.Polled):
			return found(e, "there was a standby")
		case !isBarOf(e, d.traded[e.Symbol]):
			return found(e, "its trades are %v", d.traded[e.Symbol].in(spanOf(e)))
		}
	}
	return nil
}

// isBarOf reports whether a bar has exactly the trades of its interval.
func isBarOf(e *series.Entry, all trades) bool {
	traded := all.in(spanOf(e))
	return e.Volume == traded.volume() && (len(traded) == 0 || traded.prices() == [4]market.Decimal{e.Open, e.High, e.Low, e.Close})
}

func checkPunctual(got *received) *finding {
	for i := range got.entries {
		e := &got.entries[i]
		delay := got.arrivals[i].Sub(e.End)
		if e.End < lastEnd && delay > usualDelay+failoverDelay {
			return found(e, "it came %v after its end", delay)
		}
	}
	return nil
}
