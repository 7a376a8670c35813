package gemini

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/tickmux/tickmux/market"
)

// OrderType is how an order is priced.
type OrderType string

// The types. To place a stop order, give a Limit order a StopPrice; updates then
// report it as StopLimit. StopMarket is only ever reported, and cannot be placed.
const (
	Limit      OrderType = "LIMIT"
	Market     OrderType = "MARKET"
	StopLimit  OrderType = "STOP_LIMIT"
	StopMarket OrderType = "STOP_MARKET"
)

// TimeInForce is how long an order stands.
type TimeInForce string

// The times in force.
const (
	GoodTillCanceled  TimeInForce = "GTC"
	ImmediateOrCancel TimeInForce = "IOC"
	FillOrKill        TimeInForce = "FOK"
	MakerOrCancel     TimeInForce = "MOC" // post only
)

// Outcome is a side of a prediction-market contract.
type Outcome string

// The outcomes.
const (
	Yes Outcome = "YES"
	No  Outcome = "NO"
)

// Order is an order to place.
type Order struct {
	Symbol      string
	Side        market.Side
	Type        OrderType   // Limit if empty; a market order must say so
	TimeInForce TimeInForce // GoodTillCanceled if empty
	Size        market.Decimal
	Price       market.Decimal // for Limit only
	StopPrice   market.Decimal // for Limit only: at most Price to buy, at least Price to sell
	Outcome     Outcome        // needed for a prediction-market contract

	// ClientOrderID comes back in each OrderUpdate. It is how to recognise an
	// order whose outcome was unknown: see [Client.FindOrders].
	ClientOrderID string
}

// PlaceOrder sends an order, once. It returns the exchange's id for it, or 0 if
// the reply gives none; [Client.Orders] is the authority on what follows.
//
// For this and every other mutation, an error is one of three things:
// ErrNotSent, ErrOutcomeUnknown, or otherwise an *APIError that refused it.
func (c *Client) PlaceOrder(ctx context.Context, order Order) (id int64, err error) {
	order.Type = cmp.Or(order.Type, Limit)
	order.TimeInForce = cmp.Or(order.TimeInForce, GoodTillCanceled)
	params := struct {
		Symbol        string      `json:"symbol"`
		Side          string      `json:"side"`
		Type          OrderType   `json:"type"`
		TimeInForce   TimeInForce `json:"timeInForce"`
		Quantity      string      `json:"quantity"`
		Price         string      `json:"price,omitzero"`
		StopPrice     string      `json:"stopPrice,omitzero"`
		ClientOrderID string      `json:"clientOrderId,omitzero"`
		Outcome       Outcome     `json:"eventOutcome,omitzero"`
	}{
		Symbol: strings.TrimSpace(order.Symbol), Side: strings.ToUpper(string(order.Side)), Type: order.Type, TimeInForce: order.TimeInForce,
		Quantity: amount(order.Size), Price: amount(order.Price), StopPrice: amount(order.StopPrice),
		ClientOrderID: order.ClientOrderID, Outcome: order.Outcome,
	}
	err = c.mutate(ctx, "order.place", params, order.check(), func(reply *fields) {
		// The result is unspecified, so no shape of it may turn a placed order into an error.
		text := newFields(reply.object).child("result").object["orderId"]
		if n, err := strconv.ParseInt(strings.Trim(string(text), `"`), 10, 64); err == nil {
			id = n
		}
	})
	return id, err
}

func (o Order) check() error {
	_, err := cleanSymbol(o.Symbol)
	switch {
	case err != nil:
		return err
	case o.Size.Sign() <= 0 || o.Price.Sign() < 0 || o.StopPrice.Sign() < 0:
		return errorf(ErrInvalid, "an order needs a positive Size and no negative price")
	case o.Type == Limit && o.Price.IsZero():
		return errorf(ErrInvalid, "a limit order needs a Price")
	case o.Type == Market && !o.Price.IsZero():
		return errorf(ErrInvalid, "a market order takes no Price; for a worst price, use Limit with ImmediateOrCancel")
	case o.Type == StopLimit || o.Type == StopMarket || o.Type == Market && !o.StopPrice.IsZero():
		return errorf(ErrInvalid, "a stop order must be a Limit order with a StopPrice, and the worst price as its Price")
	}
	return cmp.Or(
		oneOf("Side", o.Side, market.Buy, market.Sell),
		oneOf("Type", o.Type, Limit, Market),
		oneOf("TimeInForce", o.TimeInForce, GoodTillCanceled, ImmediateOrCancel, FillOrKill, MakerOrCancel),
		oneOf("Outcome", cmp.Or(o.Outcome, Yes), Yes, No),
	)
}

// amount writes d for a request, where zero means to leave it out.
func amount(d market.Decimal) string {
	if d.IsZero() {
		return ""
	}
	return d.String()
}

// CancelOrder cancels one order. Its errors are those of PlaceOrder.
func (c *Client) CancelOrder(ctx context.Context, id int64) error {
	// Events give the id as a number, but the exchange takes it only as a string.
	return c.mutate(ctx, "order.cancel", map[string]string{"orderId": strconv.FormatInt(id, 10)}, nil, nil)
}

// CancelAllOrders cancels every order of the account, wherever it was placed.
// Its errors are those of PlaceOrder.
func (c *Client) CancelAllOrders(ctx context.Context) error {
	return c.mutate(ctx, "order.cancel_all", nil, nil, nil)
}

// CancelSessionOrders cancels the orders that the exchange counts as this
// session's. Its errors are those of PlaceOrder.
func (c *Client) CancelSessionOrders(ctx context.Context) error {
	return c.mutate(ctx, "order.cancel_session", nil, nil, nil)
}

// mutate sends a mutation, unless invalid is not nil.
func (c *Client) mutate(ctx context.Context, method string, params any, invalid error, read func(*fields)) error {
	if invalid != nil {
		return because(ErrNotSent, invalid)
	}
	return c.private.call(ctx, TrafficMutation, method, params, read)
}
