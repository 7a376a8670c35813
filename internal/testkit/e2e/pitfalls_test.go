package e2e

// Each test here is a mistake that users have reported of similar tools, checked
// from where a strategy stands.

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/app/sim"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

const (
	wednesday = "2026-12-23 "
	sbin      = "NSE.SBIN-EQ"
)

func subscription(channels client.Channels, tf market.Timeframe, symbols ...market.Symbol) client.Subscription {
	return client.Subscription{Symbols: names(symbols), Channels: channels, Timeframe: tf}
}

// failOver takes the socket away, so that the gateway polls.
func (b *bubble) failOver() {
	b.SetFaults(simkit.Faults{Refuse: true})
	b.Drop()
	synctest.Wait()
}

func TestOptionChainsRotateUnderTheVenuesCap(t *testing.T) {
	plan := fyersim.Prime
	plan.Symbols = 500
	inBubble(t, wednesday+"10:00:00", plan, func(b *bubble) {
		chains := make([][]market.Symbol, 20)
		for i := range 20 * 400 {
			symbol := market.Symbol(fmt.Sprintf("NSE.NIFTY27JAN%dCE", 30000+i))
			b.List(fyersim.Instrument{Symbol: symbol})
			chains[i/400] = append(chains[i/400], symbol)
		}
		c := b.client()
		for i, chain := range chains {
			tp := b.stream(c, subscription(client.Quotes, market.Second1, chain...))
			time.Sleep(3 * time.Second)
			stats, err := c.Stats(b.t.Context())
			check(b.t, err)
			expectSame(b.t, "the venue", b.Subscribed(), names(stats.Venues[0].Symbols))
			if quotes := len(tp.of(client.KindQuote)); quotes < len(chain) || tp.rejections() != nil || b.Stats().OverCap > 0 {
				b.t.Fatalf("chain %d: %d quotes, %d topics over the cap and the rejections %v", i, quotes, b.Stats().OverCap, tp.rejections())
			}
			tp.stop()
			if i%2 == 1 { // the program exits, so its symbols linger
				c.Close()
				c = b.client()
			}
			time.Sleep(time.Second)
		}
	})
}

func TestANewSocketGetsWhatIsWantedByThen(t *testing.T) {
	inBubble(t, wednesday+"10:00:00", fyersim.Prime, func(b *bubble) {
		c := b.client()
		b.stream(c, subscription(client.Bars, market.Second1, sbin))
		dropped := b.stream(c, subscription(client.Bars, market.Second1, "NSE.INFY-EQ"))
		b.tradeFor(2, "800", sbin)
		b.failOver()
		dropped.stop()
		b.stream(c, subscription(client.Bars, market.Second1, "NSE.TCS-EQ"))
		b.tradeFor(5, "800", sbin)
		b.SetFaults(simkit.Faults{})
		b.tradeFor(40, "800", sbin)
		expectSame(b.t, "the venue", b.Subscribed(), []string{sbin, "NSE.TCS-EQ"})
		if got, want := fmt.Sprint(b.Stats().Subscribes), "map[NSE.INFY-EQ:1 NSE.SBIN-EQ:2 NSE.TCS-EQ:1]"; got != want {
			b.t.Errorf("the venue was asked for %s, want %s", got, want)
		}
	})
}

var awkward = []market.Symbol{"NSE.M&M-EQ", "NSE.BAJAJ-AUTO-EQ"}

const unlisted = "NSE.NOSUCH-EQ"

func TestAwkwardSymbolsWorkBySocketRESTAndCandles(t *testing.T) {
	inBubble(t, wednesday+"11:00:00", fyersim.Prime, func(b *bubble) {
		sub := subscription(client.Bars, market.Second5, append(awkward, unlisted)...)
		sub.History = 3
		tp := b.stream(b.client(), sub)
		b.tradeFor(15, "3000", awkward...)
		b.failOver()
		b.tradeFor(30, "3001", awkward...)
		expectSame(b.t, "the rejections", tp.rejections(), []string{unlisted + "  unknown"})
		for _, symbol := range awkward {
			bars := tp.bars(symbol)
			if len(bars) < 8 || bars[2].Flags != market.Backfill ||
				bars[4].Flags != 0 || bars[4].Close != market.Int(3000) ||
				bars[len(bars)-1].Flags != market.Polled || bars[len(bars)-1].Close != market.Int(3001) {
				b.t.Errorf("want candles, then the socket's bars, then polled ones:\n%v", bars)
			}
		}
	})
}

func TestAwkwardSymbolsWorkInFiles(t *testing.T) {
	t.Parallel()
	m := newMachine(t, startVenues(t, sim.Options{}))
	gateway, s := m.serve(), follow(t, m.socket, client.Subscription{Symbols: names(awkward)})
	awaitNewBars(t, awkward, s)
	m.expectFailure(unlisted+" is rejected (unknown)", "watch", unlisted)
	s.stop()
	check(t, gateway.end(syscall.SIGTERM))

	ticks := filepath.Join(t.TempDir(), "ticks.csv")
	check(t, os.WriteFile(ticks, []byte(`symbol,ltp,vol_traded_today,exch_feed_time
NSE:M&M-EQ,10,100,1797998400
NSE:BAJAJ-AUTO-EQ,10,100,1797998400
NSE:M&M-EQ,11,107,1797998401
NSE:BAJAJ-AUTO-EQ,11,107,1797998401
`), 0o600))
	m.run("import", ticks)
	for _, symbol := range awkward {
		expectRun(t, "a client", s.saw(symbol), m.history(symbol, market.Second1))
		want := "\n" + string(symbol) + ",2026-12-23T09:30:01+05:30,2026-12-23T09:30:02+05:30,11,11,11,11,7,,partial\n"
		if got := m.run("history", string(symbol), "--provider", "fyers_import"); !strings.HasSuffix(got, want) {
			t.Errorf("the import reads back as\n%s", got)
		}
	}
	m.expectFailure("nothing is recorded for "+unlisted, "history", unlisted)
}

func TestAnIndexHasQuotesAndNoBook(t *testing.T) {
	const index = "NSE.NIFTY50-INDEX"
	for _, order := range [][]client.Channels{{client.Quotes, client.Books}, {client.Books, client.Quotes}} {
		inBubble(t, wednesday+"10:00:00", fyersim.Prime, func(b *bubble) {
			tapes := map[client.Channels]*tape{}
			for _, channel := range order {
				tapes[channel] = b.stream(b.client(), subscription(channel, market.Second1, index))
			}
			b.tradeFor(3, "24001.35", index)
			quotes := tapes[client.Quotes].of(client.KindQuote)
			if len(quotes) == 0 || quotes[len(quotes)-1].Quote.Last.String() != "24001.35" || tapes[client.Quotes].rejections() != nil {
				b.t.Errorf("the client of quotes got %v and %v", quotes, tapes[client.Quotes].rejections())
			}
			expectSame(b.t, "the client of the book", tapes[client.Books].rejections(), []string{index + " book unsupported"})
			expectSame(b.t, "the venue", b.Subscribed(), []string{index})
		})
	}
}

func TestACurrencyHasOnePriceBySocketAndByREST(t *testing.T) {
	inBubble(t, wednesday+"10:00:00", fyersim.Prime, func(b *bubble) {
		futures := []market.Symbol{"NSE.USDINR27JANFUT", "NSE.EURINR27JANFUT"} // each scaled in its own way
		tp := b.stream(b.client(), subscription(client.Bars, market.Second1, futures...))
		b.tradeFor(5, "96.5475", futures...)
		b.failOver()
		b.tradeFor(20, "96.5475", futures...)
		for _, symbol := range futures {
			var prices []string
			for _, bar := range tp.bars(symbol) {
				prices = append(prices, fmt.Sprint(bar.Close, " polled ", bar.Flags.Has(market.Polled)))
			}
			expectSame(b.t, string(symbol), slices.Compact(prices), []string{"96.5475 polled false", "96.5475 polled true"})
		}
	})
}

func TestYesterdaysTotalIsNotTakenFromTodays(t *testing.T) {
	inBubble(t, "2026-12-22 23:54:50", fyersim.Prime, func(b *bubble) {
		const future = "MCX.GOLD27FEBFUT" // trades until 23:55
		b.List(fyersim.Instrument{Symbol: future})
		tp := b.stream(b.client(), subscription(client.Bars, market.Minute1, future))
		time.Sleep(time.Second)
		b.Trade(future, market.Int(100), 500)
		b.sleepUntil(wednesday + "00:00:05")
		b.Trade(future, market.Int(101), 800)
		b.sleepUntil(wednesday + "00:01:05")
		var volumes []string
		for _, bar := range tp.bars(future) {
			volumes = append(volumes, bar.Volume.String())
		}
		expectSame(b.t, "the volumes", volumes, []string{"500", "800"})
	})
}

func TestJoiningMidMinuteGivesAPartialBar(t *testing.T) {
	inBubble(t, wednesday+"11:32:00", fyersim.Prime, func(b *bubble) {
		b.tradeFor(55, "800", sbin)
		tp := b.stream(b.client(), subscription(client.Bars, market.Minute1, sbin))
		b.tradeFor(70, "801", sbin)
		minute := func(start string, volume int64, flags market.Flags) market.Bar {
			at, price := b.time(wednesday+start), market.Int(801)
			return market.Bar{
				Symbol: sbin, Timeframe: market.Minute1, Start: at, End: at.Add(time.Minute), Flags: flags,
				Open: price, High: price, Low: price, Close: price, Volume: market.Int(volume),
			}
		}
		expectSame(b.t, "the client", tp.bars(sbin), []market.Bar{minute("11:32:00", 50, market.Partial), minute("11:33:00", 600, 0)})
	})
}

func TestAnUnexpectedDayIsDeliveredAndRecordedWithOneWarning(t *testing.T) {
	type warning struct{ place, text string }
	for day, want := range map[string]warning{
		"2026-12-25": {place: "log", text: "trades on 2026-12-25"},
		"2031-01-01": {place: "status", text: "2031"},
	} {
		inBubble(t, day+" 10:00:00", fyersim.Prime, func(b *bubble) {
			symbols := []market.Symbol{sbin, "BSE.SBIN-A"}
			tp := b.stream(b.client(), subscription(client.Bars, market.Second1, symbols...))
			b.tradeFor(90, "800", symbols...)
			var got []warning
			for _, text := range b.gateway.Stats().Venues[0].Warnings {
				got = append(got, warning{place: "status", text: text})
			}
			m := b.stopped()
			time.Sleep(time.Second)
			for _, symbol := range symbols {
				var recorded []market.Bar
				var volume market.Decimal
				for _, e := range m.recording(symbol, market.Second1) {
					recorded, volume = append(recorded, e.Bar), volume.Add(e.Volume)
				}
				expectSame(b.t, "the client", tp.bars(symbol), recorded)
				if volume != market.Int(900) {
					b.t.Errorf("%s: %s of 900 is recorded on %s", symbol, volume, day)
				}
			}
			for line := range strings.Lines(b.log.String()) {
				if strings.Contains(line, "level=WARN") {
					got = append(got, warning{place: "log", text: line})
				}
			}
			if len(got) != 1 || got[0].place != want.place || !strings.Contains(got[0].text, want.text) {
				b.t.Errorf("got the warnings %+v, want only %+v", got, want)
			}
		})
	}
}
