package store

import (
	"encoding/binary"
	"errors"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// Records are the compact form in which the journal, and memory, hold what is
// not yet Parquet. Each is a kind, a symbol and a body. These values are stored.
const (
	recordEntry = 1 + iota
	recordMark
	recordQuote  // of format 1; now an event
	recordSpan   // in the state file only
	recordSealed // likewise, with no symbol
	recordRange  // follows a mark; this and the rest are from format 2
	recordHandover
	recordEvent
	recordTape // in the state file only, with no symbol
	recordLoss // with no symbol
)

// A decimal starts with one of these, or with its number of places plus
// decimalDigits, in which case the digits follow.
const (
	decimalUnknown = iota
	decimalRepeat  // the same as the one before it in the record
	decimalText
	decimalDigits
)

var errRecord = errors.New("malformed record")

func appendHead(b []byte, kind byte, symbol market.Symbol) []byte {
	return appendText(append(b, kind), string(symbol))
}

func appendEntry(b []byte, e *series.Entry) []byte {
	b = appendInts(b, int64(e.Timeframe), int64(e.Flags), int64(e.Start), int64(e.End-e.Start))
	b = appendText(b, string(e.Reason))
	if e.IsGap() {
		values := entryValues(e)
		return appendDecimals(b, values[:]...)
	}
	b = appendDecimal(b, e.Open) // as appendDecimals would, but without copying each
	b = appendDecimalAfter(b, e.Open, e.High)
	b = appendDecimalAfter(b, e.High, e.Low)
	b = appendDecimalAfter(b, e.Low, e.Close)
	b = appendDecimalAfter(b, e.Close, e.Volume)
	if !e.OpenInterest.Known() {
		return append(b, decimalUnknown)
	}
	return appendDecimalAfter(b, e.Volume, e.OpenInterest.OrZero())
}

// appendMark appends whole records, unlike the others.
func appendMark(b []byte, m *series.Mark) []byte {
	b = appendInts(appendHead(b, recordMark, m.Symbol), int64(m.Through), int64(m.Day), int64(m.TradeID), intOf(m.Released))
	b = appendDecimals(b, m.Total)
	if m.Range == nil {
		return b
	}
	return appendDecimals(appendHead(b, recordRange, m.Symbol), market.Some(m.Range.Open), market.Some(m.Range.High), market.Some(m.Range.Low))
}

// appendHandover appends a whole record.
func appendHandover(b []byte, h *handover) []byte {
	b = appendInts(appendHead(b, recordHandover, h.symbol), h.turn)
	return appendEnds(appendText(b, h.from), h.ends)
}

func appendEnds(b []byte, ends series.Ends) []byte {
	for _, end := range ends {
		b = appendInts(b, int64(end))
	}
	return b
}

func appendQuote(b []byte, q *market.Quote) []byte {
	values := quoteValues(q)
	return appendDecimals(appendInts(b, int64(q.Time)), values[:]...)
}

// entryValues returns the decimals of e in the order of entryDecimals.
func entryValues(e *series.Entry) [6]market.Optional {
	if e.IsGap() {
		return [6]market.Optional{4: e.Gap().Volume}
	}
	return [...]market.Optional{
		market.Some(e.Open), market.Some(e.High), market.Some(e.Low), market.Some(e.Close), market.Some(e.Volume), e.OpenInterest,
	}
}

// setEntryValue sets the i-th of the entryDecimals.
func setEntryValue(e *series.Entry, i int, v market.Optional) {
	switch i {
	case 0:
		e.Open = v.OrZero()
	case 1:
		e.High = v.OrZero()
	case 2:
		e.Low = v.OrZero()
	case 3:
		e.Close = v.OrZero()
	case 4:
		e.Volume = v.OrZero()
		e.VolumeUnknown = !v.Known()
	default:
		e.OpenInterest = v
	}
}

// quoteValues returns the decimals of q that format 1 has, in the order of quoteDecimals.
func quoteValues(q *market.Quote) [11]market.Optional {
	return [...]market.Optional{q.Last, q.Bid, q.BidSize, q.Ask, q.AskSize, q.OpenInterest, q.Volume, q.Open, q.High, q.Low, q.PrevClose}
}

func intOf(truth bool) int64 {
	if truth {
		return 1
	}
	return 0
}

func appendInts(b []byte, ns ...int64) []byte {
	for _, n := range ns {
		b = binary.AppendVarint(b, n)
	}
	return b
}

func appendText(b []byte, text string) []byte {
	return append(appendInts(b, int64(len(text))), text...)
}

func appendDecimals(b []byte, values ...market.Optional) []byte {
	for i, v := range values {
		switch {
		case !v.Known():
			b = append(b, decimalUnknown)
		case i > 0 && v == values[i-1]:
			b = append(b, decimalRepeat)
		default:
			b = appendDecimal(b, v.OrZero())
		}
	}
	return b
}

func appendDecimalAfter(b []byte, before, d market.Decimal) []byte {
	if d == before {
		return append(b, decimalRepeat)
	}
	return appendDecimal(b, d)
}

func appendDecimal(b []byte, d market.Decimal) []byte {
	for _, places := range [...]int{2, 6, 12} {
		if digits, exact := d.Scaled(places); exact {
			return appendInts(append(b, byte(decimalDigits+places)), digits)
		}
	}
	return appendText(append(b, decimalText), d.String())
}

// decoder reads records. After a fault it has an err and nothing left to read.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) fail() {
	d.rest = nil
	d.err = errRecord
}

func (d *decoder) byte() (b byte) {
	if len(d.rest) == 0 {
		d.fail()
		return 0
	}
	b = d.rest[0]
	d.rest = d.rest[1:]
	return b
}

func (d *decoder) int() int64 {
	n, size := binary.Varint(d.rest)
	if size <= 0 {
		d.fail()
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

func (d *decoder) time() market.Time { return market.Time(d.int()) }

func (d *decoder) text() string { return string(d.bytes()) }

// bytes returns a part of what is being read, not a copy.
func (d *decoder) bytes() []byte {
	n := d.int()
	if n < 0 || n > int64(len(d.rest)) {
		d.fail()
		return nil
	}
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) decimals(values []market.Optional) {
	var v market.Optional
	for i := range values {
		switch lead := int(d.byte()); {
		case lead == decimalUnknown:
			v = market.Optional{}
		case lead == decimalRepeat:
		case lead == decimalText:
			parsed, err := market.ParseDecimal(d.text())
			if err != nil {
				d.fail()
			}
			v = market.Some(parsed)
		case lead-decimalDigits <= market.MaxPlaces:
			v = market.Some(market.NewDecimal(d.int(), lead-decimalDigits))
		default:
			d.fail()
		}
		values[i] = v
	}
}

func (d *decoder) entry(symbol market.Symbol) (e series.Entry) {
	e.Symbol = symbol
	e.Timeframe = market.Timeframe(d.int())
	e.Flags = market.Flags(d.int())
	e.Start = d.time()
	e.End = e.Start + d.time()
	e.Reason = market.GapReason(d.text())
	var values [6]market.Optional
	d.decimals(values[:])
	for i := range values {
		setEntryValue(&e, i, values[i])
	}
	if e.Timeframe >= series.Timeframes {
		d.fail()
	}
	return e
}

func (d *decoder) mark(symbol market.Symbol) series.Mark {
	m := series.Mark{Symbol: symbol, Through: d.time(), Day: d.time(), TradeID: uint64(d.int()), Released: d.int() != 0}
	var total [1]market.Optional
	d.decimals(total[:])
	m.Total = total[0]
	return m
}

func (d *decoder) handover(symbol market.Symbol) *handover {
	return &handover{symbol: symbol, turn: d.int(), from: d.text(), ends: d.ends()}
}

func (d *decoder) ends() (ends series.Ends) {
	for tf := range ends {
		ends[tf] = d.time()
	}
	return ends
}

func (d *decoder) dayRange() *series.DayRange {
	var values [3]market.Optional
	d.decimals(values[:])
	return &series.DayRange{Open: values[0].OrZero(), High: values[1].OrZero(), Low: values[2].OrZero()}
}

func (d *decoder) quote() (at market.Time, values [11]market.Optional) {
	at = d.time()
	d.decimals(values[:])
	return at, values
}
