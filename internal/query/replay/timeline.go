package replay

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/hub"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// tapeSilence is how long the tape may have nothing before it is taken to have
// stopped. A gateway puts its progress there every second.
const tapeSilence = 5 * time.Second

// moment is one batch of a playback.
type moment struct {
	feed.Batch
	playhead            // once it has been played
	onTape   bool       // it is a batch as the gateway sent it
	lost     store.Loss // what the tape lacks from here on, if End is not 0
}

// plan is what a connection wants played.
type plan struct {
	held    []hub.Held
	markers bool // the bars that an outage withheld are then as late as they were live
}

func (p plan) equal(other plan) bool {
	return p.markers == other.markers && slices.EqualFunc(p.held, other.held, func(a, b hub.Held) bool {
		return a.Symbol == b.Symbol && a.Channels == b.Channels && slices.Equal(a.Timeframes, b.Timeframes)
	})
}

// holding returns the symbols of which any of the channels is held.
func (p plan) holding(channels feed.Channels) (symbols []market.Symbol) {
	for _, h := range p.held {
		if h.Channels&channels != 0 {
			symbols = append(symbols, h.Symbol)
		}
	}
	return symbols
}

func (p plan) holds(id seriesID) bool {
	i, found := slices.BinarySearchFunc(p.held, id.symbol, func(h hub.Held, s market.Symbol) int { return cmp.Compare(h.Symbol, s) })
	return found && slices.Contains(p.held[i].Timeframes, id.tf)
}

// timeline makes the moments of a plan. Bars alone are played by their ends. With
// the tape, each is played where the gateway sent it, and by its end only if the
// tape has no place for it.
type timeline struct {
	plan
	playhead // after the last moment that was made
	bars     backlog
	tape     *tapeReader      // nil if only bars are held
	absences []series.Absence // that are in no moment yet, in order of From
	closing  market.Time      // of the symbol that was watched longest
}

// newTimeline goes on from the source's playhead. late are entries from before it
// that an earlier timeline had yet to play.
func newTimeline(s *source, p plan, late []series.Entry) (*timeline, error) {
	t := &timeline{plan: p, playhead: s.playhead, bars: backlog{tracks: map[market.Symbol]*track{}}}
	useTape := len(p.holding(^feed.Bars)) > 0
	var symbolsOf [series.Timeframes][]market.Symbol
	for _, h := range p.held {
		track := &track{after: s.played(h.Symbol), until: s.periods[h.Symbol].to, market: s.MarketOf(h.Symbol)}
		t.bars.tracks[h.Symbol] = track
		t.closing = max(t.closing, s.closing(h.Symbol))
		for _, tf := range h.Timeframes {
			symbolsOf[tf] = append(symbolsOf[tf], h.Symbol)
		}
		if !p.markers && !useTape {
			continue
		}
		absences, err := s.Absences(s.ctx, h.Symbol, track.after.Add(-time.Minute), track.until)
		if err != nil {
			return t, err
		}
		for _, a := range absences {
			t.absences = append(t.absences, a)
			t.closing = max(t.closing, min(a.Until, track.until))
		}
		track.withheld = slices.DeleteFunc(absences, func(a series.Absence) bool { return !a.Withheld })
	}
	slices.SortStableFunc(t.absences, func(a, b series.Absence) int { return cmp.Compare(a.From, b.From) })

	for i := range late {
		if e := &late[i]; p.holds(seriesOf(e)) && e.End <= s.played(e.Symbol) {
			t.bars.add(e, t.bars.tracks[e.Symbol])
		}
	}
	for tf, symbols := range symbolsOf {
		if len(symbols) > 0 {
			t.bars.addScan(s.ctx, s.Recording, market.Timeframe(tf), symbols)
		}
	}
	if useTape {
		t.tape = newTapeReader(s, t)
	}
	return t, nil
}

func (t *timeline) close() {
	t.bars.close()
	if t.tape != nil {
		t.tape.stop()
	}
}

// next fills m, which is empty, with the next moment, and reports whether there was one.
func (t *timeline) next(m *moment) (bool, error) {
	due := t.bars.nextDue()
	switch {
	case t.tape != nil && t.tape.comesBefore(due, t.taped):
		t.fromTape(m)
	case due != store.Forever:
		t.byEnd(m, due)
	case t.horizon < t.closing: // the last intervals had no trade, and still have markers
		t.now = max(t.now, t.closing)
		t.horizon = t.closing
		m.Progress.Horizon = t.horizon
	default:
		return false, t.err()
	}
	m.playhead = t.playhead
	m.At = t.now
	m.Progress.Absences = t.takeAbsences(m.Progress)
	return true, t.err()
}

// takeAbsences returns those that have begun by the horizon. That of a symbol which
// is being waited for was not yet known to be one.
func (t *timeline) takeAbsences(p series.Progress) (known []series.Absence) {
	var later []series.Absence
	for len(t.absences) > 0 && t.absences[0].From < p.Horizon {
		a := t.absences[0]
		t.absences = t.absences[1:]
		if slices.ContainsFunc(p.Waiting, func(w series.Wait) bool { return w.Symbol == a.Symbol && w.Through <= a.From }) {
			later = append(later, a)
		} else {
			known = append(known, a)
		}
	}
	if later != nil {
		t.absences = append(later, t.absences...)
	}
	return known
}

func (t *timeline) err() error {
	if t.tape != nil && t.tape.err != nil {
		return t.tape.err
	}
	return t.bars.err
}

// byEnd makes the moment of the entries that are due at one time.
func (t *timeline) byEnd(m *moment, due market.Time) {
	m.Entries = t.bars.takeDue(m.Entries, due)
	first := &m.Entries[0]
	if t.tape != nil && !first.IsGap() && due > max(t.marked, t.taped.Add(tapeSilence)) {
		m.lost = store.Loss{Start: t.now, End: max(due, min(t.tape.nextAt(), t.closing))}
		t.marked = m.lost.End
	}
	t.now = max(t.now, due)
	if due <= t.closing || !first.Flags.Has(market.Partial) { // else it was cut short when the gateway stopped
		t.horizon = max(t.horizon, due)
	}
	m.Progress.Horizon = t.horizon
}

// fromTape makes the moment of the tape's next batch.
func (t *timeline) fromTape(m *moment) {
	taped := t.tape.next
	defer t.tape.advance()
	t.now = max(t.now, taped.At)
	if t.tape.isOurs() {
		t.taped = taped.At
	}
	if taped.Lost.End != 0 {
		if taped.Lost.End > t.marked {
			m.lost = taped.Lost
			t.marked = taped.Lost.End
		}
		return
	}
	m.onTape = true
	t.tape.copyTo(&m.Batch)
	var progress series.Progress
	if taped.Progress.Horizon != 0 && t.tape.isOurs() {
		progress = t.tape.progress(t.horizon)
		t.horizon = progress.Horizon
		m.Progress = progress
	}
	m.Progress.Ahead = slices.Clone(taped.Progress.Ahead)
	if len(taped.Places) > 0 || progress.Horizon != 0 {
		m.Entries = t.placed(m.Entries, taped.Places, progress)
	}
}

type seriesID struct {
	symbol market.Symbol
	tf     market.Timeframe
}

func seriesOf(e *series.Entry) seriesID { return seriesID{symbol: e.Symbol, tf: e.Timeframe} }

// placed appends the entries that went out at the given places, and the bars with no
// place, such as imported ones, that the progress has passed.
func (t *timeline) placed(entries []series.Entry, places []store.Place, progress series.Progress) []series.Entry {
	order := map[store.Place]int{} // from 1
	through := map[seriesID]market.Time{}
	for i, place := range places {
		if id := (seriesID{symbol: place.Symbol, tf: place.Timeframe}); t.holds(id) {
			t.bars.readThrough(place.End)
			order[place] = i + 1
			through[id] = place.End
		}
	}

	t.bars.readThrough(progress.Horizon)
	waits := map[market.Symbol]market.Time{}
	for _, w := range progress.Waiting {
		waits[w.Symbol] = w.Through
	}
	for i := range t.bars.waiting {
		e := &t.bars.waiting[i]
		complete, isWaiting := waits[e.Symbol]
		if !isWaiting {
			complete = progress.Horizon
		}
		if id := seriesOf(e); !e.IsGap() && t.bars.due[i] <= complete {
			through[id] = max(through[id], e.End)
		}
	}

	entries = t.bars.take(entries, func(e *series.Entry, _ market.Time) bool { return e.End <= through[seriesOf(e)] })
	inSentOrder(entries, order)
	return entries
}

// inSentOrder sorts entries, which are in order of end, by their places. One that
// has none goes with the next of its series, or else last.
func inSentOrder(entries []series.Entry, order map[store.Place]int) {
	placeOf := func(e series.Entry) store.Place {
		return store.Place{Symbol: e.Symbol, Timeframe: e.Timeframe, End: e.End}
	}
	next := map[seriesID]int{}
	for _, e := range slices.Backward(entries) {
		key := seriesOf(&e)
		next[key] = cmp.Or(order[placeOf(e)], next[key], math.MaxInt)
		order[placeOf(e)] = next[key]
	}
	slices.SortStableFunc(entries, func(a, b series.Entry) int { return cmp.Compare(order[placeOf(a)], order[placeOf(b)]) })
}
