package faultsim

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/market"
)

// script is the settings and the schedule that a seed stands for.
type script struct {
	seed      uint64
	plan      fyersim.Plan
	manner    fyersim.Manner
	tokenLife time.Duration
	memoryMax int
	night     time.Duration
	steps     []step

	// clockError is the most that the wall clock is ever off. From a start or a
	// sleep until the venue's next stamp, polls and history have no other clock,
	// so the times of what they give may be off by as much.
	clockError time.Duration

	dice *rand.Rand
}

type step struct {
	at   time.Duration // from dayStart
	text string
	do   func(*day)
}

func newScript(seed uint64) *script {
	s := &script{seed: seed, dice: rand.New(rand.NewPCG(seed, 0))}
	s.plan = []fyersim.Plan{fyersim.Standard, fyersim.Prime}[seed%2]
	// The limits shrink with the day, so that they are reached. Every symbol and
	// its book just fit.
	s.plan.Symbols, s.plan.PerMinute, s.plan.PerDay = 2*len(fyersSymbols), s.plan.PerMinute/5, s.plan.PerDay/pick(s, 1, 100)
	s.manner = pick(s, fyersim.Explain, fyersim.HangUp, fyersim.Ignore)
	s.tokenLife = pick(s, 0, 0, 5*time.Minute)
	s.memoryMax = pick(s, 0, 0, 0, 12<<10) // the small one seals often, and a full disk soon fills it
	if s.night = pick(s, 0, 0, night); s.night > 0 {
		s.add(s.between(firstClose, secondOpen), "the machine sleeps through the night", func(d *day) { d.sleep(&d.clock.skipped, night) })
	}
	for i := range strategyCount {
		s.churn(s.between(4*time.Second, firstOpen), i)
	}

	// Each day has only some kinds of fault, so that those meet each other often.
	kinds := slices.DeleteFunc(slices.Clone(faults), func(fault) bool { return s.dice.IntN(2) == 0 })
	kinds = append(kinds, churn)
	at := firstOpen
	for range 10 + s.dice.IntN(30) {
		edge := pick(s, firstOpen, firstClose, midnight, secondOpen, secondOpen+2*time.Minute)
		at = min(faultsEnd, pick(s, s.between(5*time.Second, faultsEnd), at+s.upTo(time.Minute), edge+s.between(-5*time.Second, 5*time.Second)))
		pick(s, kinds...)(s, at)
	}
	for range s.dice.IntN(8) {
		pick[fault](s, wildTick, wildTick, wildTrade)(s, s.between(5*time.Second, faultsEnd))
	}
	s.add(faultsEnd, "the faults are over", (*day).recover)
	slices.SortStableFunc(s.steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	return s
}

func (s *script) add(at time.Duration, text string, do func(*day)) {
	s.steps = append(s.steps, step{min(at, faultsEnd), text, do})
}

// lasting adds a fault and its end.
func (s *script) lasting(at, longest time.Duration, text string, set func(d *day, on bool)) {
	s.add(at, text, func(d *day) { set(d, true) })
	s.add(at+s.upTo(longest), "end of: "+text, func(d *day) { set(d, false) })
}

func pick[T any](s *script, choices ...T) T { return choices[s.dice.IntN(len(choices))] }

func (s *script) between(from, to time.Duration) time.Duration {
	return from + time.Duration(s.dice.Int64N(int64(to-from))).Truncate(time.Millisecond)
}

// upTo returns a length that is often far shorter than the limit.
func (s *script) upTo(longest time.Duration) time.Duration {
	return s.between(time.Millisecond, longest/pick[time.Duration](s, 1, 1, 5, 30))
}

func (s *script) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "plan %+v, refusing in manner %d, token life %v, store memory %d\n", s.plan, s.manner, s.tokenLife, s.memoryMax)
	start := dayStart
	for _, step := range s.steps {
		fmt.Fprintf(&text, "%s %s\n", stamp(market.TimeOf(start.Add(step.at))), step.text)
		if strings.HasSuffix(step.text, "night") {
			start = start.Add(night)
		}
	}
	return text.String()
}
