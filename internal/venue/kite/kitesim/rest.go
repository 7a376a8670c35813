package kitesim

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/venue/simkit"
)

const (
	userID         = "SIM001"
	maxQuotes      = 500
	day            = 24 * time.Hour
	candleTimeForm = "2006-01-02T15:04:05-0700"
)

type response struct {
	status int
	body   simkit.Object
}

func (r response) write(w http.ResponseWriter) { simkit.WriteJSON(w, r.status, r.body) }

func success(data any) response {
	return response{http.StatusOK, simkit.Object{"status": "success", "data": data}}
}

func failure(status int, kind, message string) response {
	return response{status, simkit.Object{"status": "error", "message": message, "data": nil, "error_type": kind}}
}

func badInput(message string) response {
	return failure(http.StatusBadRequest, "InputException", message)
}

func badToken(message string) response {
	return failure(http.StatusForbidden, "TokenException", message)
}

type answerer func(*http.Request) response

// call puts the faults, the token and the limit in front of answer.
func (v *Venue) call(name string, perSecond int, answer answerer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !v.Reachable(w, name) {
			return
		}
		key, token, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Authorization"), "token "), ":")
		switch {
		case token == "" || r.Header.Get("X-Kite-Version") != "3":
			badInput("Invalid `api_key` or `access_token`.").write(w)
		case !v.Accepts(token) || key != APIKey:
			badToken("Incorrect `api_key` or `access_token`.").write(w)
		case !v.WithinLimit(name, perSecond):
			failure(http.StatusTooManyRequests, "NetworkException", "Too many requests").write(w)
		default:
			answer(r).write(w)
		}
	}
}

func (v *Venue) paid(answer answerer) answerer {
	return func(r *http.Request) response {
		if v.Faults().NoPlan {
			return failure(http.StatusForbidden, "PermissionException", "Insufficient permission for that call.")
		}
		return answer(r)
	}
}

func (v *Venue) profile(*http.Request) response { return success(simkit.Object{"user_id": userID}) }

func (v *Venue) quotes(r *http.Request) response {
	names := r.URL.Query()["i"]
	if len(names) == 0 || len(names) > maxQuotes {
		return badInput(fmt.Sprint("give 1 to ", maxQuotes, " instruments"))
	}
	slices.Sort(names)
	faults, data := v.Faults(), simkit.Object{}
	for _, in := range v.Instruments() {
		name := exchanges[in.Segment].name + ":" + tradingSymbol(&in.Listing)
		_, asked := slices.BinarySearch(names, name)
		if asked && slices.Contains(faults.BadCalls, in.Symbol) {
			return badInput("invalid instrument")
		}
		if asked && !slices.Contains(faults.BadEntries, in.Symbol) {
			data[name] = quoteOf(in, v.State(in))
		}
	}
	return success(data)
}

func quoteOf(in *simkit.Instrument, s *simkit.State) simkit.Object {
	quote := simkit.Object{
		"instrument_token": in.Key, "timestamp": s.Time.UTC().In(simkit.IST).Format(time.DateTime), "last_price": s.Last.OrZero(), "net_change": 0,
		"ohlc": simkit.Object{"open": s.Open.OrZero(), "high": s.High.OrZero(), "low": s.Low.OrZero(), "close": s.PrevClose.OrZero()},
	}
	if in.Index {
		return quote
	}
	quote["last_trade_time"] = s.TradeTime.UTC().In(simkit.IST).Format(time.DateTime)
	quote["last_quantity"] = s.LastSize
	quote["volume"] = s.Volume.OrZero()
	quote["oi"] = s.OpenInterest.OrZero()
	quote["average_price"] = s.AveragePrice.OrZero()
	quote["lower_circuit_limit"] = s.LowerCircuit.OrZero()
	quote["upper_circuit_limit"] = s.UpperCircuit.OrZero()
	quote["depth"] = s.DepthObject()
	return quote
}

// intervals gives a candle's length and the longest range of one call.
var intervals = map[string]struct{ length, longest time.Duration }{
	"minute": {time.Minute, 60 * day}, "3minute": {3 * time.Minute, 100 * day}, "5minute": {5 * time.Minute, 100 * day},
	"10minute": {10 * time.Minute, 100 * day}, "15minute": {15 * time.Minute, 200 * day}, "30minute": {30 * time.Minute, 200 * day},
	"60minute": {time.Hour, 400 * day}, "day": {day, 2000 * day},
}

func (v *Venue) history(r *http.Request) response {
	token, _ := strconv.ParseUint(r.PathValue("token"), 10, 32)
	in := v.Find(token)
	interval, known := intervals[r.PathValue("interval")]
	from, fromErr := time.ParseInLocation(time.DateTime, r.FormValue("from"), simkit.IST)
	to, toErr := time.ParseInLocation(time.DateTime, r.FormValue("to"), simkit.IST)
	switch {
	case in == nil || slices.Contains(v.Faults().BadCalls, in.Symbol):
		return badInput("invalid token")
	case !known:
		return badInput("invalid interval")
	case fromErr != nil || toErr != nil || to.Before(from):
		return badInput("invalid from or to date")
	case to.Sub(from) > interval.longest:
		return badInput(fmt.Sprintf("interval exceeds max limit: %d days", interval.longest/day))
	}
	rows := [][]any{}
	for _, b := range v.Candles(in, interval.length, from, to.Add(time.Second)) {
		row := []any{b.Start.UTC().In(simkit.IST).Format(candleTimeForm), b.Open, b.High, b.Low, b.Close, b.Volume}
		if r.FormValue("oi") == "1" {
			row = append(row, b.OpenInterest.OrZero())
		}
		rows = append(rows, row)
	}
	return success(simkit.Object{"candles": rows})
}
