package tickfile

import (
	"bufio"
	"encoding/binary"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"
	"strings"
)

// The comma is last, since it may also be a decimal mark.
const separators = "\t;|,"

// delimited is a table in text with separators.
type delimited struct {
	lines     *lines
	separator byte
	header    []string
	record    record

	// For rows with quotes.
	text   strings.Reader
	buffer *bufio.Reader
	csv    *csv.Reader
}

func openDelimited(r io.Reader, columns Columns, fit func([]string) (layout, error)) (table, error) {
	d := &delimited{lines: newLines(r)}
	d.buffer = bufio.NewReader(&d.text)
	d.csv = csv.NewReader(d.buffer)
	d.csv.FieldsPerRecord = -1
	d.csv.ReuseRecord = true
	d.lines.fill()
	if err := d.lines.err; err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	beginning := d.lines.ahead[:min(len(d.lines.ahead), rowMax)]
	if columns.byPosition {
		return d, d.numberColumns(beginning, len(columns.given))
	}
	return d, d.findHeader(beginning, fit)
}

// findHeader skips to the first line that will do as a header. If none does, the
// error is that of the line which comes nearest.
func (d *delimited) findHeader(beginning string, fit func([]string) (layout, error)) error {
	nearest, mostKnown := ErrNoHeader, 1
	for line := range strings.Lines(beginning) {
		d.lines.take(line, 1)
		for _, separator := range []byte(separators) {
			if strings.IndexByte(line, separator) < 0 {
				continue
			}
			d.separator = separator
			cells, _, _ := d.unquote(line) // a title need not be CSV
			found, err := fit(cells)
			if err == nil {
				d.header = slices.Clone(cells)
				return nil
			}
			if found.known() > mostKnown {
				nearest = err
				mostKnown = found.known()
			}
		}
	}
	return nearest
}

// numberColumns is for a file with no header, of which the user has named so many columns.
func (d *delimited) numberColumns(beginning string, given int) error {
	d.separator = slices.MaxFunc([]byte(separators), func(a, b byte) int {
		return strings.Count(beginning, string(a)) - strings.Count(beginning, string(b))
	})
	for line := range strings.Lines(beginning) {
		if cells, _, _ := d.unquote(line); len(cells) >= given {
			for i := range cells {
				d.header = append(d.header, positionName(i))
			}
			return nil
		}
	}
	return fmt.Errorf("%w %d, which --columns gives", ErrNoColumn, given)
}

func (d *delimited) names() []string { return d.header }

func (d *delimited) next() (*record, error) {
	r := &d.record
	r.line = d.lines.number + 1
	r.cells = r.cells[:0]
	r.bounds = r.bounds[:0]
	line, err := d.lines.peek()
	if err != nil {
		return r, err
	}
	r.unfinished = line[len(line)-1] != '\n'
	if strings.IndexByte(line, '"') < 0 {
		d.lines.take(line, 1)
		r.text = strings.TrimSuffix(line, "\n")
		r.bounds = appendEnds(append(r.bounds, -1), r.text, d.separator)
		return r, nil
	}
	cells, text, err := d.unquote(d.lines.ahead[:min(len(d.lines.ahead), rowMax)])
	if err != nil {
		d.lines.take(line, 1) // and not the rows that a stray quote has swallowed
		return r, fmt.Errorf("%w: %w", ErrMalformed, errors.Unwrap(err))
	}
	d.lines.take(text, strings.Count(text, "\n"))
	r.cells = append(r.cells, cells...)
	return r, nil
}

// appendEnds finds where each cell ends in a row that has no quotes. Most have none,
// and encoding/csv would copy each.
func appendEnds(ends []int, line string, separator byte) []int {
	const word = 8 // bytes
	i := 0
	for i+word <= len(line) {
		start := i
		var found uint64 // a bit for each byte from start
		for ; i+word <= len(line) && i < start+64; i += word {
			found |= matches(binary.LittleEndian.Uint64([]byte(line[i:i+word])), separator) << (uint(i-start) % 64)
		}
		for ; found != 0; found &= found - 1 {
			ends = append(ends, start+bits.TrailingZeros64(found))
		}
	}
	for ; i < len(line); i++ {
		if line[i] == separator {
			ends = append(ends, i)
		}
	}
	return append(ends, len(line))
}

// matches returns a bit for each of eight bytes, which is set if that is c.
func matches(eight uint64, c byte) uint64 {
	const ones, lowBits, gather = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f, 0x0002040810204081
	differences := eight ^ ones*uint64(c)
	topBits := ^((differences&lowBits + lowBits) | differences | lowBits) // of the bytes that are 0
	return topBits * gather >> 56
}

// unquote reads the row with which text begins, and returns its part of text too.
func (d *delimited) unquote(text string) (cells []string, row string, err error) {
	d.text.Reset(text)
	d.buffer.Reset(&d.text)
	d.csv.Comma = rune(d.separator)
	d.csv.TrimLeadingSpace = d.separator != '\t'
	start := d.csv.InputOffset()
	cells, err = d.csv.Read()
	return cells, text[:d.csv.InputOffset()-start], err
}
