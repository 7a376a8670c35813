package store

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

func TestLongExportIsWholeAndHasFewPages(t *testing.T) {
	const rows = groupPages*exportPageRows + 100
	x := newExchange(1)
	var want []market.Bar
	var out bytes.Buffer
	check(t, WriteParquet(&out, func(yield func(series.Entry, error) bool) {
		for i := range market.Time(rows) {
			want = append(want, x.bar(0, market.Second1, opening+i*1000))
			if !yield(series.Entry{Bar: want[i]}, nil) {
				return
			}
		}
	}))

	path := filepath.Join(t.TempDir(), "export.parquet")
	check(t, os.WriteFile(path, out.Bytes(), 0o600))
	export, err := openParquet(path, entrySchema)
	check(t, err)
	file, err := parquet.OpenFile(bytes.NewReader(out.Bytes()), int64(out.Len()))
	check(t, err)
	pages := 0
	for _, column := range file.OffsetIndexes() {
		pages += len(column.PageLocations)
	}
	if perColumn := pages / len(entrySchema.Fields()); perColumn > rows/30_000+1 {
		t.Errorf("the footer lists %d pages a column for %d rows", perColumn, rows)
	}
	for i := range export.blocks() {
		got, err := export.readBlock(i, nil)
		check(t, err)
		for i := range got {
			if got[i].Bar != want[i] {
				t.Fatalf("read %v for %v", got[i].Bar, want[i])
			}
		}
		want = want[len(got):]
	}
	if len(want) > 0 {
		t.Errorf("%d rows are missing", len(want))
	}
}
