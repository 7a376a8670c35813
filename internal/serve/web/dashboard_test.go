package web_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
	"github.com/tickmux/tickmux/internal/testkit/wiretest"
	"github.com/tickmux/tickmux/market"
)

func (s *site) dial(name string) *wiretest.Peer {
	nc, err := net.Dial("tcp", s.socket)
	if err != nil {
		s.t.Fatal(err)
	}
	return wiretest.New(s.t, nc).Hello(name)
}

func (b *browser) shows(part, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("$(%q).textContent.includes(%q)", part, text))
}

func TestTheLinkOpensTheDashboardAndLeavesNoTokenInTheAddress(t *testing.T) {
	b := openBrowser(t)
	s := serveGenerating(t, &hubtest.Source{}, config.HTTP{}, filepath.Join(t.TempDir(), "http.token"))
	b.call("Page.navigate", params{"url": s.link + "&symbol=NSE.SBIN-EQ"})
	b.shows("#link", "all is well")
	b.shows("#market", "NSE.SBIN-EQ")
	b.until(`location.hash == "#symbol=NSE.SBIN-EQ" && $("#simulated").hidden`)

	s.Tell(func(sink feed.Sink) { sink.SetStatus(feed.Status{Venue: "test", State: feed.Down}) })
	b.call("Page.reload", nil)
	b.until(`$("#link.bad").textContent == "test: down"`)

	b.call("Page.navigate", params{"url": "about:blank"})
	watcher := s.dial("watcher")
	for deadline := time.Now().Add(time.Minute); len(watcher.Stats().Venues[0].Symbols) > 0; time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the symbol of a closed page is still held")
		}
	}

	// The link also works in a tab that is already asking for the token.
	s = serve(t, &hubtest.Source{}, config.HTTP{TokenFile: file(t, []byte(token+"+&#%/="))})
	b.call("Page.navigate", params{"url": s.url})
	b.shows("#link", "token needed")
	b.call("Page.navigate", params{"url": s.link})
	b.shows("#link", "all is well")
	b.until(fmt.Sprintf("location.href == %q", s.url+"/"))
}

func TestTheDashboardShowsWarningsAndThatPricesAreSimulated(t *testing.T) {
	b := openBrowser(t)
	b.call("Page.navigate", params{"url": serveStats(t, worrying).url})
	b.shows("#link", "the recording needs attention")
	for _, text := range []string{"the calendar lacks 2031", "the disk is nearly full", "Set aside1,234"} {
		b.shows("#venues", text)
	}
	b.until(`$("#simulated").checkVisibility()`)

	b.call("Page.navigate", params{"url": serveStats(t, fixedStats{Venues: worrying.Venues}).url})
	b.shows("#link", "fyers has a warning")
}

func TestTheDashboardShowsWhoFeedsWhatAndWhoIsBehind(t *testing.T) {
	b := openBrowser(t)
	visit := func(stats fixedStats) { b.call("Page.navigate", params{"url": serveStats(t, stats).url}) }
	visit(failedOver(0))
	b.until(`$("#link.warn").textContent == "kite: down, but every symbol is fed"`)
	b.shows("#venues", "Feeds1Stands by for1")
	visit(failedOver(3))
	b.until(`$("#link.bad").textContent == "kite: down"`)
	b.shows("#venues", "3 symbols have no working source")

	s := serve(t, &hubtest.Source{}, config.HTTP{})
	b.call("Page.navigate", params{"url": s.url})
	s.dial("momentum").Send(`{"t":"ping","backlog":9000,"dropped":34000}`)
	b.shows("#link", "momentum is too slow")
	b.shows("#clients", "9,000")
}

func TestDashboard(t *testing.T) {
	const (
		name   = "<img src=x onerror=alert(1)>"
		symbol = "NSE.<B>M&M-EQ"
	)
	b, source := openBrowser(t), &hubtest.Source{}
	settings := config.HTTP{TokenFile: file(t, []byte(token))}
	s := serve(t, source, settings)
	b.call("Page.navigate", params{"url": s.url})

	b.shows("#link", "token needed")
	b.eval(`$("#token").value = "` + token + `"; $("#login button").click()`)
	b.shows("#link", "all is well")

	s.dial(name).Sub(`"symbols":[%q,"NSE.SBIN-EQ"]`, symbol)
	late := hubtest.Bar(symbol, 9)
	late.Flags = market.Late
	s.Bars(symbol, 1, 5)
	s.Publish(&feed.Batch{
		Entries: []series.Entry{series.OfGap(market.Gap{Symbol: symbol, Start: 4000, End: 8000, Reason: market.GapUpstream}), late},
		Quotes:  []market.Quote{{Symbol: symbol, Last: market.Some(market.MustDecimal("0.0000000001"))}},
	})
	s.Tell(func(sink feed.Sink) {
		sink.SetStatus(feed.Status{Venue: "test", State: feed.LoginNeeded, Detail: "log in again"})
	})
	b.shows("#link", "test: login needed")
	b.shows("#venues", "log in again")
	b.shows("#clients", name)
	b.shows("#quotes", symbol+"0.0000000001")

	b.eval(`$("#quotes input").value = "m&m"; $("#quotes input").dispatchEvent(new Event("input"))`)
	b.until(`!$("#quotes").textContent.includes("SBIN") && $("#quotes").textContent.includes("NSE.M&M-EQ")`)
	b.eval(`$("#quotes a").click()`)
	b.shows("#market", "No bar has closed yet")
	b.eval(`$("#market nav button").click()`)
	const chart = `[...document.querySelectorAll("svg > :is(.bar, .gap)")].map((g) => g.classList[2] ?? g.classList[0]).join()`
	b.until(chart + ` == "bar,bar,bar,bar,gap,late" && $("svg .late circle")`)
	s.Publish(&feed.Batch{Books: []market.Book{{Symbol: symbol, Asks: []market.Level{{Price: market.Int(9e12), Size: market.Int(1)}}}}})
	b.shows("#book", "9,000,000,000,000")
	b.until(`!$("main img, main b") && performance.getEntriesByType("resource").every((r) => r.name.startsWith(origin))`)

	b.call("Emulation.setDeviceMetricsOverride", params{"width": 360, "height": 800, "deviceScaleFactor": 1, "mobile": false})
	b.until(`innerWidth == 360 && document.documentElement.scrollWidth <= 360`)
	for scheme, colour := range map[string]string{"dark": "rgb(14, 17, 22)", "light": "rgb(243, 244, 247)"} {
		b.call("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": scheme}}})
		b.until(fmt.Sprintf("getComputedStyle(document.body).backgroundColor == %q", colour))
	}

	s.stop()
	b.shows("#link", "retrying")
	source.Bars(symbol, 10, 10)
	settings.Listen = strings.TrimPrefix(s.url, "http://")
	var venueBack atomic.Bool
	source.OnLookup = func(context.Context, market.Symbol) error {
		if !venueBack.Load() {
			return errors.New("the venue is away")
		}
		return nil
	}
	s = serve(t, source, settings)
	b.shows("#link", "all is well")
	b.shows("#market", "the venue is away")
	venueBack.Store(true)
	b.until(chart + ` == "bar,bar,bar,bar,gap,late,bar"`)

	const long = "NSE.NIFTY50 EQL WGT-INDEX"
	s.dial("holder").Sub(`"symbols":[%q]`, long)
	s.Publish(&feed.Batch{Quotes: []market.Quote{{Symbol: long, Last: market.Some(market.Int(31_000)), PrevClose: market.Some(market.Int(30_000)), Volume: market.Some(market.Int(848_000))}}})
	b.eval(`$("#quotes input").value = ""; $("#quotes input").dispatchEvent(new Event("input"))`)
	b.call("Emulation.setDeviceMetricsOverride", params{"width": 1200, "height": 800, "deviceScaleFactor": 1, "mobile": false})
	b.shows("#quotes", "848K")
	b.until(`innerWidth == 1200 && $("#quotes .scroll").scrollWidth <= $("#quotes .scroll").clientWidth`)
	s.dial("sleepy").Sub(`"symbols":["NSE.TCS-EQ"]`)
	s.Bars("NSE.TCS-EQ", 1, 150_000)
	b.shows("#link", "sleepy was cut as too slow")
}
