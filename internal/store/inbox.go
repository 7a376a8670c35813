package store

import (
	"cmp"
	"iter"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/feed/wake"
	"github.com/tickmux/tickmux/market"
)

// inboxMax bounds the values that have only been copied. It has room for 5,000
// symbols to close every timeframe at once. Past it, whoever appends packs them,
// which takes longer but still does not wait for the disk.
const inboxMax = 70_000

// inbox is what has been appended since anyone last looked. Copying is all that
// recording adds to the live feed's path.
type inbox struct {
	entries  []series.Entry
	marks    []series.Mark
	absences []series.Absence

	// These are only for the tape.
	batches []sentBatch
	trades  []market.Trade
	quotes  []market.Quote
	books   []market.Book
	waits   []series.Wait // those behind the horizon, then those ahead of it
}

// sentBatch is a batch's share of each slice of an inbox, and the rest of it.
type sentBatch struct {
	first                                        Position
	entries, trades, quotes, books, waits, ahead int

	market           market.Symbol
	horizon, through market.Time
	quoteRound       bool
	lacking          bool // ticks or trades were lost before it
}

// endsInOwnRound reports whether the batch ends with its one quote, and a round for it.
func (b *sentBatch) endsInOwnRound() bool {
	return b.quoteRound && b.quotes == 1 && b.books+b.waits+b.ahead == 0 && b.horizon == 0 && b.through == 0
}

func (in *inbox) size() int {
	return len(in.entries) + len(in.marks) + len(in.absences) + len(in.batches) + len(in.trades) + len(in.quotes) + len(in.books) + len(in.waits)
}

func (in *inbox) emptied() inbox {
	clear(in.books) // to free their levels
	return inbox{
		entries: series.Emptied(in.entries), marks: in.marks[:0], absences: in.absences[:0],
		batches: in.batches[:0], trades: in.trades[:0], quotes: in.quotes[:0], books: in.books[:0], waits: in.waits[:0],
	}
}

// append copies a batch of the named market.
func (r *Recorder) append(marketName string, b *feed.Batch) {
	if !r.opts.Quotes && len(b.Entries)+len(b.Marks)+len(b.Progress.Absences) == 0 {
		return
	}
	r.inboxMu.Lock()
	in := &r.inbox
	in.entries = append(in.entries, b.Entries...)
	in.marks = append(in.marks, b.Marks...)
	in.absences = append(in.absences, b.Progress.Absences...)
	if r.opts.Quotes {
		r.appendToTape(marketName, b)
	}
	size := in.size()
	r.inboxMu.Unlock()
	if size > inboxMax {
		r.lock()
		r.mu.Unlock()
	}
	wake.Up(r.logWake)
}

// appendToTape needs inboxMu.
func (r *Recorder) appendToTape(marketName string, b *feed.Batch) {
	sent := sentBatch{
		entries: len(b.Entries), trades: len(b.Trades), quotes: len(b.Quotes), books: len(b.Books), waits: len(b.Progress.Waiting),
		ahead: len(b.Progress.Ahead), market: market.Symbol(marketName), horizon: b.Progress.Horizon, quoteRound: b.QuoteRound,
		lacking: len(b.Lacking) > 0,
	}
	if b.Through != r.through {
		r.through = b.Through
		sent.through = b.Through
	}
	at := b.At
	if at == 0 {
		at = market.TimeOf(r.opts.Now())
	}
	const marketEvents = 2
	sent.first = r.store.reserve(at, sent.entries+sent.trades+sent.quotes+sent.books+sent.waits+sent.ahead+marketEvents)
	in := &r.inbox
	in.batches = append(in.batches, sent)
	in.trades = append(in.trades, b.Trades...)
	in.quotes = append(in.quotes, b.Quotes...)
	in.books = append(in.books, b.Books...)
	in.waits = append(in.waits, b.Progress.Waiting...)
	in.waits = append(in.waits, b.Progress.Ahead...)
}

// absorbInbox packs the inbox into the active segment, or into holes if memory
// is full. Reader.mu is held, here and in what follows.
func (r *Recorder) absorbInbox() {
	r.inboxMu.Lock()
	in := r.inbox
	r.inbox = r.spare
	r.inboxMu.Unlock()

	full := r.full()
	if !full {
		r.closeHoles()
	}
	for i := range in.entries {
		r.absorbEntry(&in.entries[i], full)
	}
	for i := range in.marks {
		r.absorbMark(&in.marks[i], full)
	}
	for _, a := range in.absences {
		r.absorbAbsence(a, full)
	}
	if full {
		r.dropTape(&in)
	} else {
		r.absorbTape(in)
	}
	if len(r.active.unlogged) > 0 {
		r.startWaiting()
	}
	r.spare = in.emptied()
}

func (r *Recorder) absorbEntry(e *series.Entry, full bool) {
	known := r.state.of(e.Symbol)
	recordedTo := known.ends[e.Timeframe]
	if e.End <= recordedTo {
		r.dropped++
		return
	}
	known.note(e)
	r.tape.ended = false
	if !full {
		r.active.addEntry(e)
		return
	}
	r.dropped++
	id := idOf(e)
	if r.holes[id] == nil {
		r.holes[id] = newHole(recordedTo)
	}
	r.holes[id].add(e)
}

func (r *Recorder) absorbMark(m *series.Mark, full bool) {
	r.state.of(m.Symbol).mark = *m
	if full {
		r.unmarked[m.Symbol] = true
	} else {
		r.active.addMark(m)
	}
}

func (r *Recorder) absorbAbsence(a series.Absence, full bool) {
	if full {
		r.heldAbsences[absenceID{symbol: a.Symbol, from: a.From}] = a
	} else {
		r.active.addAbsence(&a)
	}
}

// absenceID is what the reports of one absence share.
type absenceID struct {
	symbol market.Symbol
	from   market.Time
}

func (r *Recorder) absorbTape(in inbox) {
	var body []byte
	for _, b := range in.batches {
		at := b.first
		if b.lacking {
			r.loseTape(Loss{Start: cmp.Or(r.tape.to, at).Time(), End: at.Time() + 1})
		}
		add := func(kind eventKind, symbol market.Symbol, packed []byte) {
			key := eventKey{stream: stream{Kind: kind, Symbol: symbol}, Position: at}
			r.tape.note(key)
			r.active.addEvent(key, packed)
			body = packed[:0]
			at++
		}
		for e := range take(&in.entries, b.entries) {
			add(placeEvent, e.Symbol, appendPlace(body, at, e))
		}
		for t := range take(&in.trades, b.trades) {
			add(tradeEvent, t.Symbol, appendTrade(body, at, t))
		}
		for q := range take(&in.quotes, b.quotes) {
			add(quoteEvent, q.Symbol, appendQuoteBody(body, &sentQuote{Quote: *q, ownRound: b.endsInOwnRound()}))
		}
		for book := range take(&in.books, b.books) {
			add(bookEvent, book.Symbol, appendBook(body, at, book))
		}
		for w := range take(&in.waits, b.waits) {
			add(waitEvent, w.Symbol, appendMoments(body, at, w.Through))
		}
		for w := range take(&in.waits, b.ahead) {
			add(aheadEvent, w.Symbol, appendMoments(body, at, w.Through))
		}
		if b.horizon != 0 || b.through != 0 {
			add(progressEvent, b.market, appendMoments(body, at, b.horizon, b.through))
		}
		if b.quoteRound && !b.endsInOwnRound() {
			add(roundEvent, b.market, body)
		}
	}
}

// take yields the first n values of a slice, and removes them from it.
func take[T any](values *[]T, n int) iter.Seq[*T] {
	taken := (*values)[:n]
	*values = (*values)[n:]
	return func(yield func(*T) bool) {
		for i := range taken {
			if !yield(&taken[i]) {
				return
			}
		}
	}
}

// dropTape makes a loss of the inbox's batches.
func (r *Recorder) dropTape(in *inbox) {
	if len(in.batches) == 0 {
		return
	}
	r.dropped += uint64(len(in.trades) + len(in.quotes) + len(in.books))
	if r.tapeHole == (Loss{}) {
		r.tapeHole.Start = in.batches[0].first.Time()
	}
	r.tapeHole.End = in.batches[len(in.batches)-1].first.Time() + 1
	r.tape.lose(r.tapeHole)
}

// closeHoles records what was dropped as gaps and a loss, with the marks and
// absences that were held back.
func (r *Recorder) closeHoles() {
	for id, hole := range r.holes {
		r.active.addEntry(hole.gap(id))
	}
	for symbol := range r.unmarked {
		r.active.addMark(&r.state[symbol].mark)
	}
	for _, a := range r.heldAbsences {
		r.active.addAbsence(&a)
	}
	if r.tapeHole != (Loss{}) {
		r.loseTape(r.tapeHole)
	}
	clear(r.holes)
	clear(r.unmarked)
	clear(r.heldAbsences)
	r.tapeHole = Loss{}
}

func (r *Recorder) hasHoles() bool {
	return len(r.holes)+len(r.unmarked)+len(r.heldAbsences) > 0 || r.tapeHole != Loss{}
}

func (r *Recorder) full() bool { return r.active.memory()+r.frozen.memory() >= r.opts.MemoryMax }
