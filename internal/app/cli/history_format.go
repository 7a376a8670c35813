package cli

import (
	"encoding/csv"
	"io"
	"iter"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/moment"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// historyFormats write entries that are all bars, or all gaps.
var historyFormats = map[string]func(w io.Writer, entries iter.Seq2[series.Entry, error], gaps bool) error{
	"csv":  writeHistoryCSV,
	"json": writeHistoryJSON,
	"parquet": func(w io.Writer, entries iter.Seq2[series.Entry, error], _ bool) error {
		return store.WriteParquet(w, entries)
	},
}

func writeHistoryCSV(w io.Writer, entries iter.Seq2[series.Entry, error], gaps bool) error {
	out := csv.NewWriter(w)
	row := strings.Split("symbol,start,end,open,high,low,close,volume,oi,flags", ",")
	if gaps {
		row = strings.Split("symbol,start,end,volume,reason", ",")
	}
	if err := out.Write(row); err != nil {
		return err
	}
	var symbol market.Symbol
	var zone *time.Location
	for e, err := range entries {
		if err != nil {
			return err
		}
		if e.Symbol != symbol {
			symbol = e.Symbol
			zone = moment.Zone(symbol)
			row[0] = string(symbol)
			if strings.IndexAny(row[0], "=+-@") == 0 { // a spreadsheet would run it
				row[0] = "'" + row[0]
			}
		}
		row = append(row[:1], zoned(e.Start, zone), zoned(e.End, zone))
		if gaps {
			row = append(row, e.Gap().Volume.String(), string(e.Reason))
		} else {
			row = append(row, e.Open.String(), e.High.String(), e.Low.String(), e.Close.String(), e.Volume.String(), e.OpenInterest.String(), e.Flags.String())
		}
		if err := out.Write(row); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

// writeHistoryJSON writes the protocol's own messages, one a line.
func writeHistoryJSON(w io.Writer, entries iter.Seq2[series.Entry, error], _ bool) error {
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

func zoned(t market.Time, zone *time.Location) string {
	return t.UTC().In(zone).Format(time.RFC3339Nano)
}
