package faultsim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tickmux/tickmux/market"
)

// script is the settings and the schedule that a seed stands for.
type script struct {
	seed      uint64
	rows      []*row // the day's brokers in order of preference, and then Gemini
	memoryMax int
	tokenLife time.Duration // at FYERS; a year if 0
	taped     bool          // ticks are recorded too, and only of what a strategy holds
	night     time.Duration
	steps     []step

	// The most that the wall clock is ever off, and that a stream ever lags.
	skew, lag time.Duration

	dice dice
}

type step struct {
	at   time.Duration // from dayStart
	text string
	do   func(*day)
}

// smallMemory makes the store seal often, and a full disk soon fills it.
const smallMemory = 12 << 10

// calmScript has no steps yet.
func calmScript(seed uint64, brokers ...*row) *script {
	return &script{seed: seed, rows: slices.Concat(brokers, []*row{geminiRow}), dice: newDice(seed, "script")}
}

// anyBrokers gives each broker one day in five alone. The other days have several.
func anyBrokers(seed uint64) []*row {
	if turn := int(seed % 5); turn < len(brokers) {
		return brokers[turn : turn+1]
	}
	return severalBrokers(seed)
}

func severalBrokers(seed uint64) []*row {
	dice := newDice(seed, "brokers")
	return shuffled(dice, brokers)[:2+dice.IntN(len(brokers)-1)]
}

func badDay(seed uint64) *script {
	s := calmScript(seed, anyBrokers(seed)...)
	s.memoryMax = pick(s.dice, 0, 0, 0, smallMemory)
	s.tokenLife = pick(s.dice, 0, 0, 5*time.Minute)
	if s.dice.IntN(3) == 0 {
		s.sleepThroughTheNight(s.dice.between(firstClose, secondOpen))
	}
	for i := range strategyCount {
		s.follow(s.dice.between(4*time.Second, firstOpen), i, s.anyInterest())
	}
	s.scatter(10+s.dice.IntN(35), append(s.someOf(slices.Concat(s.venueFaults(), machineFaults, clientFaults)), churn))
	return s
}

// someOf leaves out half the kinds of fault, so that the rest meet each other often.
func (s *script) someOf(kinds []fault) []fault { return shuffled(s.dice, kinds)[:(len(kinds)+1)/2] }

// scatter adds faults anywhere, on each other's heels, and at the edges of sessions and days.
func (s *script) scatter(count int, kinds []fault) {
	at := firstOpen
	for range count {
		edge := pick(s.dice, firstOpen, firstClose, midnight, secondOpen, secondOpen+2*time.Minute)
		at = pick(s.dice, s.dice.between(5*time.Second, faultsEnd), at+s.dice.upTo(time.Minute), edge+s.dice.between(-5*time.Second, 5*time.Second))
		at = min(at, faultsEnd)
		pick(s.dice, kinds...)(s, at)
	}
}

// add keeps the steps in order of time.
func (s *script) add(at time.Duration, text string, do func(*day)) {
	s.steps = append(s.steps, step{min(at, faultsEnd), text, do})
	slices.SortStableFunc(s.steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
}

// lasting adds a fault and its end.
func (s *script) lasting(at, length time.Duration, text string, begin, end func(*day)) {
	s.add(at, text, begin)
	s.add(at+length, "end of: "+text, end)
}

func (s *script) String() string {
	var text strings.Builder
	for _, r := range s.rows {
		fmt.Fprintf(&text, "[%s] ", r.name)
	}
	text.WriteString("\n")
	start := dayStart
	for _, step := range s.steps {
		fmt.Fprintf(&text, "%s %s\n", stamp(market.TimeOf(start.Add(step.at))), step.text)
		if strings.HasSuffix(step.text, "night") {
			start = start.Add(night)
		}
	}
	return text.String()
}
