package cli

import (
	"io"
	"iter"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/table"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/store"
)

// historyFormats write entries that are all bars, or all gaps.
var historyFormats = map[string]func(io.Writer, table.Layout, iter.Seq2[series.Entry, error]) error{
	"csv":  table.WriteEntries,
	"json": writeHistoryJSON,
	"parquet": func(w io.Writer, _ table.Layout, entries iter.Seq2[series.Entry, error]) error {
		return store.WriteParquet(w, entries)
	},
}

// writeHistoryJSON writes the protocol's own messages, one a line.
func writeHistoryJSON(w io.Writer, _ table.Layout, entries iter.Seq2[series.Entry, error]) error {
	var frame []byte
	for e, err := range entries {
		if err != nil {
			return err
		}
		frame = append(wire.AppendEntry(frame[:0], &e), '\n')
		if _, err := w.Write(frame[wire.HeaderSize:]); err != nil {
			return err
		}
	}
	return nil
}
