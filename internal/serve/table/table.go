// Package table writes bars, gaps and quotes as CSV that a spreadsheet can safely open.
// Times are in the exchange's zone, and an unknown value is empty.
package table

import (
	"encoding/csv"
	"io"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/moment"
	"github.com/tickmux/tickmux/market"
)

// Layout is the columns of a table of entries.
type Layout uint8

// The layouts. The entries of a table are all bars, or all gaps.
const (
	Bars        Layout = iota
	RollingBars        // with each bar's contract
	Gaps
)

var headers = [...]string{
	Bars:        "symbol,start,end,open,high,low,close,volume,oi,flags",
	RollingBars: "symbol,start,end,open,high,low,close,volume,oi,flags,contract",
	Gaps:        "symbol,start,end,volume,reason",
}

// WriteEntries writes a row for each entry, and stops at the first error.
func WriteEntries(w io.Writer, layout Layout, entries iter.Seq2[series.Entry, error]) error {
	out := csv.NewWriter(w)
	row := strings.Split(headers[layout], ",")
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
			row[0] = text(symbol)
		}
		row = append(row[:1], Time(e.Start, zone), Time(e.End, zone))
		if layout == Gaps {
			row = append(row, e.Gap().Volume.String(), string(e.Reason))
		} else {
			row = append(row, e.Open.String(), e.High.String(), e.Low.String(), e.Close.String(), e.Volume.String(), e.OpenInterest.String(), e.Flags.String())
		}
		if layout == RollingBars {
			row = append(row, text(e.Contract))
		}
		if err := out.Write(row); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

// WriteQuotes writes a row for each quote, with its age as of now in milliseconds.
func WriteQuotes(w io.Writer, quotes []market.Quote, now market.Time) error {
	rows := [][]string{strings.Split("symbol,time,age,last,bid,bid_size,ask,ask_size,open,high,low,prev_close,volume,oi", ",")}
	for _, q := range quotes {
		row := []string{text(q.Symbol), "", ""}
		if q.Time != 0 {
			row = append(row[:1], Time(q.Time, moment.Zone(q.Symbol)), strconv.FormatInt(int64(max(0, now-q.Time)), 10))
		}
		for _, value := range []market.Optional{q.Last, q.Bid, q.BidSize, q.Ask, q.AskSize, q.Open, q.High, q.Low, q.PrevClose, q.Volume, q.OpenInterest} {
			row = append(row, value.String())
		}
		rows = append(rows, row)
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// text quotes a symbol that a spreadsheet would take for a formula.
func text(symbol market.Symbol) string {
	if strings.IndexAny(string(symbol), "=+-@") == 0 {
		return "'" + string(symbol)
	}
	return string(symbol)
}

// Time returns t as a table has it.
func Time(t market.Time, zone *time.Location) string {
	return t.UTC().In(zone).Format(time.RFC3339Nano)
}
