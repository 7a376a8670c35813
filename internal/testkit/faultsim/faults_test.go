package faultsim

import (
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/gemini/geminitest"
	"github.com/tickmux/tickmux/market"
)

// fault adds one kind of trouble to a script.
type fault func(s *script, at time.Duration)

var faults = []fault{
	once("FYERS drops the socket", func(d *day) { d.venues.fyers.Drop() }),
	once("FYERS stalls", func(d *day) { d.venues.fyers.Stall() }),
	once("FYERS hangs", func(d *day) { d.venues.fyers.Hang() }),
	once("Gemini drops its sockets", func(d *day) { d.venues.eachGeminiConn((*geminitest.Conn).Drop) }),
	once("Gemini hangs", func(d *day) { d.venues.eachGeminiConn((*geminitest.Conn).Stall) }),
	atVenue("FYERS drops and refuses sockets", func(v *venues, on bool) {
		if v.fyersFaults.Refuse = on; on {
			v.fyers.Drop()
		}
	}),
	atVenue("Gemini drops and refuses sockets", func(v *venues, on bool) {
		if v.geminiFaults.ConnectStatus = statusIf(on, http.StatusServiceUnavailable); on {
			v.eachGeminiConn((*geminitest.Conn).Drop)
		}
	}),
	atVenue("FYERS's new sockets are mute", func(v *venues, on bool) { v.fyersFaults.Mute = on }),
	atVenue("FYERS's REST is down", func(v *venues, on bool) { v.fyersFaults.RESTDown = on }),
	atVenue("FYERS's REST says rate limit", func(v *venues, on bool) { v.fyersFaults.Throttle = on }),
	atVenue("Gemini's REST is down", func(v *venues, on bool) { v.geminiFaults.RESTStatus = statusIf(on, http.StatusBadGateway) }),
	atVenue("Gemini's REST says rate limit", func(v *venues, on bool) { v.geminiFaults.RESTStatus = statusIf(on, http.StatusTooManyRequests) }),
	atVenue("the token is dead", func(v *venues, on bool) {
		if on {
			v.fyers.ExpireToken()
		} else {
			v.logIn()
		}
	}),
	lag, clockStep, suspend, fullDisk,
	outage("the gateway is stopped", (*gateway).stop),
	outage("the gateway has crashed", (*gateway).crash),
	churn, blockedClient, busyStrategy, crashedStrategy,
}

func once(text string, do func(*day)) fault {
	return func(s *script, at time.Duration) { s.add(at, text, do) }
}

func atVenue(text string, set func(v *venues, on bool)) fault {
	return func(s *script, at time.Duration) {
		s.lasting(at, 3*time.Minute, text, func(d *day, on bool) {
			set(d.venues, on)
			d.venues.applyFaults()
		})
	}
}

func statusIf(on bool, status int) int {
	if on {
		return status
	}
	return 0
}

func (v *venues) eachGeminiConn(do func(*geminitest.Conn)) {
	for _, conn := range v.gemini.Conns() {
		do(conn)
	}
}

// lagMax is less than any timeout, so the socket survives it.
const lagMax = 9 * time.Second

func lag(s *script, at time.Duration) {
	length := s.between(time.Second, lagMax)
	s.add(at, fmt.Sprint("the venues' data is held up for ", length), func(d *day) {
		d.gateway.upstream.holdAll(length)
		d.noteBurst(length)
	})
}

// noteBurst notes that data which is held up from now will come all at once. A
// stamp that then jumps ahead and is not confirmed is placed at the clock.
func (d *day) noteBurst(length time.Duration) {
	d.bursts = append(d.bursts, span{d.clock.now(), d.clock.now().Add(length)}.widened(5*time.Second))
}

func clockStep(s *script, at time.Duration) {
	skew := s.between(-skewMax, skewMax)
	s.clockError = max(s.clockError, skew.Abs())
	s.add(at, fmt.Sprint("the wall clock steps to ", skew, " off"), func(d *day) { d.clock.skew.Store(int64(skew)) })
}

func suspend(s *script, at time.Duration) {
	length := min(s.upTo(2*time.Minute), faultsEnd-at)
	s.add(at, fmt.Sprint("the machine sleeps for ", length), func(d *day) {
		d.sleep(&d.clock.slept, min(length, max(0, faultsEnd-d.clock.elapsed())))
	})
}

// unnoticed is the shortest sleep that the gateway recognises.
const unnoticed = 10 * time.Second

// sleep moves the venues on while no time passes on the machine, which finds
// what they sent in its sockets when it wakes.
func (d *day) sleep(count *atomic.Int64, length time.Duration) {
	synctest.Wait()
	d.gateway.upstream.holdAll(time.Millisecond)
	if d.noteBurst(length); length < unnoticed {
		d.noteBurst(3 * time.Minute) // if the socket is down, the next stamp may take this long
	}
	moves := 1 + min(length/time.Second, 30)
	for range moves {
		d.venues.move()
		count.Add(int64(length / moves))
	}
}

func fullDisk(s *script, at time.Duration) {
	s.lasting(at, 4*time.Minute, "the disk is full", func(d *day, on bool) { d.gateway.diskFull.Store(on) })
}

func outage(text string, end func(*gateway)) fault {
	return func(s *script, at time.Duration) {
		s.lasting(at, 90*time.Second, text, func(d *day, on bool) {
			if on {
				end(d.gateway)
			} else {
				d.gateway.start()
			}
		})
	}
}

func churn(s *script, at time.Duration) {
	if i := s.dice.IntN(strategyCount); s.dice.IntN(3) > 0 {
		s.churn(at, i)
	} else {
		s.add(at, fmt.Sprintf("strategy%d ends its oldest stream", i), func(d *day) { d.strategies[i].unfollow() })
	}
}

func (s *script) churn(at time.Duration, i int) {
	in := interest{
		symbols: slices.Clone(symbols),
		tf:      pick(s, market.Second1, market.Second1, market.Second5, market.Second15, market.Minute1),
		history: pick(s, 0, 0, 3, 50),
		books:   s.dice.IntN(8) == 0,
	}
	s.dice.Shuffle(len(symbols), func(i, j int) { in.symbols[i], in.symbols[j] = in.symbols[j], in.symbols[i] })
	in.symbols = in.symbols[:1+s.dice.IntN(3)]
	s.add(at, fmt.Sprintf("strategy%d follows %v", i, in), func(d *day) { d.strategies[i].follow(in) })
}

func blockedClient(s *script, at time.Duration) {
	n, length := s.dice.IntN(strategyCount), s.between(time.Second, 40*time.Second)
	s.add(at, fmt.Sprintf("connection %d is not read for %v", n, length), func(d *day) { d.gateway.downstream.blockOne(n, length) })
}

func busyStrategy(s *script, at time.Duration) {
	i, length := s.dice.IntN(strategyCount), s.upTo(time.Minute)
	s.add(at, fmt.Sprintf("strategy%d computes for %v", i, length), func(d *day) {
		d.strategies[i].busyUntil.Store(time.Now().Add(length).UnixNano())
	})
}

func crashedStrategy(s *script, at time.Duration) {
	i := s.dice.IntN(strategyCount)
	s.lasting(at, time.Minute, fmt.Sprintf("strategy%d has crashed", i), func(d *day, on bool) {
		if on {
			d.strategies[i].crash()
		} else {
			d.strategies[i].start()
		}
	})
}

// recover ends the faults that have no end of their own. The gateway must find
// its own way out of the rest.
func (d *day) recover() {
	d.clock.skew.Store(0)
	d.venues.logIn()
}
