package replay

import (
	"slices"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/hub"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// silentMax bounds the moments of a step that send nothing, since all are kept until
// it is confirmed.
const silentMax = 4096

// player feeds one connection's hub, a step at a time. A step is all that happened
// in one millisecond. One goroutine owns all of it.
type player struct {
	*source
	conn *server.Conn
	hub  *hub.Playback

	markers    bool // a subscription has asked for closed markers
	timeline   *timeline
	mustReplan bool // a request may have changed what is held
	over       bool // the last step has been sent

	shown map[market.Symbol]market.Time // the time as of which the client was given its prices before playing began

	// made[:playedMoments] have been played, and can be taken back until they are
	// confirmed. The rest come next.
	made          []*moment
	playedMoments int
	peeked        *moment // the next to play, if that has been worked out
	spare         []*moment
	savedAt       market.Time // the first step of the last answer, which the hub can go back to
}

func newPlayer(r *Recording, conn *server.Conn) *player {
	s := &source{Recording: r, ctx: conn.Context(), ahead: map[market.Symbol]market.Time{}, unheld: map[market.Symbol][]period{}}
	s.startAt(r.firstOpening(r.symbols))
	return &player{
		source: s, conn: conn, hub: hub.NewPlayback(conn, s.upstream(), s, s.now, r.Log),
		timeline: &timeline{}, shown: map[market.Symbol]market.Time{},
	}
}

func (p *player) close() { p.timeline.close() }

// answer carries out a request as of the last step.
func (p *player) answer(request wire.Message) {
	p.confirm()
	if sub, ok := request.(*wire.Sub); ok {
		p.markers = p.markers || sub.Closed
	}
	if !p.begun {
		p.chooseStart(request)
	}
	texts, _ := askedOf(request)
	for _, text := range texts {
		if symbol, err := market.ParseSymbol(text); err == nil {
			p.noteAhead(p.contractOf(symbol))
		}
	}
	p.hub.Answer(request)
	p.mustReplan = true
	p.peeked = nil
}

// confirm makes final what has been played.
func (p *player) confirm() {
	for _, m := range p.made[:p.playedMoments] {
		p.pass(m)
		p.spare = append(p.spare, m)
	}
	p.made = slices.Delete(p.made, 0, p.playedMoments)
	p.playedMoments = 0
}

// report publishes how far the confirmed steps have come.
func (p *player) report() {
	if !p.begun || len(p.timeline.held) == 0 {
		return
	}
	first := p.timeline.held[0].Symbol
	opening := p.opening(first)
	percent := 100 * (p.now - opening) / max(1, p.timeline.closing-opening)
	p.progress.Store(&Progress{Reached: p.now.UTC().In(p.Past.Schedule(first).Zone()), Percent: int(min(max(percent, 0), 100))})
}

// rewind takes back the steps of the last answer that come after a time.
func (p *player) rewind(at market.Time) {
	at = max(at, p.savedAt)
	played := p.made[:p.playedMoments]
	kept := slices.IndexFunc(played, func(m *moment) bool { return m.At > at })
	if kept < 0 {
		return
	}
	var again []*feed.Batch
	for _, m := range played[:kept] {
		if m.At > p.savedAt {
			again = append(again, &m.Batch)
		}
	}
	p.hub.Rewind(again)
	p.playedMoments = kept
	p.peeked = nil
	p.confirm()
}

// replan starts a new timeline if what is held has changed.
func (p *player) replan() (err error) {
	p.mustReplan = false
	old := p.timeline
	wanted := plan{held: p.hub.Held(), markers: p.markers}
	if wanted.equal(old.plan) {
		return nil
	}
	var late []series.Entry
	for _, m := range p.made {
		late = append(late, m.Entries...)
	}
	late = append(late, old.bars.waiting...)
	old.close()
	p.spare = append(p.spare, p.made...)
	p.made = p.made[:0]

	p.timeline, err = newTimeline(p.source, wanted, late)
	p.addFirstBooks(old.holding(feed.Books))
	return err
}

// addFirstBooks gives a new holder of a book the latest, as a venue would.
func (p *player) addFirstBooks(heldBefore []market.Symbol) {
	var books []market.Book
	for _, symbol := range p.timeline.holding(feed.Books) {
		if slices.Contains(heldBefore, symbol) {
			continue
		}
		if _, book := p.latest(symbol); book.Symbol != "" {
			books = append(books, book)
		}
	}
	if len(books) > 0 {
		p.made = append(p.made, &moment{Batch: feed.Batch{At: p.now, Books: books}, playhead: p.playhead, onTape: true})
	}
}

func (p *player) emptyMoment() *moment {
	last := len(p.spare) - 1
	if last < 0 {
		return &moment{}
	}
	m := p.spare[last]
	p.spare = p.spare[:last]
	m.Reset()
	*m = moment{Batch: m.Batch}
	return m
}

// upcoming returns the moment to play next, or nil at the end.
func (p *player) upcoming() (*moment, error) {
	if p.peeked != nil {
		return p.peeked, nil
	}
	if p.playedMoments == len(p.made) {
		m := p.emptyMoment()
		found, err := p.timeline.next(m)
		if !found || err != nil {
			return nil, err
		}
		p.made = append(p.made, m)
	}
	m := p.made[p.playedMoments]
	if marker := p.markerBefore(m); marker != nil {
		p.made = slices.Insert(p.made, p.playedMoments, marker)
		m = marker
	}
	p.peeked = m
	return m, nil
}

// markerBefore returns a moment for an interval that ends before m and had no entry.
func (p *player) markerBefore(m *moment) *moment {
	if !p.markers {
		return nil
	}
	limit := min(m.At, m.horizon) - 1
	before := p.playhead
	if p.playedMoments > 0 {
		before = p.made[p.playedMoments-1].playhead
	}
	if m.onTape { // the tape has the progress of its own time, however far behind that is
		if m.At.Sub(before.taped) <= tapeSilence {
			return nil
		}
		limit = min(limit, m.At.Add(-tapeSilence))
	}
	for _, w := range m.Progress.Waiting {
		limit = min(limit, w.Through)
	}
	end, due := p.hub.NextMarker(limit)
	if !due || end <= before.horizon {
		return nil
	}
	marker := p.emptyMoment()
	marker.playhead = before
	marker.now = max(before.now, end)
	marker.horizon = end
	marker.At = marker.now
	marker.Progress = series.Progress{Horizon: end, Absences: m.Progress.Absences}
	return marker
}

// outcome is what came of a step.
type outcome struct {
	sent bool // anything to the client
	more bool // is left to play
}

// step plays until the client has been sent something, or for silentMax moments,
// and then to the end of that millisecond.
func (p *player) step() (o outcome, err error) {
	if p.mustReplan {
		if err := p.replan(); err != nil {
			return o, err
		}
	}
	for n := 0; ; n++ {
		m, err := p.upcoming()
		if m == nil {
			return o, err
		}
		if (o.sent || n >= silentMax) && m.At > p.hub.Now() {
			o.more = true
			return o, nil
		}
		p.playedMoments++
		p.peeked = nil
		sent, err := p.hub.Play(&m.Batch)
		if err != nil {
			return o, err
		}
		marked := m.lost.End != 0 && p.hub.Unrecorded(m.lost.Start, m.lost.End)
		o.sent = o.sent || sent || marked
	}
}
