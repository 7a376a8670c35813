package faultsim

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tickmux/tickmux/market"
)

// fault adds one kind of trouble to a script.
type fault func(s *script, at time.Duration)

// venueFault is a fault of the given venue.
type venueFault func(s *script, r *row, at time.Duration)

var (
	commonVenueFaults = []venueFault{drop, hang, lastingTrouble(refusing), lastingTrouble(restDown), lastingTrouble(throttled)}
	machineFaults     = []fault{lag, clockStep, suspend, fullDisk, restart, crash}
	clientFaults      = []fault{blockedClient, busyStrategy, crashedStrategy}
)

func (s *script) venueFaults() (kinds []fault) {
	for _, r := range s.rows {
		for _, kind := range slices.Concat(commonVenueFaults, r.faults) {
			kinds = append(kinds, func(s *script, at time.Duration) { kind(s, r, at) })
		}
	}
	return kinds
}

func drop(s *script, r *row, at time.Duration) {
	s.add(at, r.name+" drops its sockets", func(d *day) { d.venue(r).drop() })
}

func hang(s *script, r *row, at time.Duration) {
	s.add(at, r.name+" hangs", func(d *day) { d.venue(r).hang() })
}

func lastingTrouble(t trouble) venueFault {
	return func(s *script, r *row, at time.Duration) { s.trouble(at, s.dice.upTo(3*time.Minute), r, t) }
}

func (s *script) trouble(at, length time.Duration, r *row, t trouble) {
	begin := func(d *day) {
		v := d.venue(r)
		v.troubles[t] = true
		v.suffer(v.troubles)
		if t == refusing {
			v.drop()
		}
	}
	end := func(d *day) {
		v := d.venue(r)
		delete(v.troubles, t)
		v.suffer(v.troubles)
	}
	s.lasting(at, length, fmt.Sprint(r.name, " ", t), begin, end)
}

// lagMax is less than any timeout, so the socket survives it.
const lagMax = 9 * time.Second

func lag(s *script, at time.Duration) { s.holdUp(at, s.dice.between(time.Second, lagMax)) }

func (s *script) holdUp(at, length time.Duration) {
	s.lag = max(s.lag, length)
	s.add(at, fmt.Sprint("the venues' data is held up for ", length), func(d *day) { d.gateway.upstream.holdReads(length) })
}

func clockStep(s *script, at time.Duration) {
	skew := s.dice.between(-skewMax, skewMax)
	s.skew = max(s.skew, skew.Abs())
	s.add(at, fmt.Sprint("the wall clock steps to ", skew, " off"), func(d *day) { d.clock.skew.Store(int64(skew)) })
}

func suspend(s *script, at time.Duration) { s.sleep(at, s.dice.upTo(2*time.Minute)) }

func (s *script) sleep(at, length time.Duration) {
	s.add(at, fmt.Sprint("the machine sleeps for ", length), func(d *day) {
		d.sleep(&d.clock.slept, min(length, max(0, faultsEnd-d.clock.elapsed())))
	})
}

func (s *script) sleepThroughTheNight(at time.Duration) {
	s.night = night
	s.add(at, "the machine sleeps through the night", func(d *day) { d.sleep(&d.clock.skipped, night) })
}

// sleep moves the venues on while no time passes on the machine, which finds
// what they sent in its sockets when it wakes.
func (d *day) sleep(count *atomic.Int64, length time.Duration) {
	moves := 1 + min(length/time.Second, 30)
	for range moves {
		d.move()
		count.Add(int64(length / moves))
	}
}

func fullDisk(s *script, at time.Duration) { s.fillDisk(at, s.dice.upTo(4*time.Minute)) }

func (s *script) fillDisk(at, length time.Duration) {
	s.lasting(at, length, "the disk is full",
		func(d *day) { d.gateway.diskFull.Store(true) },
		func(d *day) { d.gateway.diskFull.Store(false) })
}

func restart(s *script, at time.Duration) { s.stopGateway(at, s.dice.upTo(90*time.Second)) }

func (s *script) stopGateway(at, length time.Duration) {
	s.lasting(at, length, "the gateway is stopped", func(d *day) { d.gateway.stop() }, func(d *day) { d.gateway.start() })
}

func crash(s *script, at time.Duration) {
	s.lasting(at, s.dice.upTo(90*time.Second), "the gateway has crashed", func(d *day) { d.gateway.crash() }, func(d *day) { d.gateway.start() })
}

func churn(s *script, at time.Duration) {
	i := s.dice.IntN(strategyCount)
	if s.dice.IntN(3) > 0 {
		s.follow(at, i, s.anyInterest())
		return
	}
	s.add(at, fmt.Sprintf("strategy%d ends its oldest stream", i), func(d *day) { d.strategies[i].unfollow() })
}

func (s *script) anyInterest() interest {
	return interest{
		symbols: shuffled(s.dice, symbols)[:1+s.dice.IntN(3)],
		tf:      pick(s.dice, market.Second1, market.Second1, market.Second5, market.Second15, market.Minute1),
		history: pick(s.dice, 0, 0, 3, 50),
		books:   s.dice.IntN(8) == 0,
	}
}

func (s *script) follow(at time.Duration, i int, in interest) {
	s.add(at, fmt.Sprintf("strategy%d follows %v", i, in), func(d *day) { d.strategies[i].follow(in) })
}

func blockedClient(s *script, at time.Duration) {
	n := s.dice.IntN(strategyCount)
	length := s.dice.between(time.Second, 40*time.Second)
	s.add(at, fmt.Sprintf("connection %d is not read for %v", n, length), func(d *day) { d.gateway.downstream.holdWritesOfOne(n, length) })
}

func busyStrategy(s *script, at time.Duration) {
	i := s.dice.IntN(strategyCount)
	length := s.dice.upTo(time.Minute)
	s.add(at, fmt.Sprintf("strategy%d computes for %v", i, length), func(d *day) { d.strategies[i].compute(length) })
}

func crashedStrategy(s *script, at time.Duration) {
	i := s.dice.IntN(strategyCount)
	s.lasting(at, s.dice.upTo(time.Minute), fmt.Sprintf("strategy%d has crashed", i),
		func(d *day) { d.strategies[i].crash() },
		func(d *day) { d.strategies[i].start() })
}
