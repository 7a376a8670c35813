package hub

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

const (
	progressPoll = 20 * time.Millisecond

	// quietResumeMax is how far back a resume has quiet intervals marked. One from
	// earlier, such as from 0, has them marked from its first bar or gap.
	quietResumeMax = 7 * 24 * time.Hour
)

// pastMarkers puts a subscription's markers among the entries of its catch-up,
// on whose goroutine it runs. It then hands them over to the live ones.
type pastMarkers struct {
	intervals
	catchUp *catchUp
	tracks  map[seriesKey]*track
	watch   *watch // as of the round

	absencesRead bool
	coming       []series.Absence // those that begin after the last marker, earliest first
	current      []series.Absence
}

func newPastMarkers(u *catchUp) *pastMarkers {
	u.owner.markers.catchingUp = true
	p := &pastMarkers{intervals: intervals{sessionOnly: u.sessionOnly}, catchUp: u, tracks: map[seriesKey]*track{}}
	for _, t := range u.tracks {
		p.tracks[seriesKey{symbol: t.symbol.name, tf: t.tf}] = t
	}
	return p
}

// look brings watch up to date. Only the hub's owner calls it.
func (p *pastMarkers) look() {
	members := map[*symbol]topics{}
	for _, t := range p.tracks {
		if !t.cancelled.Load() {
			members[t.symbol] |= 1 << t.tf
		}
	}
	p.watch = watchOf(members)
}

// awaitProgress waits until the symbols are complete up to about the present. A
// symbol that has just been wanted may first publish bars that a restart left open.
func (p *pastMarkers) awaitProgress(ctx context.Context) {
	var present market.Time
	for ctx.Err() == nil {
		p.catchUp.hub.locked(p.look)
		present = min(cmp.Or(present, never), p.watch.horizon)
		if p.watch.timeframes == 0 || present != 0 && p.watch.complete >= present {
			p.begin(present)
			return
		}
		select {
		case <-time.After(progressPoll):
		case <-ctx.Done():
		}
	}
}

// begin settles where each timeframe's markers start: at the earliest point of
// resuming, or else at the present. Its first entry may bring that forward.
func (p *pastMarkers) begin(present market.Time) {
	resume := never
	for _, t := range p.tracks {
		if t.resumes {
			resume = min(resume, t.after)
		}
	}
	if resume > present.Add(horizonSlack) {
		resume = present
	}
	for tf := range p.timeframes {
		of := &p.timeframes[tf]
		of.quietAfter = present
		if resume >= present.Add(-quietResumeMax) {
			of.quietAfter = resume
		}
		if p.catchUp.history == 0 {
			of.skipThrough = resume
		}
	}
}

// beginRound returns the time through which the round sends markers. Only the hub's owner calls it.
func (p *pastMarkers) beginRound() market.Time {
	p.look()
	for _, t := range p.tracks {
		p.coming = append(p.coming, t.symbol.absences...)
	}
	return p.watch.complete
}

// readAbsences adds the recorded absences to those that the hub had at hand.
func (p *pastMarkers) readAbsences(ctx context.Context) {
	if !p.absencesRead {
		p.absencesRead = true
		p.readRecorded(ctx)
	}
	slices.SortFunc(p.coming, func(a, b series.Absence) int { return cmp.Compare(a.From, b.From) })
}

func (p *pastMarkers) readRecorded(ctx context.Context) {
	from := p.watch.complete
	oneOfEach := map[*symbol]*track{}
	for _, t := range p.catchUp.tracks {
		from = min(from, p.timeframes[t.tf].quietAfter)
		if t.fill(ctx) {
			from = min(from, t.ahead[0].Start)
		}
		oneOfEach[t.symbol] = t
	}
	for s, t := range oneOfEach {
		absences, err := t.past.Absences(ctx, s.name, from, p.watch.complete)
		if remote, ok := s.upstream.Source.(Remote); ok && err == nil {
			err = remote.FetchDays(ctx, s.name, from, p.watch.complete)
		}
		t.noteFailure(ctx, err)
		p.coming = append(p.coming, absences...)
	}
}

// sendBefore sends the markers that come before an entry.
func (p *pastMarkers) sendBefore(ctx context.Context, e *series.Entry) {
	of := &p.timeframes[e.Timeframe]
	of.quietAfter = min(of.quietAfter, e.Start)
	p.noteBar(e)
	p.sendThrough(ctx, e.End-1)
}

func (p *pastMarkers) sendThrough(ctx context.Context, limit market.Time) {
	u := p.catchUp
	for tf, end := range p.closeThrough(p.watch, min(limit, p.watch.complete)) {
		u.chunk = wire.AppendClosed(u.chunk, &wire.Closed{ID: u.owner.id, Timeframe: tf, End: end, Missing: p.missing(tf, end), Past: true})
		u.flushIfLarge()
		if ctx.Err() != nil {
			return
		}
	}
}

// missing lists the symbols that were absent at end, unless a candle has stood in.
func (p *pastMarkers) missing(tf market.Timeframe, end market.Time) (names []market.Symbol) {
	for len(p.coming) > 0 && p.coming[0].From < end {
		p.current = append(p.current, p.coming[0])
		p.coming = p.coming[1:]
	}
	p.current = slices.DeleteFunc(p.current, func(a series.Absence) bool { return a.Until < end })
	for _, a := range p.current {
		if t := p.tracks[seriesKey{symbol: a.Symbol, tf: tf}]; t != nil && t.backfilled != end {
			names = append(names, a.Symbol)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// handOver has the live markers carry on from these. Only the hub's owner calls it.
func (p *pastMarkers) handOver() {
	live := p.catchUp.owner.markers
	live.catchingUp = false
	if p.through == 0 { // every symbol was released first
		return
	}
	for tf := range series.Timeframes {
		for _, end := range live.timeframes[tf].barEnds {
			p.noteEnd(tf, end)
		}
	}
	live.intervals = p.intervals
	live.asked = 0
}
