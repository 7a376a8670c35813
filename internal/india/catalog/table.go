package catalog

import (
	"bytes"
	"hash/maphash"
	"iter"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/klauspost/compress/s2"

	"github.com/tickmux/tickmux/market"
)

const blockRows = 128 // enough to compress well, and unpacked in microseconds

var seed = maphash.MakeSeed()

// row is what we use of an instrument.
type row struct {
	symbol             market.Symbol
	token, description string
	hours              string // "0915-1530"
}

func (r row) append(line []byte) []byte {
	for _, part := range [...]string{string(r.symbol), "\t", r.token, "\t", r.description, "\t", r.hours, "\n"} {
		line = append(line, part...)
	}
	return line
}

func parseRow(line string) row {
	symbol, line, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
	token, line, _ := strings.Cut(line, "\t")
	description, hours, _ := strings.Cut(line, "\t")
	return row{symbol: market.Symbol(symbol), token: token, description: description, hours: hours}
}

// newRow is false if the ticker cannot be a symbol.
func newRow(ticker, token, description string) (row, bool) {
	symbol, err := market.ParseSymbol(ticker)
	return row{symbol: symbol, token: printable(token), description: printable(description)}, err == nil
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}

// table is the rows of one file. The largest master has some 100,000, which even as
// plain text would outweigh the rest of a small gateway, so they are kept compressed.
type table struct {
	fetched time.Time
	blocks  []block
	hours   string // of most rows
}

type block struct {
	hashes []uint32 // of its symbols
	packed []byte   // its rows, as lines
}

func hash(symbol market.Symbol) uint32 { return uint32(maphash.String(seed, string(symbol))) }

// rows yields the rows whose symbols start with prefix, in the order of the file.
func (t *table) rows(prefix string) iter.Seq[row] {
	return func(yield func(row) bool) {
		var lines []byte
		start := []byte(prefix)
		for _, b := range t.blocks {
			lines = b.unpack(lines)
			for line := range bytes.Lines(lines) {
				if bytes.HasPrefix(line, start) && !yield(parseRow(string(line))) {
					return
				}
			}
		}
	}
}

// find returns the first row of a symbol. A master can list one twice.
func (t *table) find(symbol market.Symbol) (row, bool) {
	h, prefix := hash(symbol), []byte(symbol+"\t")
	for _, b := range t.blocks {
		if !slices.Contains(b.hashes, h) {
			continue
		}
		for line := range bytes.Lines(b.unpack(nil)) {
			if bytes.HasPrefix(line, prefix) {
				return parseRow(string(line)), true
			}
		}
	}
	return row{}, false
}

// unpack returns the block's lines, in buffer if they fit.
func (b block) unpack(buffer []byte) []byte {
	lines, _ := s2.Decode(buffer[:cap(buffer)], b.packed) // our own encoding always decodes
	return lines
}

// builder packs rows as they arrive, so a whole master is never in memory unpacked.
type builder struct {
	blocks         []block
	hashes         []uint32
	lines, scratch []byte

	// A running vote, which the hours of most rows are sure to win.
	hours string
	lead  int
}

func (b *builder) add(r row) {
	if len(b.hashes) == blockRows {
		b.pack()
	}
	b.hashes = append(b.hashes, hash(r.symbol))
	b.lines = r.append(b.lines)
	if b.lead == 0 {
		b.hours = r.hours
	}
	if r.hours == b.hours {
		b.lead++
	} else {
		b.lead--
	}
}

func (b *builder) pack() {
	b.scratch = s2.EncodeBetter(b.scratch[:cap(b.scratch)], b.lines)
	b.blocks = append(b.blocks, block{slices.Clone(b.hashes), slices.Clone(b.scratch)})
	b.hashes = b.hashes[:0]
	b.lines = b.lines[:0]
}

// table returns nil if there is no row.
func (b *builder) table(fetched time.Time) *table {
	if len(b.hashes) == 0 {
		return nil
	}
	b.pack()
	return &table{fetched: fetched, blocks: b.blocks, hours: b.hours}
}
