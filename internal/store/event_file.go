package store

import (
	"cmp"
	"context"
	"io"
	"iter"
	"maps"
	"slices"
	"sort"

	"github.com/parquet-go/parquet-go"

	"github.com/tickmux/tickmux/market"
)

// formerQuoteDecimals is how many of the quoteDecimals format 1 has.
const formerQuoteDecimals = 11

// The columns of quotes. Files of format 1 end within the decimals.
const (
	quoteTimeColumn     = 1
	quoteDecimalsColumn = 2
	quoteSentColumn     = quoteDecimalsColumn + len(quoteDecimals)
)

// The columns of the tape. In both, the turn follows the time sent.
const (
	tapeKindColumn = 1
	tapeBodyColumn = 2
	tapeSentColumn = 3
)

var (
	quoteDecimals = [...]string{
		"last", "bid", "bid_size", "ask", "ask_size", "oi", "volume", "open", "high", "low", "prev_close",
		"avg_price", "lower_circuit", "upper_circuit",
	}

	turnNode = parquet.Encoded(parquet.Int(64), &parquet.DeltaBinaryPacked)
	bodyNode = parquet.Encoded(parquet.Leaf(parquet.ByteArrayType), &parquet.DeltaLengthByteArray)

	formerQuoteSchema = parquet.NewSchema("quote", new(columns).
				add(symbolNode, "symbol").add(timeNode, "time").add(decimalNode, quoteDecimals[:formerQuoteDecimals]...))
	quoteSchema = parquet.NewSchema("quote", new(columns).
			add(symbolNode, "symbol").add(timeNode, "time").
			add(decimalNode, quoteDecimals[:6]...).add(totalNode, quoteDecimals[6]).add(decimalNode, quoteDecimals[7:]...).
			add(timeNode, "sent").add(turnNode, "turn"))
	tapeSchema = parquet.NewSchema("tape", new(columns).
			add(symbolNode, "symbol").add(labelNode, "kind").add(bodyNode, "body").add(timeNode, "sent").add(turnNode, "turn"))
)

// eventIndex is kept in a file's footer, to find a stream without reading the rest.
type eventIndex struct {
	First   Position        `json:"first"`
	Last    Position        `json:"last"`
	Kinds   uint            `json:"kinds"` // a bit for each that the file has
	Markets []market.Symbol `json:"markets,omitempty"`
	Blocks  []eventKey      `json:"blocks"` // the last key of each
}

func (t *table) event(e *event) error {
	t.text(string(e.Symbol))
	if e.Kind == quoteEvent {
		q := e.quote()
		var values [len(quoteDecimals)]market.Optional
		for i, field := range quoteFields(&q) {
			values[i] = *field
		}
		t.int(int64(q.Time))
		t.decimals(values[:])
	} else {
		t.text(eventNames[e.Kind])
		t.text(string(e.body))
	}
	t.int(int64(e.Position.Time()))
	t.int(int64(e.Position & turnMax))
	return t.endRow()
}

// writeEvents writes events of one shelf, which are in the order of their keys.
func writeEvents(w io.Writer, s shelf, events iter.Seq2[event, error]) error {
	schema := tapeSchema
	if s == quoteShelf {
		schema = quoteSchema
	}
	t := newTable(w, schema, blockRows)
	x := eventIndex{First: PositionAfter(Forever)}
	for e, err := range events {
		if err != nil {
			return err
		}
		x.First = min(x.First, e.Position)
		x.Last = max(x.Last, e.Position)
		x.Kinds |= 1 << e.Kind
		x.Markets = withMarket(x.Markets, e.stream)
		x.Blocks = append(x.Blocks[:t.rows/blockRows], e.eventKey)
		if err := t.event(&e); err != nil {
			return err
		}
	}
	return t.closeWithIndex(x)
}

// writeTailEvents is writeTail for the events.
func (f folder) writeTailEvents(t *tail, name part) ([]partition, error) {
	streams := map[partition][]stream{}
	for _, s := range slices.SortedFunc(maps.Keys(t.events), stream.compare) {
		var p partition
		for e := range unpackEvents(s, t.events[s]) {
			if !p.holdsEvent(e.Position) {
				p = s.Kind.shelf().partitionAt(e.Position.Time())
				streams[p] = append(streams[p], s)
			}
		}
	}
	for p, streams := range streams {
		events := t.eventsWithin(p, slices.Compact(streams))
		if err := f.publish(p, name, func(w io.Writer) error { return writeEvents(w, p.shelf, events) }); err != nil {
			return nil, err
		}
	}
	return slices.Collect(maps.Keys(streams)), nil
}

func (p partition) holdsEvent(at Position) bool { return p.from <= at.Time() && at.Time() < p.to }

// eventsWithin yields the events of the given streams that belong to p.
func (t *tail) eventsWithin(p partition, streams []stream) iter.Seq2[event, error] {
	return func(yield func(event, error) bool) {
		var run []event
		for _, s := range streams {
			run = slices.AppendSeq(run[:0], unpackEvents(s, t.events[s]))
			run = slices.DeleteFunc(run, func(e event) bool { return !p.holdsEvent(e.Position) })
			slices.SortStableFunc(run, byPosition)
			if s.Kind == absenceEvent {
				run = keepLast(run, sameAbsence)
			}
			for _, e := range run {
				if !yield(e, nil) {
					return
				}
			}
		}
	}
}

// openEvents opens a file of quotes or of the tape.
func openEvents(path string) (*sealedFile, error) {
	f, err := openParquet(path, tapeSchema)
	if err != nil {
		return nil, err
	}
	switch f.columnCount() {
	case len(formerQuoteSchema.Fields()):
		f.schema = formerQuoteSchema
		f.events.Last = PositionAfter(f.latestQuote())
		return f, nil
	case len(quoteSchema.Fields()):
		f.schema = quoteSchema
	}
	if err := f.readIndex(&f.events, func() int { return len(f.events.Blocks) }); err != nil {
		return nil, err
	}
	return f, nil
}

// latestQuote returns the latest time in a file of quotes, from its footer.
func (f *sealedFile) latestQuote() (latest market.Time) {
	for _, group := range f.groups {
		latest = max(latest, market.Time(group.chunks[quoteTimeColumn].most))
	}
	return latest
}

func (f *sealedFile) eventBlockAfter(s stream, after Position) int {
	key := eventKey{stream: s, Position: after}
	return sort.Search(len(f.events.Blocks), func(i int) bool { return f.events.Blocks[i].compare(key) > 0 })
}

// nextEvents returns the first events of a stream with after < Position <= until,
// but no more than most.
func (f *sealedFile) nextEvents(s stream, after, until Position, most int) (events []event, err error) {
	block := f.eventBlockAfter(s, after)
	if f.events.Kinds&(1<<s.Kind) == 0 || f.events.Last <= after || f.events.First > until || block == len(f.events.Blocks) {
		return nil, nil
	}
	err = f.read(block, func(rows *rowRange) {
		rows.narrowToStream(s)
		positions := rows.positions()
		first := sort.Search(len(positions), func(i int) bool { return positions[i] > after })
		end := sort.Search(len(positions), func(i int) bool { return positions[i] > until })
		rows.first += first
		rows.n = min(end-first, most)
		events = rows.events()
	})
	return events, err
}

func (r *rowRange) narrowToStream(s stream) {
	if r.file.schema == tapeSchema {
		kinds := labelsOf(r, tapeKindColumn, r.eventKind)
		r.narrow(tapeKindColumn, func(_ *column, row int) int { return cmp.Compare(kinds.at(row), s.Kind) })
	}
	r.narrowToSymbol(s.Symbol)
}

func (f *sealedFile) readEventBlock(i int, _ []event) (events []event, err error) {
	err = f.read(i, func(rows *rowRange) { events = rows.events() })
	return events, err
}

func (r *rowRange) positions() []Position {
	positions := make([]Position, r.n)
	sent := func(i int, n int64) { positions[i] = positionAt(market.Time(n)) }
	turn := func(i int, n int64) { positions[i] += Position(n) }
	switch r.file.schema {
	case formerQuoteSchema:
		r.eachInt(quoteTimeColumn, sent)
	case quoteSchema:
		r.eachInt(quoteSentColumn, sent)
		r.eachInt(quoteSentColumn+1, turn)
	default:
		r.eachInt(tapeSentColumn, sent)
		r.eachInt(tapeSentColumn+1, turn)
	}
	return positions
}

func (r *rowRange) events() []event {
	events := make([]event, r.n)
	for i, at := range r.positions() {
		events[i].Position = at
	}
	eachLabel(r, symbolColumn, toSymbol, func(i int, s market.Symbol) { events[i].Symbol = s })
	if r.file.schema != tapeSchema {
		r.fillQuotes(events)
		return events
	}
	eachLabel(r, tapeKindColumn, r.eventKind, func(i int, k eventKind) { events[i].Kind = k })
	r.eachBytes(tapeBodyColumn, func(i int, body []byte) { events[i].body = slices.Clone(body) })
	return events
}

func (r *rowRange) fillQuotes(events []event) {
	quotes := make([]market.Quote, r.n)
	r.eachInt(quoteTimeColumn, func(i int, n int64) { quotes[i].Time = market.Time(n) })
	for d := range min(len(quoteDecimals), len(r.file.schema.Fields())-quoteDecimalsColumn) {
		r.eachDecimal(quoteDecimalsColumn+d, func(i int, v market.Optional) { *quoteFields(&quotes[i])[d] = v })
	}
	var body []byte
	for i := range quotes {
		body = appendQuoteBody(body[:0], &quotes[i])
		events[i].Kind = quoteEvent
		events[i].body = slices.Clone(body)
	}
}

func (r *rowRange) eventKind(name string) eventKind {
	kind := slices.Index(eventNames[:], name)
	if kind < 0 {
		r.fail(errRecord)
	}
	return eventKind(kind)
}

// interleaveEvents yields the events of the files in the order of their keys.
func interleaveEvents(ctx context.Context, files ...*sealedFile) iter.Seq2[event, error] {
	return interleave(ctx, files, (*sealedFile).readEventBlock, func(a, b *event) int { return a.compare(b.eventKey) })
}
