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

// The columns of the tape.
const (
	tapeKindColumn = 1 + iota
	tapeBodyColumn
	tapeSentColumn
	tapeTurnColumn
)

var (
	countNode     = parquet.Encoded(parquet.Int(64), &parquet.DeltaBinaryPacked)
	repeatingNode = parquet.Encoded(parquet.Int(64), &parquet.Plain)
	bodyNode      = parquet.Encoded(parquet.Leaf(parquet.ByteArrayType), &parquet.DeltaLengthByteArray)

	tapeSchema = parquet.NewSchema("tape", new(columns).
			add(symbolNode, "symbol").add(labelNode, "kind").add(bodyNode, "body").add(timeNode, "sent").add(repeatingNode, "turn"))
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
	if e.Kind == quoteEvent {
		return t.quote(new(e.quote()), e.Position)
	}
	t.text(string(e.Symbol))
	t.text(eventNames[e.Kind])
	t.text(string(e.body))
	t.int(int64(e.Position.Time()))
	t.int(e.Position.turn())
	return t.endRow()
}

// writeEvents writes events of one shelf, which are in the order of their keys.
func writeEvents(w io.Writer, schema *parquet.Schema, events iter.Seq2[event, error]) error {
	t := newTable(w, schema, blockRows, tight)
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
		if err := f.publishEvents(p, name, events); err != nil {
			return nil, err
		}
	}
	return slices.Collect(maps.Keys(streams)), nil
}

func (f folder) publishEvents(p partition, name part, events iter.Seq2[event, error]) error {
	schema := tapeSchema
	if p.shelf == quoteShelf {
		schema = quoteSchemaFor(events)
		if err := f.beginQuotes(p); err != nil {
			return err
		}
	}
	return f.publish(p, name, func(w io.Writer) error { return writeEvents(w, schema, events) })
}

// schemaOf returns one that holds all the events of some files of one shelf.
func schemaOf(files ...*sealedFile) *parquet.Schema {
	isWide := func(f *sealedFile) bool { return f.schema == wideQuoteSchema || f.schema == formerQuoteSchema }
	if slices.ContainsFunc(files, isWide) {
		return wideQuoteSchema
	}
	return files[0].schema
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
	case len(wideQuoteSchema.Fields()):
		f.schema = wideQuoteSchema
	case len(narrowQuoteSchema.Fields()):
		f.schema = narrowQuoteSchema
	}
	if err := f.readIndex(&f.events, func() int { return len(f.events.Blocks) }); err != nil {
		return nil, err
	}
	return f, nil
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
	addTime := func(i int, n int64) { positions[i] += Position(n) << turnBits }
	addTurn := func(i int, n int64) { positions[i] += Position(n) }
	switch r.file.schema {
	case formerQuoteSchema:
		r.eachInt(quoteTimeColumn, func(i int, n int64) { positions[i] = positionAt(market.Time(n)) })
	case tapeSchema:
		r.eachInt(tapeSentColumn, addTime)
		r.eachInt(tapeTurnColumn, addTurn)
	default:
		r.eachInt(quoteTimeColumn, addTime)
		r.eachInt(quoteDelayColumn, addTime)
		r.eachInt(quoteTurnColumn, addTurn)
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
