package geminitest

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tickmux/tickmux/market"
)

const (
	heartbeatLapse    = 30 * time.Second
	contractOrdersMax = 100 // in one reply
)

// payload is what a private REST call carries in its header.
type payload struct {
	Request  string         `json:"request"`
	Nonce    jsontext.Value `json:"nonce"` // a number or a string
	ClientID string         `json:"client_order_id"`
	Limit    uint16         `json:"limit"`
	Offset   uint32         `json:"offset"`
}

// private checks the credentials of a call, and then answers it under the lock.
func (e *Exchange) private(answer func(payload) any) http.HandlerFunc {
	return e.rest(func(_ *listing, r *http.Request) any {
		var p payload
		text, err := base64.StdEncoding.DecodeString(r.Header.Get("X-Gemini-Payload"))
		if err != nil || json.Unmarshal(text, &p) != nil {
			return badRequest("InvalidJson", "The payload is not base64 of a JSON object")
		}
		if p.Request != r.URL.Path {
			return badRequest("EndpointMismatch", "The payload names another endpoint")
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		key := r.Header.Get("X-Gemini-Apikey")
		switch {
		case r.Header.Get("Authorization") != "":
			if !e.acceptsToken(r.Header) {
				return failure{status: http.StatusUnauthorized, Result: "error", Reason: "InvalidToken", Message: "The token is not accepted"}
			}
		case !e.signedRightly(r.Header):
			return badRequest("InvalidSignature", "The signature does not match")
		case !e.useNonce(key, strings.Trim(string(p.Nonce), `"`)):
			return badRequest("InvalidNonce", "The nonce has not risen, or is too far from the clock")
		}
		return answer(p)
	})
}

func (e *Exchange) heartbeat(payload) any { return object{"result": "ok"} }

// keepAlive notes a signed request. If the key requires a heartbeat, its orders
// are cancelled unless another follows in time.
func (e *Exchange) keepAlive(key string) {
	if !slices.Contains(e.opts.HeartbeatKeys, key) {
		return
	}
	if timer := e.lapses[key]; timer != nil {
		timer.Reset(heartbeatLapse)
		return
	}
	e.lapses[key] = time.AfterFunc(heartbeatLapse, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.cancelWhere(func(o *order) bool { return o.conn.Header.Get("X-Gemini-Apikey") == key })
	})
}

func (e *Exchange) openOrders(payload) any {
	var rows []object
	for _, o := range e.account.open {
		if !o.market.isContract() {
			rows = append(rows, e.orderRow(o))
		}
	}
	return rows
}

func (e *Exchange) orderStatus(p payload) any {
	var rows []object
	for _, o := range e.account.orders {
		if p.ClientID != "" && o.ClientID == p.ClientID && o.Status != "REJECTED" && !o.market.isContract() {
			rows = append(rows, e.orderRow(o))
		}
	}
	if rows == nil {
		return failure{status: http.StatusNotFound, Result: "error", Reason: "OrderNotFound", Message: "No such order"}
	}
	return rows
}

func (e *Exchange) orderRow(o *order) object {
	row := object{
		"order_id": strconv.FormatInt(o.ID, 10), "symbol": o.market.name, "exchange": "gemini", "side": o.Side,
		"type":    "exchange " + strings.ReplaceAll(strings.ToLower(o.kind), "_", " "),
		"is_live": slices.Contains(e.account.open, o), "is_cancelled": o.Status == "CANCELED",
		"price": amount(o.Price), "avg_execution_price": amount(o.averagePrice()),
		"original_amount": amount(o.Quantity), "executed_amount": amount(o.Filled), "remaining_amount": amount(o.remaining()),
	}
	if o.ClientID != "" {
		row["client_order_id"] = o.ClientID
	}
	if !o.stop.IsZero() {
		row["stop_price"] = amount(o.stop)
	}
	return row
}

func (e *Exchange) openContractOrders(p payload) any {
	var rows []object
	for _, o := range e.account.open {
		if o.market.isContract() {
			rows = append(rows, object{
				"orderId": o.ID, "clientOrderId": o.ClientID, "symbol": o.Symbol, "status": "open",
				"side": o.Side, "outcome": strings.ToLower(o.outcome),
				"price": amount(o.Price), "stopPrice": amount(o.stop), "avgExecutionPrice": amount(o.averagePrice()),
				"quantity": amount(o.Quantity), "filledQuantity": amount(o.Filled), "remainingQuantity": amount(o.remaining()),
			})
		}
	}
	rows = rows[min(int(p.Offset), len(rows)):]
	limit := min(cmp.Or(int(p.Limit), restRowsDefault), contractOrdersMax, len(rows))
	return object{"orders": rows[:limit]}
}

func (o *order) averagePrice() market.Decimal {
	average, _ := o.value.Div(o.Filled) // 0 if it has no fills
	return average
}
