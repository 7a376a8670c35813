package verify

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/india/catalog"
	"github.com/tickmux/tickmux/internal/query"
	"github.com/tickmux/tickmux/market"
)

// Field is one of a bar's values.
type Field uint8

// The fields, and their number.
const (
	Open Field = iota
	High
	Low
	Close
	Volume
	Fields
)

func (f Field) String() string { return [Fields]string{"open", "high", "low", "close", "volume"}[f] }

func (f Field) of(b *market.Bar) market.Decimal {
	return [Fields]market.Decimal{b.Open, b.High, b.Low, b.Close, b.Volume}[f]
}

// excusingFlags say that a bar may differ from what traded in its minute.
const excusingFlags = market.Partial | market.Late | market.Polled | market.Unconfirmed

// minute is what each side has of one.
type minute struct {
	start        market.Time
	ours, theirs *market.Bar // nil where a side has none

	watched   bool  // it lies between the day's first and last recorded trades
	published bool  // the broker has a good candle for it, or for minutes on both sides
	excuse    Cause // a gap or flags, if there are any
}

// clean reports whether both sides claim to have all of the minute.
func (m *minute) clean() bool { return m.watched && m.published && m.excuse == "" }

func traded(b *market.Bar) bool { return b != nil && !b.Flags.Has(market.Flat) }

// day is one day of both sides, whatever part of it the period has.
type day struct {
	query.Period
	hours   calendar.Day
	minutes []minute // all from midnight to midnight
	seconds []sample // ours that traded, if there are any
}

func newDay(p query.Period, hours calendar.Day, candles []series.Entry) *day {
	d := &day{Period: p, hours: hours}
	for t := hours.Start; t < hours.End; t = t.Add(time.Minute) {
		d.minutes = append(d.minutes, minute{start: t})
	}
	candles = slices.DeleteFunc(slices.Clone(candles), func(e series.Entry) bool { return e.End <= hours.Start || e.Start >= hours.End })
	if len(candles) == 0 {
		return d
	}
	for _, m := range d.within(candles[0].Start, candles[len(candles)-1].End) {
		m.published = true
	}
	for i, e := range candles {
		if catalog.IsIndex(p.Symbol) { // some brokers give it that of its shares
			candles[i].Volume = market.Decimal{}
		}
		for _, m := range d.within(e.Start, e.End) {
			if e.IsGap() {
				m.published = false
			} else {
				m.theirs = &candles[i].Bar
			}
		}
	}
	return d
}

// within returns the minutes that share some time with [from, to).
func (d *day) within(from, to market.Time) (minutes []*minute) {
	for i := max(0, int(from.Sub(d.hours.Start)/time.Minute)); i < len(d.minutes) && d.minutes[i].start < to; i++ {
		minutes = append(minutes, &d.minutes[i])
	}
	return minutes
}

// around returns a minute and its neighbours, into which sampling can move a trade.
func (d *day) around(m *minute) []*minute {
	return d.within(m.start.Add(-time.Minute), m.start.Add(2*time.Minute))
}

// inPeriod returns the minutes that are compared. Brokers differ on whether they have
// candles outside the session.
func (d *day) inPeriod() []*minute {
	return slices.DeleteFunc(d.within(d.After, d.Until), func(m *minute) bool {
		inHours := d.hours.Open <= m.start && m.start < d.hours.Close
		return !m.watched || !inHours || m.start.Add(time.Minute) > d.Until
	})
}

// read adds our side.
func (d *day) read(ctx context.Context, stored Recording) error {
	var first, last market.Time
	for e, err := range stored.Read(ctx, d.Symbol, market.Minute1, d.hours.Start, d.hours.End) {
		if err != nil {
			return err
		}
		d.take(e)
		if !e.IsGap() && traded(&e.Bar) { // a flat one may be of a stall whose gap ends later
			first = cmp.Or(first, e.Start)
			last = e.End
		}
	}
	for e, err := range stored.Read(ctx, d.Symbol, market.Second1, d.hours.Start, d.hours.End) {
		if err != nil {
			return err
		}
		if !e.IsGap() && traded(&e.Bar) {
			d.seconds = append(d.seconds, sampleOf(&e.Bar))
		}
	}
	for _, m := range d.within(first, last) {
		m.watched = true
	}
	return nil
}

func (d *day) take(e series.Entry) {
	if e.IsGap() {
		for _, m := range d.within(e.Start, e.End-1) { // its end may have moved on by a millisecond
			m.excuse = Gap
		}
		return
	}
	for _, m := range d.within(e.Start, e.End) {
		m.ours = &e.Bar
		if m.excuse == "" {
			m.excuse = Cause((e.Flags & excusingFlags).String())
		}
	}
}
