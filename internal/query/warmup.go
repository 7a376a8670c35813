package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// reaches are how many intervals are searched for each bar that is wanted. The
// later ones are for instruments that trade only now and then.
var reaches = []int{2, 8, 32}

// pastHolidays is how much trading time is searched after a reply with no candle:
// a few sessions, since the last may be holidays that the calendar lacks.
const pastHolidays = 24 * time.Hour

// warmUp is one request for the last bars of a series. Each interval takes the
// first of these that there is: a final recorded bar, a final imported one, the
// venue's candle, and then the fuller of any other recorded and imported bars.
type warmUp struct {
	series.Recent // with Until set
	service       *Service
	schedule      *calendar.Schedule
	caches        []cache
	settled       market.Time // no later candle is used

	mark     series.Mark
	recorded []series.Entry
	imported []market.Bar // or downloaded
	untraded []span       // between two of those on one day

	// The daily bars that lack the official close.
	unofficial map[market.Bar]bool

	unanswered error // why the venue, which was needed, could not be asked
}

// run returns the last bars, and whether they are fewer than there should be.
func (w *warmUp) run(ctx context.Context) (entries []series.Entry, short bool, err error) {
	if err := w.readStored(ctx); err != nil {
		return w.recorded, true, err
	}
	entries, known := w.assemble(ctx)
	if adjusted := w.adjustedUntil(ctx, entries, known); adjusted != 0 {
		w.service.log.Info("the venue has adjusted its prices, as for a split, so history leaves out older stored bars",
			"symbol", w.Symbol, "tf", w.Timeframe, "until", adjusted.UTC())
		w.dropStored(adjusted)
		entries, known = w.assemble(ctx)
	}
	if w.unanswered != nil || len(w.caches) > 0 {
		entries = w.sinceLeap(entries, known)
	}
	return entries, w.unanswered != nil || countBars(entries) < w.Bars, cmp.Or(ctx.Err(), w.unanswered)
}

// assemble returns the last bars, and the candles that it had to choose from.
func (w *warmUp) assemble(ctx context.Context) (entries []series.Entry, known answer) {
	found := -1 // candles in the last reply
	fewest := 0 // intervals to search
	for _, reach := range reaches {
		window := sessionIntervals(w.schedule, w.Timeframe, w.settled, max(reach*w.Bars, fewest))
		if len(window) == 0 {
			return w.recorded, known
		}
		holes := w.holes(window)
		entries = w.fill(holes, answer{})
		from := window[0].start
		if countBars(entries) == w.Bars {
			from = max(from, entries[0].Start)
		}
		if needed := w.needCandles(holes, from); len(needed) > 0 && ctx.Err() == nil {
			var answered bool
			known, answered = w.ask(ctx, w.Timeframe, from, needed)
			entries = w.fill(holes, known)
			if !answered || len(known.candles) == found {
				break
			}
			found = len(known.candles)
			if found == 0 {
				fewest = int(pastHolidays / w.Timeframe.Duration())
			}
		}
		if countBars(entries) == w.Bars && entries[0].Start >= window[0].start {
			break
		}
	}
	return entries, known
}

// ask returns the candles from a moment on. Those of needed are among them, if a
// venue has any.
func (w *warmUp) ask(ctx context.Context, tf market.Timeframe, from market.Time, needed []span) (known answer, answered bool) {
	to, _ := w.schedule.Interval(tf, w.settled)
	r := request{key: key{symbol: w.Symbol, tf: tf}, span: span{start: from, end: to}, needed: needed}
	if tf == w.Timeframe {
		r.longer = w.longer()
	}
	known, err := w.service.findCandles(ctx, r, w.caches)
	if err != nil && !errors.Is(err, feed.ErrNoCandles) {
		w.unanswered = fmt.Errorf("%w: %w", ErrIncomplete, err)
	}
	return known, err == nil
}

// awaitCandle waits until an interval that has only just ended has settled, if
// none of it was watched. It would otherwise be in neither the past nor the live series.
func (w *warmUp) awaitCandle(ctx context.Context) {
	if w.service.venues == nil || w.Timeframe == market.Second1 {
		return
	}
	now := w.service.venues.now()
	_, ends := w.service.recorded().State(w.Symbol)
	for _, last := range sessionIntervals(w.schedule, w.Timeframe, min(now, w.Until), 1) {
		wait := last.end.Add(settleTime(w.Timeframe)).Sub(now)
		if wait > 0 && ends[market.Second1] <= last.start {
			select {
			case <-time.After(wait):
			case <-ctx.Done():
			}
		}
	}
}

// final reports whether the venue's candle could add nothing to a stored bar.
func (w *warmUp) final(b market.Bar) bool { return !b.Flags.Has(market.Partial) && !w.unofficial[b] }

// holes returns the intervals, of window and of the imported bars, for which the
// recording has no final word.
func (w *warmUp) holes(window []span) []span {
	var imported, unofficial []span
	for _, b := range w.imported {
		imported = append(imported, spanOf(b))
	}
	for _, e := range w.recorded {
		if w.unofficial[e.Bar] {
			unofficial = append(unofficial, spanOf(e.Bar))
		}
	}
	var watched span
	if len(w.recorded) > 0 {
		watched = span{start: w.recorded[0].Start, end: max(w.mark.Through, w.recorded[len(w.recorded)-1].End)}
	}
	return union(missing(union(window, imported), w.recorded, watched), unofficial)
}

// needCandles returns the holes from a moment on that no final imported bar fills.
func (w *warmUp) needCandles(holes []span, from market.Time) (needed []span) {
	filled := map[span]bool{}
	for _, b := range w.imported {
		filled[spanOf(b)] = w.final(b)
	}
	for _, h := range holes {
		if h.start >= from && !filled[h] {
			needed = append(needed, h)
		}
	}
	return needed
}

// fill returns the last bars of the recording, with imports and candles in its holes.
func (w *warmUp) fill(holes []span, known answer) []series.Entry {
	shutDays := known.onShutDays(w.schedule, w.Timeframe)
	if len(holes)+len(shutDays) == 0 {
		return w.recorded
	}
	recorded := map[span]market.Bar{}
	for _, e := range w.recorded {
		if !e.IsGap() {
			recorded[spanOf(e.Bar)] = e.Bar
		}
	}
	imported := map[span]market.Bar{}
	for _, b := range w.imported {
		imported[spanOf(b)] = b
	}
	// The venue may have traded on a day that the calendar calls shut.
	var unexpected []span
	for _, s := range shutDays {
		if b, ok := recorded[s]; !ok || !w.final(b) {
			unexpected = append(unexpected, s)
		}
	}

	p := patch{schedule: w.schedule}
	for _, h := range union(holes, unexpected) {
		own, isRecorded := recorded[h]
		stored, isImported := imported[h]
		candle, isCandle := known.candles[h]
		switch {
		case isImported && w.final(stored):
			p.put(stored)
		case isCandle && w.unofficial[own] && own.Close == candle.Close:
			p.mended = append(p.mended, h) // the recorded close is the official one after all
		case isCandle:
			p.put(candle)
		case isImported && (!isRecorded || own.Flags.Has(market.Partial) && !stored.Flags.Has(market.Partial)):
			p.put(stored)
		case !h.coveredBy(w.untraded):
			p.takeCandle(h, known)
		}
	}
	p.mended = union(p.mended, w.untraded)
	unrecorded := w.unrecorded(p.extent(), holes)
	return lastBars(p.apply(slices.Concat(w.recorded, unrecorded)), w.Bars)
}

// unrecorded returns gaps for the parts of patched that lie before and after the
// recording, which has no gaps of its own there.
func (w *warmUp) unrecorded(patched span, holes []span) (gaps []series.Entry) {
	add := func(start, end market.Time, reason market.GapReason) {
		if start < end {
			gaps = append(gaps, series.OfGap(market.Gap{Symbol: w.Symbol, Timeframe: w.Timeframe, Start: start, End: end, Reason: reason}))
		}
	}
	if patched == (span{}) {
		return nil
	}
	if len(w.recorded) == 0 {
		if len(holes) > 0 {
			patched.end = max(patched.end, holes[len(holes)-1].end)
		}
		add(patched.start, patched.end, market.GapUnsubscribed)
		return gaps
	}
	add(patched.start, w.recorded[0].Start, market.GapUnsubscribed)
	reason := market.GapRestart
	if w.mark.Released {
		reason = market.GapUnsubscribed
	}
	add(max(w.mark.Through, w.recorded[len(w.recorded)-1].End), patched.end, reason)
	return gaps
}
