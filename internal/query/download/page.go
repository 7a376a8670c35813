package download

import (
	"context"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/store/importer"
	"github.com/tickmux/tickmux/market"
)

const (
	day = 24 * time.Hour

	// settleTime is how long after the close a day's candles are taken as whole.
	settleTime = 5 * time.Minute

	// lateMax is how long a broker may take to publish a day. Until then, the days
	// after its last candle are asked for again.
	lateMax = 7 * day

	// adjustedMin is the change in a stored day's prices that is no mere correction.
	adjustedMin = 0.02
)

// page is the whole days that one call brings.
type page struct {
	*task
	span
}

// pageLength leaves room for a session on each side in one call to any broker.
func pageLength(tf market.Timeframe) time.Duration {
	switch {
	case tf < market.Minute1:
		return 7 * day
	case tf < market.Day1:
		return 49 * day
	default:
		return 350 * day
	}
}

// plan returns the pages that hold the days which a task lacks.
func (j *job) plan(t *task) (pages []page) {
	now := market.TimeOf(time.Now())
	last := t.schedule.Day(min(t.Until, now) - 1)
	if last.Close.Add(settleTime) > now {
		t.Pending = !last.Closed
		last.End = last.Start
	}
	t.days = span{From: t.schedule.Day(t.After).Start, To: last.End}
	for d := t.schedule.Day(t.days.From); d.End <= t.days.To; d = t.schedule.Day(d.End) {
		switch n := len(pages); {
		case j.has(t, d):
		case n > 0 && d.End.Sub(pages[n-1].From) <= pageLength(t.Timeframe):
			pages[n-1].To = d.End
		default:
			pages = append(pages, page{task: t, span: span{From: d.Start, To: d.End}})
		}
	}
	return pages
}

func (j *job) has(t *task, d calendar.Day) bool {
	return !j.Replace && j.asked[t.Symbol][t.Timeframe].holds(d.Start)
}

// reach widens a page by the session before it, whose candles show that a late first
// trade is not just the end of what the broker keeps, and by the next one if that is
// stored. Stored sessions show whether the broker has adjusted its prices since.
func (j *job) reach(p page) span {
	before := p.schedule.Day(p.From - 1)
	for before.Closed && p.From.Sub(before.Start) < lateMax {
		before = p.schedule.Day(before.Start - 1)
	}
	if after := p.schedule.Day(p.schedule.NextOpen(p.To)); j.asked[p.Symbol][p.Timeframe].holds(after.Start) {
		return span{From: before.Start, To: after.End}
	}
	return span{From: before.Start, To: p.To}
}

// take stages the page's days of a reply, and notes them in the ledger.
func (j *job) take(ctx context.Context, p page, reply []series.Entry) error {
	reach := j.reach(p)
	for d := p.schedule.Day(reach.From); d.End <= reach.To; d = p.schedule.Day(d.End) {
		candles := ofDay(reply, d)
		p.hasOlder = p.hasOlder || len(reply) > 0 && reply[0].Start < d.Start
		var err error
		switch {
		case len(candles) == 0:
		case d.Start < p.From || d.Start >= p.To || j.has(p.task, d):
			err = j.noticeAdjustment(ctx, p.task, d, candles[len(candles)-1])
		default:
			err = j.stageDay(ctx, p.task, d, candles)
		}
		if err != nil {
			return err
		}
	}
	j.asked.add(p.Symbol, p.Timeframe, span{From: p.From, To: min(p.To, finalUntil(p.schedule, reply))})
	return nil
}

// finalUntil returns the end of the days to which a reply leaves nothing to add.
func finalUntil(schedule *calendar.Schedule, reply []series.Entry) market.Time {
	now := market.TimeOf(time.Now())
	final := schedule.Day(now.Add(-lateMax)).Start
	if len(reply) > 0 {
		end := reply[len(reply)-1].End
		last := schedule.Day(end - 1)
		final = max(final, last.Start)
		if end >= last.Close && last.End <= now {
			final = max(final, last.End)
		}
	}
	return final
}

// ofDay returns a day's candles, and the parts of gaps that lie in its hours.
func ofDay(reply []series.Entry, d calendar.Day) (entries []series.Entry) {
	first, _ := slices.BinarySearchFunc(reply, d.Start+1, func(e series.Entry, t market.Time) int { return int(e.End - t) })
	for _, e := range reply[first:] {
		switch {
		case e.Start >= d.End:
			return entries
		case e.IsGap():
			e.Start = max(e.Start, d.Open)
			e.End = min(e.End, d.Close)
			if d.NextOpen(e.Start) >= e.End {
				continue
			}
		case d.Closed || e.Timeframe != market.Day1 && !d.InSession(e.Start):
			e.Flags |= market.OffSession
		}
		entries = append(entries, e)
	}
	return entries
}

// stageDay stages a day's candles and the longer bars that they make. Unless the
// broker has older ones, it may keep only the end of the day.
func (j *job) stageDay(ctx context.Context, t *task, d calendar.Day, candles []series.Entry) error {
	for _, e := range candles {
		if e.IsGap() {
			t.Bad++
		} else {
			t.Fetched++
		}
	}
	cutShort := !t.hasOlder && !d.Closed && candles[0].Start > d.Open
	if cutShort {
		unknown := market.Gap{Symbol: t.Symbol, Timeframe: t.Timeframe, Start: d.Open, End: candles[0].Start, Reason: market.GapUnsubscribed}
		candles = slices.Insert(candles, 0, series.OfGap(unknown))
	}
	all := importer.RollUp(candles, d, d.Start, d.End)
	// The broker's own daily candle has the official close, and a day's bar ends at midnight.
	hasOwnDaily := j.asked[t.Symbol][market.Day1].holds(d.Start)
	if t.Timeframe != market.Day1 && (hasOwnDaily || d.End > market.TimeOf(time.Now())) {
		all[market.Day1] = nil
	}

	if from, to := j.tx.Stored().Span(t.Symbol); !cutShort && from < d.End && d.Start < to {
		var untouched []market.Timeframe
		for tf := range series.Timeframes {
			if all[tf] == nil {
				untouched = append(untouched, tf)
			}
		}
		j.tx.Replace(t.Symbol, d.Start, d.End, untouched...)
	}
	return j.tx.Append(ctx, slices.Concat(all[:]...))
}

// noticeAdjustment compares a candle with the stored one, if there is one.
func (j *job) noticeAdjustment(ctx context.Context, t *task, d calendar.Day, fresh series.Entry) error {
	if j.Replace && t.days.From <= d.Start && d.End <= t.days.To {
		return nil // another page replaces it
	}
	for old, err := range j.tx.Stored().Read(ctx, t.Symbol, t.Timeframe, fresh.End-1, fresh.End) {
		if err != nil {
			return err
		}
		change := old.Close.Sub(fresh.Close).Abs().Float64()
		if !old.IsGap() && !fresh.IsGap() && change > adjustedMin*old.Close.Abs().Float64() {
			t.Adjusted = d.Start
		}
	}
	return nil
}
