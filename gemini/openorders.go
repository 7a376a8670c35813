package gemini

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tickmux/tickmux/market"
)

// contractOrdersPage is the most that the exchange lists in one reply.
const contractOrdersPage = 100

// OrderState is an order as the exchange holds it.
type OrderState struct {
	Symbol        string // in lower case
	OrderID       int64
	ClientOrderID string
	Status        OrderStatus // OrderOpen, OrderPartiallyFilled, OrderFilled or OrderCanceled
	Side          market.Side
	Outcome       Outcome // of a prediction-market contract

	Price, StopPrice          market.Decimal
	Size, Executed, Remaining market.Decimal // Executed is the sum of its fills
	AveragePrice              market.Decimal // of its fills
}

// OpenOrders lists the account's open orders in pairs and perpetuals, whichever
// key placed them. It uses REST, so it works while the connection is down.
func (c *Client) OpenOrders(ctx context.Context) ([]OrderState, error) {
	var reply []object
	if err := c.post(ctx, "/v1/orders", nil, &reply); err != nil {
		return nil, err
	}
	return readOrders(reply)
}

// FindOrders returns the orders in pairs and perpetuals, open or not, that were
// placed with a ClientOrderID. After ErrOutcomeUnknown it tells an order that
// filled at once from one that never arrived, for which it returns none.
func (c *Client) FindOrders(ctx context.Context, clientOrderID string) ([]OrderState, error) {
	if clientOrderID == "" {
		return nil, errorf(ErrInvalid, "the ClientOrderID is empty")
	}
	var text jsontext.Value
	err := c.post(ctx, "/v1/order/status", map[string]any{"client_order_id": clientOrderID}, &text)
	if refusal, ok := errors.AsType[*RESTError](err); ok && refusal.Reason == "OrderNotFound" {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if text.Kind() == '{' { // a single order
		text = slices.Concat([]byte("["), text, []byte("]"))
	}
	var reply []object
	if json.Unmarshal(text, &reply) != nil {
		return nil, errorf(ErrMalformed, "not a list of orders")
	}
	return readOrders(reply)
}

// OpenContractOrders lists the account's open orders in prediction-market
// contracts, which the exchange keeps apart. It makes a REST call for each 100.
func (c *Client) OpenContractOrders(ctx context.Context) (all []OrderState, err error) {
	seen := map[int64]bool{} // a new order shifts the others across pages
	for offset := 0; ; offset += contractOrdersPage {
		var reply object
		params := map[string]any{"limit": contractOrdersPage, "offset": offset}
		if err := c.post(ctx, "/v1/prediction-markets/orders/active", params, &reply); err != nil {
			return nil, err
		}
		f := newFields(reply)
		f.require("orders")
		page := rows(f, "orders", readContractOrderState)
		if *f.err != nil {
			return nil, *f.err
		}
		before := len(all)
		for _, order := range page {
			if !seen[order.OrderID] {
				all = append(all, order)
			}
			seen[order.OrderID] = true
		}
		if len(page) < contractOrdersPage {
			return all, nil
		}
		if len(all) == before {
			return nil, errorf(ErrMalformed, "a page of orders repeats the last")
		}
	}
}

// readOrders fails as a whole, since a list that lacks an order is misleading.
func readOrders(reply []object) (orders []OrderState, err error) {
	for _, row := range reply {
		f := newFields(row)
		orders = append(orders, readOrderState(f))
		if *f.err != nil {
			return nil, *f.err
		}
	}
	return orders, nil
}

func readOrderState(f *fields) OrderState {
	f.require("order_id", "symbol", "side")
	order := OrderState{
		Symbol: f.symbol("symbol"), OrderID: f.id("order_id"), ClientOrderID: f.text("client_order_id"),
		Side: market.Side(strings.ToLower(f.text("side"))), Price: f.number("price"), StopPrice: f.number("stop_price"),
		Size: f.number("original_amount"), Executed: f.number("executed_amount"), AveragePrice: f.number("avg_execution_price"),
	}
	order.deriveStatus(get[bool](f, "is_cancelled"))
	return order
}

func readContractOrderState(f *fields) OrderState {
	f.require("orderId", "symbol", "side", "quantity")
	order := OrderState{
		Symbol: f.symbol("symbol"), OrderID: f.id("orderId"), ClientOrderID: f.text("clientOrderId"),
		Side: market.Side(strings.ToLower(f.text("side"))), Outcome: Outcome(strings.ToUpper(f.text("outcome"))),
		Price: f.number("price"), StopPrice: f.number("stopPrice"),
		Size: f.number("quantity"), Executed: f.number("filledQuantity"), AveragePrice: f.number("avgExecutionPrice"),
	}
	order.deriveStatus(f.text("status") == "cancelled")
	return order
}

// deriveStatus works out Remaining and Status.
func (o *OrderState) deriveStatus(cancelled bool) {
	if o.Executed.Less(o.Size) { // a market buy may have no Size
		o.Remaining = o.Size.Sub(o.Executed)
	}
	switch {
	case cancelled:
		o.Status = OrderCanceled
	case o.Executed.IsZero():
		o.Status = OrderOpen
	case o.Remaining.Sign() > 0:
		o.Status = OrderPartiallyFilled
	default:
		o.Status = OrderFilled
	}
}

// id reads an integer that may be sent as a string.
func (f *fields) id(key string) int64 {
	n, err := strconv.ParseInt(strings.Trim(string(f.object[key]), `"`), 10, 64)
	if err != nil {
		f.reject(key, "is not an id")
	}
	return n
}

// number reads a decimal of a REST reply, which may be a string or a JSON number.
func (f *fields) number(key string) market.Decimal { return get[market.Optional](f, key).OrZero() }
