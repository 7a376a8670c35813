package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

const backtestSymbols = 50

// strategy reads every bar and does nothing with it. It prints their number and its CPU seconds.
const strategy = `
import sys, time, tickmux
loop, symbols = sys.argv[1], sys.argv[2:]
with tickmux.Client() as client:
    if loop == "slices":
        bars = sum(len(s.bars) for s in client.slices(symbols, tf="1m"))
    else:
        bars = sum(1 for _ in client.bars(symbols, tf="1m"))
print(bars, time.process_time())
`

// BenchmarkBacktest replays a year of 50 symbols' minutes to Python. The replay should
// take under a third of the client's CPU, and no more memory than for a quarter.
// Run it with -benchtime 1x.
func BenchmarkBacktest(b *testing.B) {
	dir := b.TempDir()
	binary := filepath.Join(dir, "tickmux")
	must(b, buildProduct(b.Context(), binary))
	symbols := stockNames(backtestSymbols)
	recordYear(b, filepath.Join(dir, "data"), symbols)

	for _, c := range []struct {
		name, loop, to string
		symbols        []string
	}{
		{name: "quarter", loop: "bars", to: "2026-03-31", symbols: symbols},
		{name: "year", loop: "bars", to: "2026-12-31", symbols: symbols},
		{name: "year_in_slices", loop: "slices", to: "2026-12-31", symbols: symbols},
		{name: "year_of_one_symbol", loop: "bars", to: "2026-12-31", symbols: symbols[:1]},
	} {
		b.Run(c.name, func(b *testing.B) {
			socket := filepath.Join(dir, "replay.sock")
			replay, err := start(b.Context(), []string{"HOME=" + dir}, binary,
				"replay", "--from", "2026-01-01", "--to", c.to, "--data-dir", filepath.Join(dir, "data"), "--socket", socket)
			must(b, err)
			defer func() { must(b, replay.stop(nil)) }()
			_, err = replay.stdout.ReadString('\n') // it is listening
			must(b, err)

			var bars, clientSeconds float64
			for b.Loop() {
				bars, clientSeconds = runStrategy(b, socket, append([]string{c.loop}, c.symbols...))
			}
			if want := float64(len(c.symbols) * len(sessionMinutes(c.to))); bars != want {
				b.Fatalf("the strategy saw %v bars of %v", bars, want)
			}
			cpu, err := replay.cpu()
			must(b, err)
			peak, err := replay.megabytes("VmHWM")
			must(b, err)
			replaySeconds := cpu.Seconds() / float64(b.N)
			b.ReportMetric(replaySeconds/clientSeconds, "replay/client")
			b.ReportMetric(1e9*replaySeconds/bars, "replay-ns/bar")
			b.ReportMetric(1e9*clientSeconds/bars, "client-ns/bar")
			b.ReportMetric(peak, "peak-MB")
		})
	}
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func stockNames(n int) (names []string) {
	for i := range n {
		names = append(names, symbolName(i))
	}
	return names
}

func runStrategy(b *testing.B, socket string, args []string) (bars, cpuSeconds float64) {
	cmd := exec.CommandContext(b.Context(), python(), append([]string{"-c", strategy}, args...)...)
	cmd.Env = append(os.Environ(), "PYTHONPATH=../python/src", "TICKMUX_SOCKET="+socket)
	cmd.Stderr = b.Output()
	out, err := cmd.Output()
	must(b, err)
	_, err = fmt.Fscan(strings.NewReader(string(out)), &bars, &cpuSeconds)
	must(b, err)
	return bars, cpuSeconds
}

// sessionMinutes returns the start of each minute that the NSE trades, from the
// beginning of 2026 to the end of a date.
func sessionMinutes(lastDate string) (starts []market.Time) {
	schedule := calendar.Default().For("NSE.SBIN-EQ")
	last, _ := time.ParseInLocation(time.DateOnly, lastDate, calendar.IST()) // the dates are those above
	end := market.TimeOf(last.AddDate(0, 0, 1))
	t := schedule.NextOpen(market.TimeOf(time.Date(2026, 1, 1, 0, 0, 0, 0, calendar.IST())))
	for ; t < end; t = schedule.NextOpen(t.Add(time.Minute)) {
		starts = append(starts, t)
	}
	return starts
}

// recordYear writes random walks, as a gateway that is started each day would.
func recordYear(b *testing.B, dir string, symbols []string) {
	random := rand.New(rand.NewPCG(1, 2))
	tick := market.MustDecimal("0.05")
	ticks := func(n int64) market.Decimal {
		price, _ := tick.Mul(market.Int(n)) // far from overflowing
		return price
	}
	prices := make([]int64, len(symbols))
	for i := range prices {
		prices[i] = 10_000 + random.Int64N(50_000)
	}

	var day []series.Entry
	minutes := sessionMinutes("2026-12-31")
	for n, start := range minutes {
		for i, symbol := range symbols {
			open := prices[i]
			prices[i] += random.Int64N(21) - 10
			day = append(day, series.Entry{Bar: market.Bar{
				Symbol: market.Symbol(symbol), Timeframe: market.Minute1, Start: start, End: start.Add(time.Minute),
				Open: ticks(open), Close: ticks(prices[i]), Volume: market.Int(1 + random.Int64N(50_000)),
				High: ticks(max(open, prices[i]) + random.Int64N(5)), Low: ticks(min(open, prices[i]) - random.Int64N(5)),
			}})
		}
		if n+1 < len(minutes) && minutes[n+1].Sub(start) == time.Minute {
			continue
		}
		s, err := store.Open(dir, store.Options{Now: start.Add(time.Hour).UTC})
		must(b, err)
		must(b, s.Provider(store.Live.Of("fyers")).Put(b.Context(), day))
		must(b, s.Close())
		day = day[:0]
	}
}
