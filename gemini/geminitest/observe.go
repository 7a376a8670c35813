package geminitest

import (
	"slices"
	"strconv"
	"time"

	"github.com/tickmux/tickmux/market"
)

// Request is a WebSocket request or a REST call that the exchange received.
type Request struct {
	Time   time.Time
	Conn   *Conn  // nil for REST
	ID     string // as JSON; "" for REST
	Method string // "order.place", or "GET" for REST
	Params string // as JSON, or the path and query for REST
}

// Order is an order that the exchange received, as it stands now.
type Order struct {
	ID       int64
	ClientID string
	Symbol   string
	Side     market.Side
	Price    market.Decimal // 0 for a market order
	Quantity market.Decimal
	Filled   market.Decimal
	Status   string // as on the order stream: "NEW", "FILLED", "REJECTED" and so on
	Reason   string // why it was rejected or cancelled, if the venue gives a reason
}

// Conns returns the open WebSocket connections, oldest first.
func (e *Exchange) Conns() []*Conn {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.conns)
}

// Dials returns how many WebSockets were asked for, refused ones included.
func (e *Exchange) Dials() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.dials
}

// Subscriptions returns the connection's stream names, oldest first.
func (c *Conn) Subscriptions() []string {
	c.exchange.mu.Lock()
	defer c.exchange.mu.Unlock()
	return c.names()
}

// Requests returns the last 100,000 requests, refused ones included, oldest first.
func (e *Exchange) Requests() []Request {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.requests)
}

// Orders returns the last 100,000 orders, rejected ones included, oldest first.
func (e *Exchange) Orders() []Order {
	e.mu.Lock()
	defer e.mu.Unlock()
	var orders []Order
	for _, o := range e.account.orders {
		orders = append(orders, o.Order)
	}
	return orders
}

// Book returns a symbol's whole book, each side best first.
func (e *Exchange) Book(symbol string) (bids, asks []market.Level) {
	e.mu.Lock()
	defer e.mu.Unlock()
	book := e.mustFind(symbol).shown.clone()
	return book.bids.levels, book.asks.levels
}

// Trades returns a symbol's last 100,000 trades, oldest first, with the symbol
// spelt as the gateway does: GEMINI.BTCUSD.
func (e *Exchange) Trades(symbol string) []market.Trade {
	e.mu.Lock()
	defer e.mu.Unlock()
	m := e.mustFind(symbol)
	name := market.Symbol("GEMINI." + m.Symbol)
	var trades []market.Trade
	for _, t := range m.trades {
		trades = append(trades, market.Trade{
			Symbol: name, Time: t.time, ID: strconv.FormatInt(t.id, 10), Price: t.price, Size: t.size, Side: t.taker,
		})
	}
	return trades
}

// Volume returns the size of all of a symbol's trades since the Exchange was made.
func (e *Exchange) Volume(symbol string) market.Decimal {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.mustFind(symbol).volume
}
