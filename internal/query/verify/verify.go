// Package verify compares recorded minutes with a broker's candles, and tells the
// differences that a sampled feed must have from those that are faults.
package verify

import (
	"cmp"
	"context"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/query"
	"github.com/tickmux/tickmux/market"
)

const (
	// WorstKept is how many differences a Report has, in prices and again in volumes.
	WorstKept = 5

	// EnoughMinutes of a busy symbol show a clock that is some seconds off.
	EnoughMinutes = 30

	// pageLength is the recorded days that one call covers.
	pageLength = 49 * 24 * time.Hour

	// settleTime is how long after a minute both sides are taken to have all of it.
	settleTime = 5 * time.Second
)

// Cause is why a difference is there. It is one of these, or the flags of the bar.
type Cause string

// The causes.
const (
	Gap         Cause = "gap"
	Sampling    Cause = "sampling"
	Unexplained Cause = "unexplained"
)

// Report is the comparison of one symbol's period.
type Report struct {
	Compared int // minutes that both sides have
	Agree    [Fields]int
	Differ   [Fields]Tally

	OnlyOurs, OnlyTheirs Tally // minutes with trades that the other side lacks
	NoCandles            int   // recorded minutes outside what the broker has published

	WorstPrices, WorstVolumes []Difference // the unexplained first, then the largest

	// Faults are what sampling cannot explain. The recording passes if there is none.
	Faults []Fault
}

// Tally counts differences by what explains them.
type Tally struct{ Sampling, Flag, Gap, Unexplained int }

// Total returns their number.
func (t Tally) Total() int { return t.Sampling + t.Flag + t.Gap + t.Unexplained }

func (t *Tally) add(cause Cause) {
	switch cause {
	case Sampling:
		t.Sampling++
	case Gap:
		t.Gap++
	case Unexplained:
		t.Unexplained++
	default:
		t.Flag++
	}
}

// Difference is one value of one minute.
type Difference struct {
	Minute       market.Time
	Field        Field
	Ours, Theirs market.Decimal
	Cause        Cause
}

// size is a share of the price, or a number of units of volume.
func (d Difference) size() float64 {
	size := d.Ours.Sub(d.Theirs).Abs().Float64()
	if d.Field == Volume {
		return size
	}
	return size / max(math.Abs(d.Ours.Float64()), math.Abs(d.Theirs.Float64()))
}

// Kind is a sort of fault.
type Kind uint8

// The kinds. The first two account for all of a day's differences.
const (
	ShiftedClock Kind = iota
	PriceScale
	VolumeUnit
	StrayMinutes
)

// Fault is something wrong with one day.
type Fault struct {
	Day  market.Time
	Kind Kind
	Text string
}

// Recording is our side. It is a store.Merged.
type Recording interface {
	Read(ctx context.Context, symbol market.Symbol, tf market.Timeframe, after, until market.Time) iter.Seq2[series.Entry, error]
}

// Candles returns a broker's minutes that start in [from, to).
type Candles func(ctx context.Context, from, to market.Time) ([]series.Entry, error)

// Compare reports on the minutes of a period. It asks only for days that have bars.
func Compare(ctx context.Context, stored Recording, p query.Period, schedule *calendar.Schedule, candles Candles) (Report, error) {
	var r Report
	p.Until = min(p.Until, market.TimeOf(time.Now().Add(-settleTime)))
	var theirs []series.Entry
	var fetchedUntil market.Time
	for hours, err := range recordedDays(ctx, stored, p, schedule) {
		if err != nil {
			return r, err
		}
		if hours.End > fetchedUntil {
			fetchedUntil = schedule.Day(min(hours.Start.Add(pageLength), p.Until-1)).End
			theirs, err = candles(ctx, hours.Start, fetchedUntil)
			if err != nil {
				return r, err
			}
		}
		d := newDay(p, hours, theirs)
		if err := d.read(ctx, stored); err != nil {
			return r, err
		}
		r.add(d)
	}
	return r, nil
}

// recordedDays yields the days of a period that have a minute's bar.
func recordedDays(ctx context.Context, stored Recording, p query.Period, schedule *calendar.Schedule) iter.Seq2[calendar.Day, error] {
	return func(yield func(calendar.Day, error) bool) {
		var hours calendar.Day
		for e, err := range stored.Read(ctx, p.Symbol, market.Minute1, p.After, p.Until) {
			if err == nil && (e.IsGap() || hours.Holds(e.Start)) {
				continue
			}
			hours = schedule.Day(e.Start)
			if !yield(hours, err) {
				return
			}
		}
	}
}

func (r *Report) add(d *day) {
	verdict := d.judge()
	r.Faults = append(r.Faults, verdict.faults...)
	for _, m := range d.inPeriod() {
		switch {
		case !m.published:
			if m.ours != nil {
				r.NoCandles++
			}
		case m.ours != nil && m.theirs != nil:
			r.addPair(m, verdict)
		case traded(m.ours):
			r.OnlyOurs.add(verdict.causeOfAbsence(m))
		case traded(m.theirs):
			r.OnlyTheirs.add(verdict.causeOfAbsence(m))
		}
	}
}

func (r *Report) addPair(m *minute, v verdict) {
	r.Compared++
	for field := range Fields {
		d := Difference{Minute: m.start, Field: field, Ours: field.of(m.ours), Theirs: field.of(m.theirs)}
		if d.Ours == d.Theirs {
			r.Agree[field]++
			continue
		}
		d.Cause = v.causeOf(m, field)
		r.Differ[field].add(d.Cause)
		if field == Volume {
			r.WorstVolumes = worst(r.WorstVolumes, d)
		} else {
			r.WorstPrices = worst(r.WorstPrices, d)
		}
	}
}

// worst adds a difference to a list, which keeps one for each minute.
func worst(list []Difference, d Difference) []Difference {
	excused := func(d Difference) int {
		if d.Cause == Unexplained {
			return 0
		}
		return 1
	}
	list = append(list, d)
	slices.SortStableFunc(list, func(a, b Difference) int {
		return cmp.Or(cmp.Compare(excused(a), excused(b)), cmp.Compare(b.size(), a.size()))
	})
	var kept []Difference
	for _, d := range list {
		if len(kept) < WorstKept && !slices.ContainsFunc(kept, func(k Difference) bool { return k.Minute == d.Minute }) {
			kept = append(kept, d)
		}
	}
	return kept
}
