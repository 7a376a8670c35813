package verify

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tickmux/tickmux/market"
)

const (
	// lagMax is how far a feed's times may be from the trades' own.
	lagMax = 3 * time.Second

	// Shifts are tried by the second up to fineShiftMax, and by the minute beyond.
	fineShiftMax = 2 * time.Minute
	shiftMax     = 14 * time.Hour

	// leadMin is the contest.lead that chance does not give. Three minutes can reach it.
	leadMin = 3.5
)

// sample is a bar that traded, in numbers that are quick to compare.
type sample struct {
	start  market.Time
	values [Fields]float64
}

func sampleOf(b *market.Bar) sample {
	s := sample{start: b.Start}
	for field := range Fields {
		s.values[field] = field.of(b).Float64()
	}
	return s
}

// alignment has, for each of the broker's candles, our minute that starts shift later.
type alignment struct {
	shift time.Duration
	ours  []*sample // nil where we have none, or it is untimely
}

// contest counts the values in which one alignment is nearer to the broker's than
// another, and those in which it is further.
type contest struct{ nearer, further int }

// lead is that of nearer over further, in standard deviations of a fair coin.
func (c contest) lead() float64 {
	return float64(c.nearer-c.further) / math.Sqrt(float64(max(1, c.nearer+c.further)))
}

// timing is a day's two sides, for trying shifts of our clock.
type timing struct {
	*day
	theirs []sample
	ours   map[market.Time]*sample
}

// shiftedClock looks for a shift under which our minutes are nearer to the broker's
// than under any lag that a feed has.
func (d *day) shiftedClock() string {
	t := timing{day: d, ours: map[market.Time]*sample{}}
	for _, m := range d.minutes {
		if traded(m.theirs) {
			t.theirs = append(t.theirs, sampleOf(m.theirs))
		}
		if traded(m.ours) {
			t.ours[m.start] = new(sampleOf(m.ours))
		}
	}
	lagging := t.align(0)
	for shift := -lagMax; shift <= lagMax && len(d.seconds) > 0; shift += time.Second {
		if a := t.align(shift); t.contest(a, lagging).lead() > 0 {
			lagging = a
		}
	}
	best := lagging
	for shift := -shiftMax; shift <= shiftMax; shift += time.Second {
		if shift%time.Minute != 0 && (shift.Abs() > fineShiftMax || len(d.seconds) == 0) {
			continue
		}
		a := t.align(shift)
		if t.contest(a, lagging).lead() >= leadMin && t.contest(a, best).lead() > 0 && t.mostlyMeets(a) {
			best = a
		}
	}
	if best.shift.Abs() <= lagMax {
		return ""
	}
	side := "ahead of"
	if best.shift < 0 {
		side = "behind"
	}
	c := t.contest(best, lagging)
	return fmt.Sprintf("shifted clock: our times are about %v %s the broker's. Moved by that, %d values come nearer to its own, and %d go further",
		best.shift.Abs(), side, c.nearer, c.further)
}

func (t timing) align(shift time.Duration) alignment {
	a := alignment{shift: shift, ours: make([]*sample, len(t.theirs))}
	for i, candle := range t.theirs {
		start := candle.start.Add(shift)
		switch end := start.Add(time.Minute); {
		case end <= t.After || end > t.Until || t.isUntimely(start) || t.isUntimely(end-1):
		case shift%time.Minute == 0:
			a.ours[i] = t.ours[start]
		default:
			a.ours[i] = addUp(t.seconds, start, end)
		}
	}
	return a
}

// isUntimely reports whether a flag says that trades may have come late into the minute of t.
func (d *day) isUntimely(t market.Time) bool {
	if !d.hours.Holds(t) {
		return false
	}
	ours := d.minutes[t.Sub(d.hours.Start)/time.Minute].ours
	return ours != nil && ours.Flags&(market.Polled|market.Late) != 0
}

// mostlyMeets reports whether most of an alignment's ranges meet the broker's. Prices
// that are on another scale come nearer under some shift too, but never that near.
func (t timing) mostlyMeets(a alignment) bool {
	meet, apart := 0, 0
	for i, candle := range t.theirs {
		switch ours := a.ours[i]; {
		case ours == nil:
		case ours.values[Low] <= candle.values[High] && candle.values[Low] <= ours.values[High]:
			meet++
		default:
			apart++
		}
	}
	return meet > apart
}

// addUp returns the bar of the seconds in [start, end), or nil.
func addUp(seconds []sample, start, end market.Time) *sample {
	first, _ := slices.BinarySearchFunc(seconds, start, func(s sample, t market.Time) int { return int(s.start - t) })
	if first == len(seconds) || seconds[first].start >= end {
		return nil
	}
	sum := seconds[first]
	for _, second := range seconds[first+1:] {
		if second.start >= end {
			break
		}
		sum.values[High] = max(sum.values[High], second.values[High])
		sum.values[Low] = min(sum.values[Low], second.values[Low])
		sum.values[Close] = second.values[Close]
		sum.values[Volume] += second.values[Volume]
	}
	return &sum
}

// contest sets a challenger against a holder. Where the holder has no minute, the
// challenger must be twice as near as the broker's own candle before.
func (t timing) contest(challenger, holder alignment) (c contest) {
	for i, candle := range t.theirs {
		if challenger.ours[i] == nil {
			continue
		}
		for field, value := range candle.values {
			toBeat := math.Abs(t.theirs[max(0, i-1)].values[field]-value) / 2
			if holder.ours[i] != nil {
				toBeat = math.Abs(holder.ours[i].values[field] - value)
			}
			switch distance := math.Abs(challenger.ours[i].values[field] - value); {
			case distance < toBeat:
				c.nearer++
			case distance > toBeat:
				c.further++
			}
		}
	}
	return c
}
