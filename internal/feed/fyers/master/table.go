package master

import (
	"cmp"
	"encoding/csv"
	"errors"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/market"
)

// The columns of a master that we use. It has no header.
const (
	columnFytoken     = 0
	columnDescription = 1
	columnTicker      = 9
)

var errEmpty = errors.New("it lists no instrument")

// table is one downloaded file, cut down to what we use. The largest master has
// some 100,000 rows, so they share one string instead of having three each. That
// string is also the form in which a table is cached.
type table struct {
	fetched time.Time
	text    string  // lines of symbol, token and description, between tabs
	starts  []int32 // of the lines, in order of symbol
}

type row struct {
	symbol             market.Symbol
	token, description string
}

func newTable(text string, fetched time.Time) (*table, error) {
	t := &table{fetched: fetched, text: text, starts: make([]int32, 0, strings.Count(text, "\n"))}
	start := 0
	for line := range strings.Lines(text) {
		t.starts, start = append(t.starts, int32(start)), start+len(line)
	}
	if len(t.starts) == 0 {
		return nil, errEmpty
	}
	// Of a symbol that is listed twice, the first row counts.
	slices.SortFunc(t.starts, func(a, b int32) int { return cmp.Or(cmp.Compare(t.symbol(a), t.symbol(b)), cmp.Compare(a, b)) })
	t.starts = slices.CompactFunc(t.starts, func(a, b int32) bool { return t.symbol(a) == t.symbol(b) })
	return t, nil
}

func (t *table) symbol(start int32) market.Symbol {
	symbol, _, _ := strings.Cut(t.text[start:], "\t")
	return market.Symbol(symbol)
}

func (t *table) row(start int32) row {
	line, _, _ := strings.Cut(t.text[start:], "\n")
	symbol, line, _ := strings.Cut(line, "\t")
	token, description, _ := strings.Cut(line, "\t")
	return row{market.Symbol(symbol), token, description}
}

// under yields, in order, the rows whose symbols start with prefix.
func (t *table) under(prefix string) iter.Seq[row] {
	return func(yield func(row) bool) {
		first, _ := slices.BinarySearchFunc(t.starts, market.Symbol(prefix), func(start int32, s market.Symbol) int { return cmp.Compare(t.symbol(start), s) })
		for _, start := range t.starts[first:] {
			if r := t.row(start); !strings.HasPrefix(string(r.symbol), prefix) || !yield(r) {
				return
			}
		}
	}
}

func (t *table) find(symbol market.Symbol) (row, bool) {
	for r := range t.under(string(symbol)) {
		return r, r.symbol == symbol
	}
	return row{}, false
}

// readMaster turns a master into the text of a table, and counts the rows that
// it cannot use.
func readMaster(body io.Reader) (text string, skipped int, err error) {
	var b strings.Builder
	rows := csv.NewReader(body)
	rows.FieldsPerRecord, rows.LazyQuotes, rows.ReuseRecord = -1, true, true
	for {
		switch columns, err := rows.Read(); {
		case errors.Is(err, io.EOF):
			return b.String(), skipped, nil
		case err != nil:
			return "", 0, err
		case len(columns) <= columnTicker || !isFytoken(columns[columnFytoken]):
			skipped++
		case !addRow(&b, columns[columnTicker], columns[columnFytoken], columns[columnDescription]):
			skipped++
		}
	}
}

// readIndexNames is readMaster for the file that gives each index's name on the
// feed, which takes the place of the token.
func readIndexNames(object io.Reader) (text string, skipped int, err error) {
	var names map[string]string
	if err := json.UnmarshalRead(object, &names); err != nil {
		return "", 0, err
	}
	var b strings.Builder
	for _, ticker := range slices.Sorted(maps.Keys(names)) {
		if name := names[ticker]; name == "" || len(name) > maxIndexName || !addRow(&b, ticker, printable(name), "") {
			skipped++
		}
	}
	return b.String(), skipped, nil
}

func addRow(b *strings.Builder, ticker, token, description string) bool {
	symbol, err := market.ParseSymbol(ticker)
	if err != nil {
		return false
	}
	for _, part := range [...]string{string(symbol), "\t", token, "\t", printable(description), "\n"} {
		b.WriteString(part)
	}
	return true
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}
