package tickfile

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tickmux/tickmux/market"
)

// rowMax is the most bytes in a row, and in everything above the first.
const rowMax = 64 << 10

var errLongRow = errors.New("a row is over 64 KiB long: is a closing quote missing?")

// rows reads a file's ticks in the order written.
type rows struct {
	name string
	header
	headerLine int
	source     *source
	csv        *csv.Reader
	line       int
	numbers    numbers
	symbols    map[string]*listing // by spelling

	tornLine int
	unpriced int
	wild     tally // of numbers
	noVolume market.Symbol
}

// listing is one spelling of a symbol, and its latest price.
type listing struct {
	symbol market.Symbol
	price  market.Decimal
}

// source bounds the length of a row, and notices how the file ends.
type source struct {
	io.Reader
	newline  byte // what ends the file's lines; it is passed on as '\n'
	budget   int
	size     int64
	lastByte byte
}

func (s *source) Read(p []byte) (int, error) {
	if s.budget <= 0 {
		return 0, errLongRow
	}
	n, err := s.Reader.Read(p)
	if s.newline != '\n' {
		copy(p, bytes.ReplaceAll(p[:n], []byte{s.newline}, []byte{'\n'}))
	}
	if n > 0 {
		s.budget -= n
		s.size += int64(n)
		s.lastByte = p[n-1]
	}
	return n, err
}

func newRows(r io.Reader, name string) (*rows, error) {
	buffered := bufio.NewReaderSize(r, rowMax)
	beginning, err := buffered.Peek(rowMax)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	src := &source{Reader: buffered, newline: '\n'}
	if !slices.Contains(beginning, '\n') {
		src.newline = '\r' // as Excel saves "CSV (Macintosh)"
	}
	h, line, size, err := findHeader(strings.ReplaceAll(string(beginning), string(src.newline), "\n"))
	if err != nil {
		return nil, fmt.Errorf("%s:%d: %w", name, line, err)
	}
	_, _ = buffered.Discard(size) // already in the buffer
	rs := &rows{name: name, header: h, headerLine: line, line: line, source: src, symbols: map[string]*listing{}}
	rs.numbers.commaSeparated = h.separator == ','
	rs.csv = newCSV(rs.source, h.separator)
	rs.csv.ReuseRecord = true
	return rs, nil
}

func (r *rows) next() (*Tick, error) {
	for {
		r.source.budget = rowMax
		record, err := r.csv.Read()
		var t *Tick
		switch bad, malformed := errors.AsType[*csv.ParseError](err); {
		case errors.Is(err, io.EOF):
			return nil, io.EOF
		case malformed:
			r.line = r.headerLine + bad.StartLine
			err = bad.Err
			if bad.Line > bad.StartLine { // a stray quote has swallowed whole rows
				return nil, fmt.Errorf("%s:%d: %w", r.name, r.line, err)
			}
		case err != nil:
			return nil, fmt.Errorf("%s:%d: %w", r.name, r.line+1, err)
		default:
			line, _ := r.csv.FieldPos(0)
			r.line = r.headerLine + line
			t, err = r.parse(record)
		}
		switch {
		case r.unfinished() && (err != nil || t != nil && r.cutShort(record, t)):
			r.tornLine = r.line
		case err != nil:
			return nil, fmt.Errorf("%s:%d: %w", r.name, r.line, err)
		case t != nil:
			r.symbols[r.cell(record, colSymbol)].price = t.Last.OrZero()
			return t, nil
		}
	}
}

// unfinished reports whether the row just read ends the file with no newline.
func (r *rows) unfinished() bool {
	return r.csv.InputOffset() == r.source.size && r.source.lastByte != '\n'
}

// cutShort reports whether an unfinished row lacks cells, or digits of a price.
func (r *rows) cutShort(record []string, t *Tick) bool {
	previous := r.symbols[r.cell(record, colSymbol)].price
	for c, price := range map[column]market.Optional{colLast: t.Last, colLow: t.Low} {
		if p, known := price.Get(); known && r.index[c] == len(record)-1 && p.Add(p).Less(previous) {
			return true
		}
	}
	return len(record) < len(r.cells)
}

// parse returns nil for a row that is no tick.
func (r *rows) parse(record []string) (*Tick, error) {
	filled := func(cell string) bool { return strings.TrimSpace(cell) != "" }
	switch {
	case !slices.ContainsFunc(record, filled), names(r.cell(record, colSymbol), colSymbol):
		return nil, nil // empty, or the header again where two recordings were joined
	case len(record) > len(r.cells) && slices.ContainsFunc(record[len(r.cells):], filled),
		len(record) <= max(r.index[colSymbol], r.index[colLast], r.index[colStamp]):
		return nil, fmt.Errorf("this row has %d cells and the header has %d", len(record), len(r.cells))
	}
	t := &Tick{line: r.line}
	var err error
	t.Symbol, err = r.symbol(r.cell(record, colSymbol))
	if err != nil {
		return nil, err
	}
	values := [...]*market.Optional{&t.Last, &t.Bid, &t.Ask, &t.Open, &t.High, &t.Low, &t.PrevClose, &t.Volume, &t.BidSize, &t.AskSize, &t.OpenInterest}
	for i, value := range values {
		c := colLast + column(i)
		*value, err = r.numbers.parse(r.cell(record, c), c >= colVolume)
		if errors.Is(err, errRange) {
			r.wild.add(r.line)
		} else if err != nil {
			return nil, r.badCell(record, c, err)
		}
	}
	stamp := r.cell(record, colStamp)
	t.Time, err = r.numbers.parseTime(stamp)
	if err != nil {
		return nil, r.badCell(record, colStamp, err)
	}
	tradeTime := r.cell(record, colTradeTime)
	t.TradeTime, err = r.numbers.parseTime(tradeTime)
	if err != nil {
		return nil, r.badCell(record, colTradeTime, err)
	}
	if stamp == "" || stamp == "0" {
		t.Time = t.TradeTime
	}
	switch {
	case !t.Last.Known():
		r.unpriced++
		return nil, nil
	case stamp == "" && tradeTime == "":
		return nil, errors.New("exch_feed_time is empty: every tick needs its time")
	case !r.has(colVolume) && !strings.HasSuffix(string(t.Symbol), "-INDEX"):
		r.noVolume = t.Symbol
	}
	return t, nil
}

func (r *rows) badCell(record []string, c column, err error) error {
	return fmt.Errorf("%s is %.40q: %w", columnNames[c], r.cell(record, c), err)
}

func (r *rows) symbol(text string) (market.Symbol, error) {
	if known := r.symbols[text]; known != nil {
		return known.symbol, nil
	}
	symbol, err := market.ParseSymbol(text)
	if err != nil {
		return "", fmt.Errorf("symbol is %.40q: %w", text, err)
	}
	if len(r.symbols) == symbolsMax {
		return "", fmt.Errorf("the file has over %d symbols: split it", symbolsMax)
	}
	r.symbols[strings.Clone(text)] = &listing{symbol: symbol}
	return symbol, nil
}

func (r *rows) notes() (notes []string) {
	if r.tornLine != 0 {
		notes = append(notes, fmt.Sprintf("%s:%d: left out the last line, which is cut short", r.name, r.tornLine))
	}
	if r.unpriced != 0 {
		notes = append(notes, fmt.Sprintf("%s: left out rows with no ltp: %d", r.name, r.unpriced))
	}
	if r.wild.rows != 0 {
		notes = append(notes, fmt.Sprintf("%s:%d: set aside numbers that no venue sends: %d", r.name, r.wild.firstLine, r.wild.rows))
	}
	if r.noVolume != "" {
		notes = append(notes, fmt.Sprintf("%s: there is no column named vol_traded_today, so %s has no volume", r.name, r.noVolume))
	}
	return notes
}
