package store

import (
	"cmp"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/market"
)

// tapeFile records a file's ticks as a gateway would send them, with the place of
// each symbol's bar and the market's progress every second. It returns their number.
func tapeFile(t testing.TB, dir, path string) (ticks int) {
	file, err := os.Open(path)
	check(t, err)
	defer file.Close()
	rows, err := tickfile.NewReader(file, path, calendar.Default())
	check(t, err)
	s, rec := openIndia(t, dir, Options{Quotes: true})
	random := rand.New(rand.NewPCG(5, 6))
	var now, second market.Time
	var closing []series.Entry
	for {
		tick, err := rows.Next()
		if errors.Is(err, io.EOF) {
			check(t, s.Close())
			return ticks
		}
		check(t, err)
		for second = cmp.Or(second, tick.At); second < tick.At; second += 1000 {
			now = max(now, second+1000+market.Time(random.IntN(3)))
			for i := range closing {
				closing[i].End = second
			}
			rec.Append(&feed.Batch{At: now, Entries: closing, Progress: series.Progress{Horizon: second}})
		}
		if tick.First {
			closing = append(closing, series.Entry{Bar: market.Bar{Symbol: tick.Symbol}})
		}
		now = max(now, tick.At+market.Time(random.IntN(1000)))
		rec.Append(&feed.Batch{At: now, Quotes: []market.Quote{tick.Quote}, QuoteRound: now%10 == 0 || len(closing) == 1})
		ticks++
	}
}

func bytesUnder(t testing.TB, dir string) (n float64) {
	for _, content := range contents(t, dir) {
		n += float64(len(content))
	}
	return n
}

// bytesPerTick returns what a sealed tick of a real capture takes.
func bytesPerTick(t testing.TB, name string) float64 {
	data := os.Getenv("TICKMUX_REAL_DATA")
	if data == "" {
		t.Skip("TICKMUX_REAL_DATA is not set")
	}
	dir := t.TempDir()
	ticks := tapeFile(t, dir, filepath.Join(data, "fyers", "ticks", name))
	return (bytesUnder(t, filepath.Join(dir, "quotes")) + bytesUnder(t, filepath.Join(dir, "tape"))) / float64(ticks)
}

// The opening burst has only a few ticks of each symbol, so it pays more for their names and first prices.
func TestBytesOfASealedTickOnTheRealFiles(t *testing.T) {
	for name, most := range map[string]float64{"tcs_nse.csv": 15, "tcs_bse.csv": 15, "open_burst.csv": 21} {
		if size := bytesPerTick(t, name); size > most {
			t.Errorf("a tick of %s takes %.1f bytes, which is over %v", name, size, most)
		}
	}
}

func BenchmarkTickSize(b *testing.B) {
	for b.Loop() {
		b.ReportMetric(bytesPerTick(b, "tcs_nse.csv"), "B/NSE-tick")
		b.ReportMetric(bytesPerTick(b, "tcs_bse.csv"), "B/BSE-tick")
	}
}
