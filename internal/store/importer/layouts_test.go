package importer_test

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/store/importer"
	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/market"
)

const made = "NSE.MADE-EQ"

// sample is a tick or a candle. A layout writes its fields where it has {names}.
type sample struct {
	clock                  string
	open, high, low, price float64
	total, size            int64
}

func (s sample) at() time.Time { return ist("2026-12-23 " + s.clock).UTC().In(calendar.IST()) }

func render(header, row string, samples []sample) string {
	number := func(f float64) string { return strconv.FormatFloat(f, 'f', -1, 64) }
	text := header
	for _, s := range samples {
		text += strings.NewReplacer(
			"{clock}", s.clock, "{unix}", fmt.Sprint(s.at().Unix()), "{utc}", s.at().UTC().Format(time.TimeOnly),
			"{minute}", s.at().Format("15:04"), "{end}", s.at().Add(time.Minute).Format("15:04"),
			"{price}", number(s.price), "{price32}", number(float64(float32(s.price))), "{total}", fmt.Sprint(s.total), "{size}", fmt.Sprint(s.size),
			"{open}", number(s.open), "{high}", number(s.high), "{low}", number(s.low),
		).Replace(row) + "\n"
	}
	return text
}

func zipped(text string) string {
	var out strings.Builder
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text) // a Builder cannot fail
	w.Close()
	return out.String()
}

func asParquet[Row any](t *testing.T, samples []sample, row func(sample) Row) string {
	var rows []Row
	for _, s := range samples {
		rows = append(rows, row(s))
	}
	var out strings.Builder
	if err := parquet.Write(&out, rows); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func columns(t *testing.T, text string) tickfile.Columns {
	c, err := tickfile.ParseColumns(text)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// runWith imports files with some options, and returns what the user is told.
func runWith(t *testing.T, dir string, opts importer.Options, files ...string) (said string, err error) {
	opts.DataDir = dir
	opts.Calendar = calendar.Default()
	opts.Grace = 2 * time.Second
	opts.Report = func(line string) { said += line + "\n" }
	_, _, err = importer.Import(t.Context(), files, opts)
	return said, err
}

func mustRunWith(t *testing.T, dir string, opts importer.Options, files ...string) (said string) {
	t.Helper()
	said, err := runWith(t, dir, opts, files...)
	if err != nil {
		t.Fatal(err)
	}
	return said
}

func expectBars(t *testing.T, dir string, tf market.Timeframe, want string) {
	t.Helper()
	if got := describe(read(t, open(t, dir), made, tf)); got != want {
		t.Errorf("%s:\n got %s\nwant %s", tf, got, want)
	}
}

var sampleTicks = []sample{
	{clock: "10:29:57", price: 431.1, total: 70_000},
	{clock: "10:30:04", price: 431.35, total: 70_050, size: 50},
	{clock: "10:30:21", price: 431.9, total: 70_450, size: 400},
	{clock: "10:30:40", price: 430.85, total: 70_460, size: 10},
	{clock: "10:30:59", price: 431.2, total: 70_600, size: 140},
	{clock: "10:31:00", price: 431.15, total: 70_625, size: 25},
	{clock: "10:31:00", price: 431.15, total: 70_650, size: 25},
	{clock: "10:31:00", price: 431.05, total: 70_700, size: 50},
}

const sampleMinutes = "10:30 431.35/431.9/430.85/431.2 600, 10:31 431.15/431.15/431.05/431.05 100"

func TestEveryLayoutOfTicksGivesTheSameBars(t *testing.T) {
	type recorded struct {
		Symbol     string  `parquet:"symbol"`
		Price      float32 `parquet:"ltp"`
		Volume     int64   `parquet:"volume,optional"`
		Stamp      int64   `parquet:"exch_feed_time"`
		ReceivedAt float64 `parquet:"received_at"`
	}
	type exported struct {
		Day   int32 `parquet:"date,date"`
		Clock int32 `parquet:"time,time(millisecond)"`
		Price int64 `parquet:"price,decimal(2:12)"`
		Size  int32 `parquet:"size"`
	}
	newestFirst := slices.Clone(sampleTicks)
	slices.Reverse(newestFirst)
	named := tickfile.Options{Symbol: made}
	sdk := render("ltp,vol_traded_today,last_traded_time,exch_feed_time,type,symbol\n", "{price},{total},{unix},{unix},sf,NSE:MADE-EQ", sampleTicks)
	recording := asParquet(t, sampleTicks, func(s sample) recorded {
		return recorded{Symbol: "NSE:MADE-EQ", Price: float32(s.price), Volume: s.total, Stamp: s.at().Unix(), ReceivedAt: 1.5}
	})
	for name, c := range map[string]struct {
		text    string
		read    tickfile.Options
		without error // the refusal if the options are left out
	}{
		"sdk.csv":              {text: sdk},
		"sdk.CSV.GZ":           {text: zipped(sdk)},
		"sdk.log":              {text: sdk},
		"sdk.jsonl":            {text: render("", `{"ltp": {price}, "vol_traded_today": {total}, "exch_feed_time": {unix}, "symbol": "NSE:MADE-EQ"}`, sampleTicks)},
		"recording.parquet":    {text: recording},
		"recording.parquet.gz": {text: zipped(recording)},
		"export.parquet": {read: named, without: tickfile.ErrNoColumn, text: asParquet(t, sampleTicks, func(s sample) exported {
			local := s.at().Unix() + 19_800
			return exported{Day: int32(local / 86_400), Clock: int32(local % 86_400 * 1000), Price: int64(s.price*100 + 0.5), Size: int32(s.size)}
		})},
		"bare-name.csv": {read: tickfile.Options{Symbol: "NSE.{}-EQ"}, without: tickfile.ErrSymbol, text: render(
			"instrument_token,tradingsymbol,last_price,last_traded_quantity,volume_traded,last_trade_time,exchange_timestamp\n",
			"77,MADE,{price},1,{total},2026-12-23 {clock},2026-12-23 {clock}", sampleTicks)},
		"nested.jsonl": {read: named, without: tickfile.ErrSymbol, text: render("",
			`{"instrument_token": 77, "last_price": {price}, "volume": {total}, "ohlc": {"high": 440, "low": 420, "close": 1}, "timestamp": "2026-12-23T{utc}.000Z"}`, sampleTicks)},
		"lists.jsonl": {read: named, without: tickfile.ErrNoColumn, text: render("",
			`[{"last_price": {price}, "volume_traded": {total}, "exchange_timestamp": "2026-12-23 {clock}"}, {"mode": "none"}]`, sampleTicks)},
		"floats.csv": {read: named, without: tickfile.ErrNoColumn, text: render("time,type,ltp,volume,oi,ltq,open,high,low,close\n",
			"2026-12-23 {clock}.104,full,{price32},{total},0,1,425,440,420,1\n2026-12-23 {clock}.105,oi,,,0,,,,,", sampleTicks)},
		"no-date.csv": {read: tickfile.Options{Symbol: made, Date: time.Date(2026, 12, 23, 0, 0, 0, 0, time.UTC)}, without: tickfile.ErrNoDate,
			text: render("type,security_id,LTP,LTQ,LTT,volume\n", "Quote Data,77,{price},1,{clock},{total}", sampleTicks)},
		"postgres.csv": {read: named, without: tickfile.ErrSymbol,
			text: render("time,trading_symbol,last_price,volume_delta\n", "2026-12-23 {utc}+00,MADE,{price},{size}", sampleTicks)},
		"vendor.csv": {read: tickfile.Options{Symbol: "NSE.{}-EQ"}, without: tickfile.ErrSymbol,
			text: render("Ticker,Date,Time,LTP,BuyQty,LTQ,OpenInterest\n", "MADE.NSE,23/12/2026,{clock},{price},9,{size},0", sampleTicks)},
		"newest-first.csv": {read: named, without: tickfile.ErrNoColumn, text: render("time,price,size\n", "23-Dec-2026 {clock},{price},{size}", newestFirst)},
		"headerless.csv": {read: tickfile.Options{Symbol: made, Columns: columns(t, "date,time,price,size,-")}, without: tickfile.ErrNoHeader,
			text: render("", "20261223,{clock},{price},{size},0,1,2", sampleTicks)},
		"own-names.csv": {read: tickfile.Options{Symbol: made, Columns: columns(t, "time=ft,price=lp,total=v")}, without: tickfile.ErrNoHeader,
			text: render("ft,lp,v\n", "{unix},{price},{total}", sampleTicks)},
		"utc.csv": {read: tickfile.Options{Symbol: made, Zone: time.UTC}, without: tickfile.ErrNoColumn,
			text: render("timestamp,ltp,volume\n", "2026-12-23 {utc},{price},{total}", sampleTicks)},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir, file := t.TempDir(), writeAs(t, name, c.text)
				if _, err := run(t, dir, file); !errors.Is(err, c.without) {
					t.Errorf("with no options: %v, want %v", err, c.without)
				}
				mustRunWith(t, dir, importer.Options{Read: c.read}, file)
				expectBars(t, dir, market.Minute1, sampleMinutes)
			})
		})
	}
}

func TestOneSymbolIsNotGivenToSeveralInstruments(t *testing.T) {
	file := write(t, render("token,time,ltp\n", "1,{unix},{price}\n2,{unix},9\n3,{unix},7", sampleTicks))
	if _, err := runWith(t, t.TempDir(), importer.Options{Read: tickfile.Options{Symbol: made}}, file); !errors.Is(err, tickfile.ErrOtherSymbol) {
		t.Errorf("error %v", err)
	}
}

func TestSizesAndTotalsAreNotMixed(t *testing.T) {
	sizes := write(t, render("symbol,time,price,size\n", made+",{unix},{price},{size}", sampleTicks))
	totals := write(t, render("symbol,time,price,total\n", made+",{unix},{price},{total}", sampleTicks))
	if _, err := run(t, t.TempDir(), sizes, totals); !errors.Is(err, importer.ErrMixedVolumes) {
		t.Errorf("error %v", err)
	}
}

func TestReplaceForgetsOnlyTheFilesSymbolsAndDays(t *testing.T) {
	const header = "symbol,time,ltp,volume\n"
	others := render(header, "NSE.OTHER-EQ,2026-12-23 {clock},{price},{total}", sampleTicks) + render("", made+",2026-12-21 {clock},{price},{total}", sampleTicks)
	for _, ticksKept := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			dir := t.TempDir()
			mustRun(t, dir, write(t, others), write(t, render(header, made+",2026-12-23 {utc},{price},{total}", sampleTicks)))
			if !ticksKept {
				if err := os.RemoveAll(filepath.Join(dir, "ticks")); err != nil {
					t.Fatal(err)
				}
				mustRun(t, dir, write(t, others)) // so that the day has an inheritance
			}
			right := write(t, render(header, made+",2026-12-23 {clock},{price},{total}", sampleTicks))
			mustRunWith(t, dir, importer.Options{Replace: true}, right)
			mustRun(t, dir, right) // the forgotten rows do not come back
			got, want := everything(t, open(t, dir)), everything(t, imported(t, write(t, others), right))
			expectSame(t, fmt.Sprint("ticks kept: ", ticksKept), got[made], want[made])
			if total := volume(read(t, open(t, dir), "NSE.OTHER-EQ", market.Minute1)); total != market.Int(700) {
				t.Errorf("the other symbol has a volume of %s", total)
			}
		})
	}
}

func TestReplaceSparesADayOfWhichAFileHasOnlyASnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const header, row = "symbol,time,ltp,volume\n", made + ",2026-12-23 {clock},{price},{total}"
		dir := t.TempDir()
		mustRun(t, dir, write(t, render(header, row, sampleTicks)))
		nextDay := render(header, row, sampleTicks[len(sampleTicks)-1:]) + render("", strings.Replace(row, "-23", "-24", 1), sampleTicks)
		mustRunWith(t, dir, importer.Options{Replace: true}, write(t, nextDay))
		if first := read(t, open(t, dir), made, market.Day1)[0]; first.Start != ist("2026-12-23 00:00:00") || first.Volume != market.Int(700) {
			t.Errorf("the first day is %v", first)
		}
	})
}

func TestRealFilesOfOtherBrokers(t *testing.T) {
	for file, want := range map[string]int64{
		"dhan/ticks/nifty_fut_dhan.csv": 50_850, "kite/ticks/nifty50_2025-10-08.csv.gz": 0, "kite/ticks/nifty_call_2025-10-08.csv.gz": 0,
	} {
		dir := t.TempDir()
		said := mustRunWith(t, dir, importer.Options{Read: tickfile.Options{Symbol: made}}, realData(t, "..", file))
		minutes := read(t, open(t, dir), made, market.Minute1)
		if len(minutes) < 5 || volume(minutes) != market.Int(want) || strings.Contains(said, "warning") {
			t.Errorf("%s: %d minutes with a volume of %s; reported %s", file, len(minutes), volume(minutes), said)
		}
		for _, bar := range minutes {
			if _, inPaise := bar.High.Scaled(2); !inPaise {
				t.Errorf("%s: a high of %s", file, bar.High)
			}
		}
	}
}
