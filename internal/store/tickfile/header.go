package tickfile

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// column is one of the columns that are read.
type column int

const (
	colSymbol column = iota
	colStamp
	colTradeTime
	colLast
	colBid
	colAsk
	colOpen
	colHigh
	colLow
	colPrevClose
	colVolume
	colBidSize
	colAskSize
	colOpenInterest
	columns
)

var columnNames = [columns]string{
	"symbol", "exch_feed_time", "last_traded_time",
	"ltp", "bid_price", "ask_price", "open_price", "high_price", "low_price", "prev_close_price",
	"vol_traded_today", "bid_size", "ask_size", "oi",
}

// header is the layout of a file.
type header struct {
	separator rune
	cells     []string
	index     [columns]int // -1 if absent
}

// findHeader returns the first line of a file's beginning that is a header, how
// many lines end with it and how many bytes they take.
func findHeader(beginning string) (h header, lines, size int, err error) {
	err = errors.New("found no header with the columns symbol, ltp and exch_feed_time: is this a UTF-8 CSV file of ticks?")
	errLine := 1
	for line := range strings.Lines(beginning) {
		lines++
		size += len(line)
		for _, separator := range ",;\t|" {
			cells, _ := newCSV(strings.NewReader(strings.TrimPrefix(line, "\ufeff")), separator).Read() // a title need not be CSV
			candidate, known, flaw := parseHeader(cells, separator)
			if flaw == nil {
				return candidate, lines, size, nil
			}
			if known > 1 {
				err = flaw
				errLine = lines
			}
		}
	}
	return header{}, errLine, 0, err
}

// parseHeader also returns how many of the cells name a column.
func parseHeader(cells []string, separator rune) (h header, known int, err error) {
	h = header{separator: separator, cells: cells}
	for c := range columns {
		h.index[c] = -1
		for i, cell := range cells {
			if !names(cell, c) {
				continue
			}
			if h.index[c] >= 0 {
				err = fmt.Errorf("two columns are named %s: remove one", columnNames[c])
			}
			h.index[c] = i
			known++
		}
	}
	for _, c := range []column{colStamp, colLast, colSymbol} {
		if !h.has(c) && (c != colStamp || !h.has(colTradeTime)) {
			err = fmt.Errorf("the header has no column named %s: a tick file needs symbol, ltp and exch_feed_time", columnNames[c])
		}
	}
	return h, known, err
}

// names reports whether a cell names the column, in any case and spacing.
func names(cell string, c column) bool {
	return strings.EqualFold(wordBreaks.Replace(strings.TrimSpace(cell)), wordBreaks.Replace(columnNames[c]))
}

var wordBreaks = strings.NewReplacer("_", "", " ", "", "-", "", "\u00a0", "", "\ufeff", "")

func (h *header) has(c column) bool { return h.index[c] >= 0 }

// cell returns the text of a column, or "" if it has no value.
func (h *header) cell(record []string, c column) string {
	if !h.has(c) || h.index[c] >= len(record) {
		return ""
	}
	text := strings.TrimSpace(record[h.index[c]])
	if slices.ContainsFunc(blanks, func(blank string) bool { return strings.EqualFold(text, blank) }) {
		return ""
	}
	return text
}

// blanks are how programs and people write "no value".
var blanks = []string{"nan", "none", "null", "na", "n/a", "#n/a", "-"}

func newCSV(r io.Reader, separator rune) *csv.Reader {
	reader := csv.NewReader(r)
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	reader.TrimLeadingSpace = separator != '\t'
	return reader
}
