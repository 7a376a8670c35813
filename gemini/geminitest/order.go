package geminitest

import (
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/tickmux/tickmux/market"
)

const firstOrderID = 73_000_000_000_000_001 // above 2^53, as on the venue

type order struct {
	Order
	market      *listing
	conn        *Conn
	kind        string // LIMIT, MARKET or STOP_LIMIT
	timeInForce string
	outcome     string // YES or NO, for a prediction contract
	stop        market.Decimal
	waiting     bool           // for its stop price
	held        market.Decimal // of the asset that it spends
	value       market.Decimal // of its fills, in its own prices
}

func (o *order) remaining() market.Decimal { return o.Quantity.Sub(o.Filled) }
func (o *order) isMarket() bool            { return o.kind == "MARKET" }

// Books are in YES prices, where buying NO at p is selling YES at 1 - p.
func (o *order) bookSide() market.Side {
	if o.outcome == "NO" {
		return opposite(o.Side)
	}
	return o.Side
}

// flip turns a price of the order's into the book's, or back.
func (o *order) flip(price market.Decimal) market.Decimal {
	if o.outcome == "NO" {
		return market.Int(1).Sub(price)
	}
	return price
}

// accepts reports whether the order would trade at a price of the book's.
func (o *order) accepts(price market.Decimal) bool {
	return o.isMarket() || rank(o.Side, o.Price, o.flip(price)) <= 0
}

type placeParams struct {
	Symbol      string `json:"symbol"`
	Side        string `json:"side"`
	Type        string `json:"type"`
	TimeInForce string `json:"timeInForce"`
	Quantity    amount `json:"quantity"`
	Price       amount `json:"price"`
	StopPrice   amount `json:"stopPrice"`
	ClientID    string `json:"clientOrderId"`
	Outcome     string `json:"eventOutcome"`
}

func oneOf(s string, choices ...string) bool { return slices.Contains(choices, s) }

func (c *Conn) place(p placeParams) reply {
	e := c.exchange
	m := e.find(p.Symbol)
	contract := m != nil && m.isContract()
	if !oneOf(p.Side, "BUY", "SELL") || !oneOf(p.Type, "LIMIT", "MARKET") || !oneOf(p.TimeInForce, "GTC", "IOC", "FOK", "MOC") ||
		contract && !oneOf(p.Outcome, "YES", "NO") || p.Type == "MARKET" && !market.Decimal(p.StopPrice).IsZero() {
		return badParams()
	}
	o := &order{
		Order: Order{
			ClientID: p.ClientID, Symbol: strings.ToUpper(p.Symbol), Side: market.Side(strings.ToLower(p.Side)),
			Price: market.Decimal(p.Price), Quantity: market.Decimal(p.Quantity),
		},
		market: m, conn: c, kind: p.Type, timeInForce: p.TimeInForce, stop: market.Decimal(p.StopPrice),
	}
	if contract {
		o.outcome = p.Outcome
	}
	if !o.stop.IsZero() {
		o.kind = "STOP_LIMIT"
		o.waiting = true
	}
	e.account.register(o)
	if reason := e.objection(o); reason != "" {
		o.Status = "REJECTED"
		o.Reason = reason
		e.report(o, orderFrame{})
		return refuse(codeRejected, reason)
	}
	e.account.open = append(e.account.open, o)
	o.Status = "NEW"
	e.report(o, orderFrame{})
	e.rehold(o)
	if !o.waiting {
		e.execute(o)
	}
	e.settle(m)
	return succeed(object{"orderId": strconv.FormatInt(o.ID, 10)})
}

// objection returns the venue's reason to reject an order, or "".
func (e *Exchange) objection(o *order) string {
	m := o.market
	switch {
	case m == nil:
		return "UnknownInstrument"
	case m.status != "Active":
		return "MarketNotOpen"
	case o.Quantity.Less(m.MinSize) || !isMultiple(o.Quantity, m.SizeStep):
		return "InvalidQuantity"
	case o.stop.Sign() < 0:
		return "InvalidStopPrice"
	case o.isMarket(): // it has no price to check
	case o.Price.Sign() <= 0 || m.isContract() && !o.Price.Less(market.Int(1)):
		return "InvalidPrice"
	case m.ticks(m.inTicks(o.Price)) != o.Price:
		return "LimitPriceOffTick"
	case o.waiting && rank(o.Side, o.Price, o.stop) > 0:
		return "InvalidStopPrice"
	}
	if !e.account.affords(o) {
		return "InsufficientFunds"
	}
	return ""
}

func isMultiple(size, step market.Decimal) bool {
	a, _ := new(big.Rat).SetString(size.String()) // a Decimal's text always parses
	b, _ := new(big.Rat).SetString(step.String())
	return a.Quo(a, b).IsInt()
}

type cancelParams struct {
	OrderID string `json:"orderId"` // the venue refuses a number
}

func (e *Exchange) cancel(p cancelParams) reply {
	if e.cancelWhere(func(o *order) bool { return strconv.FormatInt(o.ID, 10) == p.OrderID }) == nil {
		return refuse(codeBadParams, "Unknown order")
	}
	return succeed(object{"orderId": p.OrderID})
}

// cancelWhere cancels the open orders that match and returns their ids.
func (e *Exchange) cancelWhere(match func(*order) bool) (ids []string) {
	for _, o := range slices.Clone(e.account.open) {
		if match(o) {
			ids = append(ids, strconv.FormatInt(o.ID, 10))
			e.cancelOrder(o, "")
			e.publishBook(o.market)
		}
	}
	return ids
}

func (e *Exchange) cancelOrder(o *order, reason string) {
	o.Status = "CANCELED"
	o.Reason = reason
	e.report(o, orderFrame{Executed: amount(o.Filled)})
	e.rehold(o)
}

// orderFrame leaves out whatever is empty or zero, as the venue does.
type orderFrame struct {
	Event     string `json:"e"`
	Time      int64  `json:"E"`
	Symbol    string `json:"s"`
	ID        int64  `json:"i"`
	ClientID  string `json:"c,omitzero"`
	Side      string `json:"S"`
	Kind      string `json:"o"`
	Outcome   string `json:"O,omitzero"`
	Status    string `json:"X"`
	Price     amount `json:"p,omitzero"`
	Stop      amount `json:"P,omitzero"`
	Quantity  amount `json:"q,omitzero"`
	Remaining amount `json:"z,omitzero"`
	Executed  amount `json:"Z,omitzero"` // this fill on a fill, and otherwise all fills
	FillPrice amount `json:"L,omitzero"`
	TradeID   int64  `json:"t,omitzero"`
	Maker     bool   `json:"m,omitzero"`
	Reason    string `json:"r,omitzero"`
	Updated   int64  `json:"T"`
}

// report publishes the state of an order, along with the execution given in f.
func (e *Exchange) report(o *order, f orderFrame) {
	now := e.opts.Now().UnixNano()
	f.Event = "orderUpdate"
	f.Time = now
	f.Updated = now
	f.Symbol = o.Symbol
	f.ID = o.ID
	f.ClientID = o.ClientID
	f.Status = o.Status
	f.Reason = o.Reason
	f.Side = strings.ToUpper(string(o.Side))
	f.Kind = o.kind
	f.Outcome = o.outcome
	f.Price = amount(o.Price)
	f.Stop = amount(o.stop)
	f.Quantity = amount(o.Quantity)
	f.Remaining = amount(o.remaining())
	e.publish(orders, nil, o.conn, func(stream) any { return f })
}
