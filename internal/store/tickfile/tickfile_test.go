package tickfile_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/market"
)

func read(text string) (ticks []*tickfile.Tick, notes []string, err error) {
	r, err := tickfile.NewReader(strings.NewReader(text), "t.csv", calendar.Default())
	for err == nil {
		var tick *tickfile.Tick
		if tick, err = r.Next(); err == nil {
			ticks = append(ticks, tick)
		}
	}
	if errors.Is(err, io.EOF) {
		return ticks, r.Notes(), nil
	}
	return nil, nil, err
}

func show(ticks []*tickfile.Tick) (lines []string) {
	for _, t := range ticks {
		lines = append(lines, fmt.Sprint(t.Symbol, " ", t.Time, " ", t.Last, " ", t.Volume))
	}
	return lines
}

const (
	header = "symbol,exch_feed_time,ltp,vol_traded_today\n"
	first  = "NSE:M&M-EQ,1797998400,3812.5,1000250\n"
	second = "NSE:M&M-EQ,1797998401,3812.65,1000400\n"
	clean  = header + first + second
)

var spellings = map[string]string{
	"clean":            clean,
	"no final newline": strings.TrimSpace(clean),
	"unordered":        header + second + first,
	"joined":           header + first + header + second,
	"Windows":          "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
	"title and blanks": "Ticks of 23 \"Dec\n,,,\n\n" + header + ",,,\n" + first + "\n" + second + ",,,\n",
	"other columns":    "LTP, Note , Vol Traded Today,SYMBOL,Exch-Feed-Time\n3812.50,\"a,\nb\",1000250.0, nse.m&m-eq ,1797998400.25\n3812.65,,1000400,NSE:M&M-EQ,1797998401000\n",
	"Macintosh":        strings.ReplaceAll(clean, "\n", "\r"),
	"day first":        header + "NSE:M&M-EQ,23.12.2026 9:30:00 am,3812.5,1000250\nNSE:M&M-EQ,23 Dec 2026 09:30:01.5,3812.65,1000400\n",
	"tabs":             strings.ReplaceAll(clean, ",", "\t"),
	"German":           "sep=;\nsymbol;exch_feed_time;ltp;vol_traded_today\nNSE:M&M-EQ;1797998400;3.812,50;1.000.250\nNSE:M&M-EQ;1797998401;3812,65;1000400\n",
	"Indian":           header + "NSE:M&M-EQ,1797998400,\"₹3,812.50\",\"10,00,250\"\nNSE:M&M-EQ,1.797998401E+09,3812.65,\"1,000,400\"\n",
	"dates":            header + "NSE:M&M-EQ,2026/12/23 09:30:00,3812.5,1000250\nNSE:M&M-EQ,2026-12-23T04:00:01Z,3812.65,1000400\n",
}

func TestSpellingsReadAlike(t *testing.T) {
	want := []string{"NSE.M&M-EQ 2026-12-23T04:00:00Z 3812.5 1000250", "NSE.M&M-EQ 2026-12-23T04:00:01Z 3812.65 1000400"}
	for name, text := range spellings {
		ticks, notes, err := read(text)
		if got := show(ticks); !slices.Equal(got, want) || notes != nil {
			t.Errorf("%s: %q, notes %q, error %v", name, got, notes, err)
		}
	}
}

func TestOddValues(t *testing.T) {
	ticks, _, err := read(header + "NSE:NIFTY50-INDEX,1797998400,24000.1,NaN\nNSE:IDEA-EQ,1797998401,7.5,-2147483640\n")
	want := []string{"NSE.NIFTY50-INDEX 2026-12-23T04:00:00Z 24000.1 ", "NSE.IDEA-EQ 2026-12-23T04:00:01Z 7.5 2147483656"}
	if got := show(ticks); !slices.Equal(got, want) {
		t.Errorf("%q, error %v", got, err)
	}
}

func TestWhatIsLeftOutIsNoted(t *testing.T) {
	const priceLast = "symbol,exch_feed_time,vol_traded_today,ltp\nNSE:A-EQ,1797998400,5,3812.5\nNSE:A-EQ,1797998401,6,3812.5\n"
	for text, want := range map[string]string{
		clean + "NSE:M&M-EQ,17979":                           "t.csv:4: left out the last line",
		clean + "NSE:M&M-EQ,1797998402,38":                   "t.csv:4: left out the last line",
		clean + `"NSE:M`:                                     "t.csv:4: left out the last line",
		priceLast + "NSE:A-EQ,1797998402,7,38":               "t.csv:4: left out the last line",
		clean + "NSE:M&M-EQ,1797998402,,\n":                  "rows with no ltp: 1",
		strings.Replace(clean, "vol_traded_today", "qty", 1): "no column named vol_traded_today",
	} {
		ticks, notes, err := read(text)
		if len(ticks) != 2 || len(notes) != 1 || !strings.Contains(notes[0], want) {
			t.Errorf("%q: %d ticks, notes %q, error %v; want %s", text, len(ticks), notes, err, want)
		}
	}
}

func TestErrorsNameTheLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                                       "t.csv:1: found no header",
		"title\nsymbol,exch_feed_time,price\n":                   "t.csv:2: the header has no column named ltp",
		"symbol,ltp,LTP,exch_feed_time\n":                        "t.csv:1: two columns are named ltp",
		clean + "SBIN,1797998402,1,1\n":                          `t.csv:4: symbol is "SBIN"`,
		clean + "NSE:A-EQ,1797998402,\x1b,1\n":                   `t.csv:4: ltp is "\x1b": not a number`,
		clean + "NSE:A-EQ,1.798E+09,1,1\n":                       "a spreadsheet has rounded it",
		clean + "NSE:A-EQ,46379.39,1,1\n":                        "not a time",
		clean + "NSE:A-EQ,01/02/2026 09:30:00,1,1\n":             "the year first",
		clean + "NSE:A-EQ,,1,1\n":                                "exch_feed_time is empty",
		clean + "NSE:A-EQ,1797998402,1,1.5\n":                    "not a whole number",
		header + "NSE:A-EQ,34200,1,1\nNSE:A-EQ,34201,1,2\n":      "t.csv:2: exch_feed_time is not a time",
		clean + "NSE:A-EQ,1797998402,\"1,5\",1\n":                "the other decimal mark",
		clean + "NSE:A-EQ,1797998402,1,5,1\n":                    "t.csv:4: this row has 5 cells and the header has 4",
		clean + "NSE:A-EQ,179\n" + second:                        "t.csv:4: this row has 2 cells",
		header + `"` + first + strings.TrimSpace(second):         "t.csv:2: ",
		clean + `"` + strings.Repeat(second, 5000):               "over 64 KiB",
		"symbol;exch_feed_time;ltp\nNSE:A-EQ;1797998400;1.005\n": "cannot tell a decimal mark",
	} {
		if _, _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200q: %v, want %s", text, err, want)
		}
	}
}

func TestLargeFileSortedBySymbolIsRefused(t *testing.T) {
	var text strings.Builder
	text.WriteString(header)
	for symbol := range 3 {
		for i := range 20_000 {
			fmt.Fprintf(&text, "NSE:S%d-EQ,%d,5,%d\n", symbol, 1797998400+i, i)
		}
	}
	if _, _, err := read(text.String()); err == nil || !strings.Contains(err.Error(), "sort the file by exch_feed_time") {
		t.Errorf("error %v", err)
	}
}

func TestOutages(t *testing.T) {
	for _, c := range []struct {
		symbol, from, to string
		want             bool
	}{
		{"NSE:A-EQ", "23 10:00:00", "23 10:00:30", false},
		{"NSE:A-EQ", "23 10:00:00", "23 10:00:31", true},
		{"NSE:A-EQ", "23 09:08:00", "23 09:15:02", false},
		{"NSE:A-EQ", "24 15:29:50", "28 09:15:05", false}, // over a holiday and a weekend
		{"NSE:A-EQ", "22 15:29:50", "24 09:15:05", true},
		{"NSE:A-EQ", "23 16:00:00", "23 17:00:00", false},
		{"MCX:AFUT", "23 16:00:00", "23 17:00:00", true},
	} {
		row := func(when string) string { return c.symbol + ",2026-12-" + when + ",5,5\n" }
		// The snapshot's stamp is that of an old trade, not the start of a silence.
		ticks, _, err := read(header + row("21 10:00:00") + row(c.from) + row(c.to))
		if err != nil {
			t.Fatal(err)
		}
		if !ticks[0].First || ticks[1].First || ticks[1].AfterOutage || ticks[2].AfterOutage != c.want {
			t.Errorf("%v: %+v then %+v", c, ticks[1], ticks[2])
		}
	}
}

func FuzzReader(f *testing.F) {
	for _, text := range spellings {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		ticks, _, err := read(text)
		if err != nil && !strings.HasPrefix(err.Error(), "t.csv:") {
			t.Errorf("the error does not say where: %v", err)
		}
		var at market.Time
		for _, tick := range ticks {
			if tick.At < at || tick.Time <= 0 || !tick.Last.Known() || tick.Volume.OrZero().Sign() < 0 {
				t.Errorf("bad tick %+v", tick)
			}
			at = tick.At
		}
	})
}
