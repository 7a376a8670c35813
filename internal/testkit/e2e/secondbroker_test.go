package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/testkit/acme"
	"github.com/tickmux/tickmux/internal/venue/drivers"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/market"
)

// This is the one line that a new broker needs outside its folder.
func init() { drivers.All = append(drivers.All, acme.Driver) }

// withAcme runs test with FYERS preferred, and room for so many symbols at each broker.
func withAcme(t *testing.T, room int, test func(*bubble)) {
	plan := fyersim.Prime
	plan.Symbols = room
	inBubbleWith(t, "2026-12-23 10:00:00", plan, func(b *bubble, c *config.Config) {
		b.host("acme:80", acme.NewServer(b.Venue))
		c.Venues["acme"] = &acme.Settings{FeedURL: "http://acme", MaxSymbols: room}
	}, test)
}

func secondsOf(symbols ...string) client.Subscription {
	return client.Subscription{Symbols: symbols, Channels: client.Bars}
}

// expectTraded checks that the bars are an unbroken run of at least so many seconds of tradeFor.
func (b *bubble) expectTraded(bars []market.Bar, seconds int) {
	b.t.Helper()
	bars = slices.DeleteFunc(bars, func(bar market.Bar) bool { return bar.Flags&market.Partial != 0 })
	if len(bars) < seconds {
		b.t.Fatalf("only %d whole bars", len(bars))
	}
	for i, bar := range bars {
		if bar.Volume != market.Int(10) || i > 0 && bar.Start != bars[i-1].End {
			b.t.Fatalf("bar %d is %+v", i, bar)
		}
	}
}

func TestASecondBrokerServesWhileFyersIsLoggedOut(t *testing.T) {
	withAcme(t, 10, func(b *bubble) {
		b.ExpireToken()
		tape := b.stream(b.client(), secondsOf(sbin))
		b.tradeFor(30, "800", sbin)
		b.expectTraded(tape.bars(sbin), 20)
	})
}

func TestASecondBrokersCapacityAddsToTheFirsts(t *testing.T) {
	withAcme(t, 2, func(b *bubble) {
		symbols := []market.Symbol{sbin, "NSE.TCS-EQ", "NSE.INFY-EQ", "NSE.RELIANCE-EQ"}
		c := b.client()
		tape := b.stream(c, secondsOf(names(symbols)...))
		fifth := b.stream(c, secondsOf("NSE.HDFCBANK-EQ"))
		b.tradeFor(30, "800", symbols...)
		for _, symbol := range symbols {
			b.expectTraded(tape.bars(symbol), 20)
		}
		expectSame(b.t, "the fifth symbol", fifth.rejections(), []string{"NSE.HDFCBANK-EQ  capacity"})
	})
}

func TestSearchListsASymbolOnceWhoeverHasIt(t *testing.T) {
	withAcme(t, 10, func(b *bubble) {
		found, err := b.client().Search(b.t.Context(), "SBIN")
		check(b.t, err)
		times := 0
		for _, result := range found.Results {
			if result.Symbol == sbin {
				times++
			}
		}
		if times != 1 {
			b.t.Errorf("search gave %+v", found.Results)
		}
	})
}

func TestNoMinuteIsPublishedTwiceWhenASymbolMoves(t *testing.T) {
	withAcme(t, 10, func(b *bubble) {
		sub := secondsOf(sbin)
		sub.Timeframe = market.Minute1
		tape := b.stream(b.client(), sub)
		b.tradeFor(90, "800", sbin)
		b.ExpireToken()
		b.tradeFor(100, "800", sbin)

		var ends []market.Time
		for _, bar := range tape.bars(sbin) {
			ends = append(ends, bar.End)
			if bar.Flags&market.Partial == 0 && bar.Volume != market.Int(600) {
				b.t.Errorf("a minute of 600 came as %+v", bar)
			}
		}
		expectSame(b.t, "the strategy", ends, []market.Time{b.time("2026-12-23 10:01:00"), b.time("2026-12-23 10:02:00"), b.time("2026-12-23 10:03:00")})
		if gaps := tape.of(client.KindGap); len(gaps) > 0 {
			b.t.Errorf("the move cost %+v", gaps[0].Gap)
		}
	})
}

func TestADamagedFileOfASecondBrokersRecordingLeavesAGap(t *testing.T) {
	dataDir := t.TempDir()
	var from, to market.Time
	withAcme(t, 10, func(b *bubble) {
		b.ExpireToken()
		tape := b.stream(b.client(), secondsOf(sbin))
		b.tradeFor(30, "800", sbin)
		time.Sleep(5 * time.Second)
		bars := tape.bars(sbin)
		from = bars[0].Start
		to = bars[len(bars)-1].End
		check(b.t, os.CopyFS(dataDir, os.DirFS(b.stopped().dataDir)))
	})
	m := &machine{t: t, env: []string{asCommand + "=1", "HOME=" + t.TempDir(), "TICKMUX_DATA_DIR=" + dataDir}}
	if whole := m.history(sbin, market.Second1); len(whole) < 30 {
		t.Fatalf("the recording has %v", whole)
	}

	files, err := filepath.Glob(filepath.Join(dataDir, "bars", "provider=acme_live", "*", "*.parquet"))
	check(t, err)
	for _, file := range files {
		check(t, os.Truncate(file, 100))
	}
	history := m.start("history", sbin, "--gaps", "--format", "json")
	if history.wait() == nil {
		t.Error("history exits 0 over a damaged file")
	}
	left, err := parseEntries(history.stdout.String())
	check(t, err)
	if len(left) != 1 || left[0].Gap().Reason != market.GapStore || left[0].Start > from || left[0].End < to {
		t.Errorf("with %d files damaged, history gives %v", len(files), left)
	}
}
