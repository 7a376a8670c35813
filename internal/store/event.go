package store

import (
	"cmp"
	"iter"
	"slices"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// Position is a place on the tape: the millisecond in which something was sent,
// and its turn among all that were sent in that millisecond.
type Position int64

const (
	turnBits = 20
	turnMax  = 1<<turnBits - 1
	sentMax  = Forever >> turnBits
)

func positionAt(t market.Time) Position { return Position(min(max(t, -1), sentMax)) << turnBits }

// PositionAfter returns the position that follows everything sent by t.
func PositionAfter(t market.Time) Position { return positionAt(t) | turnMax }

// Time returns the millisecond of p.
func (p Position) Time() market.Time { return market.Time(p >> turnBits) }

func (p Position) turn() int64 { return int64(p & turnMax) }

// second is what the times in an event are counted from, so that those of
// regular events repeat and compress well.
func (p Position) second() market.Time { return p.Time() / 1000 * 1000 }

// eventKind is what an event holds. The values are stored, and are the order
// of the parts of a batch.
type eventKind uint8

const (
	placeEvent eventKind = iota
	tradeEvent
	quoteEvent
	bookEvent
	waitEvent
	progressEvent // of a whole market, whose name takes the symbol's place
	roundEvent    // likewise
	absenceEvent  // not part of the tape; its position is that of its end
	aheadEvent    // it stands with the waits in a batch
	eventKinds
)

var eventNames = [eventKinds]string{"place", "trade", "quote", "book", "wait", "progress", "round", "absence", "ahead"}

func (k eventKind) shelf() shelf {
	if k == quoteEvent {
		return quoteShelf
	}
	return tapeShelf
}

// stream names the events of one kind and symbol.
type stream struct {
	Kind   eventKind     `json:"kind"`
	Symbol market.Symbol `json:"symbol"`
}

func (a stream) compare(b stream) int {
	if a.Kind != b.Kind {
		return cmp.Compare(a.Kind, b.Kind)
	}
	return cmp.Compare(a.Symbol, b.Symbol)
}

// eventKey is the order of the rows in a file of events.
type eventKey struct {
	stream
	Position Position `json:"position"`
}

func (a eventKey) compare(b eventKey) int {
	return cmp.Or(a.stream.compare(b.stream), cmp.Compare(a.Position, b.Position))
}

// event is something recorded that is not a bar or a gap.
type event struct {
	eventKey
	body []byte
}

func appendEvent(b []byte, at Position, body []byte) []byte {
	return append(appendInts(b, int64(at), int64(len(body))), body...)
}

func (d *decoder) event(s stream) event {
	return event{eventKey: eventKey{stream: s, Position: Position(d.int())}, body: d.bytes()}
}

// unpackEvents yields the events of a tail's stream in the order that they were added.
func unpackEvents(s stream, packed []byte) iter.Seq[event] {
	return func(yield func(event) bool) {
		for d := (decoder{rest: packed}); len(d.rest) > 0; {
			if !yield(d.event(s)) {
				return
			}
		}
	}
}

func byPosition(a, b event) int { return cmp.Compare(a.Position, b.Position) }

// keepLast cuts each run of like values down to its last.
func keepLast[T any](values []T, alike func(a, b T) bool) []T {
	slices.Reverse(values)
	values = slices.CompactFunc(values, alike)
	slices.Reverse(values)
	return values
}

// quoteFields points to the decimals of q in the order of quoteDecimals.
func quoteFields(q *market.Quote) [len(quoteDecimals)]*market.Optional {
	return [...]*market.Optional{
		&q.Last, &q.Bid, &q.BidSize, &q.Ask, &q.AskSize, &q.OpenInterest, &q.Volume, &q.Open, &q.High, &q.Low, &q.PrevClose,
		&q.AveragePrice, &q.LowerCircuit, &q.UpperCircuit,
	}
}

// sentQuote is a quote as the tape has it.
type sentQuote struct {
	market.Quote

	// ownRound says that a round followed at once, for this quote alone. In a quiet
	// market each has one, which as an event would store its time again.
	ownRound bool
}

// appendQuoteBody extends the quote record of format 1.
func appendQuoteBody(b []byte, q *sentQuote) []byte {
	b = appendDecimals(appendQuote(b, &q.Quote), q.AveragePrice, q.LowerCircuit, q.UpperCircuit)
	return appendInts(b, intOf(q.ownRound))
}

func (e *event) quote() (q sentQuote) {
	d := decoder{rest: e.body}
	q.Symbol = e.Symbol
	q.Time = d.time()
	var values [len(quoteDecimals)]market.Optional
	d.decimals(values[:formerQuoteDecimals])
	if len(d.rest) > 0 { // else it is from a log of format 1
		d.decimals(values[formerQuoteDecimals:])
		q.ownRound = d.int() != 0
	}
	for i, field := range quoteFields(&q.Quote) {
		*field = values[i]
	}
	return q
}

func appendPlace(b []byte, at Position, e *series.Entry) []byte {
	return appendInts(b, int64(e.Timeframe), int64(e.End-at.second()))
}

func (e *event) place() Place {
	d := decoder{rest: e.body}
	return Place{Symbol: e.Symbol, Timeframe: market.Timeframe(d.int()), End: e.Position.second() + d.time()}
}

func appendTrade(b []byte, at Position, t *market.Trade) []byte {
	b = appendInts(b, int64(t.Time-at.Time()))
	b = appendText(b, t.ID)
	b = appendText(b, string(t.Side))
	return appendDecimals(b, market.Some(t.Price), market.Some(t.Size))
}

func (e *event) trade() market.Trade {
	d := decoder{rest: e.body}
	t := market.Trade{Symbol: e.Symbol, Time: e.Position.Time() + d.time(), ID: d.text(), Side: market.Side(d.text())}
	level := d.level()
	t.Price = level.Price
	t.Size = level.Size
	return t
}

func appendBook(b []byte, at Position, book *market.Book) []byte {
	b = appendInts(b, int64(book.Time-at.second()), intOf(book.Stale))
	for _, side := range [...][]market.Level{book.Bids, book.Asks} {
		b = appendInts(b, int64(len(side)))
		for _, level := range side {
			b = appendDecimals(b, market.Some(level.Price), market.Some(level.Size))
		}
	}
	return b
}

func (e *event) book() market.Book {
	d := decoder{rest: e.body}
	return market.Book{Symbol: e.Symbol, Time: e.Position.second() + d.time(), Stale: d.int() != 0, Bids: d.levels(), Asks: d.levels()}
}

func (d *decoder) levels() (levels []market.Level) {
	for n := d.int(); n > 0 && d.err == nil; n-- {
		levels = append(levels, d.level())
	}
	return levels
}

func (d *decoder) level() market.Level {
	var values [2]market.Optional
	d.decimals(values[:])
	return market.Level{Price: values[0].OrZero(), Size: values[1].OrZero()}
}

// appendMoments adds times that are close to the event's, or 0.
func appendMoments(b []byte, at Position, moments ...market.Time) []byte {
	for _, t := range moments {
		b = appendInts(b, intOf(t != 0))
		if t != 0 {
			b = appendInts(b, int64(t-at.second()))
		}
	}
	return b
}

func (d *decoder) moment(at Position) market.Time {
	if d.int() == 0 {
		return 0
	}
	return at.second() + d.time()
}

func (e *event) wait() series.Wait {
	d := decoder{rest: e.body}
	return series.Wait{Symbol: e.Symbol, Through: d.moment(e.Position)}
}

func (e *event) progress() (horizon, through market.Time) {
	d := decoder{rest: e.body}
	return d.moment(e.Position), d.moment(e.Position)
}

func appendAbsence(b []byte, a *series.Absence) []byte {
	return appendInts(b, int64(a.From), intOf(a.Withheld))
}

func (e *event) absence() series.Absence {
	d := decoder{rest: e.body}
	return series.Absence{Symbol: e.Symbol, From: d.time(), Until: e.Position.Time(), Withheld: d.int() != 0}
}

// sameAbsence reports whether two events are reports of one absence, which is
// reported again each second for as long as it lasts.
func sameAbsence(a, b event) bool { return a.absence().From == b.absence().From }
