package verify

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tickmux/tickmux/market"
)

// A broker's feed shows some of the trades, a second or two late, and its candles may
// be made from another sample. So a price is a real one of about that time, and volume
// can move to the next minute but is not lost. The checks here allow that and no more.
// They work in floats, since they only weigh differences.

const (
	// A price may lie outside the other side's range for three minutes by that range's
	// width, by priceSlack of the price, and by tickSlack steps.
	priceSlack = 0.005
	tickSlack  = 2

	// scaleMin is the least difference in level that is a scale, and not another instrument.
	scaleMin = 0.02

	// volumeSlack is the share of a day's volume that one side may lack.
	volumeSlack = 0.1

	// unitMin is the least factor in every minute that shows another unit of volume.
	unitMin = 5

	// evidenceMin is how many minutes a smaller difference must show in.
	evidenceMin = 5
)

// verdict is the faults of a day.
type verdict struct {
	*day
	faults []Fault
	tick   float64 // the smallest step in the broker's prices
}

func (d *day) judge() verdict {
	v := verdict{day: d, tick: d.smallestStep()}
	found := func(kind Kind, text string) {
		if text != "" {
			v.faults = append(v.faults, Fault{Day: d.hours.Start, Kind: kind, Text: text})
		}
	}
	found(ShiftedClock, d.shiftedClock())
	if v.has(ShiftedClock) {
		return v
	}
	found(PriceScale, cmp.Or(v.priceScale(), d.unrelatedPrices()))
	found(VolumeUnit, d.volumeUnit())
	if !v.has(PriceScale) {
		found(StrayMinutes, v.strayMinutes())
	}
	return v
}

func (v verdict) has(kind Kind) bool {
	return slices.ContainsFunc(v.faults, func(f Fault) bool { return f.Kind == kind })
}

func (v verdict) causeOf(m *minute, field Field) Cause {
	switch {
	case v.has(ShiftedClock), field == Volume && v.has(VolumeUnit), field != Volume && v.has(PriceScale):
		return Unexplained
	case field != Volume && m.clean() && v.isStray(m, field):
		return Unexplained
	}
	return cmp.Or(m.excuse, Sampling)
}

// causeOfAbsence is for a minute in which only one side has trades. Sampling can have
// put them into a neighbour.
func (v verdict) causeOfAbsence(m *minute) Cause {
	if m.excuse != "" {
		return m.excuse
	}
	mayHoldThem := func(near *minute) bool {
		return !near.clean() || traded(m.ours) && traded(near.theirs) || traded(m.theirs) && traded(near.ours)
	}
	hadVolume := !cmp.Or(m.ours, m.theirs).Volume.IsZero()
	if hadVolume && !slices.ContainsFunc(v.around(m), mayHoldThem) {
		return Unexplained
	}
	return Sampling
}

func (d *day) smallestStep() float64 {
	var prices []float64
	for _, m := range d.minutes {
		for field := Open; m.theirs != nil && field < Volume; field++ {
			prices = append(prices, field.of(m.theirs).Float64())
		}
	}
	slices.Sort(prices)
	prices = slices.Compact(prices)
	var step float64
	for i := 1; i < len(prices); i++ {
		if rise := prices[i] - prices[i-1]; step == 0 || rise < step {
			step = rise
		}
	}
	return step
}

// theirRange returns the broker's low and high over a minute, which must have a
// candle, and its neighbours.
func (d *day) theirRange(m *minute) (low, high float64) {
	low = m.theirs.Low.Float64()
	high = m.theirs.High.Float64()
	for _, near := range d.around(m) {
		if near.theirs != nil {
			low = min(low, near.theirs.Low.Float64())
			high = max(high, near.theirs.High.Float64())
		}
	}
	return low, high
}

// isStray reports whether one of our prices is too far from any that traded then. The
// broker's may be as far from ours as they like, since a feed can miss a spike.
func (v verdict) isStray(m *minute, field Field) bool {
	low, high := v.theirRange(m)
	slack := high - low + priceSlack*math.Abs(high) + tickSlack*v.tick
	price := field.of(m.ours).Float64()
	return traded(m.ours) && (price < low-slack || price > high+slack)
}

// priceScale looks for prices that are mostly apart from the broker's, on one side of
// them. No flag explains that.
func (v verdict) priceScale() string {
	var ratios []float64
	above, below := 0, 0
	for _, m := range v.inPeriod() {
		if !traded(m.ours) || m.theirs == nil || m.theirs.Close.IsZero() {
			continue
		}
		ratios = append(ratios, m.ours.Close.Float64()/m.theirs.Close.Float64())
		low, high := v.theirRange(m)
		if m.ours.Low.Float64() > high+v.tick {
			above++
		}
		if m.ours.High.Float64() < low-v.tick {
			below++
		}
	}
	if 2*max(above, below) <= len(ratios) {
		return ""
	}
	switch ratio := median(ratios); {
	case math.Abs(ratio-1) >= scaleMin:
		return fmt.Sprintf("price scale: our prices are %.4g times the broker's. Brokers do rewrite candles after a split or a bonus", ratio)
	case len(ratios) >= evidenceMin:
		return fmt.Sprintf("price level: our prices are %+.2f%% from the broker's, as if of another instrument or adjusted for a dividend", 100*(ratio-1))
	}
	return ""
}

// unrelatedPrices looks for whole minutes whose ranges do not meet. Sampling does that
// only where a minute's few trades are all at its edge.
func (d *day) unrelatedPrices() string {
	pairs, apart := 0, 0
	for _, m := range d.inPeriod() {
		if m.clean() && traded(m.ours) && traded(m.theirs) {
			pairs++
			if m.ours.High.Less(m.theirs.Low) || m.theirs.High.Less(m.ours.Low) {
				apart++
			}
		}
	}
	if apart < evidenceMin || 3*apart < pairs {
		return ""
	}
	return fmt.Sprintf("other prices: in %d of %d whole minutes, our range and the broker's do not meet", apart, pairs)
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

// volumeSums is one side's volume over the clean minutes of a day.
type volumeSums struct {
	all   float64
	inner float64 // without the minutes that may have traded with one that is not clean
}

func (s *volumeSums) add(b *market.Bar, inner bool) (volume float64) {
	if b != nil {
		volume = b.Volume.Float64()
	}
	s.all += volume
	if inner {
		s.inner += volume
	}
	return volume
}

// volumeUnit looks for volume that is missing or too much. Whatever one side has in the
// inner minutes of a clean run, the other must have somewhere in the run.
func (d *day) volumeUnit() string {
	minutes := slices.DeleteFunc(d.inPeriod(), func(m *minute) bool {
		return !m.clean() || m.start == d.hours.Open // a broker's first candle may hold the opening auction
	})
	var ours, theirs volumeSums
	var active, larger, smaller int
	for i, m := range minutes {
		inner := i > 0 && i+1 < len(minutes) && minutes[i+1].start.Sub(minutes[i-1].start) == 2*time.Minute
		our, their := ours.add(m.ours, inner), theirs.add(m.theirs, inner)
		if our > 0 && their > 0 {
			active++
		}
		if their > 0 && our > unitMin*their {
			larger++
		}
		if our > 0 && their > unitMin*our {
			smaller++
		}
	}
	lost := ours.inner > (1+volumeSlack)*theirs.all || theirs.inner > (1+volumeSlack)*ours.all
	if lost || active > 1 && max(larger, smaller) == active && isFarApart(ours.all, theirs.all) {
		return fmt.Sprintf("volume: ours is %.4g times the broker's over %d whole minutes (%.10g against %.10g)", ours.all/theirs.all, len(minutes), ours.all, theirs.all)
	}
	return ""
}

func isFarApart(a, b float64) bool { return max(a, b) > unitMin*min(a, b) }

// strayMinutes looks for single minutes that are wrong.
func (v verdict) strayMinutes() string {
	var stray []*minute
	for _, m := range v.inPeriod() {
		var wrong bool
		switch {
		case !m.clean():
		case m.ours != nil && m.theirs != nil:
			wrong = v.isStray(m, High) || v.isStray(m, Low)
		case traded(m.ours) || traded(m.theirs):
			wrong = v.causeOfAbsence(m) == Unexplained
		}
		if wrong {
			stray = append(stray, m)
		}
	}
	if len(stray) == 0 {
		return ""
	}
	at := time.Time{}.Add(stray[0].start.Sub(v.hours.Start)).Format("15:04")
	return fmt.Sprintf("minutes with a price far from the broker's, or with trades that only one side has: %d, the first at %s", len(stray), at)
}
