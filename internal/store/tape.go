package store

import (
	"cmp"
	"container/heap"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/market"
)

const (
	// A read of the tape holds about tapeEventsMax events of each kind, shared
	// among its symbols, but at least streamEventsMin for each.
	tapeEventsMax   = 1 << 18
	streamEventsMin = 128

	// latestReach is how far back Latest looks. It covers a long weekend.
	latestReach = 7 * 24 * time.Hour
)

// Taped is a batch as it was sent, or a loss. Batches of one millisecond may come
// as one, where that keeps the order.
type Taped struct {
	// Batch has no Entries, Marks or Absences.
	feed.Batch

	Market   string   // whose Progress, Through or QuoteRound it has; none for a quote's own round
	Places   []Place  // the entries that were sent with it
	Lost     Loss     // if it is not zero, there is nothing else but At
	Position Position // to go on from
}

// Place names an entry.
type Place struct {
	Symbol    market.Symbol
	Timeframe market.Timeframe
	End       market.Time
}

// Loss is a time in which the tape may lack what was sent.
type Loss struct{ Start, End market.Time }

// Taped returns when the first and the last thing on the tape were sent, or zeros.
func (m Merged) Taped() (from, to market.Time) {
	from = Forever
	for _, r := range m.Only(Live) {
		if tape := r.tapeState(); tape.to != 0 {
			from = min(from, tape.from)
			to = max(to, tape.to.Time())
		}
	}
	return min(from, to), to
}

func (r *Reader) tapeState() tapeState {
	r.lock()
	defer r.mu.Unlock()
	return r.tape.clone()
}

// Tape yields what was sent of the symbols' channels after a position and by a
// time, in order, with every market's progress and each round of quotes that may
// concern them. A value lasts until the next. After damage it yields a loss, reads
// on, and ends with a DamageError.
func (m Merged) Tape(ctx context.Context, symbols []market.Symbol, channels feed.Channels, after Position, until market.Time) iter.Seq2[*Taped, error] {
	return func(yield func(*Taped, error) bool) {
		p := &playback{after: after, until: until}
		err := p.open(ctx, m, symbols, channels)
		for err == nil && len(p.cursors)+len(p.losses) > 0 {
			err = p.advance(ctx)
			if err == nil && !yield(&p.taped, nil) {
				return
			}
		}
		if err := cmp.Or(err, p.damage); err != nil {
			yield(nil, err)
		}
	}
}

// channelsOf is what each kind of a symbol's events serves.
var channelsOf = [...]feed.Channels{
	placeEvent: feed.Bars, waitEvent: feed.Bars, aheadEvent: feed.Bars,
	quoteEvent: feed.Quotes | feed.Ticks, tradeEvent: feed.Trades, bookEvent: feed.Books,
}

func streamsOf(symbols []market.Symbol, channels feed.Channels) (streams []stream) {
	for kind, serves := range channelsOf {
		if channels&serves == 0 {
			continue
		}
		for _, symbol := range sortedSet(symbols) {
			streams = append(streams, stream{Kind: eventKind(kind), Symbol: symbol})
		}
	}
	return streams
}

// TapedChannels returns the channels, other than bars, of which the tape has
// anything for a symbol that was sent after one time and by another.
func (m Merged) TapedChannels(ctx context.Context, symbol market.Symbol, after, until market.Time) (taped feed.Channels, err error) {
	for _, r := range m.Only(Live) {
		cursors, err := r.newTapeCursors(streamsOf([]market.Symbol{symbol}, ^(taped|feed.Bars)), PositionAfter(after), until, 1)
		if err != nil {
			return 0, err
		}
		for _, c := range cursors {
			if _, err := c.refill(ctx); err != nil {
				return 0, err
			}
			if len(c.next) > 0 {
				taped |= channelsOf[c.stream.Kind]
			}
		}
	}
	return taped, nil
}

// newTapeCursors keeps to the tape, and so leaves out the quotes of format 1.
func (r *Reader) newTapeCursors(streams []stream, after Position, until market.Time, most int) ([]*eventCursor, error) {
	tape := r.tapeState()
	if tape.to == 0 {
		return nil, nil
	}
	return r.newEventCursors(streams, max(after, PositionAfter(tape.from-1)), min(PositionAfter(until), tape.to), most)
}

// playback is one read of the tape.
type playback struct {
	after   Position
	until   market.Time
	cursors cursorHeap  // those that have an event to take
	losses  []Loss      // to come, in order, with no overlap
	lostTo  market.Time // the end of the last that came
	taped   Taped
	damage  error
}

// cursorHeap has the cursor with the earliest event first.
type cursorHeap []*eventCursor

func (h cursorHeap) Len() int           { return len(h) }
func (h cursorHeap) Less(i, j int) bool { return h[i].next[0].Position < h[j].next[0].Position }
func (h cursorHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *cursorHeap) Push(c any)        { *h = append(*h, c.(*eventCursor)) }

func (h *cursorHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

func (p *playback) open(ctx context.Context, m Merged, symbols []market.Symbol, channels feed.Channels) error {
	streams := streamsOf(symbols, channels)
	most := max(streamEventsMin, tapeEventsMax/max(1, len(symbols)))
	for _, r := range m.Only(Live) {
		tape := r.tapeState()
		p.addLosses(tape.losses)
		cursors, err := r.newTapeCursors(slices.Concat(streams, tape.marketStreams()), p.after, p.until, most)
		if err != nil {
			return err
		}
		for _, c := range cursors {
			if err := p.refill(ctx, c); err != nil {
				return err
			}
			if len(c.next) > 0 {
				heap.Push(&p.cursors, c)
			}
		}
	}
	return nil
}

func (p *playback) refill(ctx context.Context, c *eventCursor) error {
	losses, err := c.refill(ctx)
	p.addLosses(losses)
	p.damage = cmp.Or(p.damage, c.damage)
	return err
}

// addLosses queues the parts of losses that are within the bounds and not yet known.
func (p *playback) addLosses(losses []Loss) {
	for _, loss := range losses {
		loss.Start = max(loss.Start, p.after.Time(), p.lostTo)
		if loss.Start < loss.End && loss.Start <= p.until {
			p.losses = withLoss(p.losses, loss)
		}
	}
}

// advance sets p.taped to the next batch or loss.
func (p *playback) advance(ctx context.Context) error {
	t := &p.taped
	t.Reset()
	*t = Taped{Batch: t.Batch, Places: t.Places[:0], Position: p.after}
	if len(p.losses) > 0 && (len(p.cursors) == 0 || p.losses[0].Start < p.cursors[0].next[0].Position.Time()) {
		t.Lost = p.losses[0]
		t.At = max(t.Lost.Start, p.after.Time())
		p.losses = p.losses[1:]
		p.lostTo = t.Lost.End
		return nil
	}
	provider := p.cursors[0].reader
	t.Venue = provider.venue()
	t.At = p.cursors[0].next[0].Position.Time()
	for earliest := placeEvent; len(p.cursors) > 0; {
		c := p.cursors[0]
		e := &c.next[0]
		if e.Position.Time() != t.At || c.reader != provider || e.Kind < earliest {
			break
		}
		earliest = t.add(e)
		c.next = c.next[1:]
		if err := p.refill(ctx, c); err != nil {
			return err
		}
		if len(c.next) > 0 {
			heap.Fix(&p.cursors, 0)
		} else {
			heap.Pop(&p.cursors)
		}
	}
	p.after = t.Position
	return nil
}

// add puts an event in the batch, and returns the first kind that may follow it there.
func (t *Taped) add(e *event) eventKind {
	t.Position = e.Position
	switch e.Kind {
	case placeEvent:
		t.Places = append(t.Places, e.place())
	case tradeEvent:
		t.Trades = append(t.Trades, e.trade())
	case quoteEvent:
		q := e.quote()
		t.Quotes = append(t.Quotes, q.Quote)
		if q.ownRound {
			t.QuoteRound = true
			return eventKinds
		}
	case bookEvent:
		t.Books = append(t.Books, e.book())
	case waitEvent:
		t.Progress.Waiting = append(t.Progress.Waiting, e.wait())
	case aheadEvent:
		t.Progress.Ahead = append(t.Progress.Ahead, e.wait())
		return waitEvent
	case progressEvent:
		t.Market = string(e.Symbol)
		t.Progress.Horizon, t.Through = e.progress()
		return roundEvent
	default:
		t.Market = string(e.Symbol)
		t.QuoteRound = true
		return eventKinds
	}
	return e.Kind
}

// Latest returns the symbol's last quote and book on the tape by a position.
// Each has no Symbol if none was sent in the week before.
func (m Merged) Latest(ctx context.Context, symbol market.Symbol, by Position) (quote market.Quote, book market.Book, err error) {
	last, quoteErr := m.lastEvent(ctx, stream{Kind: quoteEvent, Symbol: symbol}, by)
	if last != nil {
		quote = last.quote().Quote
	}
	last, bookErr := m.lastEvent(ctx, stream{Kind: bookEvent, Symbol: symbol}, by)
	if last != nil {
		book = last.book()
	}
	return quote, book, cmp.Or(quoteErr, bookErr)
}

// Ahead returns how far a symbol had closed its bars early, by what was sent between two positions, or 0.
func (m Merged) Ahead(ctx context.Context, symbol market.Symbol, after, until Position) (market.Time, error) {
	events, err := m.events(ctx, stream{Kind: aheadEvent, Symbol: symbol}, after, until)
	if len(events) == 0 {
		return 0, err
	}
	return events[len(events)-1].wait().Through, err
}

func (m Merged) lastEvent(ctx context.Context, s stream, until Position) (*event, error) {
	earliest := PositionAfter(until.Time().Add(-latestReach))
	for reach := time.Minute; until > earliest; reach *= 4 {
		after := max(earliest, PositionAfter(until.Time().Add(-reach)))
		events, err := m.events(ctx, s, after, until)
		if len(events) > 0 {
			return &events[len(events)-1], err
		}
		if err != nil {
			return nil, err
		}
		until = after
	}
	return nil, nil
}
