package geminitest

import (
	"cmp"
	"net/http"
	"slices"
	"sort"
	"strconv"
	"time"

	"github.com/tickmux/tickmux/market"
)

const (
	restRowsDefault = 50
	restTradesMax   = 500
	tradesKept      = 7 * 24 * time.Hour
)

// failure is the body of a REST error.
type failure struct {
	status  int
	Result  string `json:"result"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

func badRequest(reason, message string) failure {
	return failure{status: http.StatusBadRequest, Result: "error", Reason: reason, Message: message}
}

func badParameter(name string) failure {
	return badRequest("InvalidParameterValue", "Invalid value for "+name)
}

// endpoint returns the body of a reply. It gets the market that the path names, if any.
type endpoint func(*listing, *http.Request) any

func (e *Exchange) routes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", e.serveSocket)
	mux.Handle("GET /v1/symbols", e.rest(e.getSymbols))
	mux.Handle("GET /v1/symbols/details/{symbol}", e.rest(getDetails))
	mux.Handle("GET /v1/book/{symbol}", e.rest(e.getBook))
	mux.Handle("GET /v1/trades/{symbol}", e.rest(e.getTrades))
	mux.Handle("GET /v2/candles/{symbol}/{frame}", e.rest(e.getCandles(false)))
	mux.Handle("GET /v2/derivatives/candles/{symbol}/{frame}", e.rest(e.getCandles(true)))
	mux.Handle("POST /v1/heartbeat", e.private(e.heartbeat))
	mux.Handle("POST /v1/orders", e.private(e.openOrders))
	mux.Handle("POST /v1/order/status", e.private(e.orderStatus))
	mux.Handle("POST /v1/prediction-markets/orders/active", e.private(e.openContractOrders))
	return mux
}

func (e *Exchange) rest(get endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body any
		symbol := r.PathValue("symbol")
		m := e.find(symbol)
		switch status := e.admitCall(r, w.Header()); {
		case status == http.StatusTooManyRequests:
			body = failure{status: status, Result: "error", Reason: "RateLimit", Message: "Requests were made too frequently"}
		case status != 0:
			body = failure{status: status, Result: "error", Reason: http.StatusText(status), Message: "Failed by a simulated fault"}
		case symbol != "" && m == nil:
			body = badRequest("InvalidSymbol", "The symbol is not listed")
		default:
			body = get(m, r)
		}
		w.Header().Set("Content-Type", "application/json")
		if f, failed := body.(failure); failed {
			w.WriteHeader(f.status)
		}
		_, _ = w.Write(encode(body)) // fails only if the client has left
	}
}

// admitCall notes a call, and returns the status that a fault gives it or 0.
func (e *Exchange) admitCall(r *http.Request, reply http.Header) int {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := e.opts.Now()
	e.requests = remember(e.requests, Request{Time: now, Method: r.Method, Params: r.URL.RequestURI()})
	e.restCalls = slices.DeleteFunc(e.restCalls, func(t time.Time) bool { return now.Sub(t) >= time.Minute })
	if limit := e.faults.RESTPerMinute; limit > 0 && len(e.restCalls) >= limit {
		wait := e.restCalls[len(e.restCalls)-limit].Add(time.Minute).Sub(now)
		reply.Set("Retry-After", strconv.Itoa(int((wait+time.Second-1)/time.Second)))
		return http.StatusTooManyRequests
	}
	e.restCalls = remember(e.restCalls, now)
	return e.faults.RESTStatus
}

// getSymbols leaves out prediction contracts, as the venue does.
func (e *Exchange) getSymbols(*listing, *http.Request) any {
	var names []string
	for _, m := range e.markets {
		if !m.isContract() {
			names = append(names, m.name)
		}
	}
	return names
}

func getDetails(m *listing, _ *http.Request) any {
	product, contract := "spot", "vanilla"
	if m.isPerpetual() {
		product = "swap"
		contract = "linear"
	}
	return object{
		"symbol": m.Symbol, "base_currency": m.Base, "quote_currency": m.Quote, "contract_price_currency": m.Quote,
		"tick_size": m.SizeStep, "quote_increment": m.Tick, "min_order_size": amount(m.MinSize), // tick_size is not the price step
		"status": "open", "wrap_enabled": false, "product_type": product, "contract_type": contract,
	}
}

// parameter reads a whole number from the query. It is negative if that is malformed.
func parameter(r *http.Request, name string, absent int64) int64 {
	n, err := strconv.ParseInt(cmp.Or(r.FormValue(name), strconv.FormatInt(absent, 10)), 10, 64)
	if err != nil {
		return -1
	}
	return n
}

func (e *Exchange) getBook(m *listing, r *http.Request) any {
	e.mu.Lock()
	defer e.mu.Unlock()
	body, stamp := object{}, strconv.FormatInt(e.opts.Now().Unix(), 10)
	for name, ladder := range map[string]*ladder{"bids": &m.shown.bids, "asks": &m.shown.asks} {
		limit := parameter(r, "limit_"+name, restRowsDefault)
		if limit < 0 {
			return badParameter("limit_" + name)
		}
		var rows []object
		for _, l := range ladder.top(cmp.Or(int(limit), -1)) {
			rows = append(rows, object{"price": amount(l.Price), "amount": amount(l.Size), "timestamp": stamp})
		}
		body[name] = rows
	}
	return body
}

// getTrades lists newest first. After a cursor it picks the oldest trades, and
// without one the newest.
func (e *Exchange) getTrades(m *listing, r *http.Request) any {
	limit, id, stamp := parameter(r, "limit_trades", restRowsDefault), parameter(r, "since_tid", 0), parameter(r, "timestamp", 0)
	if min(limit, id, stamp) < 0 {
		return badParameter("limit_trades, since_tid or timestamp")
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	all, n := m.trades, int(min(limit, restTradesMax))
	first := max(0, len(all)-n)
	if r.Form.Has("since_tid") {
		first = sort.Search(len(all), func(i int) bool { return all[i].id > id })
	} else if r.Form.Has("timestamp") {
		first = sort.Search(len(all), func(i int) bool { return all[i].time > market.TimeOf(timeOf(stamp)) })
	}
	if e.tooOld(r, all[:first], stamp) {
		return badRequest("HistoricalDataNotAvailable", "Trades are kept for seven days")
	}
	var rows []object
	for _, t := range slices.Backward(all[first:min(first+n, len(all))]) {
		rows = append(rows, object{
			"timestamp": t.time / 1000, "timestampms": t.time, "tid": t.id,
			"price": amount(t.price), "amount": amount(t.size), "exchange": "gemini", "type": t.taker,
		})
	}
	return rows
}

// tooOld reports whether a call's cursor is older than the trades that the venue
// keeps. An id is as old as the last of the trades that it passes over.
func (e *Exchange) tooOld(r *http.Request, passed []trade, stamp int64) bool {
	oldest := e.opts.Now().Add(-tradesKept)
	if r.Form.Has("since_tid") {
		return len(passed) > 0 && passed[len(passed)-1].time < market.TimeOf(oldest)
	}
	return stamp > 0 && timeOf(stamp).Before(oldest)
}

func (e *Exchange) getCandles(derivatives bool) endpoint {
	return func(m *listing, r *http.Request) any {
		f, known := frames[r.PathValue("frame")]
		switch {
		case derivatives != m.isPerpetual():
			return badParameter("symbol")
		case !known || derivatives && f.minutes != 1:
			return badParameter("time_frame")
		}
		return e.candles(m, f)
	}
}
