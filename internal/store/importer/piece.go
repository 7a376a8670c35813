package importer

import (
	"context"
	"errors"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/market"
)

// piece is one file's ticks of one day, in the order written. A day is kept as its
// pieces, in the order that they were imported: of each a label, and then its run.
type piece struct {
	label
	run run

	labelBatch store.Batch // zero if the label has yet to be written
	stored     bool        // an earlier import has built bars from it

	tickfile.Survey
	first tick

	batchSpans map[int]tickfile.Span // of those that have been searched

	// What joining the day's pieces has found.
	repeats int      // so many of its first ticks are another piece's last
	partOf  []*piece // those whose rows it goes on from, or that go on from its own

	corrected map[int]market.Time // the times of ticks beside a cut, by their numbers
}

// label is what is kept about a piece.
type label struct {
	File    string `json:"file"`
	Batches int    `json:"batches"`

	// NewestFirst is set if the file runs backward over several days, which a piece may be too short to show.
	NewestFirst bool `json:"newest_first,omitzero"`

	// Strays are those that the piece hosts, in order.
	Strays []stray `json:"strays,omitzero"`

	// EqualRows is what the user said of those that it shares with earlier pieces.
	EqualRows EqualRows `json:"equal_rows,omitzero"`

	// Forgotten has the symbols whose ticks no longer count.
	Forgotten map[market.Symbol]bool `json:"forgotten,omitzero"`
}

// growingPiece is a piece that is being written.
type growingPiece struct {
	*piece
	day    market.Time
	writer runWriter
}

func (j *job) newPiece(day market.Time, l label) *growingPiece {
	return &growingPiece{piece: &piece{label: l}, day: day, writer: runWriter{tx: j.tx}}
}

func (p *growingPiece) add(t *tick) error {
	p.note(p.SpanOf(t.symbol), t)
	return p.writer.add(t)
}

func (p *growingPiece) flush() error {
	err := p.writer.flush()
	p.run = p.writer.written
	return err
}

func (p *piece) note(own *tickfile.Span, t *tick) {
	if p.Ticks == 0 {
		p.first = *t
	}
	p.Add(own, t.time, t.size.Known())
}

// counts reports whether t, the tick of the given number, is neither a repeat nor forgotten.
func (p *piece) counts(number int, t *tick) bool { return number > p.repeats && !p.Forgotten[t.symbol] }

func (p *piece) correct(number int, at market.Time) {
	if p.corrected == nil {
		p.corrected = map[int]market.Time{}
	}
	p.corrected[number] = at
}

func (p *piece) forget(symbol market.Symbol) {
	if !p.has(symbol) {
		return
	}
	if p.Forgotten == nil {
		p.Forgotten = map[market.Symbol]bool{}
	}
	p.Forgotten[symbol] = true
	p.labelBatch = store.Batch{}
}

// has reports whether the piece has a tick of the symbol that counts.
func (p *piece) has(symbol market.Symbol) bool {
	return p.Symbols[symbol] != nil && !p.Forgotten[symbol]
}

func (p *piece) sharesSymbol(other *piece) bool {
	for symbol := range p.Symbols {
		if other.Symbols[symbol] != nil {
			return true
		}
	}
	return false
}

func (p *piece) isForgotten() bool { return len(p.Forgotten) == len(p.Symbols) }

// runsBackward reports whether the piece is written newest first.
func (p *piece) runsBackward() bool { return p.NewestFirst || p.Falls > p.Rises }

// piecesOf returns a day's pieces. At first they are those that earlier imports have kept.
func (j *job) piecesOf(ctx context.Context, day market.Time) ([]*piece, error) {
	pieces, known := j.pieces[day]
	if known {
		return pieces, nil
	}
	batches, err := j.tx.KeptTicks(ctx, day)
	for len(batches) > 0 && err == nil {
		p := &piece{labelBatch: batches[0], stored: true}
		err = p.load(ctx, batches[1:])
		batches = batches[1+len(p.run):]
		pieces = append(pieces, p)
	}
	j.pieces[day] = pieces
	return pieces, err
}

// load reads the label, and the run with which the batches after it begin.
func (p *piece) load(ctx context.Context, batches []store.Batch) error {
	text, err := p.labelBatch.Read(nil)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, &p.label, json.RejectUnknownMembers(true)); err != nil || uint(p.Batches) > uint(len(batches)) {
		return errors.Join(errBatch, err)
	}
	p.run = batches[:p.Batches]
	for t, err := range p.run.ticks(ctx) {
		if err != nil {
			return err
		}
		p.note(p.SpanOf(t.symbol), t)
	}
	return nil
}

// keepPieces gives the store a day's pieces, and reports whether they are other than it had.
func (j *job) keepPieces(ctx context.Context, day market.Time, pieces []*piece) (changed bool, err error) {
	var batches []store.Batch
	for _, p := range pieces {
		if p.labelBatch == (store.Batch{}) {
			p.Batches = len(p.run)
			text, err := json.Marshal(p.label, json.Deterministic(true))
			if err != nil {
				return false, err
			}
			p.labelBatch, err = j.tx.Spool(text)
			if err != nil {
				return false, err
			}
		}
		batches = append(batches, p.labelBatch)
		batches = append(batches, p.run...)
	}
	return j.tx.KeepTicks(ctx, day, batches)
}
