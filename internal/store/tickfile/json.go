package tickfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// keysMax bounds the columns of a JSON file.
	keysMax = 1000

	// previewRows is how many rows give a JSON file its first columns. A recording
	// often begins with messages that are no ticks.
	previewRows = 1000

	// replyMax bounds a saved reply, which is held in memory.
	replyMax = 64 << 20
)

// Why a JSON file is refused.
var (
	ErrLongReply = errors.New("a JSON value is over 64 MiB long: save the rows as JSON lines, in a .jsonl file")
	ErrManyKeys  = fmt.Errorf("the rows have over %d different keys", keysMax)
)

// candleKeys are the columns of a row that is an array, as brokers send a candle.
var candleKeys = []string{"time", "open", "high", "low", "close", "volume", "oi"}

// jsonRow is the text of one row.
type jsonRow struct {
	text []byte
	line int
}

// jsonTable is a table whose columns are the keys of its rows. A nested key is
// named as in "ohlc.high".
type jsonTable struct {
	read    func() (jsonRow, error)
	preview []jsonRow
	keys    []string
	index   map[string]int
	decoder jsontext.Decoder
	record  record
}

func newJSONTable(read func() (jsonRow, error)) (table, error) {
	t := &jsonTable{read: read, index: map[string]int{}}
	for len(t.preview) < previewRows {
		row, err := read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		row.text = bytes.Clone(row.text)
		t.preview = append(t.preview, row)
		_ = t.decode(row.text) // next reports it
	}
	if len(t.keys) == 0 {
		return nil, fmt.Errorf("%w, since no row is a JSON object; in a .jsonl file each must be on one line", ErrNoColumn)
	}
	return t, nil
}

func (t *jsonTable) names() []string { return t.keys }

func (t *jsonTable) next() (*record, error) {
	row, err := t.nextRow()
	t.record.line = row.line
	if err != nil {
		return &t.record, err
	}
	err = t.decode(row.text)
	if err != nil && !errors.Is(err, ErrManyKeys) {
		err = fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return &t.record, err
}

func (t *jsonTable) nextRow() (jsonRow, error) {
	if len(t.preview) == 0 {
		return t.read()
	}
	row := t.preview[0]
	t.preview = t.preview[1:]
	return row, nil
}

// Python writes a missing float as NaN, which is not JSON.
var pythonNaN, jsonNull = []byte(": NaN"), []byte(": null")

func (t *jsonTable) decode(text []byte) error {
	clear(t.record.cells)
	t.decoder.Reset(bytes.NewBuffer(bytes.ReplaceAll(text, pythonNaN, jsonNull)), jsontext.AllowInvalidUTF8(true))
	if err := t.decodeMembers(""); err != nil {
		return err
	}
	if _, err := t.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("more follows it on its line")
	}
	return nil
}

// decodeMembers reads an object or an array into the cells.
func (t *jsonTable) decodeMembers(prefix string) error {
	opening, err := t.decoder.ReadToken()
	if err != nil {
		return err
	}
	kind := opening.Kind()
	if kind != '{' && kind != '[' {
		return errors.New("it is no JSON object")
	}
	for i := 0; t.decoder.PeekKind() != '}' && t.decoder.PeekKind() != ']'; i++ {
		key := positionName(i)
		if kind == '{' {
			name, err := t.decoder.ReadToken()
			if err != nil {
				return err
			}
			key = prefix + name.String()
		} else if i < len(candleKeys) {
			key = candleKeys[i]
		}
		if err := t.decodeValue(key); err != nil {
			return err
		}
	}
	_, err = t.decoder.ReadToken()
	return err
}

func (t *jsonTable) decodeValue(key string) error {
	switch t.decoder.PeekKind() {
	case '{':
		return t.decodeMembers(key + ".")
	case '[':
		return t.decoder.SkipValue()
	}
	value, err := t.decoder.ReadToken()
	if err != nil {
		return err
	}
	i, known := t.index[key]
	if !known {
		i = len(t.keys)
		if i == keysMax {
			return ErrManyKeys
		}
		t.index[key] = i
		t.keys = append(t.keys, key)
		t.record.cells = append(t.record.cells, "")
	}
	t.record.cells[i] = value.String()
	return nil
}

// jsonLines yields the rows of a file with one on each line, or with a list of
// them, as a broker's client hands over ticks.
type jsonLines struct {
	lines *lines
	rows  []jsontext.Value // the rest of the line's
}

func openJSONLines(r io.Reader) (table, error) {
	return newJSONTable((&jsonLines{lines: newLines(r)}).next)
}

func (l *jsonLines) next() (jsonRow, error) {
	for len(l.rows) == 0 {
		line, err := l.lines.peek()
		if err != nil {
			return jsonRow{line: l.lines.number + 1}, err
		}
		l.lines.take(line, 1)
		text := bytes.TrimSpace([]byte(line))
		if len(text) == 0 {
			continue
		}
		isList := text[0] == '[' && bytes.ContainsRune(text, '{')
		if !isList || json.Unmarshal(text, &l.rows) != nil {
			l.rows = []jsontext.Value{text}
		}
	}
	row := jsonRow{text: l.rows[0], line: l.lines.number}
	l.rows = l.rows[1:]
	return row, nil
}

// jsonDocument yields the rows of a .json file: an array of them, one after
// another, or a broker's saved reply.
type jsonDocument struct {
	source  io.LimitedReader
	decoder *jsontext.Decoder
	reply   []jsontext.Value // its rows that are still to come
	rows    int
}

func openJSON(r io.Reader) (table, error) {
	d := &jsonDocument{source: io.LimitedReader{R: r}}
	d.decoder = jsontext.NewDecoder(&d.source)
	return newJSONTable(d.next)
}

func (d *jsonDocument) next() (jsonRow, error) {
	d.rows++
	for len(d.reply) == 0 {
		d.source.N = replyMax
		err := d.readMore()
		if d.source.N == 0 {
			err = ErrLongReply
		}
		if err != nil {
			return jsonRow{line: d.rows}, err
		}
	}
	row := jsonRow{text: d.reply[0], line: d.rows}
	d.reply = d.reply[1:]
	return row, nil
}

func (d *jsonDocument) readMore() error {
	if kind := d.decoder.PeekKind(); kind == ']' || kind == '[' && d.decoder.StackDepth() == 0 {
		_, err := d.decoder.ReadToken()
		return err
	}
	value, err := d.decoder.ReadValue()
	if err != nil {
		return err
	}
	d.reply = rowsOf(value)
	return nil
}

// rowsOf returns the candles of a history reply, or else the value as one row.
// FYERS and Kite send an array for each candle, and Dhan one for each column.
func rowsOf(value jsontext.Value) []jsontext.Value {
	var members map[string]jsontext.Value
	var rows []jsontext.Value
	switch {
	case json.Unmarshal(value, &members) != nil:
	case json.Unmarshal(members["candles"], &rows) == nil:
		return rows
	case members["data"].Kind() == '{':
		return rowsOf(members["data"])
	case members["open"].Kind() == '[':
		return transpose(members)
	}
	return []jsontext.Value{value}
}

func transpose(columns map[string]jsontext.Value) (rows []jsontext.Value) {
	for _, key := range slices.Sorted(maps.Keys(columns)) {
		var cells []jsontext.Value
		if json.Unmarshal(columns[key], &cells) != nil {
			continue // it is no column
		}
		name, _ := jsontext.AppendQuote(nil, key) // it was read from JSON
		for i, cell := range cells {
			if i == len(rows) {
				rows = append(rows, fmt.Appendf(nil, "{%s:%s}", name, cell))
			} else {
				rows[i] = fmt.Appendf(bytes.TrimSuffix(rows[i], []byte("}")), ",%s:%s}", name, cell)
			}
		}
	}
	return rows
}
