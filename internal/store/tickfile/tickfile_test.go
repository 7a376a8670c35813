package tickfile_test

import (
	"cmp"
	"compress/gzip"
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
	return readAs("t.csv", text)
}

func readAs(name, text string) (ticks []*tickfile.Tick, notes []string, err error) {
	r, err := tickfile.NewReader(strings.NewReader(text), name, calendar.Default())
	for err == nil {
		var tick *tickfile.Tick
		tick, err = r.Next()
		if err == nil {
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
	"month's name":     header + "NSE:M&M-EQ,23-DEC-2026 09:30:00,3812.5,1000250\nNSE:M&M-EQ,\"December 23, 2026 9:30:01 AM\",3812.65,1000400\n",
	"zones":            header + "NSE:M&M-EQ,2026-12-23 04:00:00+00,3812.5,1000250\nNSE:M&M-EQ,Wed Dec 23 2026 09:30:01 GMT+0530 (India Standard Time),3812.65,1000400\n",
	"nanoseconds":      header + "NSE:M&M-EQ,1797998400000000000,3812.5,1000250\nNSE:M&M-EQ,1797998401500000,3812.65,1000400\n",
	"Java":             header + "NSE:M&M-EQ,1.7979984E9,3812.5,1.00025E6\nNSE:M&M-EQ,1.797998401E9,3812.65,1.0004E6\n",
	"32 bits":          header + "NSE:M&M-EQ,1797998400,3812.500000,1000250\nNSE:M&M-EQ,1797998401,3812.64990234375,1000400\n",
	"32 bits, cut":     header + first + "NSE:M&M-EQ,1797998401,3812.649902,1000400\n",
	"bars":             strings.ReplaceAll(clean, ",", "|"),
	"UTF-16":           "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
	"plain names":      "Ticker,Date,Time,Last Price,Volume\nNSE:M&M-EQ,20261223,09:30:00,3812.5,1000250\nNSE:M&M-EQ,23/12/2026,09:30:01,3812.65,1000400\n",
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

// scanAll reads a file to its end, and returns how many ticks it had.
func scanAll(name, text string, opts tickfile.Options) (s *tickfile.Scanner, ticks int, err error) {
	s, err = tickfile.NewScanner(strings.NewReader(text), name, opts)
	if err != nil {
		return nil, 0, err
	}
	for _, err := range s.All() {
		if err != nil {
			return s, 0, err
		}
		ticks++
	}
	return s, ticks, nil
}

func TestADamagedRowIsLeftOutAndNamed(t *testing.T) {
	const priceLast = "symbol,exch_feed_time,vol_traded_today,ltp\nNSE:A-EQ,1797998400,5,3812.5\nNSE:A-EQ,1797998401,6,3812.5\n"
	cases := map[string]error{
		clean + "NSE:M&M-EQ,17979":             tickfile.ErrCutShort,
		clean + "NSE:M&M-EQ,1797998402,3812":   tickfile.ErrCutShort,
		clean + `"NSE:M`:                       tickfile.ErrMalformed,
		priceLast + "NSE:A-EQ,1797998402,7,38": tickfile.ErrCutShort,
	}
	for row, want := range map[string]error{
		"5":                          tickfile.ErrCutShort,
		"NSE:M&M-EQ,1797998402,38":   tickfile.ErrCutShort,
		`"NSE:M`:                     tickfile.ErrMalformed,
		"NSE:A-EQ,1797998402,1,5,1":  tickfile.ErrMalformed,
		"NSE:A-EQ,0,0,0":             tickfile.ErrNoTime,
		"NSE:A-EQ,,1,1":              tickfile.ErrNoTime,
		"NSE:A-EQ,46379.39,1,1":      tickfile.ErrTime,
		"NSE:A-EQ,1797998402,\x1b,1": tickfile.ErrNumber,
		"NSE:A-EQ,1797998402,1,1.5":  tickfile.ErrFraction,
		"SBIN,1797998402,1,1":        tickfile.ErrSymbol,
	} {
		cases[header+"\n"+first+row+"\n"+second] = want
	}
	for text, want := range cases {
		s, ticks, err := scanAll("t.csv", text, tickfile.Options{})
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		named, all := s.Damage()
		if ticks != 2 || all != 1 || named[0].Line != 4 || !errors.Is(named[0], want) || strings.Contains(s.Notes()[0], "\x1b") {
			t.Errorf("%q: %d ticks, and left out %q; want line 4: %v", text, ticks, s.Notes(), want)
		}
	}
}

func TestTooManyDamagedRowsRefuseAFile(t *testing.T) {
	for _, c := range []struct {
		sound, damaged int
		refused        bool
	}{{2, 2, false}, {2, 3, true}, {20, 10, false}, {20, 11, true}, {388, 12, false}, {387, 12, true}} {
		_, _, err := scanAll("t.csv", header+strings.Repeat("5\n", c.damaged)+strings.Repeat(first, c.sound), tickfile.Options{})
		if errors.Is(err, tickfile.ErrDamaged) != c.refused {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestRefusalsNameTheLineAndCause(t *testing.T) {
	sizes := "symbol,time,ltp,volume\n"
	for i := range 20 {
		sizes += fmt.Sprintf("NSE:A-EQ,%d,5,%d\n", 1797998400+i, 10+i%2*30)
	}
	for _, c := range []struct {
		name, text string
		line       int
		want       error
	}{
		{text: "", want: tickfile.ErrNoHeader},
		{text: "title\nsymbol,exch_feed_time,rate\n", want: tickfile.ErrNoColumn},
		{text: "time,ltp\n", want: tickfile.ErrNoColumn},
		{text: "symbol,ltp,LTP,exch_feed_time\n", want: tickfile.ErrTwoColumns},
		{text: "date,open,high,low,close\n", want: tickfile.ErrCandles},
		{text: sizes, want: tickfile.ErrNoTotal},
		{text: header + "A.NSE,1797998402,1,1\n", line: 2, want: tickfile.ErrSymbol},
		{text: header + "NSE:A,1797998402,1,1\n", line: 2, want: tickfile.ErrSymbol},
		{text: header + "NSE:A-EQ,09:30:00,1,1\n", line: 2, want: tickfile.ErrNoDate},
		{text: header + "NSE:A-EQ,2026-12-23 09:30,1,1\n", line: 2, want: tickfile.ErrNoSeconds},
		{text: header + "NSE:A-EQ,34200,1,1\nNSE:A-EQ,34201,1,2\n", line: 2, want: tickfile.ErrTime},
		{text: clean + "NSE:A-EQ,1.798E+09,1,1\n", line: 4, want: tickfile.ErrRounded},
		{text: clean + "NSE:A-EQ,1797998402,1,1.00005E+07\n", line: 4, want: tickfile.ErrRounded},
		{text: clean + "NSE:A-EQ,01/02/2026 09:30:00,1,1\n", line: 4, want: tickfile.ErrDayMonth},
		{text: clean + "NSE:A-EQ,1797998402,\"1,5\",1\n", line: 4, want: tickfile.ErrMixedMarks},
		{text: clean + strings.Repeat("x", 70_000), line: 4, want: tickfile.ErrLongRow},
		{text: "symbol;exch_feed_time;ltp\nNSE:A-EQ;1797998400;1.005\n", line: 2, want: tickfile.ErrAmbiguous},
		{name: "t.csv.gz", text: clean, want: gzip.ErrHeader},
		{name: "t.csv.gz", text: zipped(clean)[:60], want: io.ErrUnexpectedEOF},
		{name: "t.parquet", text: clean, want: tickfile.ErrParquet},
		{name: "t.jsonl", text: clean, want: tickfile.ErrNoColumn},
	} {
		_, _, err := scanAll(cmp.Or(c.name, "t.csv"), c.text, tickfile.Options{})
		if refusal, ok := errors.AsType[*tickfile.Error](err); !ok || refusal.Line != c.line || !errors.Is(err, c.want) {
			t.Errorf("%.200q: %v; want line %d: %v", c.text, err, c.line, c.want)
		}
	}
}

func TestABrokersOwnTotalIsNotTakenForSizes(t *testing.T) {
	text := header
	for i := range 20 {
		text += fmt.Sprintf("NSE:A-EQ,%d,5,%d\n", 1797998400+i, i%2*(1000+i)) // 0 where the message had none
	}
	if _, ticks, err := scanAll("t.csv", text, tickfile.Options{}); err != nil || ticks != 20 {
		t.Errorf("%d ticks: %v", ticks, err)
	}
}

func zipped(text string) string {
	var out strings.Builder
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text) // a Builder cannot fail
	w.Close()
	return out.String()
}

func TestLinesKeepTheirNumbersInALongFile(t *testing.T) {
	const rows = 30_000                 // over twice what is read at a time
	for shift := range len(first) + 1 { // so that some CRLF is cut in two
		text := strings.Repeat(" ", shift) + header + strings.Repeat(first, rows) + "5\n"
		s, ticks, err := scanAll("t.csv", strings.ReplaceAll(text, "\n", "\r\n"), tickfile.Options{})
		if err != nil {
			t.Fatal(err)
		}
		if named, all := s.Damage(); ticks != rows || all != 1 || named[0].Line != rows+2 {
			t.Fatalf("%d ticks, and left out %v", ticks, named)
		}
	}
}

func TestJSONRowsMayDiffer(t *testing.T) {
	const index = `{"symbol": "NSE:N-INDEX", "ltp": 5.5, "exch_feed_time": 1797998400}` + "\n"
	text := `{"type": "cn", "message": "connected"}` + "\n" + strings.Repeat(index, 1200) + `{"symbol": "NSE:A` + "\n" +
		`{"symbol": "NSE:A-EQ", "ltp": 7, "exch_feed_time": 1797998401, "oi": NaN, "depth": [{"ltp": 1}], "vol_traded_today": 90}`
	ticks, notes, err := readAs("t.jsonl", text)
	if err != nil {
		t.Fatal(err)
	}
	if last := ticks[len(ticks)-1]; len(ticks) != 1201 || last.Volume != market.Some(market.Int(90)) || !strings.HasPrefix(notes[0], "t.jsonl:1202:") {
		t.Errorf("%d ticks, the last %+v; notes %q", len(ticks), last, notes)
	}
}

func TestPricesThatWereNeverFloatsKeepTheirDigits(t *testing.T) {
	for _, price := range []string{"83.0025", "1048576.25", "406.123456789", "0.00001234"} {
		ticks, _, err := read(header + "NSE:A-EQ,1797998400," + price + ",1\n")
		if err != nil || ticks[0].Last.String() != price {
			t.Errorf("%s: read %q, error %v", price, show(ticks), err)
		}
	}
}

func TestOpenInterestInARowOfItsOwnGoesWithTheNextTick(t *testing.T) {
	ticks, _, err := read("symbol,time,ltp,oi\nNSE:AFUT,1797998400,,700\nNSE:AFUT,1797998401,5,\n")
	if err != nil || len(ticks) != 1 || ticks[0].OpenInterest != market.Some(market.Int(700)) {
		t.Errorf("%+v, error %v", ticks, err)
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
	if _, _, err := read(text.String()); !errors.Is(err, tickfile.ErrOrder) {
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
		f.Add("t.csv", text)
	}
	f.Add("t.jsonl", `{"symbol": "NSE:A-EQ", "ltp": 5, "time": 1797998400, "ohlc": {"high": 6}}`)
	f.Add("t.json", `[{"symbol": "NSE:A-EQ", "ltp": 5, "time": 1797998400}, {"data": {"candles": [[1]]}}, {"open": [1]}]`)
	f.Fuzz(func(t *testing.T, name, text string) {
		ticks, _, err := readAs(name, text)
		if _, placed := errors.AsType[*tickfile.Error](err); err != nil && !placed {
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
