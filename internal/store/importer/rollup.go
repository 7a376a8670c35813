package importer

import (
	"cmp"
	"slices"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// rollUp returns every timeframe of a symbol's day, given its 1-second entries.
func rollUp(seconds []series.Entry, day calendar.Day) (all [series.Timeframes][]series.Entry) {
	all[market.Second1] = seconds
	gaps := slices.DeleteFunc(slices.Clone(seconds), func(e series.Entry) bool { return !e.IsGap() })
	first, last := seconds[0].Start, seconds[len(seconds)-1].End
	for tf := market.Second5; tf < series.Timeframes; tf++ {
		entries := longerBars(seconds, tf, day)
		for i := range entries {
			from, to := entries[i].Start, entries[i].End
			if tf == market.Day1 && !day.Closed {
				from = day.Open
				to = day.Close
				entries[i].Flags &^= market.Partial
			}
			if from < first || to > last || slices.ContainsFunc(gaps, func(g series.Entry) bool { return g.Start < to && g.End > from }) {
				entries[i].Flags |= market.Partial
			}
		}
		for _, gap := range gaps {
			gap.Timeframe = tf
			entries = append(entries, gap)
		}
		slices.SortStableFunc(entries, func(a, b series.Entry) int { return cmp.Compare(a.End, b.End) })
		for i := 1; i < len(entries); i++ {
			entries[i].End = max(entries[i].End, entries[i-1].End+1) // a gap may not end with a bar
		}
		all[tf] = entries
	}
	return all
}

func longerBars(seconds []series.Entry, tf market.Timeframe, day calendar.Day) (longer []series.Entry) {
	for _, second := range seconds {
		switch n := len(longer); {
		case second.IsGap():
		case n > 0 && second.End <= longer[n-1].End:
			extend(&longer[n-1].Bar, &second.Bar)
		default:
			second.Timeframe = tf
			second.Start, second.End = day.Interval(tf, second.Start)
			longer = append(longer, second)
		}
	}
	return longer
}

// extend adds a second to a bar. The bar is flat, or off session, only if all of
// its seconds are, and takes its prices from those that are not flat.
func extend(bar, second *market.Bar) {
	const ofAll = market.Flat | market.OffSession
	if second.OpenInterest.Known() {
		bar.OpenInterest = second.OpenInterest
	}
	if !second.Flags.Has(market.Flat) {
		if bar.Flags.Has(market.Flat) {
			bar.Open = second.Open
			bar.High = second.High
			bar.Low = second.Low
		}
		stretch(bar, second)
		bar.Close = second.Close
		bar.Volume = bar.Volume.Add(second.Volume)
	}
	bar.Flags = (bar.Flags|second.Flags)&^ofAll | bar.Flags&second.Flags&ofAll
}

func stretch(bar, other *market.Bar) {
	if bar.High.Less(other.High) {
		bar.High = other.High
	}
	if other.Low.Less(bar.Low) {
		bar.Low = other.Low
	}
}

// takeDayRange gives a day's rolled-up bar the high, the low and perhaps the open
// of the one that was built from ticks, which may show in no second.
func takeDayRange(rolledUp, fromTicks []series.Entry, withOpen bool) {
	isBar := func(e series.Entry) bool { return !e.IsGap() }
	i, j := slices.IndexFunc(rolledUp, isBar), slices.IndexFunc(fromTicks, isBar)
	if i < 0 || j < 0 {
		return
	}
	stretch(&rolledUp[i].Bar, &fromTicks[j].Bar)
	if withOpen {
		rolledUp[i].Open = fromTicks[j].Open
	}
}
