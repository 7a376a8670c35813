package hub

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/feed/tally"
	"github.com/tickmux/tickmux/market"
)

// inbox holds what a source delivered while the hub was busy: up to limit of
// each kind of message. Past that the oldest are dropped and counted. The bars among
// them become a gap, and those who hold the ticks or trades are told.
type inbox struct {
	limit int
	taken mail // the last mail, whose memory is used again; the hub's owner guards it

	mu      sync.Mutex
	filled  bool
	dropped uint64
	mail
}

type mail struct {
	entries lane[series.Entry]
	marks   lane[series.Mark]
	quotes  lane[market.Quote]
	trades  lane[market.Trade]
	books   lane[market.Book]

	lastTurn turn
	through  market.Time
	progress series.Progress
	statuses [][]feed.Status
	drops    []loss
	lacking  map[market.Symbol]bool

	// What stands for the entries and marks that were dropped.
	holes    []*hole
	holeOf   map[seriesKey]*hole
	oldMarks map[market.Symbol]oldMark

	batch feed.Batch // scratch
}

type loss struct {
	symbol   market.Symbol
	channels feed.Channels
	why      feed.Refusal
}

type oldMark struct {
	series.Mark
	turn turn
}

// batches yields one for each turn, so that the recording shows who fed what. The
// last has the promises, which hold only once all are out.
func (m *mail) batches() iter.Seq[*feed.Batch] {
	return func(yield func(*feed.Batch) bool) {
		for last := false; !last; {
			t := m.nextTurn()
			m.batch = feed.Batch{
				Venue: t.venue, Entries: m.entries.pop(t), Marks: m.marks.pop(t),
				Quotes: m.quotes.pop(t), Trades: m.trades.pop(t), Books: m.books.pop(t),
			}
			m.batch.Lacking = slices.Collect(maps.Keys(m.lacking))
			m.lacking = nil
			last = t == m.lastTurn
			if last {
				m.batch.Through = m.through
				m.batch.Progress = m.progress
			}
			if !yield(&m.batch) {
				return
			}
		}
	}
}

func (m *mail) nextTurn() turn {
	t := m.entries.earlier(m.lastTurn)
	t = m.marks.earlier(t)
	t = m.quotes.earlier(t)
	t = m.trades.earlier(t)
	return m.books.earlier(t)
}

func (in *inbox) isEmpty() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return !in.filled
}

func (in *inbox) overflow() uint64 {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.dropped
}

func (in *inbox) add(b *feed.Batch) {
	if b.Venue != in.lastTurn.venue {
		in.lastTurn = turn{number: in.lastTurn.number + 1, venue: b.Venue}
	}
	in.entries.add(in.lastTurn, b.Entries...)
	in.marks.add(in.lastTurn, b.Marks...)
	in.quotes.add(in.lastTurn, b.Quotes...)
	in.trades.add(in.lastTurn, b.Trades...)
	in.books.add(in.lastTurn, b.Books...)
	in.through = max(in.through, b.Through)
	in.addProgress(&b.Progress)
	for _, symbol := range b.Lacking {
		in.lack(symbol)
	}

	in.marks.trim(in.limit, in.keepOldMark)
	in.dropped += in.entries.trim(in.limit, in.widenHole)
	in.dropped += in.quotes.trim(in.limit, func(q *market.Quote, _ turn) { in.lack(q.Symbol) })
	in.dropped += in.trades.trim(in.limit, func(t *market.Trade, _ turn) { in.lack(t.Symbol) })
	in.dropped += in.books.trim(in.limit, nil)
}

// addProgress keeps the newest of each list, which later reports repeat or make needless.
func (in *inbox) addProgress(p *series.Progress) {
	to := &in.progress
	to.Ahead = newest(append(to.Ahead, p.Ahead...), in.limit)
	to.Absences = newest(append(to.Absences, p.Absences...), in.limit)
	if p.Horizon != 0 {
		to.Horizon = p.Horizon
		to.Waiting = slices.Clone(p.Waiting)
	}
}

func newest[T any](list []T, n int) []T { return list[max(len(list)-n, 0):] }

// keepNewest cuts a list to the inbox's limit, and counts what that drops.
func keepNewest[T any](in *inbox, list []T) []T {
	kept := newest(list, in.limit)
	in.dropped += uint64(len(list) - len(kept))
	return kept
}

func (in *inbox) lack(symbol market.Symbol) {
	if in.lacking == nil {
		in.lacking = map[market.Symbol]bool{}
	}
	in.lacking[symbol] = true
}

func (in *inbox) keepOldMark(m *series.Mark, t turn) {
	if in.oldMarks == nil {
		in.oldMarks = map[market.Symbol]oldMark{}
	}
	in.oldMarks[m.Symbol] = oldMark{Mark: *m, turn: t}
}

func (in *inbox) widenHole(e *series.Entry, t turn) {
	h := in.holeOf[keyOf(e)]
	if h == nil {
		h = &hole{Hole: tally.NewHole(holeBarsKept), key: keyOf(e)}
		in.holes = append(in.holes, h)
		if in.holeOf == nil {
			in.holeOf = map[seriesKey]*hole{}
		}
		in.holeOf[keyOf(e)] = h
	}
	h.Add(e)
	h.turn = t
}

// take returns nil if the inbox is empty. Its mail is valid until the next take.
func (in *inbox) take() *mail {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.filled {
		return nil
	}
	taken := &in.taken
	empty := mail{
		entries: taken.entries.emptied(), marks: taken.marks.emptied(),
		quotes: taken.quotes.emptied(), trades: taken.trades.emptied(), books: taken.books.emptied(),
	}
	*taken = in.mail
	in.mail = empty
	in.filled = false
	if taken.oldMarks != nil {
		taken.restoreOldMarks()
	}
	return taken
}

// restoreOldMarks puts each symbol's last dropped mark back before the others.
func (m *mail) restoreOldMarks() {
	var all lane[series.Mark]
	byTurn := func(a, b oldMark) int { return cmp.Compare(a.turn.number, b.turn.number) }
	for _, old := range slices.SortedFunc(maps.Values(m.oldMarks), byTurn) {
		all.add(old.turn, old.Mark)
	}
	for i, mark := range m.marks.messages {
		all.add(m.marks.turns[i], mark)
	}
	m.marks = all
}
