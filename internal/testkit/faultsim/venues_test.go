package faultsim

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/tickmux/tickmux/gemini/geminitest"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/market"
)

const (
	pinned market.Symbol = "NSE.SBIN-EQ" // recorded with no client attached
	thin   market.Symbol = "NSE.M&M-EQ"
)

var (
	fyersSymbols = []market.Symbol{pinned, "NSE.TCS-EQ", thin}
	symbols      = append([]market.Symbol{"GEMINI.BTCUSD", "GEMINI.ETHUSD"}, fyersSymbols...)
)

func atGemini(symbol market.Symbol) bool { return !slices.Contains(fyersSymbols, symbol) }

// basePrice is different for each symbol, so that a price under the wrong one shows.
func basePrice(symbol market.Symbol) int64 { return 1000 * int64(1+slices.Index(symbols, symbol)) }

const priceRange = 10

// venues are the two simulators, and the truth about what traded at them.
type venues struct {
	*day
	fyers     *fyersim.Venue
	gemini    *geminitest.Exchange
	tokenFile string
	trades    map[market.Symbol][]market.Trade
	quotes    int64

	fyersFaults  fyersim.Faults
	geminiFaults geminitest.Faults

	servers []*http.Server
	serving sync.WaitGroup
}

func newVenues(d *day) *venues {
	v := &venues{
		day:       d,
		fyers:     fyersim.New(fyersim.Options{Plan: d.plan, Seed: d.seed, TokenLife: d.tokenLife, Now: d.clock.venue}),
		gemini:    geminitest.New(geminitest.Options{Seed: d.seed, Now: d.clock.venue}),
		tokenFile: filepath.Join(d.TempDir(), "token"),
		trades:    map[market.Symbol][]market.Trade{},

		fyersFaults: fyersim.Faults{Shuffle: true, Manner: d.manner},
	}
	for _, symbol := range fyersSymbols {
		v.fyers.List(fyersim.Instrument{Symbol: symbol, Price: market.Int(basePrice(symbol))})
	}
	for _, symbol := range symbols {
		v.quote(symbol)
	}
	v.applyFaults()
	v.logIn()
	v.serve("fyers:80", v.fyers)
	v.serve("gemini:80", v.gemini)
	return v
}

func (v *venues) serve(address string, h http.Handler) {
	listener, err := v.network.Listen(address)
	must(v.T, err)
	server := &http.Server{Handler: h}
	v.servers = append(v.servers, server)
	v.serving.Go(func() { _ = server.Serve(listener) })
}

func (v *venues) close() {
	for _, server := range v.servers {
		server.Close()
	}
	v.fyers.Close()
	v.gemini.Close()
	v.serving.Wait()
}

func (v *venues) applyFaults() {
	v.fyers.SetFaults(v.fyersFaults)
	v.gemini.SetFaults(v.geminiFaults)
}

func (v *venues) logIn() { must(v.T, os.WriteFile(v.tokenFile, []byte(v.fyers.NewToken()), 0o600)) }

// move makes one symbol trade, or changes its quote.
func (v *venues) move() {
	symbol := symbols[v.random.IntN(len(symbols))]
	t := market.Trade{
		Time:  v.clock.now(),
		Price: market.Int(basePrice(symbol) + v.random.Int64N(priceRange)),
	}
	size := 1 + v.random.Int64N(999)
	switch t.Size = market.Int(size); {
	case symbol == thin && v.random.IntN(10) > 0, !atGemini(symbol) && !v.inSession(t.Time.UTC()):
		v.quote(symbol)
		return
	case atGemini(symbol):
		v.gemini.Trade(symbol.Name(), market.Buy, t.Price, t.Size)
	default:
		v.fyers.Trade(symbol, t.Price, size)
	}
	v.trades[symbol] = append(v.trades[symbol], t)
}

func (v *venues) quote(symbol market.Symbol) {
	v.quotes++
	bid := market.Level{Price: market.Int(basePrice(symbol) - 1), Size: market.Int(v.quotes)}
	if atGemini(symbol) {
		v.gemini.SetLevels(symbol.Name(), []market.Level{bid}, nil)
		return
	}
	var lastTrade market.Time // keeps yesterday's total from being dated today
	if trades := v.trades[symbol]; len(trades) > 0 {
		lastTrade = trades[len(trades)-1].Time
	}
	v.fyers.Push(market.Quote{Symbol: symbol, Bid: market.Some(bid.Price), BidSize: market.Some(bid.Size)}, lastTrade)
}

// heartbeat shows life in every symbol, with no trade.
func (v *venues) heartbeat() {
	for _, symbol := range symbols {
		v.quote(symbol)
	}
}

// traded returns a symbol's volume in [from, to).
func (v *venues) traded(symbol market.Symbol, from, to market.Time) (volume market.Decimal) {
	for _, t := range v.trades[symbol] {
		if from <= t.Time && t.Time < to {
			volume = volume.Add(t.Size)
		}
	}
	return volume
}

// subscribed lists what both venues are streaming, as fyersim names it.
func (v *venues) subscribed() []string {
	names := v.fyers.Subscribed()
	for _, conn := range v.gemini.Conns() {
		for _, stream := range conn.Subscriptions() {
			name, kind, _ := strings.Cut(stream, "@")
			if name = "GEMINI." + strings.ToUpper(name); kind == "trade" {
				names = append(names, name)
			} else if strings.HasPrefix(kind, "depth") {
				names = append(names, name+" depth")
			}
		}
	}
	slices.Sort(names)
	return names
}
