package store

import (
	"io"
	"iter"
	"path/filepath"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"

	"github.com/tickmux/tickmux/market"
)

// A file of quotes is wide or narrow. A wide one has the decimals of the bars, which
// hold any value but take twice the room. A narrow one has 64-bit decimals, and is
// written if they hold all of its values exactly.
//
// DuckDB and pandas cast every file of a query to the types of the first. So each
// partition begins with a wide file that has no rows.
const quoteTypesName = "0-types.parquet"

const (
	narrowDigits = 18
	narrowLimit  = 1e18 // the least count with more digits

	// formerQuoteDecimals is how many of the quoteDecimals format 1 has.
	formerQuoteDecimals = 11
)

// The columns of quotes. Files of format 1 end within the decimals.
const (
	quoteTimeColumn     = 1
	quoteDecimalsColumn = 2
	quoteDelayColumn    = quoteDecimalsColumn + len(quoteDecimals)
	quoteTurnColumn     = quoteDelayColumn + 1
	quoteRoundColumn    = quoteTurnColumn + 1
)

// measure is how one kind of decimal is stored.
type measure struct {
	places       int // in a narrow file
	narrow, wide encoding.Encoding
}

var (
	priceMeasure = measure{places: 4, narrow: &parquet.Plain, wide: &parquet.RLEDictionary} // as a currency's has
	sizeMeasure  = measure{narrow: &parquet.Plain, wide: &parquet.RLEDictionary}
	totalMeasure = measure{narrow: &parquet.DeltaBinaryPacked, wide: &parquet.Plain} // it never comes back to a value

	quoteDecimals = [...]struct {
		name string
		measure
	}{
		{"last", priceMeasure}, {"bid", priceMeasure}, {"bid_size", sizeMeasure}, {"ask", priceMeasure}, {"ask_size", sizeMeasure},
		{"oi", sizeMeasure}, {"volume", totalMeasure},
		{"open", priceMeasure}, {"high", priceMeasure}, {"low", priceMeasure}, {"prev_close", priceMeasure},
		{"avg_price", priceMeasure}, {"lower_circuit", priceMeasure}, {"upper_circuit", priceMeasure},
	}

	formerQuoteSchema = parquet.NewSchema("quote", &columns{fields: quoteColumns(measure.wideNode).fields[:quoteDecimalsColumn+formerQuoteDecimals]})
	wideQuoteSchema   = parquet.NewSchema("quote", quoteColumns(measure.wideNode))

	// The last column is always null. It makes DuckDB refuse a "SELECT *" that would cast a wide file to narrow types.
	narrowQuoteSchema = parquet.NewSchema("quote", quoteColumns(measure.narrowNode).add(parquet.Optional(countNode), "narrow"))
)

func (m measure) wideNode() parquet.Node { return parquet.Encoded(decimalType, m.wide) }

func (m measure) narrowNode() parquet.Node {
	return parquet.Encoded(parquet.Decimal(m.places, narrowDigits, parquet.Int64Type), m.narrow)
}

// narrowed returns d as a narrow file has it, and whether that is exact.
func (m measure) narrowed(d market.Decimal) (digits int64, exact bool) {
	digits, exact = d.Scaled(m.places)
	return digits, exact && -narrowLimit < digits && digits < narrowLimit
}

func quoteColumns(nodeOf func(measure) parquet.Node) *columns {
	c := new(columns).add(symbolNode, "symbol").add(timeNode, "time")
	for _, d := range quoteDecimals {
		c.add(parquet.Optional(nodeOf(d.measure)), d.name)
	}
	return c.add(countNode, "delay", "turn").add(repeatingNode, "round")
}

// quoteSchemaFor returns the smaller schema that holds some quotes, which are in memory.
func quoteSchemaFor(events iter.Seq2[event, error]) *parquet.Schema {
	for e := range events {
		for i, value := range quoteFields(new(e.quote().Quote)) {
			if _, exact := quoteDecimals[i].narrowed(value.OrZero()); !exact {
				return wideQuoteSchema
			}
		}
	}
	return narrowQuoteSchema
}

// beginQuotes gives a new partition its file of types. One that format 1 began has a wide file first anyway.
func (f folder) beginQuotes(p partition) error {
	parts, _, err := f.parts(p)
	if err != nil || len(parts) > 0 {
		return err
	}
	return f.create(filepath.Join(f.partitionPath(p), quoteTypesName), func(w io.Writer) error {
		return newTable(w, wideQuoteSchema, blockRows, tight).close()
	})
}

func (t *table) quote(q *sentQuote, at Position) error {
	t.text(string(q.Symbol))
	t.int(int64(q.Time))
	for i, value := range quoteFields(&q.Quote) {
		if t.schema == narrowQuoteSchema && value.Known() {
			digits, _ := quoteDecimals[i].narrowed(value.OrZero()) // the schema was chosen for it
			t.put(present(parquet.Int64Value(digits)))
		} else {
			t.decimal(*value)
		}
	}
	t.int(int64(at.Time() - q.Time))
	t.int(at.turn())
	t.int(intOf(q.ownRound))
	if t.schema == narrowQuoteSchema {
		t.put(parquet.NullValue())
	}
	return t.endRow()
}

func (r *rowRange) fillQuotes(events []event) {
	quotes := make([]sentQuote, r.n)
	r.eachInt(quoteTimeColumn, func(i int, n int64) { quotes[i].Time = market.Time(n) })
	for d := range min(len(quoteDecimals), len(r.file.schema.Fields())-quoteDecimalsColumn) {
		set := func(i int, v market.Optional) { *quoteFields(&quotes[i].Quote)[d] = v }
		if r.file.schema == narrowQuoteSchema {
			r.eachNarrowDecimal(quoteDecimalsColumn+d, quoteDecimals[d].places, set)
		} else {
			r.eachDecimal(quoteDecimalsColumn+d, set)
		}
	}
	if r.file.schema != formerQuoteSchema {
		r.eachInt(quoteRoundColumn, func(i int, n int64) { quotes[i].ownRound = n != 0 })
	}
	var body []byte
	for i := range quotes {
		body = appendQuoteBody(body[:0], &quotes[i])
		events[i].Kind = quoteEvent
		events[i].body = slices.Clone(body)
	}
}

// eachNarrowDecimal passes over the nulls.
func (r *rowRange) eachNarrowDecimal(number, places int, use func(int, market.Optional)) {
	c := &r.columns[number]
	r.each(number, func(i, row int) {
		if index := c.indexes[row]; index != null {
			use(i, market.Some(market.NewDecimal(c.ints[index], places)))
		}
	})
}

// latestQuote returns the latest time in a file of quotes, from its footer.
func (f *sealedFile) latestQuote() (latest market.Time) {
	for _, group := range f.groups {
		latest = max(latest, market.Time(group.chunks[quoteTimeColumn].most))
	}
	return latest
}
