package e2e

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/drivers"
	"github.com/tickmux/tickmux/internal/venue/fyers"
	geminivenue "github.com/tickmux/tickmux/internal/venue/gemini"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/app/daemon"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/market"
)

// cannedCandles is a gateway whose calls for candles are answered from a file,
// before the open of 30 December 2026.
type cannedCandles struct {
	*bubble
	venue http.RoundTripper

	mu   sync.Mutex
	rows [][]any
}

func withCannedCandles(t *testing.T, test func(*cannedCandles)) {
	inBubble(t, "2026-12-30 08:00:00", fyersim.Prime, func(b *bubble) {
		c := &cannedCandles{bubble: b, venue: b.network.HTTPClient().Transport}
		c.restart()
		test(c)
	})
}

func (c *cannedCandles) restart() {
	check(c.t, c.gateway.Stop())
	settings := drivers.Default()
	settings.DataDir = config.Path(c.dataDir)
	settings.HTTP.Listen = ""
	settings.Venues["gemini"] = &geminivenue.Settings{WSURL: "ws://nowhere/", RESTURL: "http://nowhere"}
	broker := &fyers.Settings{
		AppID: fyersim.AppID, Plan: "prime", PublicURL: "http://fyers",
		Broker: venue.Broker{
			TokenFile: config.Path(filepath.Join(c.t.TempDir(), "token")), FeedURL: "ws://fyers" + fyersim.FeedPath, APIURL: "http://fyers",
		},
	}
	settings.Venues["fyers"] = broker
	check(c.t, os.WriteFile(string(broker.TokenFile), []byte(c.Token()), 0o600))
	listener, err := c.network.Listen("md.sock")
	check(c.t, err)
	c.gateway, err = daemon.Start(settings, daemon.Options{
		Log: slog.New(slog.NewTextHandler(&c.log, nil)), Listener: listener, Client: &http.Client{Transport: c},
	})
	check(c.t, err)
}

func (c *cannedCandles) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Path != "/data/history" {
		return c.venue.RoundTrip(r)
	}
	from, _ := strconv.ParseFloat(r.URL.Query().Get("range_from"), 64)
	to, _ := strconv.ParseFloat(r.URL.Query().Get("range_to"), 64)
	c.mu.Lock()
	defer c.mu.Unlock()
	rows := slices.DeleteFunc(slices.Clone(c.rows), func(row []any) bool {
		stamp, readable := row[0].(float64)
		return readable && (stamp < from || stamp > to)
	})
	reply := httptest.NewRecorder()
	err := json.NewEncoder(reply).Encode(map[string]any{"s": "ok", "candles": rows})
	return reply.Result(), err
}

func (c *cannedCandles) answerWith(file string) {
	text, err := os.ReadFile(filepath.Join("testdata", "candles", file))
	check(c.t, err)
	var reply struct{ Candles [][]any }
	check(c.t, json.Unmarshal(text, &reply))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rows = reply.Candles
}

// warmUp returns each bar as its start, close and volume, and each gap as its span.
func (c *cannedCandles) warmUp(tf market.Timeframe, n int) (lines []string) {
	sub := subscription(client.Bars, tf, "NSE.SBIN-EQ")
	sub.History = n
	tp := c.stream(c.client(), sub)
	defer tp.stop()
	time.Sleep(5 * time.Second)
	local := func(t market.Time) string { return t.UTC().In(india).Format("Jan 2 15:04") }
	tp.mu.Lock()
	defer tp.mu.Unlock()
	for _, e := range tp.events {
		switch {
		case e.Past && e.Kind == client.KindBar:
			lines = append(lines, fmt.Sprint(local(e.Bar.Start), " ", e.Bar.Close, " ", e.Bar.Volume))
		case e.Past && e.Kind == client.KindGap:
			lines = append(lines, fmt.Sprint("gap ", local(e.Gap.Start), " to ", local(e.Gap.End)))
		}
	}
	return lines
}

func TestBadCandlesBecomeGapsAndTheRestAreServed(t *testing.T) {
	for _, c := range []struct {
		file string
		tf   market.Timeframe
		n    int
		want []string
	}{
		{file: "impossible.json", tf: market.Minute1, n: 5, want: []string{
			"Dec 29 15:21 101.5 1010", "Dec 29 15:22 102.5 1020", "Dec 29 15:23 103.5 1030", "Dec 29 15:24 104.5 1040",
			"Dec 29 15:25 105.5 1050", "gap Dec 29 15:26 to Dec 29 15:30",
		}},
		{file: "null.json", tf: market.Minute1, n: 5, want: []string{
			"Dec 29 15:24 104.5 1040", "Dec 29 15:25 105.5 1050", "Dec 29 15:26 106.5 1060", "gap Dec 29 15:27 to Dec 29 15:28",
			"Dec 29 15:28 108.5 1080", "Dec 29 15:29 109.5 1090",
		}},
		{file: "same-minute-twice.json", tf: market.Minute1, n: 3, want: []string{
			"Dec 29 15:26 106.5 1060", "Dec 29 15:27 107.5 1070", "gap Dec 29 15:28 to Dec 29 15:29", "Dec 29 15:29 109.5 1090",
		}},
		{file: "hours-from-nine.json", tf: market.Hour1, n: 7, want: []string{"gap Dec 28 09:15 to Dec 29 15:30"}},
	} {
		t.Run(c.file, func(t *testing.T) {
			withCannedCandles(t, func(g *cannedCandles) {
				g.answerWith(c.file)
				expectSame(g.t, "the first warm-up", g.warmUp(c.tf, c.n), c.want)
				expectSame(g.t, "one from the cache", g.warmUp(c.tf, c.n), c.want)
				if !strings.Contains(g.log.String(), "bad candles") {
					g.t.Errorf("the log says nothing:\n%s", &g.log)
				}
			})
		})
	}
}

func TestACandleWithoutATimeLeavesAGap(t *testing.T) {
	withCannedCandles(t, func(g *cannedCandles) {
		g.answerWith("impossible.json")
		g.rows = g.rows[:6]
		g.rows[4][0] = nil
		expectSame(g.t, "the warm-up", g.warmUp(market.Minute1, 2), []string{
			"Dec 29 15:23 103.5 1030", "gap Dec 29 15:24 to Dec 29 15:25", "Dec 29 15:25 105.5 1050", "gap Dec 29 15:26 to Dec 29 15:30",
		})
	})
}

func TestNegativeCandlesAreServed(t *testing.T) {
	withCannedCandles(t, func(g *cannedCandles) {
		g.rows = [][]any{{1798538280.0, 2, 2, -3, 0, 7}, {1798538340.0, 0, 0, -40, -37.5, 8}}
		expectSame(g.t, "the warm-up", g.warmUp(market.Minute1, 2), []string{"Dec 29 15:28 0 7", "Dec 29 15:29 -37.5 8"})
	})
}

func TestAWarmUpAfterASplitHasOneScale(t *testing.T) {
	for name, c := range map[string]struct {
		before  int
		restart bool
	}{
		"partly cached":                  {before: 3},
		"partly cached, after a restart": {before: 3, restart: true},
		"wholly cached, after a restart": {before: 15, restart: true},
	} {
		t.Run(name, func(t *testing.T) {
			withCannedCandles(t, func(g *cannedCandles) {
				expectCloses := func(n int, want string) {
					lines := g.warmUp(market.Day1, n)
					if len(lines) != n || slices.ContainsFunc(lines, func(line string) bool { return !strings.HasSuffix(line, want) }) {
						g.t.Errorf("want %d of%s, got %q", n, want, lines)
					}
				}
				g.answerWith("split-before.json")
				expectCloses(c.before, " 1005 2000")
				if c.restart {
					g.restart()
				}
				g.answerWith("split-after.json")
				expectCloses(15, " 201 10000")
				expectCloses(3, " 201 10000")
			})
		})
	}
}

func TestACandleOfADayThoughtShutIsServed(t *testing.T) {
	withCannedCandles(t, func(g *cannedCandles) {
		g.answerWith("muhurat.json")
		lines := g.warmUp(market.Day1, 38)
		if len(lines) != 38 || !slices.Contains(lines, "Nov 8 00:00 105.5 5000") {
			g.t.Errorf("got %q", lines)
		}
	})
}

func TestABlockTradeInAThinStockIsInItsOwnSecond(t *testing.T) {
	inBubble(t, "2026-12-23 10:00:00", fyersim.Prime, func(b *bubble) {
		tape := b.stream(b.client(), secondsOf(sbin))
		b.tradeFor(10, "800", sbin)
		const block = 500_000_000
		b.Trade(sbin, market.Int(800), block)
		time.Sleep(5 * time.Second)
		holdsBlock := func(bar market.Bar) bool {
			return bar.Start == b.time("2026-12-23 10:00:10") && bar.Volume == market.Int(block)
		}
		if !slices.ContainsFunc(tape.bars(sbin), holdsBlock) {
			b.t.Errorf("no bar has the block: %v", tape.bars(sbin))
		}
	})
}
