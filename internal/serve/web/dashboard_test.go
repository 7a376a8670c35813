package web_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
	"github.com/tickmux/tickmux/internal/testkit/wiretest"
	"github.com/tickmux/tickmux/market"
)

// TestDashboard gives each case a tab of one browser, which is slow to start.
func TestDashboard(t *testing.T) {
	browser := startChromium(t)
	for name, test := range map[string]func(*testing.T, *page){
		"link":            theLinkOpensItAndLeavesNoTokenInTheAddress,
		"token form":      theTokenFormKeepsTheFocusAndHidesOldData,
		"warnings":        itShowsWarningsAndWhoFeedsWhat,
		"slow clients":    itNamesClientsThatAreBehindOrCut,
		"chart":           itDrawsWhatIsSentAndGoesOnAfterARestart,
		"history":         failedHistoryIsSaidAndTriedAgain,
		"search":          aFailedSearchIsSaidAndTriedAgain,
		"capacity":        aRefusedSymbolLoadsOnceThereIsRoom,
		"slow look-up":    healthStaysFreshWhileALookUpHangs,
		"frozen gateway":  aFrozenGatewayIsNotCalledWell,
		"focus":           theFocusStaysOnASymbol,
		"change":          aChangeThatRoundsToZeroHasNoSign,
		"nothing clipped": nothingIsClipped,
		"zones":           timesAreTheExchanges,
		"chain":           aChainIsOpenedDrawnAndClosed,
		"chain troubles":  aChainSaysWhatIsWrongAndRecovers,
	} {
		t.Run(name, func(t *testing.T) { test(t, browser.newPage(t)) })
	}
}

const (
	sbin = "NSE.SBIN-EQ"

	// slots lists the chart's entries, each by its flag or else its kind.
	slots = `$$("#market svg > :is(.bar, .gap)").map((g) => g.classList[2] ?? g.classList[0]).join()`
)

// dial returns a client that is never cut for silence, however long the test takes.
func (s *site) dial(name string) *wiretest.Peer {
	nc, err := net.Dial("tcp", s.socket)
	if err != nil {
		s.t.Fatal(err)
	}
	peer := wiretest.New(s.t, nc).Hello(name)
	var heartbeat sync.WaitGroup
	s.t.Cleanup(heartbeat.Wait)
	heartbeat.Go(func() {
		for {
			select {
			case <-time.After(time.Second):
				_, _ = nc.Write(wire.Frame(wire.Pong{})) // the test may have stopped the gateway
			case <-s.t.Context().Done():
				return
			}
		}
	})
	return peer
}

// strategy is a client that holds the symbols.
func (s *site) strategy(name string, symbols ...market.Symbol) *wiretest.Peer {
	peer := s.dial(name)
	list, _ := json.Marshal(symbols)
	peer.Sub(`"symbols":%s`, list)
	return peer
}

// restart serves the source at the address of a site that has stopped.
func (s *site) restart(c config.HTTP) *site {
	c.Listen = strings.TrimPrefix(s.url, "http://")
	return serve(s.t, s.Source, c)
}

func (s *site) setState(state feed.State, detail string) {
	s.Tell(func(sink feed.Sink) { sink.SetStatus(feed.Status{Venue: "test", State: state, Detail: detail}) })
}

// outage fails until it has ended.
type outage struct{ ended atomic.Bool }

func (o *outage) err() error {
	if o.ended.Load() {
		return nil
	}
	return errors.New("the venue is away")
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never true: %s", what)
		}
	}
}

func price(text string) market.Optional { return market.Some(market.MustDecimal(text)) }

func (p *page) search(text string) {
	p.until(`$("#quotes input").checkVisibility()`)
	p.eval(`$("#quotes input").focus(); $("#quotes input").select()`)
	p.write(text)
}

func theLinkOpensItAndLeavesNoTokenInTheAddress(t *testing.T, p *page) {
	s := serveGenerating(t, &hubtest.Source{}, config.HTTP{}, filepath.Join(t.TempDir(), "http.token"))
	p.visit(s.link + "&symbol=" + sbin)
	p.reads("#link", "all is well")
	p.shows("#market", "No bar has closed yet")
	p.until(`location.hash == "#symbol=NSE.SBIN-EQ" && $("#simulated").hidden`)

	s.setState(feed.Down, "")
	p.call("Page.reload", nil)
	p.reads("#link.bad", "test: down")

	p.visit("about:blank")
	eventually(t, "the symbol of a closed page is let go", func() bool { return len(s.Wanted()) == 0 })

	// The link also works in a tab that is already asking for the token.
	s = serve(t, &hubtest.Source{}, config.HTTP{TokenFile: file(t, []byte(token+"+&#%/="))})
	p.visit(s.url)
	p.reads("#link", "token needed")
	p.visit(s.link)
	p.reads("#link", "all is well")
	p.becomes("location.href", s.url+"/")
	if stats := s.dial("operator").Stats(); stats.Cuts[wire.CodeAuth] > 0 {
		t.Errorf("a first visit counts as a cut: %v", stats.Disconnects)
	}
}

func theTokenFormKeepsTheFocusAndHidesOldData(t *testing.T, p *page) {
	s := serve(t, &hubtest.Source{}, config.HTTP{TokenFile: file(t, []byte(token))})
	p.visit(s.url + "/#symbol=" + sbin)
	p.reads("#link", "token needed")
	p.write("mistyped")
	p.pressEnter()
	p.reads("#link", "wrong token")
	p.write(token) // in place of the wrong one
	p.pressEnter()
	p.shows("#quotes", sbin)
	p.becomes("document.activeElement.localName", "main")

	s.stop()
	const newToken = token + "-changed"
	s.restart(config.HTTP{TokenFile: file(t, []byte(newToken))})
	p.reads("#link", "wrong token")
	p.becomes(`/SBIN|Clients|up \d/.test(document.body.innerText)`, false)
	p.write(newToken)
	p.pressEnter()
	p.shows("#market", "No bar has closed yet")
}

func itShowsWarningsAndWhoFeedsWhat(t *testing.T, p *page) {
	visit := func(stats fixedStats) { p.visit(serveStats(t, stats).url) }
	visit(worrying)
	p.reads("#link", "the recording needs attention")
	for _, text := range []string{"the calendar lacks 2031", "the disk is nearly full", "Set aside1,234"} {
		p.shows("#venues", text)
	}
	p.shows("#simulated", "simulated")

	visit(fixedStats{Venues: worrying.Venues})
	p.reads("#link", "fyers has a warning")

	visit(failedOver(0))
	p.reads("#link.warn", "kite: down, but every symbol is fed")
	p.shows("#venues", "Feeds1Stands by for1")

	visit(failedOver(3))
	p.reads("#link.bad", "kite: down")
	p.shows("#venues", "3 symbols have no working source")
	p.fits()
}

func itNamesClientsThatAreBehindOrCut(t *testing.T, p *page) {
	s := serve(t, &hubtest.Source{}, config.HTTP{})
	p.visit(s.url)
	momentum := s.dial("momentum")
	momentum.Send(`{"t":"ping","backlog":9000,"dropped":34000}`)
	p.shows("#link", "momentum is too slow")
	p.shows("#clients", "9,000")

	cut := func(name, code string, ago time.Duration) {
		gone := wire.Disconnect{Name: name, At: market.TimeOf(time.Now().Add(-ago)), Code: code, Reason: "it was frozen"}
		p.visit(serveStats(t, fixedStats{Disconnects: []wire.Disconnect{gone}}).url)
		p.shows("#disconnects", name+"it was frozen")
	}
	cut("sleepy", wire.CodeTooSlow, 0)
	p.reads("#link", "sleepy was cut as too slow")
	cut("straddle", wire.CodeSilent, 0)
	p.reads("#link", "straddle stopped responding, and was cut")
	cut("yesterday's", wire.CodeSilent, 24*time.Hour)
	p.reads("#link", "all is well")
	cut("dashboard", wire.CodeSilent, 0)
	p.reads("#link", "all is well")
}

func itDrawsWhatIsSentAndGoesOnAfterARestart(t *testing.T, p *page) {
	const (
		name   = "<img src=x onerror=alert(1)>"
		symbol = "NSE.<B>M&M-EQ"
	)
	s := serve(t, &hubtest.Source{}, config.HTTP{})
	s.strategy(name, symbol, sbin)
	late := hubtest.Bar(symbol, 9)
	late.Flags = market.Late
	s.Bars(symbol, 1, 5)
	s.Publish(&feed.Batch{
		Entries: []series.Entry{series.OfGap(market.Gap{Symbol: symbol, Start: 4000, End: 8000, Reason: market.GapUpstream}), late},
		Quotes:  []market.Quote{{Symbol: symbol, Last: price("0.0000000001")}},
	})
	s.setState(feed.LoginNeeded, "log in again")
	p.visit(s.url)
	p.reads("#link", "test: login needed")
	p.shows("#venues", "log in again")
	p.shows("main", name)
	p.shows("#quotes", symbol+"0.0000000001")

	p.search("m&m")
	p.becomes(`$$("#quotes a").map((a) => a.textContent).join()`, symbol+",NSE.M&M-EQ")
	p.click("#quotes a")
	p.shows("#market", "No bar has closed yet")
	p.click("#market nav button")
	p.becomes(slots, "bar,bar,bar,bar,gap,late")
	p.until(`$("svg .late circle")`)
	s.Publish(&feed.Batch{Books: []market.Book{{Symbol: symbol, Asks: []market.Level{{Price: market.Int(9e12), Size: market.Int(1)}}}}})
	p.shows("#book", "9,000,000,000,000")
	p.until(`!$("main img, main b") && performance.getEntriesByType("resource").every((r) => r.name.startsWith(origin))`)
	p.fits()

	for scheme, colour := range map[string]string{"dark": "rgb(14, 17, 22)", "light": "rgb(243, 244, 247)"} {
		p.call("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": scheme}}})
		p.becomes("getComputedStyle(document.body).backgroundColor", colour)
	}

	s.stop()
	p.shows("#link", "retrying")
	s.Bars(symbol, 10, 10)
	var venue outage
	s.OnLookup = func(context.Context, market.Symbol) error { return venue.err() }
	s = s.restart(config.HTTP{})
	p.shows("#market .notice", "the venue is away")
	venue.ended.Store(true)
	p.becomes(slots, "bar,bar,bar,bar,gap,late,bar")
	s.Bars(symbol, 11, 11)
	p.becomes(slots, "bar,bar,bar,bar,gap,late,bar,bar")
	p.reads("#market .notice", "")

	s.Tell(func(sink feed.Sink) {
		sink.Drop(symbol, feed.Bars|feed.Quotes|feed.Ticks|feed.Trades|feed.Books, feed.Refusal{Code: feed.Unknown, Reason: "it was delisted"})
	})
	p.reads("#market .notice", "it was delisted")
}

func failedHistoryIsSaidAndTriedAgain(t *testing.T, p *page) {
	var venue outage
	source := &hubtest.Source{Candles: []series.Entry{hubtest.Bar(sbin, 1), hubtest.Bar(sbin, 2)}, OnLast: venue.err}
	s := serve(t, source, config.HTTP{})
	p.visit(s.url + "/#tf=1s&symbol=" + sbin)
	p.reads("#market .notice", "History failed: the venue is away. Trying again.")
	s.Bars(sbin, 3, 3)
	p.becomes(slots, "bar")

	venue.ended.Store(true)
	p.becomes(slots, "bar,bar,bar")
	p.reads("#market .notice", "")
	if wanted := s.Wanted(); wanted[sbin]&feed.Bars == 0 {
		t.Errorf("after asking again, the gateway holds %v", wanted)
	}
}

func aFailedSearchIsSaidAndTriedAgain(t *testing.T, p *page) {
	var venue outage
	s := serve(t, &hubtest.Source{OnSearch: venue.err}, config.HTTP{})
	p.visit(s.url)
	p.search("sbin")
	p.reads("#quotes .notice", "Could not search: test: the venue is away. Trying again.")
	venue.ended.Store(true)
	p.shows("#quotes tbody", sbin)
	p.reads("#quotes .notice", "")

	s.stop()
	p.shows("#link", "retrying")
	p.search("tcs")
	p.shows("#quotes .notice", "Could not search")
	s.restart(config.HTTP{})
	p.shows("#quotes tbody", "NSE.TCS-EQ")
	p.reads("#quotes .notice", "")
}

func aRefusedSymbolLoadsOnceThereIsRoom(t *testing.T, p *page) {
	s := serve(t, &hubtest.Source{Capacity: 2, Candles: []series.Entry{hubtest.Bar(sbin, 1)}}, config.HTTP{})
	holder := s.strategy("holder", "NSE.A-EQ", "NSE.B-EQ")
	p.visit(s.url + "/#tf=1s&symbol=" + sbin)
	p.shows("#market .notice", "all are in use")

	holder.Send(`{"t":"unsub","id":2,"symbols":["NSE.A-EQ"]}`)
	p.becomes(slots, "bar")
	p.shows("#book", "all are in use")
	holder.Send(`{"t":"unsub","id":3,"symbols":["NSE.B-EQ"]}`)
	p.shows("#book", "No book has come yet")

	// The plan is full again, with the page's own symbol, which must make way for the next.
	p.visit(s.url + "/#tf=1s&symbol=NSE.TCS-EQ")
	p.becomes(`$$("#quotes a").map((a) => a.textContent).join()`, "NSE.TCS-EQ")
	p.shows("#book", "No book has come yet")
}

func healthStaysFreshWhileALookUpHangs(t *testing.T, p *page) {
	lookingUp := make(chan struct{}, 1)
	hang := func(ctx context.Context, _ market.Symbol) error {
		select {
		case lookingUp <- struct{}{}:
		default:
		}
		<-ctx.Done()
		return ctx.Err()
	}
	s := serve(t, &hubtest.Source{OnLookup: hang}, config.HTTP{})
	p.visit(s.url + "/#symbol=" + sbin)
	p.until(`$("#clients tbody tr")`)
	<-lookingUp
	s.setState(feed.Down, "")
	p.reads("#link", "test: down")
	p.reads("#market .notice", "Loading…")
}

// freezable gives no stats while it is locked.
type freezable struct {
	fixedStats
	sync.Mutex
}

func (f *freezable) Describe(*wire.Stats) {
	f.Lock()
	defer f.Unlock()
}

func aFrozenGatewayIsNotCalledWell(t *testing.T, p *page) {
	var gateway freezable
	p.visit(serveStats(t, &gateway).url)
	p.reads("#link", "all is well")
	p.eval(`let ms = performance.now(); performance.now = () => (ms += 60_000)`) // so that the test need not wait
	gateway.Lock()
	thaw := sync.OnceFunc(gateway.Unlock)
	defer thaw()
	p.reads("#link.bad", "the gateway is not answering")
	thaw()
	p.reads("#link", "all is well")
}

func theFocusStaysOnASymbol(t *testing.T, p *page) {
	s := serve(t, &hubtest.Source{}, config.HTTP{})
	s.strategy("first", "NSE.SBIN-BE", "NSE.SBIN-N1")
	p.visit(s.url)
	p.search("sbin")
	p.shows("#quotes tbody tr:last-child", sbin)
	p.eval(`$("#quotes tr:last-child a").focus()`)
	p.pressEnter()
	p.shows("#quotes tr.chosen:nth-child(2)", sbin) // it is held now, so its row has moved up
	s.strategy("second", "NSE.SBIN-A")
	p.shows("#quotes tr.chosen:nth-child(3)", sbin)
	p.becomes("document.activeElement.textContent", sbin)
}

func aChangeThatRoundsToZeroHasNoSign(t *testing.T, p *page) {
	s := serve(t, &hubtest.Source{}, config.HTTP{})
	s.strategy("holder", "NSE.A", "NSE.B", "NSE.C", "NSE.D")
	for symbol, last := range map[market.Symbol]string{"NSE.A": "9999.95", "NSE.B": "10000.05", "NSE.C": "9999", "NSE.D": "10001"} {
		s.Publish(&feed.Batch{Quotes: []market.Quote{{Symbol: symbol, Last: price(last), PrevClose: price("10000")}}})
	}
	p.visit(s.url)
	p.becomes(`$$("#quotes td:nth-child(3)").map((td) => td.textContent + " " + td.classList[1]).join()`, "0.00% dim,0.00% dim,-0.01% bad,+0.01% good")
	s.Publish(&feed.Batch{Quotes: []market.Quote{{Symbol: "NSE.A", Last: price("9000"), PrevClose: price("10000")}}})
	p.reads("#quotes tbody tr", "NSE.A9,000.00-10.00%")
}

func nothingIsClipped(t *testing.T, p *page) {
	options := []market.Symbol{"NSE.BANKNIFTY27JAN52000CE", "NSE.BANKNIFTY27JAN52000PE", "NSE.BANKNIFTY27JAN52100CE"}
	name := strings.Repeat("straddle_", 11)
	s := serve(t, &hubtest.Source{}, config.HTTP{})
	s.strategy(name, options...).Send(`{"t":"ping","backlog":9000,"dropped":34000}`)
	for _, symbol := range options {
		s.Publish(&feed.Batch{Quotes: []market.Quote{{Symbol: symbol, Last: price("1234.55"), PrevClose: price("100"), Volume: price("848000")}}})
	}
	s.Bars(options[0], 1, 30)
	s.dial("garbler").Send(`{"t":"sub","id":1,"symbols":%q}`, strings.Repeat("x", 150))
	p.visit(s.url + "/#tf=1s&symbol=" + string(options[0]))
	p.shows("#link", name)
	p.shows("#disconnects", "garbler")
	p.shows("#quotes", "848K")
	p.shows("#market figcaption", "V\u00a030")
	p.fits()
	const lines = `$$("#quotes a > span").map((symbol) => {
		const afterExchange = new Range();
		afterExchange.selectNode(symbol.lastChild);
		return afterExchange.getClientRects().length;
	}).join()`
	p.becomes(lines, "1,1,1")

	p.resize(400)
	p.becomes(lines, "1,1,1")
	p.until(`Math.abs($("#market .last rect").getBoundingClientRect().right - $("#market svg").getBoundingClientRect().right) < 1`) // redrawn
	p.tap("#market svg .bar:nth-last-child(6)")
	p.shows("#market figcaption", "V\u00a026")
	s.Bars(options[0], 31, 31)
	p.until(`$("#market svg .bar:nth-last-child(7) .pointed")`)
}

func timesAreTheExchanges(t *testing.T, p *page) {
	midnight := time.Date(2026, time.December, 23, 0, 0, 0, 0, calendar.IST())
	daily := hubtest.Bar(sbin, 1)
	daily.Timeframe = market.Day1
	daily.Start = market.TimeOf(midnight)
	daily.End = daily.Start.Add(24 * time.Hour)
	s := serve(t, &hubtest.Source{Candles: []series.Entry{hubtest.Bar(sbin, 1), daily}}, config.HTTP{})
	p.visit(s.url + "/#tf=1d&symbol=" + sbin)
	p.shows("#market figcaption", "23 Dec 2026")
	p.click("#market nav button")
	p.shows("#market figcaption", "1 Jan 05:30:00 IST")

	// The page has its own list of the exchanges' zones.
	p.eval(`import("./format.js").then((format) => (window.zoneOf = format.zoneOf))`)
	for _, exchange := range append(india.Exchanges(), "GEMINI") {
		symbol := market.Symbol(exchange + ".ANY")
		local := midnight.In(calendar.Default().For(symbol).Zone())
		p.becomes(fmt.Sprintf("zoneOf(%q).moment(%d)", symbol, daily.Start), local.Format("2 Jan 15:04:05 MST"))
	}
}
