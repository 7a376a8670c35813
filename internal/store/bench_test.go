package store

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

const sessionSeconds = 22_500 // 09:15 to 15:30

// exchange makes up a market: prices walk in ticks of 0.05, sizes are log-normal,
// and a symbol trades in between a tenth and all of its seconds.
type exchange struct {
	random  *rand.Rand
	symbols []market.Symbol
	prices  []int64
	second  int
	entries []series.Entry
	marks   []series.Mark
}

func newExchange(symbols int) *exchange {
	x := &exchange{random: rand.New(rand.NewPCG(1, 2))}
	for i := range symbols {
		x.symbols = append(x.symbols, market.Symbol(fmt.Sprintf("NSE.STOCK%04d-EQ", i)))
		x.prices = append(x.prices, 5*(2000+x.random.Int64N(60_000)))
	}
	return x
}

// next returns what closes in the next second, in every timeframe.
func (x *exchange) next() ([]series.Entry, []series.Mark, []market.Quote) {
	x.second++
	x.entries = x.entries[:0]
	x.marks = x.marks[:0]
	end := opening + market.Time(x.second)*1000
	for i, symbol := range x.symbols {
		for tf := range series.Timeframes {
			if n := int(tf.Duration().Seconds()); x.second%n == 0 {
				x.entries = append(x.entries, series.Entry{Bar: x.bar(i, tf, end)})
			}
		}
		x.marks = append(x.marks, series.Mark{Symbol: symbol, Through: end, Total: market.Some(market.Int(int64(x.second) * 300))})
	}
	return x.entries, x.marks, nil
}

func (x *exchange) bar(i int, tf market.Timeframe, end market.Time) market.Bar {
	b := market.Bar{Symbol: x.symbols[i], Timeframe: tf, Start: end.Add(-tf.Duration()), End: end, Flags: market.Flat}
	seconds := tf.Duration().Seconds()
	move := func() int64 { return 5 * int64(x.random.NormFloat64()*2*math.Sqrt(seconds)) }
	o, h, l, c := x.prices[i], x.prices[i], x.prices[i], x.prices[i]
	if x.random.IntN(10) <= i%10 || tf > market.Second1 {
		o += move()
		c = o
		if tf > market.Second1 || x.random.IntN(3) == 0 {
			c += move()
		}
		h = max(o, c)
		l = min(o, c)
		if tf == market.Second1 {
			x.prices[i] = c
		} else {
			h = max(h, h+move())
			l = min(l, l+move())
		}
		b.Flags = 0
		b.Volume = market.Int(1 + int64(seconds*math.Exp(4+1.5*x.random.NormFloat64())))
	}
	b.Open = market.NewDecimal(o, 2)
	b.High = market.NewDecimal(h, 2)
	b.Low = market.NewDecimal(l, 2)
	b.Close = market.NewDecimal(c, 2)
	return b
}

// play records some seconds, and ends with the merge of the day after. It takes
// the steps of the recorder's goroutines itself, so as not to wait for timers.
func (x *exchange) play(tb testing.TB, dir string, seconds int) {
	s, r := openStore(tb, dir, Options{Now: opening.UTC})
	r.stop()
	for second := 1; second <= seconds; second++ {
		r.Append(x.next())
		if len(r.inbox.entries) > 4000 {
			check(tb, r.flush())
		}
		if r.active.tail.bytes >= r.opts.sealBytes() || second%int(sealAge.Seconds()) == 0 {
			check(tb, r.flush())
			r.freeze()
			check(tb, r.keep(tb.Context()))
		}
	}
	check(tb, s.Close())
	r.opts.Now = (opening + day).UTC
	r.untidy = nil
	check(tb, r.keep(tb.Context()))
	if s.Health().Dropped > 0 {
		tb.Fatalf("%+v", s.Health())
	}
}

func bytesPerRow(tb testing.TB, dir string) float64 {
	var bytes, rows int64
	for _, path := range files(tb, dir, ".parquet") {
		file, err := openSealed(path)
		check(tb, err)
		bytes += file.info.Size()
		rows += file.rows
	}
	return float64(bytes) / float64(rows)
}

func TestABarTakesAtMostTenBytes(t *testing.T) {
	dir := t.TempDir()
	newExchange(20).play(t, dir, 3600)
	if size := bytesPerRow(t, dir); size > 10 {
		t.Errorf("%.1f bytes a bar", size)
	}
}

// BenchmarkAppend is what recording adds to the fan-out of a second's 5,000 bars.
func BenchmarkAppend(b *testing.B) {
	s, r := openStore(b, b.TempDir(), Options{})
	defer s.Close()
	entries, marks, _ := newExchange(5000).next()
	for b.Loop() {
		r.Append(entries, marks, nil)
		r.inboxMu.Lock()
		r.inbox.entries = r.inbox.entries[:0]
		r.inbox.marks = r.inbox.marks[:0] // as the logger would
		r.inboxMu.Unlock()
	}
}

// BenchmarkDay reads a whole session of 400 symbols.
func BenchmarkDay(b *testing.B) {
	dir, x := b.TempDir(), newExchange(400)
	if testing.Short() {
		x = newExchange(10)
	}
	x.play(b, dir, sessionSeconds)
	b.Run("warm-up", func(b *testing.B) {
		for b.Loop() {
			r := readOnly(b, dir, fyersLive)
			for _, symbol := range x.symbols {
				if last, err := collect(r.Read(b.Context(), symbol, market.Minute1, opening+(sessionSeconds-200*60)*1000, Forever)); len(last) != 200 {
					b.Fatal(len(last), err)
				}
			}
		}
	})
	b.Run("scan", func(b *testing.B) {
		for b.Loop() {
			r, n := readOnly(b, dir, fyersLive), 0
			for _, symbol := range x.symbols {
				for _, err := range r.Read(b.Context(), symbol, market.Second1, 0, Forever) {
					n++
					if err != nil {
						b.Fatal(err)
					}
				}
			}
			if n != len(x.symbols)*sessionSeconds {
				b.Fatalf("read %d bars", n)
			}
		}
		b.ReportMetric(bytesPerRow(b, dir), "B/bar")
		b.ReportMetric(bytesPerRow(b, filepath.Join(dir, "bars")), "B/1s-bar")
	})
}

// peakHeap returns the most megabytes that a garbage collection found in use.
func peakHeap(work func()) float64 {
	runtime.GC()
	runtime.GC() // which empties the pools
	done := make(chan struct{})
	go func() { defer close(done); work() }()
	var peak uint64
	for live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}; ; peak = max(peak, live[0].Value.Uint64()) {
		select {
		case <-done:
			return float64(peak) / 1e6
		case <-time.After(5 * time.Millisecond):
			metrics.Read(live)
		}
	}
}

// BenchmarkMemory records, and then exports, days of different lengths.
func BenchmarkMemory(b *testing.B) {
	for _, size := range []struct{ symbols, minutes int }{{100, 90}, {100, 360}, {1000, 90}, {1000, 360}} {
		if testing.Short() && size.symbols*size.minutes > 10_000 {
			continue
		}
		b.Run(fmt.Sprintf("%d symbols for %d minutes", size.symbols, size.minutes), func(b *testing.B) {
			for b.Loop() {
				dir, x := b.TempDir(), newExchange(size.symbols)
				b.ReportMetric(peakHeap(func() { x.play(b, dir, size.minutes*60) }), "recording-MB")
				b.ReportMetric(peakHeap(func() { export(b, readOnly(b, dir, fyersLive)) }), "export-MB")
				check(b, os.RemoveAll(dir))
			}
		})
	}
}

func export(b *testing.B, r *Reader) {
	check(b, WriteParquet(io.Discard, func(yield func(series.Entry, error) bool) {
		for _, symbol := range r.Symbols() {
			for e, err := range r.Read(b.Context(), symbol, market.Second1, 0, Forever) {
				if !yield(e, err) {
					return
				}
			}
		}
	}))
}

// BenchmarkTape records ten minutes of 500 symbols' ticks, and plays them back.
func BenchmarkTape(b *testing.B) {
	const seconds = 600
	x := newExchange(500)
	ticks := float64(seconds * len(x.symbols))
	for b.Loop() {
		began := cpuTime(b)
		s, rec := openIndia(b, b.TempDir(), Options{Quotes: true, MemoryMax: 1 << 30})
		for second := range market.Time(seconds) {
			for i, symbol := range x.symbols {
				bar := x.bar(i, market.Second1, opening)
				at := opening + 1000*second + 2*market.Time(i)
				q := market.Quote{Symbol: symbol, Time: at, Last: market.Some(bar.Close), Bid: market.Some(bar.Low), Ask: market.Some(bar.High), Volume: market.Some(bar.Volume)}
				rec.Append(&feed.Batch{At: at, Quotes: []market.Quote{q}})
			}
		}
		check(b, s.Close())
		recorded := cpuTime(b)
		var played int
		for taped, err := range rec.Tape(b.Context(), x.symbols, allChannels, 0, Forever) {
			if err != nil {
				b.Fatal(err)
			}
			played += len(taped.Quotes)
		}
		if played != int(ticks) {
			b.Fatalf("played %d ticks", played)
		}
		b.ReportMetric(float64(recorded-began)/ticks, "record-cpu-ns/tick")
		b.ReportMetric(float64(cpuTime(b)-recorded)/ticks, "play-cpu-ns/tick")
	}
}
