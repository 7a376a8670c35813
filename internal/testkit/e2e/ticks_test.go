package e2e

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/app/sim"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// tickFile is a file of ticks and what its bars must show.
type tickFile struct {
	path    string
	volumes map[market.Symbol]market.Decimal // nil if it must give no bar
	outages int                              // each of over ten minutes
}

// generateTicks writes ten minutes of two stocks, with an outage in the middle.
func generateTicks(t *testing.T) tickFile {
	const morning, ticks, outage = 1797998400, 600, 900 // 2026-12-23 09:30 in India
	var rows strings.Builder
	rows.WriteString("symbol,ltp,vol_traded_today,last_traded_time,exch_feed_time\n")
	for i := range ticks {
		second := i + i/(ticks/2)*outage
		fmt.Fprintf(&rows, "NSE:M&M-EQ,%d.05,%d,%d,%[3]d\n", 3600+i%100, 5000+10*second, morning+second)
		fmt.Fprintf(&rows, "BSE:SBIN-A,812.%02d,%d,%d,%d\n", i/3%20*5, 70+second/3, morning+second/3*3, morning+second)
	}
	path := filepath.Join(t.TempDir(), "ticks.csv")
	check(t, os.WriteFile(path, []byte(rows.String()), 0o600))
	const span = ticks - 1 + outage
	return tickFile{path, map[market.Symbol]market.Decimal{"NSE.M&M-EQ": market.Int(10 * span), "BSE.SBIN-A": market.Int(span / 3)}, 1}
}

func TestTenClientsGetTheSameBarsOfAGeneratedFile(t *testing.T) {
	t.Parallel()
	playToTenClients(t, generateTicks(t))
}

func TestTenClientsGetTheSameBarsOfRealFiles(t *testing.T) {
	t.Parallel()
	root := os.Getenv("TICKMUX_REAL_DATA")
	if root == "" {
		t.Skip("TICKMUX_REAL_DATA does not name a folder of captures")
	}
	text, err := os.ReadFile(filepath.Join(root, "fyers", "expected_volume.csv"))
	check(t, err)
	rows, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
	check(t, err)
	volumes := map[string]map[market.Symbol]market.Decimal{}
	for _, row := range rows[1:] {
		if volumes[row[0]] == nil {
			volumes[row[0]] = map[market.Symbol]market.Decimal{}
		}
		volumes[row[0]][market.Symbol(row[1])] = market.MustDecimal(row[2])
	}
	for name, outages := range map[string]int{"tcs_nse.csv": 2, "tcs_bse.csv": 2, "open_burst.csv": 0, "pre_open.csv": 0, "sunday.csv": 0} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			playToTenClients(t, tickFile{filepath.Join(root, "fyers", "ticks", name), volumes[name], outages})
		})
	}
}

func playToTenClients(t *testing.T, file tickFile) {
	venues := startVenues(t, sim.Options{Ticks: file.path})
	m, symbols := newMachine(t, venues), venues.Fyers.Symbols()
	gateway := m.serve()
	var clients []*strategy
	for range 10 {
		clients = append(clients, follow(t, m.socket, client.Subscription{Symbols: names(symbols)}))
	}
	var snapshots []market.Quote
	for i, symbol := range symbols {
		snapshots = append(snapshots, venues.Fyers.Quote(symbol))
		awaitQuotes(t, clients, snapshots[i], snapshots[i].Volume)
	}
	check(t, venues.India.Play(t.Context()))
	for i, symbol := range symbols {
		awaitQuotes(t, clients, venues.Fyers.Quote(symbol), snapshots[i].Volume)
	}
	check(t, gateway.end(syscall.SIGTERM)) // which closes the last bars
	for _, c := range clients {
		c.awaitBreak(t)
	}

	stats := venues.Fyers.Stats()
	if stats.Connections != 1+file.outages || file.volumes != nil && len(file.volumes) != len(symbols) {
		t.Errorf("%d connections for %d outages, and %d volumes for %d symbols", stats.Connections, file.outages, len(file.volumes), len(symbols))
	}
	for _, symbol := range symbols {
		if n := stats.Subscribes[string(symbol)]; n != stats.Connections {
			t.Errorf("%s was subscribed %d times on %d connections", symbol, n, stats.Connections)
		}
		seen := clients[0].saw(symbol)
		for i, c := range clients {
			expectSame(t, fmt.Sprint("client ", i), c.saw(symbol), seen)
		}
		file.expectVolume(t, symbol, seen)
	}
}

// awaitQuotes waits until every client has the symbol's present price, and
// its total too if that is not the first one, which may be stale and so hidden.
func awaitQuotes(t *testing.T, clients []*strategy, want market.Quote, firstTotal market.Optional) {
	t.Helper()
	eventually(t, fmt.Sprintf("all have the quote %+v", want), func() bool {
		return !slices.ContainsFunc(clients, func(c *strategy) bool {
			got := c.quote(want.Symbol)
			return got.Symbol == "" || got.Last != want.Last || want.Volume != firstTotal && got.Volume != want.Volume
		})
	})
}

func (f tickFile) expectVolume(t *testing.T, symbol market.Symbol, entries []series.Entry) {
	t.Helper()
	if f.volumes == nil && len(entries) > 0 {
		t.Errorf("%s has %v, want no bar", symbol, entries)
	}
	var volume market.Decimal
	outages := 0
	for _, e := range standing(entries) {
		volume = volume.Add(e.Volume)
		if e.Reason == market.GapUpstream && !e.Volume.IsZero() && e.End.Sub(e.Start) > 10*time.Minute {
			outages++
		}
	}
	if volume != f.volumes[symbol] || outages != f.outages {
		t.Errorf("%s has volume %s and %d outages, want %s and %d", symbol, volume, outages, f.volumes[symbol], f.outages)
	}
}
