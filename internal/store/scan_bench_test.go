package store

import (
	"syscall"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// writeDays leaves the files of some days' sessions, up to the opening, in minutes.
func (x *exchange) writeDays(b *testing.B, dir string, days int) {
	f, known := folder{root: dir, provider: "north_live"}, state{}
	for n := range int64(days) {
		t := newTail()
		start := opening - market.Time(int64(days)-n)*day
		for i := range x.symbols {
			for minute := range market.Time(sessionMinutes) {
				e := series.Entry{Bar: x.bar(i, market.Minute1, start+(minute+1)*60_000)}
				known.of(e.Symbol).note(&e)
				t.addEntry(idOf(&e), appendEntry(nil, &e))
			}
		}
		_, err := f.writeTail(t, part{first: n + 1, last: n + 1})
		check(b, err)
	}
	check(b, f.saveState(known.encode(int64(days))))
}

// BenchmarkScan reads a year of 50 symbols' minutes.
func BenchmarkScan(b *testing.B) {
	dir, x, days := b.TempDir(), newExchange(50), 250
	if testing.Short() {
		days = 25
	}
	x.writeDays(b, dir, days)
	scan := func(b *testing.B, after market.Time) (bars int) {
		for _, err := range openAll(b, dir).Scan(b.Context(), x.symbols, []market.Timeframe{market.Minute1}, after, Forever) {
			if err != nil {
				b.Fatal(err)
			}
			bars++
		}
		return bars
	}
	var bars int
	began := cpuTime(b)
	for b.Loop() {
		bars += scan(b, 0)
	}
	b.ReportMetric(float64(cpuTime(b)-began)/float64(bars), "cpu-ns/bar")
	b.ReportMetric(peakHeap(func() { scan(b, 0) }), "MB")
	b.ReportMetric(peakHeap(func() { scan(b, opening-market.Time(days/10)*day) }), "MB-for-a-tenth")
}
