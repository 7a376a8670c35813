package tickfile

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// rowMax is the most bytes in a row, and in everything above the first.
const rowMax = 64 << 10

// Why a row cannot be parted into cells.
var (
	ErrLongRow   = errors.New("a row is over 64 KiB long")
	ErrMalformed = errors.New("the row is malformed")
)

// table is a file's rows, with every cell as text.
type table interface {
	// names returns the names of the columns. In JSON, later rows may add to them.
	names() []string

	// next returns the next row, which lasts until the one after, or io.EOF. Only
	// after an ErrMalformed can it go on.
	next() (*record, error)
}

// record is one row of a table. It has either cells, or the text of all of them and
// their bounds, which spares making those that are not read.
type record struct {
	cells  []string
	text   string
	bounds []int // -1, each separator's index, and the length of text

	line       int
	unfinished bool // it ends the file with no newline, so it may be cut short
}

func (r *record) width() int { return max(len(r.cells), len(r.bounds)-1) }

// at returns a cell, or "" if the row has no such one.
func (r *record) at(i int) string {
	switch {
	case i < 0:
	case i+1 < len(r.bounds):
		return r.text[r.bounds[i]+1 : r.bounds[i+1]]
	case i < len(r.cells):
		return r.cells[i]
	}
	return ""
}

// blankFrom reports whether a cell and all those after it are.
func (r *record) blankFrom(i int) bool {
	for ; i < r.width(); i++ {
		if strings.TrimSpace(r.at(i)) != "" {
			return false
		}
	}
	return true
}

// openTable chooses the format by the name's extension. fit says how well some
// names would do as a header.
func openTable(r io.Reader, name string, columns Columns, fit func(names []string) (layout, error)) (table, error) {
	name, zipped := strings.CutSuffix(strings.ToLower(name), ".gz")
	if zipped {
		unzipped, err := gzip.NewReader(r)
		if err != nil {
			return nil, fmt.Errorf("its name ends in .gz, but: %w", err)
		}
		r = unzipped
	}
	extension := filepath.Ext(name)
	if extension == ".parquet" {
		return openParquet(r)
	}
	r = transform.NewReader(bufio.NewReaderSize(r, rowMax), unicode.BOMOverride(transform.Nop)) // which reads only 4 KiB at a time
	switch extension {
	case ".jsonl", ".ndjson":
		return openJSONLines(r)
	case ".json":
		return openJSON(r)
	}
	return openDelimited(r, columns, fit)
}
