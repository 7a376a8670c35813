package geminitest

import (
	"net/http"
	"strings"

	"github.com/coder/websocket"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The venue's error codes.
const (
	codeInternal    = -1000
	codeNeedsAuth   = -1002
	codeRateLimit   = -1003
	codeBadParams   = -1013
	codeUnsupported = -1020
	codeRejected    = -2010
)

const (
	depthDefault = 100
	depthMax     = 5000
)

// rateLimits are the venue's. They are reported, but neither counted nor enforced.
const rateLimits = `[{"rateLimitType":"REQUEST_WEIGHT","interval":"SECOND","intervalNum":10,"limit":7000,"count":0},
{"rateLimitType":"ORDERS","interval":"SECOND","intervalNum":10,"limit":3500,"count":0},
{"rateLimitType":"ORDERS","interval":"DAY","intervalNum":1,"limit":10000000,"count":0},
{"rateLimitType":"CONNECTION_ATTEMPTS","interval":"MINUTE","intervalNum":5,"limit":300,"count":0}]`

type reply struct {
	ID         jsontext.Value `json:"id"`
	Status     int            `json:"status"`
	Result     any            `json:"result,omitzero"`
	RateLimits jsontext.Value `json:"rateLimits,omitzero"`
	Error      object         `json:"error,omitzero"`
}

func succeed(result any) reply { return reply{Status: http.StatusOK, Result: result} }

func refuse(code int, msg string) reply {
	status := http.StatusBadRequest
	switch code {
	case codeInternal:
		status = http.StatusInternalServerError
	case codeNeedsAuth:
		status = http.StatusUnauthorized
	case codeRateLimit:
		status = http.StatusTooManyRequests
	}
	return reply{Status: status, Error: object{"code": code, "msg": msg}}
}

func badParams() reply { return refuse(codeBadParams, "Invalid parameters") }
func needsAuth() reply { return refuse(codeNeedsAuth, "Authentication required") }

// handle answers one message from the client.
func (c *Conn) handle(data []byte) {
	var in struct {
		ID     jsontext.Value `json:"id"`
		Method string         `json:"method"`
		Params jsontext.Value `json:"params"`
	}
	err := json.Unmarshal(data, &in)
	e := c.exchange
	request := Request{Time: e.opts.Now(), Conn: c, ID: string(in.ID), Method: in.Method, Params: string(in.Params)}

	e.mu.Lock()
	defer e.mu.Unlock()
	if err != nil {
		c.close(websocket.StatusUnsupportedData, "Invalid payload")
	}
	if c.ended {
		return
	}
	e.requests = remember(e.requests, request)
	faults, code := e.faults, 0
	if faults.Reject != nil {
		e.mu.Unlock() // it may call the exchange
		code = faults.Reject(request)
		e.mu.Lock()
	}
	var out reply
	switch {
	case c.ended:
		return
	case code != 0:
		out = refuse(code, "Rejected by a simulated fault")
	default:
		out = c.call(in.Method, in.Params)
	}
	out.ID = in.ID
	if faults.ReplyDelay > 0 {
		c.sendAfter(faults.ReplyDelay, encode(out))
	} else {
		c.send(encode(out))
	}
}

func (c *Conn) call(method string, params []byte) reply {
	e := c.exchange
	if !c.authenticated && (strings.HasPrefix(method, "order.") || strings.HasPrefix(method, "rfq.")) {
		return needsAuth()
	}
	switch method {
	case "SUBSCRIBE", "subscribe":
		return withParams(params, c.subscribe)
	case "UNSUBSCRIBE", "unsubscribe":
		return withParams(params, c.unsubscribe)
	case "LIST_SUBSCRIPTIONS", "list_subscriptions":
		return succeed(c.names())
	case "ping":
		return succeed(nil)
	case "time":
		return succeed(object{"serverTime": e.opts.Now().UnixMilli()})
	case "conninfo":
		return reply{Status: http.StatusOK, RateLimits: jsontext.Value(rateLimits)}
	case "depth":
		return withParams(params, e.depth)
	case "order.place":
		return withParams(params, c.place)
	case "order.cancel":
		return withParams(params, e.cancel)
	case "order.cancel_all":
		return succeed(object{"cancelledOrders": e.cancelWhere(func(*order) bool { return true })})
	case "order.cancel_session":
		return succeed(object{"cancelledOrders": e.cancelWhere(func(o *order) bool { return o.conn == c })})
	case "rfq.submit_quote":
		return withParams(params, c.submitQuote)
	case "rfq.withdraw_quote":
		return withParams(params, e.withdrawQuote)
	case "rfq.confirm_quote":
		return withParams(params, e.confirmQuote)
	}
	return refuse(codeUnsupported, "Unsupported operation")
}

func withParams[P any](text []byte, method func(P) reply) reply {
	var params P
	if json.Unmarshal(text, &params) != nil {
		return badParams()
	}
	return method(params)
}

type depthParams struct {
	Symbol string `json:"symbol"`
	Limit  *int   `json:"limit"`
}

func (e *Exchange) depth(p depthParams) reply {
	m, limit := e.find(p.Symbol), depthDefault
	if p.Limit != nil {
		limit = *p.Limit
	}
	if m == nil || limit < 1 || limit > depthMax {
		return badParams()
	}
	top := m.partialDepth(limit)
	top.Symbol = ""
	return succeed(top)
}
