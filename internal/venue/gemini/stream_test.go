package gemini

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/gemini/geminitest"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

const (
	noBook     = feed.Bars | feed.Quotes | feed.Ticks | feed.Trades
	everything = noBook | feed.Books
)

// gateway is a feed.Market on the rig's venue, with all that it has published.
type gateway struct {
	*rig
	source *feed.Market

	mu    sync.Mutex
	state published
}

type published struct {
	feed.Batch
	status feed.Status
	drops  []string
}

func withGateway(t *testing.T, test func(*testing.T, *gateway), more ...geminitest.Market) {
	withRig(t, func(t *testing.T, r *rig) {
		g := &gateway{rig: r, source: feed.NewMarket("test", []feed.Venue{r.venue}, feed.Options{Grace: 2 * time.Second})}
		ctx, cancel := context.WithCancel(t.Context())
		var wg sync.WaitGroup
		wg.Go(func() { g.source.Run(ctx, g) })
		defer wg.Wait()
		defer cancel()
		test(t, g)
	}, more...)
}

func (g *gateway) Publish(b *feed.Batch) {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := &g.state
	s.Entries, s.Quotes = append(s.Entries, b.Entries...), append(s.Quotes, b.Quotes...)
	s.Trades, s.Books = append(s.Trades, b.Trades...), append(s.Books, b.Books...)
}

func (g *gateway) SetStatus(statuses ...feed.Status) {
	status := statuses[0]
	status.Venue = ""
	g.mu.Lock()
	defer g.mu.Unlock()
	g.state.status = status
}

func (g *gateway) Drop(symbol market.Symbol, channels feed.Channels, why feed.Refusal) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.state.drops = append(g.state.drops, fmt.Sprintf("%s %05b %s", symbol, channels, why.Code))
}

// after lets time pass and returns what has been published.
func (g *gateway) after(d time.Duration) published {
	time.Sleep(d)
	synctest.Wait()
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.state
}

func (g *gateway) want(channels feed.Channels, symbols ...market.Symbol) {
	for _, symbol := range symbols {
		g.source.Want([]feed.Interest{{Symbol: symbol, Channels: channels}})
	}
	synctest.Wait()
}

// conn returns the connection for books, or the other.
func (g *gateway) conn(books bool) *geminitest.Conn {
	for _, c := range g.Conns() {
		if c.Query.Has("snapshot") == books {
			return c
		}
	}
	g.t.Fatalf("no connection with books = %v", books)
	return nil
}

// checkWhole checks that a symbol's trades and its bars of one second and one
// minute are exactly the exchange's.
func (g *gateway) checkWhole(symbol market.Symbol) {
	g.t.Helper()
	p := g.after(3 * time.Minute)
	trades := slices.DeleteFunc(slices.Clone(p.Trades), func(t market.Trade) bool { return t.Symbol != symbol })
	if want := g.Trades(symbol.Name()); !slices.Equal(trades, want) {
		g.t.Errorf("%s: got %d trades, want the exchange's %d", symbol, len(trades), len(want))
	}
	for _, tf := range []market.Timeframe{market.Second1, market.Minute1} {
		var total market.Decimal
		for _, e := range p.Entries {
			if e.Symbol != symbol || e.Timeframe != tf {
				continue
			}
			var want market.Decimal
			for _, t := range trades {
				if e.Start <= t.Time && t.Time < e.End {
					want = want.Add(t.Size)
				}
			}
			total = total.Add(e.Volume)
			if e.Volume != want || e.VolumeUnknown {
				g.t.Errorf("got %+v, want a volume of %s", e, want)
			}
		}
		equal(g.t, fmt.Sprint(symbol, " volume at ", tf), total, g.Volume(symbol.Name()))
	}
}

func last[T any](all []T) T { return all[len(all)-1] }

func level(price, size string) []market.Level {
	return []market.Level{{Price: dec(price), Size: dec(size)}}
}

func TestQuietMarketHasNoGap(t *testing.T) {
	withGateway(t, func(t *testing.T, g *gateway) {
		g.want(everything, btc)
		for range 2 {
			g.after(time.Second)
			g.Trade("BTCUSD", market.Buy, dec("100"), dec("1"))
			g.after(20 * time.Minute)
		}
		g.checkWhole(btc)
		for _, e := range g.after(0).Entries {
			equal(t, "gap", e.Reason, "")
		}
		equal(t, "a redial loop", g.Dials() > 30, false)
	})
}

func TestSubscriptionsFollowWhatIsWantedOnTwoConnections(t *testing.T) {
	withGateway(t, func(t *testing.T, g *gateway) {
		subscribed := func(books bool) string {
			return strings.Join(slices.Sorted(slices.Values(g.conn(books).Subscriptions())), " ")
		}
		g.want(noBook, btc, eth, "GEMINI.GEMI-DEMO-UP")
		equal(t, "dials without a book", g.Dials(), 1)
		g.want(everything, btc, eth)
		equal(t, "books", subscribed(true), "btcusd@depth@100ms ethusd@depth@100ms")
		g.want(noBook, eth)
		g.want(0, btc, "GEMINI.GEMI-DEMO-UP")
		equal(t, "left", subscribed(false)+subscribed(true), "ethusd@bookTicker ethusd@trade")

		g.want(everything, "GEMINI.GONE", btc)
		equal(t, "dropped", slices.Contains(g.after(0).drops, "GEMINI.GONE 11111 unknown"), true)
		equal(t, "unharmed", subscribed(false), "btcusd@bookTicker btcusd@trade ethusd@bookTicker ethusd@trade")
		equal(t, "dials", g.Dials(), 2)

		g.want(0, "GEMINI.GONE", btc, eth)
		equal(t, "state", g.after(time.Minute).status.State, feed.Idle)
		equal(t, "open sockets", g.network.Open(), 0)
	})
}

func TestBookMendsItselfWithoutDisturbingBars(t *testing.T) {
	withGateway(t, func(t *testing.T, g *gateway) {
		g.Step()
		g.want(everything, btc)
		quotes := g.conn(false)
		for name, fault := range map[string]func(){
			"gap":           func() { g.SkipDepth("BTCUSD") },
			"drop":          func() { g.conn(true).Drop() },
			"terminal code": func() { g.conn(true).Close(1008) },
			"half-open":     func() { g.conn(true).Stall() },
			"oversized":     func() { g.conn(true).Send(strings.Repeat(" ", 2<<20)) },
		} {
			before := len(g.after(0).Books)
			g.SetFaults(geminitest.Faults{ReplyDelay: time.Second, ConnectStatus: 503})
			fault()
			for i := range 40 {
				if i == 22 {
					g.SetFaults(geminitest.Faults{})
				}
				g.Step()
				g.after(time.Second)
			}
			g.after(20 * time.Second)
			books := g.after(0).Books[before:]
			bids, asks := g.Book("BTCUSD")
			equal(t, name+": was stale", slices.ContainsFunc(books, func(b market.Book) bool { return b.Stale }), true)
			equal(t, name, fmt.Sprint(last(books).Bids, last(books).Asks), fmt.Sprint(bids[:feed.MaxDepth], asks[:feed.MaxDepth]))
		}
		equal(t, "the other socket", g.conn(false), quotes)

		before := len(g.after(0).Books)
		g.SetLevels("BTCUSD", level("1", "1"), nil)
		equal(t, "books for a change far from the top", len(g.after(0).Books), before)
	})
}

func TestAStaleBookIsNoSignOfLife(t *testing.T) {
	withGateway(t, func(t *testing.T, g *gateway) {
		g.instead = func(w http.ResponseWriter, r *http.Request) {
			if r.URL.RawQuery == "" { // the socket for trades fails a little later than that for books
				time.Sleep(time.Second)
			}
			g.ServeHTTP(w, r)
		}
		g.SetFaults(geminitest.Faults{ConnectStatus: 503})
		g.want(everything, btc)
		equal(t, "while dialling", g.after(time.Second/2).status.State, feed.Connecting)
		equal(t, "after three failures", g.after(10*time.Second).status.State, feed.Degraded)
	})
}

func TestTradesRepeatedAfterAReconnectCountOnce(t *testing.T) {
	withGateway(t, func(_ *testing.T, g *gateway) {
		g.want(noBook, btc)
		trade := func(n int64) {
			g.after(time.Second)
			g.Trade("BTCUSD", market.Buy, market.Int(100+n), market.Int(1<<n))
		}
		for n := range int64(5) {
			trade(n)
		}
		g.after(0)
		g.conn(false).Drop()
		g.after(5 * time.Second)
		for _, old := range g.Trades("BTCUSD")[2:] {
			g.conn(false).Send(fmt.Sprintf(`{"E":%d000000,"s":"btcusd","t":%s,"p":"%s","q":"%s","m":false}`, old.Time, old.ID, old.Price, old.Size))
		}
		trade(5)
		trade(6)
		g.checkWhole(btc)
	})
}

// Until the pings fail, a dead socket looks like a quiet market.
func TestHalfOpenSocketGivesAGapThatHoldsTheMissedVolume(t *testing.T) {
	withGateway(t, func(t *testing.T, g *gateway) {
		g.want(noBook, btc)
		for second := range 40 {
			g.after(time.Second)
			if second == 5 {
				g.conn(false).Stall()
			}
			g.Trade("BTCUSD", market.Buy, dec("100"), dec("1"))
		}
		p := g.after(2 * time.Second)
		var kept []series.Entry
		for _, e := range p.Entries {
			if e.Timeframe != market.Second1 {
				continue
			}
			if e.IsGap() {
				equal(t, "noticed in time", e.End.Sub(e.Start) <= liveness.Interval+liveness.Timeout, true)
				kept = slices.DeleteFunc(kept, func(old series.Entry) bool { return old.Start >= e.Start })
			}
			kept = append(kept, e)
		}
		var total market.Decimal
		for _, e := range kept {
			total = total.Add(e.Volume)
			equal(t, "a flat bar stands", e.Flags.Has(market.Flat), false)
		}
		equal(t, "volume", total, dec("40"))
		equal(t, "trades", slices.Equal(p.Trades, g.Trades("BTCUSD")), true)
	})
}

func TestBarsStayExactThroughFaults(t *testing.T) {
	for name, c := range map[string]struct {
		fault func(*gateway)
		state feed.State // a minute later
	}{
		"drop":            {func(g *gateway) { g.conn(false).Drop() }, feed.Live},
		"terminal code":   {func(g *gateway) { g.conn(false).Close(1008) }, feed.Live},
		"oversized frame": {func(g *gateway) { g.conn(false).Send(strings.Repeat(" ", 2<<20)) }, feed.Live},
		"malformed trade": {func(g *gateway) { g.conn(false).Send(`{"E":1,"s":"btcusd","t":1,"p":"NaN","q":"1","m":true}`) }, feed.Live},
		"garbled frame":   {func(g *gateway) { g.conn(false).Send(`{"E":1,"s":"btcu`) }, feed.Live},
		"socket down": {func(g *gateway) {
			g.SetFaults(geminitest.Faults{ConnectStatus: 503})
			g.conn(false).Drop()
		}, feed.Degraded},
		"socket refused": {func(g *gateway) {
			g.SetFaults(geminitest.Faults{ConnectStatus: 403})
			g.conn(false).Drop()
		}, feed.Degraded},
		"all down": {func(g *gateway) {
			g.SetFaults(geminitest.Faults{ConnectStatus: 503, RESTStatus: 503})
			g.conn(false).Drop()
		}, feed.Down},
		"more than a page": {func(g *gateway) {
			g.conn(false).Drop()
			for range 1200 {
				g.Trade("BTCUSD", market.Sell, dec("64000"), dec("0.001"))
			}
		}, feed.Live},
	} {
		t.Run(name, func(t *testing.T) {
			withGateway(t, func(t *testing.T, g *gateway) {
				random := rand.New(rand.NewPCG(1, 2))
				play := func(d time.Duration) {
					for end := time.Now().Add(d); time.Now().Before(end); {
						g.after(time.Duration(1+random.IntN(900)) * time.Millisecond)
						g.Step()
					}
				}
				g.want(noBook, btc, eth)
				play(20 * time.Second)
				c.fault(g)
				play(time.Minute)
				equal(t, "state", g.after(0).status.State, c.state)
				g.SetFaults(geminitest.Faults{})
				play(90 * time.Second)
				equal(t, "state at the end", g.after(0).status.State, feed.Live)
				equal(t, "reconnected", g.Dials() > 1, true)
				calls := slices.DeleteFunc(g.Requests(), func(r geminitest.Request) bool { return r.Conn != nil })
				for i := 2; i < len(calls); i++ {
					equal(t, "three REST calls in a second", calls[i].Time.Sub(calls[i-2].Time) < time.Second, false)
				}
				g.checkWhole(btc)
				g.checkWhole(eth)
			})
		})
	}
}
