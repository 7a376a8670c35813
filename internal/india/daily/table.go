package daily

import (
	"bytes"
	"hash/maphash"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/klauspost/compress/s2"
)

const blockRows = 128 // enough to compress well, and unpacked in microseconds

var seed = maphash.MakeSeed()

// Row is fields of text with tabs between them. The first is its key. A row shares
// memory with its neighbours, so clone what is kept for long.
type Row string

// NewRow returns a row of the fields, with spaces for what cannot be printed.
func NewRow(fields ...string) Row {
	var row strings.Builder
	for i, field := range fields {
		if i > 0 {
			row.WriteByte('\t')
		}
		row.WriteString(strings.Map(printable, field))
	}
	return Row(row.String())
}

func printable(r rune) rune {
	if unicode.IsPrint(r) {
		return r
	}
	return ' '
}

// Field returns a field, counted from 0, or "" if the row has too few.
func (r Row) Field(n int) string {
	rest := string(r)
	for range n {
		_, rest, _ = strings.Cut(rest, "\t")
	}
	field, _, _ := strings.Cut(rest, "\t")
	return field
}

// Table is rows in the order of their file. It never changes. The largest has some
// 100,000, which even as plain text would outweigh the rest of a small gateway, so
// they are kept compressed.
type Table struct {
	Fetched time.Time

	// Outdated says that it was cached in another Source.Format, so its rows may lack fields.
	Outdated bool

	blocks []block
}

type block struct {
	hashes []uint32 // of its keys
	packed []byte   // its rows, as lines

	least, greatest string // of its keys
}

// mayHave reports whether any of the block's keys can start with prefix.
func (b *block) mayHave(prefix string) bool {
	return prefix <= b.greatest && (b.least < prefix || strings.HasPrefix(b.least, prefix))
}

func hash(key string) uint32 { return uint32(maphash.String(seed, key)) }

// Rows yields the rows whose keys start with prefix.
func (t *Table) Rows(prefix string) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		var lines []byte
		for _, b := range t.blocks {
			if !b.mayHave(prefix) {
				continue
			}
			lines = b.unpack(lines)
			for line := range strings.SplitSeq(string(lines), "\n") {
				if strings.HasPrefix(line, prefix) && !yield(Row(line)) {
					return
				}
			}
		}
	}
}

// unpacked holds the buffers of Keyed, which a client may call for thousands of symbols.
var unpacked = sync.Pool{New: func() any { return new([]byte) }}

// Keyed yields the rows that have a key.
func (t *Table) Keyed(key string) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		lines := unpacked.Get().(*[]byte)
		defer unpacked.Put(lines)
		h, prefix := hash(key), []byte(key+"\t")
		for _, b := range t.blocks {
			if !slices.Contains(b.hashes, h) {
				continue
			}
			*lines = b.unpack(*lines)
			for line := range bytes.SplitSeq(*lines, []byte("\n")) {
				if bytes.HasPrefix(line, prefix) && !yield(Row(line)) {
					return
				}
			}
		}
	}
}

// Find returns the first row that has a key.
func (t *Table) Find(key string) (Row, bool) {
	for row := range t.Keyed(key) {
		return row, true
	}
	return "", false
}

// unpack returns the block's lines, without the last newline, in buffer if they fit.
func (b *block) unpack(buffer []byte) []byte {
	lines, _ := s2.Decode(buffer[:cap(buffer)], b.packed) // our own encoding always decodes
	return lines[:len(lines)-1]
}

// builder packs rows as they arrive, so a whole list is never in memory unpacked.
type builder struct {
	prefix string // of the keys that it keeps

	blocks         []block
	keys           []string // of the rows in lines
	lines, scratch []byte
}

func (b *builder) add(row Row) {
	if !strings.HasPrefix(string(row), b.prefix) {
		return
	}
	b.keys = append(b.keys, row.Field(0))
	b.lines = append(b.lines, row...)
	b.lines = append(b.lines, '\n')
	if len(b.keys) == blockRows {
		b.pack()
	}
}

func (b *builder) pack() {
	b.scratch = s2.EncodeBetter(b.scratch[:cap(b.scratch)], b.lines)
	hashes := make([]uint32, len(b.keys))
	for i, key := range b.keys {
		hashes[i] = hash(key)
	}
	b.blocks = append(b.blocks, block{
		hashes: hashes, packed: slices.Clone(b.scratch),
		least: strings.Clone(slices.Min(b.keys)), greatest: strings.Clone(slices.Max(b.keys)),
	})
	b.keys = b.keys[:0]
	b.lines = b.lines[:0]
}

func (b *builder) table(fetched time.Time) *Table {
	if len(b.keys) > 0 {
		b.pack()
	}
	return &Table{Fetched: fetched, blocks: b.blocks}
}
