package importer

import (
	"cmp"
	"slices"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// rollUp returns every timeframe of a symbol's day, given its 1-second entries.
func rollUp(seconds []series.Entry, day calendar.Day) [series.Timeframes][]series.Entry {
	return RollUp(seconds, day, seconds[0].Start, seconds[len(seconds)-1].End)
}

// RollUp returns a day's entries of one timeframe, and those of each longer one that
// they fit into. They account for the time from first to last.
func RollUp(parts []series.Entry, day calendar.Day, first, last market.Time) (all [series.Timeframes][]series.Entry) {
	shortest := parts[0].Timeframe
	all[shortest] = parts
	gaps := slices.DeleteFunc(slices.Clone(parts), func(e series.Entry) bool { return !e.IsGap() })
	for tf := shortest + 1; tf < series.Timeframes; tf++ {
		if tf.Duration()%shortest.Duration() != 0 {
			continue
		}
		entries := longerBars(parts, tf, day)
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

// longerBars returns the bars of a timeframe, given a day's entries of a shorter one.
func longerBars(parts []series.Entry, tf market.Timeframe, day calendar.Day) (longer []series.Entry) {
	for _, part := range parts {
		switch n := len(longer); {
		case part.IsGap():
		case n > 0 && part.End <= longer[n-1].End:
			extend(&longer[n-1].Bar, &part.Bar)
		default:
			part.Timeframe = tf
			part.Start, part.End = day.Interval(tf, part.Start)
			longer = append(longer, part)
		}
	}
	return longer
}

// extend adds a part to a bar. The bar is flat, or off session, only if all of
// its parts are, and takes its prices from those that are not flat.
func extend(bar, part *market.Bar) {
	const ofAll = market.Flat | market.OffSession
	if part.OpenInterest.Known() {
		bar.OpenInterest = part.OpenInterest
	}
	if !part.Flags.Has(market.Flat) {
		if bar.Flags.Has(market.Flat) {
			bar.Open = part.Open
			bar.High = part.High
			bar.Low = part.Low
		}
		stretch(bar, part)
		bar.Close = part.Close
		bar.Volume = bar.Volume.Add(part.Volume)
	}
	bar.Flags = (bar.Flags|part.Flags)&^ofAll | bar.Flags&part.Flags&ofAll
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
