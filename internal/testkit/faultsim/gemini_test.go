package faultsim

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/tickmux/tickmux/gemini/geminitest"
	"github.com/tickmux/tickmux/market"
)

var geminiRow = &row{name: "gemini", symbols: geminiSymbols, open: openGemini, faults: []venueFault{wildGeminiTrade}}

type gemini struct{ *geminitest.Exchange }

func openGemini(d *day) simulator {
	return gemini{geminitest.New(geminitest.Options{Seed: d.seed, Now: d.clock.venue})}
}

func (g gemini) settings() string {
	return `ws_url = "ws://gemini"
rest_url = "http://gemini"
`
}

func (g gemini) trade(t market.Trade) { g.Trade(t.Symbol.Name(), market.Buy, t.Price, t.Size) }

func (g gemini) quote(symbol market.Symbol, bid market.Level, _ market.Time) {
	g.SetLevels(symbol.Name(), []market.Level{bid}, nil)
}

func (g gemini) logIn() {}

func (g gemini) drop() { g.eachConn((*geminitest.Conn).Drop) }
func (g gemini) hang() { g.eachConn((*geminitest.Conn).Stall) }

func (g gemini) eachConn(do func(*geminitest.Conn)) {
	for _, conn := range g.Conns() {
		do(conn)
	}
}

func (g gemini) suffer(t troubles) {
	var faults geminitest.Faults
	if t[refusing] {
		faults.ConnectStatus = http.StatusServiceUnavailable
	}
	if t[restDown] {
		faults.RESTStatus = http.StatusBadGateway
	}
	if t[throttled] {
		faults.RESTStatus = http.StatusTooManyRequests
	}
	g.SetFaults(faults)
}

func (g gemini) subscribed() (names []string) {
	g.eachConn(func(conn *geminitest.Conn) {
		for _, stream := range conn.Subscriptions() {
			name, kind, _ := strings.Cut(stream, "@")
			symbol := "GEMINI." + strings.ToUpper(name)
			switch {
			case kind == "trade":
				names = append(names, symbol)
			case strings.HasPrefix(kind, "depth"):
				names = append(names, symbol+" depth")
			}
		}
	})
	return names
}

func (g gemini) breach() error {
	var calls []time.Time
	for _, request := range g.Requests() {
		if request.Conn == nil {
			calls = append(calls, request.Time)
		}
	}
	for window, limit := range map[time.Duration]int{time.Second: 5, time.Minute: 120} {
		for i := limit; i < len(calls); i++ {
			if calls[i].Sub(calls[i-limit]) < window {
				return fmt.Errorf("over %d calls came in the %v to %s", limit, window, stamp(market.TimeOf(calls[i])))
			}
		}
	}
	return nil
}

// wildGeminiTrade sends a trade that never was, with a wild id, stamp or value.
func wildGeminiTrade(s *script, r *row, at time.Duration) {
	id := pick[uint64](s.dice, 5, 1e17)
	off := pick(s.dice, 0, 365*24*time.Hour, -72*time.Hour)
	values := pick(s.dice, `"p":"0","q":"1"`, `"p":"1001","q":"-5"`)
	s.add(at, fmt.Sprintf("gemini sends trade %d, stamped %v off, with %s", id, off, values), func(d *day) {
		frame := fmt.Sprintf(`{"E":%d,"s":"btcusd","t":%d,%s,"m":false}`, d.clock.venue().Add(off).UnixNano(), id, values)
		d.venue(r).simulator.(gemini).eachConn(func(conn *geminitest.Conn) { conn.Send(frame) })
	})
}
