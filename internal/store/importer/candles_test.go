package importer_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/india/moment"
	"github.com/tickmux/tickmux/internal/store/importer"
	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/market"
)

var sampleCandles = []sample{
	{clock: "09:15:00", open: 430, high: 431.5, low: 429.8, price: 431.1, size: 900},
	{clock: "09:16:00", open: 431.15, high: 432, low: 431, price: 431.7, size: 500},
	{clock: "09:17:00", open: 431.7, high: 431.75, low: 429.05, price: 429.5, size: 700},
	{clock: "09:18:00", open: 429.5, high: 430, low: 429.4, price: 429.9, size: 100},
	{clock: "09:19:00", open: 429.95, high: 430.6, low: 429.9, price: 430.55, size: 300},
	{clock: "09:20:00", open: 430.5, high: 430.5, low: 430.1, price: 430.2, size: 60},
}

const (
	candleHeader = "date,open,high,low,close,volume\n"
	candleValues = "{open},{high},{low},{price},{size}"
	candleRow    = "2026-12-23T{clock}+05:30," + candleValues

	sampleFives = "09:15 430/432/429.05/430.55 2500, 09:20 430.5/430.5/430.1/430.2 60"
)

func candlesOf(tf market.Timeframe) importer.Options {
	return importer.Options{Read: tickfile.Options{Symbol: made}, Candles: &importer.Candles{Timeframe: tf}}
}

func TestEveryLayoutOfCandlesGivesTheSameBars(t *testing.T) {
	type frame struct {
		Date                   time.Time `parquet:"date,timestamp(microsecond)"`
		Open, High, Low, Close float64
		Volume                 int64
	}
	list := func(row string) string {
		return "[" + strings.TrimSuffix(render("", row+",", sampleCandles), ",\n") + "]"
	}
	newestFirst := slices.Clone(sampleCandles)
	slices.Reverse(newestFirst)
	for name, c := range map[string]struct {
		text, columns string
		stamped       tickfile.Stamped
	}{
		"history.csv":      {text: render(candleHeader, candleRow, sampleCandles)},
		"newest-first.csv": {text: render(candleHeader, candleRow, newestFirst)},
		"history.parquet": {text: asParquet(t, sampleCandles, func(s sample) frame {
			return frame{Date: s.at(), Open: s.open, High: s.high, Low: s.low, Close: s.price, Volume: s.size}
		})},
		"chart.csv": {text: render(`"Date","Open","High","Low","Close","Volume","MA (9)"`+"\n",
			`"Wed Dec 23 2026 {clock} GMT+0530 (India Standard Time)","{open}","{high}","{low}","{price}","{size}.00","1"`, sampleCandles)},
		"reply.json":   {text: `{"s": "ok", "candles": ` + list("[{unix},"+candleValues+"]") + "}"},
		"wrapped.json": {text: `{"data": {"candles": ` + list(`["2026-12-23T{clock}+0530",`+candleValues+"]") + "}}"},
		"objects.json": {text: list(`{"date": {unix}000, "open": {open}, "high": {high}, "low": {low}, "close": {price}, "volume": {size}}`)},
		"columns.json": {text: fmt.Sprintf(`{"open": %s, "high": %s, "low": %s, "close": %s, "volume": %s, "timestamp": %s}`,
			list("{open}"), list("{high}"), list("{low}"), list("{price}"), list("{size}"), list("{unix}.0"))},
		"no-series.csv":   {text: render("datetime,symbol,open,high,low,close,volume\n", "2026-12-23 {clock},NSE:MADE,"+candleValues+".0", sampleCandles)},
		"last-second.csv": {text: render("Ticker,Date,Time,Open,High,Low,Close,Volume\n", "MADE.NSE,23/12/2026,{minute}:59,"+candleValues, sampleCandles)},
		"dump.txt": {columns: "symbol,date,time,open,high,low,close,volume", stamped: tickfile.AtEnd,
			text: render("", "MADE,20261223,{end},"+candleValues, sampleCandles)},
	} {
		t.Run(name, func(t *testing.T) {
			dir, opts := t.TempDir(), candlesOf(market.Minute1)
			opts.Read.Columns = columns(t, c.columns)
			opts.Candles.Stamped = c.stamped
			mustRunWith(t, dir, opts, writeAs(t, name, c.text))
			var minutes []string
			for _, s := range sampleCandles {
				minutes = append(minutes, strings.TrimSpace(render("", "{minute} {open}/{high}/{low}/{price} {size}", []sample{s})))
			}
			expectBars(t, dir, market.Minute1, strings.Join(minutes, ", "))
			expectBars(t, dir, market.Minute5, sampleFives)
			expectBars(t, dir, market.Day1, "00:00 430/432/429.05/430.2 2560")
		})
	}
}

func TestABarThatLacksACandleIsPartial(t *testing.T) {
	dir := t.TempDir()
	text := strings.Replace(render(candleHeader, candleRow, sampleCandles), "429.5,430,429.4", "429.5,430,431", 1) // a low above the high
	said := mustRunWith(t, dir, candlesOf(market.Minute1), write(t, text))
	threes := read(t, open(t, dir), made, market.Minute3)
	if len(threes) != 2 || threes[0].Flags != 0 || threes[1].Flags != market.Partial || !strings.Contains(said, "ticks.csv:5: left out") {
		t.Errorf("%v; reported %s", threes, said)
	}
}

func TestCandlesMakeOnlyTheTimeframesThatTheyFit(t *testing.T) {
	text := candleHeader
	for at := ist("2026-12-23 09:15:00"); at < ist("2026-12-23 15:30:00"); at = at.Add(3 * time.Minute) {
		text += fmt.Sprint(at, ",5,6,4,5,10\n")
	}
	dir := t.TempDir()
	mustRunWith(t, dir, candlesOf(market.Minute3), write(t, text))
	for tf, want := range map[market.Timeframe]int{market.Minute1: 0, market.Minute5: 0, market.Minute15: 25, market.Hour1: 7, market.Day1: 1} {
		bars := read(t, open(t, dir), made, tf)
		if len(bars) != want || want > 0 && (bars[want-1].Flags != 0 || volume(bars) != market.Int(1250)) {
			t.Errorf("%s: %v, want %d whole bars", tf, bars, want)
		}
	}
}

func TestDailyCandlesNeedNoTimeOfDay(t *testing.T) {
	dir, opts := t.TempDir(), candlesOf(market.Day1)
	opts.Read.DateOrder = moment.DayFirst
	mustRunWith(t, dir, opts, write(t, candleHeader+"02/01/1997,5,6,4,5,10\n1797897600,5,6,4,5,20\n23-Dec-2026,5,6,4,5,30\n"))
	var starts []market.Time
	for _, bar := range read(t, open(t, dir), made, market.Day1) {
		starts = append(starts, bar.Start)
	}
	if want := []market.Time{ist("1997-01-02 00:00:00"), ist("2026-12-22 00:00:00"), ist("2026-12-23 00:00:00")}; !slices.Equal(starts, want) {
		t.Errorf("%v, want %v", starts, want)
	}
}

func TestCandlesThatDoNotFitTheFlagsAreRefused(t *testing.T) {
	fives := candleHeader
	for minute := 15; minute <= 35; minute += 5 {
		fives += fmt.Sprintf("2026-12-23 09:%d,5,6,4,5,10\n", minute)
	}
	for _, c := range []struct {
		text string
		tf   market.Timeframe
		want error
	}{
		{text: render(candleHeader, candleRow, sampleCandles), tf: market.Minute5, want: tickfile.ErrOffGrid},
		{text: fives, tf: market.Minute1, want: tickfile.ErrSparse},
		{text: render(candleHeader, "2026-12-23 {end},"+candleValues, sampleCandles), tf: market.Minute1, want: tickfile.ErrStamped},
		{text: render(candleHeader, "2026-12-23,"+candleValues, sampleCandles), tf: market.Minute1, want: tickfile.ErrNoClock},
		{text: render(candleHeader, candleRow, sampleCandles), tf: market.Day1, want: importer.ErrDisputed},
		{text: render("ltp,"+candleHeader, "5,"+candleRow, sampleCandles), tf: market.Minute1, want: tickfile.ErrTicks},
	} {
		if _, err := runWith(t, t.TempDir(), candlesOf(c.tf), write(t, c.text)); !errors.Is(err, c.want) {
			t.Errorf("error %v, want %v", err, c.want)
		}
	}
}

func TestCandlesGiveTheSameBarsHoweverTheyAreSplit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := candlesOf(market.Minute1)
		opts.Candles.Stamped = tickfile.AtStart
		unfinished := sample{clock: "09:17:00", open: 431.7, high: 431.7, low: 431, price: 431, size: 80}
		dir, whole := t.TempDir(), t.TempDir()
		for _, part := range [][]sample{sampleCandles[4:], {sampleCandles[0], unfinished}, sampleCandles[1:5], {unfinished}} {
			mustRunWith(t, dir, opts, write(t, render(candleHeader, candleRow, part)))
		}
		mustRunWith(t, whole, opts, write(t, render(candleHeader, candleRow, sampleCandles)))
		expectSameStore(t, "in parts", open(t, dir), open(t, whole))
	})
}

func TestADayTakesOtherRowsOnlyWithReplace(t *testing.T) {
	type input struct {
		opts        importer.Options
		file, daily string
	}
	inputs := []input{
		{candlesOf(market.Minute1), write(t, render(candleHeader, candleRow, sampleCandles)), "00:00 430/432/429.05/430.2 2560"},
		{candlesOf(market.Minute1), write(t, candleHeader+"2026-12-23 09:15,5,6,4,5,10\n"), "00:00 5/6/4/5 10"},
		{candlesOf(market.Day1), write(t, candleHeader+"2026-12-23,7,9,6,8,99\n"), "00:00 7/9/6/8 99"},
		{importer.Options{}, write(t, render("symbol,time,ltp,volume\n", made+",{unix},{price},{total}", sampleTicks)), "00:00 431.35/431.9/430.85/431.05 700"},
	}
	for i, first := range inputs {
		for _, second := range slices.Delete(slices.Clone(inputs), i, i+1) {
			synctest.Test(t, func(t *testing.T) {
				dir, alone := t.TempDir(), t.TempDir()
				mustRunWith(t, dir, first.opts, first.file)
				if said := mustRunWith(t, dir, second.opts, second.file); !strings.Contains(said, "--replace") {
					t.Errorf("reported %s", said)
				}
				expectBars(t, dir, market.Day1, first.daily)
				second.opts.Replace = true
				for _, dir := range []string{dir, alone} {
					mustRunWith(t, dir, second.opts, second.file)
					mustRun(t, dir, write(t, ticks(3))) // of another symbol, which builds the day again
				}
				expectSameStore(t, second.daily+" over "+first.daily, open(t, dir), open(t, alone))
			})
		}
	}
}

func TestCandlesOutlastASnapshotOfTheirDay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		snapshot := write(t, "symbol,time,ltp,volume\n"+made+",2026-12-23 15:59:00,5,900\n")
		mustRun(t, dir, snapshot)
		mustRunWith(t, dir, candlesOf(market.Minute1), write(t, render(candleHeader, candleRow, sampleCandles)))
		mustRun(t, dir, write(t, ticks(3))) // of another symbol, which builds the day again
		mustRunWith(t, dir, importer.Options{Replace: true}, snapshot)
		expectBars(t, dir, market.Minute5, sampleFives)
	})
}
