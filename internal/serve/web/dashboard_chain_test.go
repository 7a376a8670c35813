package web_test

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/india/chain"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

const (
	bankNifty = "NSE.NIFTYBANK-INDEX"

	// chainRows gives the table's visible cells.
	chainRows = `$$("#chain tr").map((tr) => [...tr.cells].filter((td) => td.checkVisibility()).map((td) => td.textContent).join(" ")).join("\n")`
)

func expiryOn(day int) market.Time {
	return market.TimeOf(time.Date(2027, time.January, day, 15, 30, 0, 0, calendar.IST()))
}

// optionDesk is a server.Handler that lists options on bankNifty, and sends the chains that a test gives it.
type optionDesk struct {
	fixedStats
	masters, plan outage

	mu     sync.Mutex
	conn   *server.Conn
	chains map[int64]wire.Expiry // that are open, by subscription
}

func (d *optionDesk) Serve(c *server.Conn) {
	for request := range c.Requests() {
		switch r := request.(type) {
		case *wire.InstrumentsRequest:
			c.Send(d.instruments(r))
		case *wire.Sub:
			d.subscribe(c, r)
		case *wire.Unsub:
			d.mu.Lock()
			delete(d.chains, r.Sub)
			d.mu.Unlock()
		}
	}
}

func (d *optionDesk) instruments(r *wire.InstrumentsRequest) wire.Message {
	if err := d.masters.err(); err != nil {
		return wire.Error{ID: r.ID, Code: string(feed.Unavailable), Reason: err.Error()}
	}
	option := func(symbol market.Symbol, day int) instrument.Spec {
		return instrument.Spec{Symbol: symbol, Kind: instrument.Call, Underlying: bankNifty, Expiry: expiryOn(day)}
	}
	var list []instrument.Spec
	switch symbol := market.Symbol(r.Symbol); symbol {
	case bankNifty:
		list = []instrument.Spec{{Symbol: symbol, Kind: instrument.Index}, option("NSE.LATER", 26), option("NSE.A", 5), option("NSE.B", 5)}
	case sbin:
		list = []instrument.Spec{{Symbol: symbol, Kind: instrument.Equity}}
	default:
		list = []instrument.Spec{option(symbol, 5)}
	}
	return wire.Instruments{ID: r.ID, Instruments: list}
}

func (d *optionDesk) subscribe(c *server.Conn, r *wire.Sub) {
	if r.Channels[0] == wire.ChannelChain {
		if d.plan.err() != nil {
			full := wire.Rejection{Symbol: r.Symbols[0], Channel: wire.ChannelChain, Code: string(feed.Capacity), Reason: "it needs 44 symbols"}
			c.Send(wire.Ack{ID: r.ID, Rejected: []wire.Rejection{full}})
			return
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		d.conn = c
		d.chains[r.ID] = r.Expiry
	}
	c.Send(wire.Ack{ID: r.ID, Symbols: []market.Symbol{market.Symbol(r.Symbols[0])}})
}

// awaitOpen waits until just these chains are open.
func (d *optionDesk) awaitOpen(t *testing.T, want ...wire.Expiry) {
	t.Helper()
	eventually(t, fmt.Sprint("the open chains are ", want), func() bool {
		d.mu.Lock()
		defer d.mu.Unlock()
		return slices.Equal(slices.Collect(maps.Values(d.chains)), want)
	})
}

func (d *optionDesk) send(c chain.Chain) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for id := range d.chains {
		d.conn.SendFrames(wire.AppendChain(nil, id, wire.EncodeChain(&c)), 1)
	}
}

// sampleChain has a strike with no IV, and one with no put.
func sampleChain() chain.Chain {
	leg := func(symbol market.Symbol, iv, delta float64) chain.Leg {
		l := chain.Leg{Symbol: symbol, Bid: price("1234.5"), Ask: price("1235"), Last: price("1234.55"), Volume: price("848000"), OpenInterest: price("12500000")}
		if iv > 0 {
			l.IV = iv
			l.Delta = delta
			l.Gamma = 0.000412
			l.Theta = -12.34
			l.Vega = 23.45
		}
		return l
	}
	return chain.Chain{
		Symbol: bankNifty, Time: expiryOn(2), Expiry: expiryOn(5), Spot: price("52000"), Forward: price("52010.5"), ATM: price("52000"),
		Rows: []chain.Row{
			{Strike: market.Int(51900), Call: leg("NSE.51900CE", 14.5, 0.999), Put: leg("NSE.51900PE", 14.5, -0.001)},
			{Strike: market.Int(52000), Call: leg("NSE.52000CE", 14, 0.51), Put: leg("NSE.52000PE", 14, -0.49)},
			{Strike: market.Int(52100), Call: chain.Leg{Symbol: "NSE.52100CE"}, Put: leg("NSE.52100PE", 0, 0)},
			{Strike: market.Int(52500), Call: leg("NSE.52500CE", 15, 0.2)},
		},
	}
}

func aChainIsOpenedDrawnAndClosed(t *testing.T, p *page) {
	desk := &optionDesk{chains: map[int64]wire.Expiry{}}
	desk.masters.ended.Store(true)
	desk.plan.ended.Store(true)
	url := serveStats(t, desk).url
	choose := func(expiry string) {
		p.eval(fmt.Sprintf(`$("#chain select").value = %q; $("#chain select").dispatchEvent(new Event("change"))`, expiry))
	}
	p.visit(url + "/#symbol=" + bankNifty)
	p.shows("#chain .notice", "Choose an expiry")
	p.becomes(`$$("#chain option").map((o) => o.text).join()`, "No chain,Nearest expiry,5 Jan 2027,26 Jan 2027")
	desk.awaitOpen(t)

	choose("1")
	desk.awaitOpen(t, "1")
	desk.send(sampleChain())
	p.becomes(chainRows, `Theta Delta Volume OI Bid Ask Last Strike IV Gamma Vega Last Bid Ask OI Volume Delta Theta
-12.3 1.00 848K 12.5M 1,234.50 1,235.00 1,234.55 51,900 14.5 0.00041 23.5 1,234.55 1,234.50 1,235.00 12.5M 848K 0.00 -12.3
-12.3 0.51 848K 12.5M 1,234.50 1,235.00 1,234.55 52,000 14.0 0.00041 23.5 1,234.55 1,234.50 1,235.00 12.5M 848K -0.49 -12.3
– – – – – – – 52,100 – – – 1,234.55 1,234.50 1,235.00 12.5M 848K – –
-12.3 0.20 848K 12.5M 1,234.50 1,235.00 1,234.55 52,500 15.0 0.00041 23.5 – – – – – – –`)
	p.reads("#chain .atm .strike", "52,000")
	p.shows("#chain dl", "5 Jan 2027, in 3 d")
	p.becomes(`$$("#smile polyline").map((line) => line.points.length).join()`, "2,1")
	p.becomes(`$$("#interest rect").map((column) => column.classList[0]).join()`, "call,put,call,put,put,call")
	p.fits()

	// Charting one leg leaves the chain open.
	p.click(`#chain a[title="NSE.52000PE"]`)
	p.reads("#market h2", "NSE.52000PE")
	p.shows(`#chain .atm a[aria-current=true]`, "1,234.55")

	choose("2027-01-26")
	desk.awaitOpen(t, "2027-01-26")
	p.shows("#chain .notice", "Waiting for prices")
	p.until(`$("#chain .body").hidden`)

	p.visit(url + "/#expiry=1&symbol=" + sbin)
	p.until(`$("#chain").hidden`)
	desk.awaitOpen(t)
}

func aChainSaysWhatIsWrongAndRecovers(t *testing.T, p *page) {
	desk := &optionDesk{chains: map[int64]wire.Expiry{}}
	p.visit(serveStats(t, desk).url + "/#expiry=2&symbol=" + bankNifty)
	p.shows("#chain .notice", "Could not look for options: the venue is away")
	desk.masters.ended.Store(true)
	p.shows("#chain .notice", "it needs 44 symbols")
	desk.plan.ended.Store(true)
	desk.awaitOpen(t, "2")

	desk.send(chain.Chain{Symbol: bankNifty, Rows: []chain.Row{{Strike: market.Int(52000)}}})
	p.shows("#chain .notice", "no IV")
	p.shows("#smile", "No strike has an IV")

	stale := sampleChain()
	stale.Stale = true
	desk.send(stale)
	p.shows("#chain .notice", "out of date")
	desk.send(sampleChain())
	p.reads("#chain .notice", "")
}
