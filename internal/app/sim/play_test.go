package sim

import (
	"context"
	"encoding/csv"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/testkit/captures"
	"github.com/tickmux/tickmux/internal/testkit/memnet"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/drivers"
	"github.com/tickmux/tickmux/internal/venue/fyers"
	"github.com/tickmux/tickmux/market"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A tape is a feed.Sink that keeps each symbol's 1-second series.
type tape map[market.Symbol][]series.Entry

func (tp tape) SetStatus(...feed.Status)                        {}
func (tp tape) Drop(market.Symbol, feed.Channels, feed.Refusal) {}

func (tp tape) Publish(batch *feed.Batch) {
	for _, e := range batch.Entries {
		if e.Timeframe != market.Second1 {
			continue
		}
		kept := tp[e.Symbol]
		if e.IsGap() {
			kept = slices.DeleteFunc(kept, func(old series.Entry) bool { return !old.IsGap() && old.Start >= e.Start })
		}
		tp[e.Symbol] = append(kept, e)
	}
}

// tally returns a symbol's volume, and how many of its gaps are outages of the file.
func (tp tape) tally(symbol market.Symbol) (volume market.Decimal, outages int) {
	for _, e := range tp[symbol] {
		volume = volume.Add(e.Volume)
		if e.IsGap() && !e.Volume.IsZero() && e.End.Sub(e.Start) > 10*time.Minute {
			outages++
		}
	}
	return volume, outages
}

type playing struct {
	broker string
	speed  float64
	year   int // of the local clock
}

// playThroughFeed plays a file through a broker to the gateway's feed, in fake time.
func playThroughFeed(t *testing.T, file string, way playing) tape {
	tp := tape{}
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(way.year, time.January, 1, 0, 0, 0, 0, time.UTC)))
		network := memnet.New()
		listener, err := network.Listen("sim:80")
		check(t, err)
		s, err := Serve(listener, "sim:80", Options{Dir: t.TempDir(), Brokers: []string{way.broker}, Ticks: file, Speed: way.speed, Interval: time.Hour})
		check(t, err)
		defer s.Close()
		c := config.Config{DataDir: config.Path(t.TempDir())}
		s.Apply(&c)
		quiet := slog.New(slog.DiscardHandler)
		env, err := drivers.Env(c, venue.Env{Client: network.HTTPClient(), Log: quiet})
		check(t, err)
		account, err := drivers.Accounts(c)[0].Open(env)
		check(t, err)
		source := feed.NewMarket("test", []feed.Venue{account}, feed.Options{Grace: 2 * time.Second, Log: quiet})

		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { source.Run(ctx, tp) })
		defer running.Wait()
		defer cancel()

		var wanted []feed.Interest
		for _, symbol := range slices.Sorted(slices.Values(s.India.(*fyers.Simulator).Symbols())) {
			_, err := source.Lookup(ctx, symbol)
			check(t, err)
			wanted = append(wanted, feed.Interest{Symbol: symbol, Channels: feed.Bars | feed.Quotes | feed.Ticks})
		}
		source.Want(wanted)
		time.Sleep(time.Second)
		check(t, s.India.Play(ctx))
		time.Sleep(10 * time.Second)
	})
	return tp
}

// inEachWay tries every broker with a local clock years before and after the file's, and
// the one that makes the market at several speeds.
func inEachWay(t *testing.T, test func(*testing.T, playing)) {
	var ways []playing
	for _, speed := range []float64{1, 60, 1000} {
		ways = append(ways, playing{broker: Brokers()[0], speed: speed, year: 2000})
	}
	for _, broker := range Brokers() {
		ways = append(ways, playing{broker: broker, year: 2000}, playing{broker: broker, year: 2030})
	}
	for _, way := range ways {
		t.Run(fmt.Sprint(way), func(t *testing.T) { test(t, way) })
	}
}

func TestBarsAndGapsOfAPlayedFileAddUp(t *testing.T) {
	const morning, ticks = 1797998400, 300
	var rows strings.Builder
	rows.WriteString("symbol,ltp,vol_traded_today,last_traded_time,exch_feed_time\n")
	for i := range ticks {
		second := i + i/100*900 // two outages of 15 minutes
		fmt.Fprintf(&rows, "NSE:M&M-EQ,%d.05,%d,%d,%[3]d\n", 3600+i%7, 5000+10*second, morning+second)
	}
	file := filepath.Join(t.TempDir(), "ticks.csv")
	check(t, os.WriteFile(file, []byte(rows.String()), 0o600))
	inEachWay(t, func(t *testing.T, way playing) {
		volume, outages := playThroughFeed(t, file, way).tally("NSE.M&M-EQ")
		if want := market.Int(10 * (ticks - 1 + 1800)); volume != want || outages != 2 {
			t.Errorf("volume %s with %d outages, want %s with 2", volume, outages, want)
		}
	})
}

func TestBarsAndGapsOfRealFilesAddUp(t *testing.T) {
	root := captures.Path(t, ".")
	text, err := os.ReadFile(filepath.Join(root, "fyers", "expected_volume.csv"))
	check(t, err)
	expected, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
	check(t, err)
	for name, wantOutages := range map[string]int{"tcs_nse.csv": 2, "tcs_bse.csv": 2, "open_burst.csv": 0, "pre_open.csv": 0, "sunday.csv": 0} {
		t.Run(name, func(t *testing.T) {
			inEachWay(t, func(t *testing.T, way playing) {
				tp := playThroughFeed(t, filepath.Join(root, "fyers", "ticks", name), way)
				if name == "sunday.csv" && len(tp) > 0 {
					t.Errorf("%d symbols have bars", len(tp))
				}
				for _, row := range expected {
					if volume, outages := tp.tally(market.Symbol(row[1])); row[0] == name && (volume.String() != row[2] || outages != wantOutages) {
						t.Errorf("%s: volume %s with %d outages, want %s with %d", row[1], volume, outages, row[2], wantOutages)
					}
				}
			})
		})
	}
}
