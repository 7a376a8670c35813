package store

import (
	"context"
	"io"
	"maps"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/tickmux/tickmux/market"
)

// The columns of quotes, after symbolColumn. The last are those of quoteDecimals.
const (
	quoteTimeColumn     = 1
	quoteDecimalsColumn = 2
)

// quoteRow is a quote as it is stored.
type quoteRow struct {
	symbol market.Symbol
	at     market.Time
	values [len(quoteDecimals)]market.Optional
}

func (t *table) quote(q *quoteRow) error {
	t.text(string(q.symbol))
	t.time(q.at)
	t.decimals(q.values[:])
	return t.endRow()
}

func (f folder) writeQuotes(t *tail, name part) error {
	partitions := map[partition]bool{}
	for _, bodies := range t.quotes {
		for d := (decoder{rest: bodies}); len(d.rest) > 0; {
			at, _ := d.quote()
			partitions[quoteShelf.partitionAt(at)] = true
		}
	}
	for p := range partitions {
		if err := f.publish(p, name, func(w io.Writer) error { return t.writeQuotes(w, p) }); err != nil {
			return err
		}
	}
	return nil
}

func (t *tail) writeQuotes(w io.Writer, p partition) error {
	out := newTable(w, quoteSchema, blockRows)
	for _, symbol := range slices.Sorted(maps.Keys(t.quotes)) {
		for d := (decoder{rest: t.quotes[symbol]}); len(d.rest) > 0; {
			at, values := d.quote()
			if !p.holds(at + 1) {
				continue
			}
			if err := out.quote(&quoteRow{symbol: symbol, at: at, values: values}); err != nil {
				return err
			}
		}
	}
	return out.close()
}

// copyQuotes writes the wanted quotes of some files as one.
func copyQuotes(ctx context.Context, w io.Writer, paths []string, wanted func(market.Time) bool) error {
	out := newTable(w, quoteSchema, blockRows)
	for _, path := range paths {
		file, err := openParquet(path, quoteSchema)
		if err != nil {
			return err
		}
		err = file.eachQuote(ctx, func(q *quoteRow) error {
			if !wanted(q.at) {
				return nil
			}
			return out.quote(q)
		})
		if err != nil {
			return err
		}
	}
	return out.close()
}

// latestQuote returns the latest time in a file of quotes, from its footer.
func (f *sealedFile) latestQuote() (latest market.Time) {
	for _, group := range f.file.RowGroups() {
		_, most, known := group.ColumnChunks()[quoteTimeColumn].(*parquet.FileColumnChunk).Bounds()
		if !known {
			return Forever
		}
		latest = max(latest, market.Time(most.Int64()))
	}
	return latest
}

func (f *sealedFile) eachQuote(ctx context.Context, use func(*quoteRow) error) error {
	for block := 0; int64(block)*blockRows < f.file.NumRows(); block++ {
		quotes, err := f.readQuotes(block)
		if err != nil {
			return err
		}
		for i := range quotes {
			if err := use(&quotes[i]); err != nil {
				return err
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

func (f *sealedFile) readQuotes(block int) (quotes []quoteRow, err error) {
	defer f.guard(&err)
	rows := f.block(block)
	quotes = make([]quoteRow, rows.n)
	eachLabel(rows, symbolColumn, toSymbol, func(i int, s market.Symbol) { quotes[i].symbol = s })
	rows.each(quoteTimeColumn, func(i int, v parquet.Value) { quotes[i].at = market.Time(v.Int64()) })
	for d := range quoteDecimals {
		rows.each(quoteDecimalsColumn+d, func(i int, v parquet.Value) { quotes[i].values[d] = toDecimal(v) })
	}
	return quotes, rows.err
}
