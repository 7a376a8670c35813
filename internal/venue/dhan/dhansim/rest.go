package dhansim

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

const (
	maxQuotes       = 1000
	day             = 24 * time.Hour
	longestIntraday = 90 * day
)

type response struct {
	status int
	body   simkit.Object
}

func failure(status int, code, message string) response {
	return response{status, simkit.Object{"errorType": "Error", "errorCode": code, "errorMessage": message}}
}

// feedFailure is the other shape of an error, which the calls for quotes have.
func feedFailure(status, code int, message string) response {
	return response{status, simkit.Object{"status": "failed", "data": simkit.Object{strconv.Itoa(code): message}}}
}

func badInput(message string) response { return failure(http.StatusBadRequest, "DH-905", message) }

type answerer func(*http.Request) response

// call puts the faults, the token and the limit in front of answer.
func (v *Venue) call(name string, perSecond int, answer answerer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !v.Reachable(w, name) {
			return
		}
		loggedIn := v.Accepts(r.Header.Get("Access-Token"))
		var reply response
		switch {
		case name == "quotes" && (!loggedIn || r.Header.Get("Client-Id") != ClientID):
			reply = feedFailure(http.StatusUnauthorized, badLogin, "Authentication Failed - Client ID or Token invalid")
		case !loggedIn:
			reply = failure(http.StatusBadRequest, "DH-906", "Invalid Token")
		case !v.WithinLimit(name, perSecond):
			reply = feedFailure(http.StatusTooManyRequests, tooManyConnections, "Too many requests")
		default:
			reply = answer(r)
		}
		simkit.WriteJSON(w, reply.status, reply.body)
	}
}

func (v *Venue) paid(answer answerer) answerer {
	return func(r *http.Request) response {
		if v.Faults().NoPlan {
			return failure(http.StatusUnauthorized, "DH-902", "User has not subscribed to Data APIs")
		}
		return answer(r)
	}
}

func readBody(r *http.Request, into any) error {
	return json.UnmarshalRead(io.LimitReader(r.Body, simkit.MaxRequestBytes), into)
}

func (v *Venue) quotes(r *http.Request) response {
	var request map[string][]uint32
	if err := readBody(r, &request); err != nil {
		return feedFailure(http.StatusBadRequest, badRequest, "Invalid request")
	}
	faults, data, asked := v.Faults(), simkit.Object{}, 0
	for segment, ids := range request {
		entries := simkit.Object{}
		for _, id := range ids {
			in := v.Find(keyOf(segment, id))
			if in != nil && slices.Contains(faults.BadCalls, in.Symbol) {
				return feedFailure(http.StatusBadRequest, 813, "Invalid SecurityId")
			}
			if in != nil && !slices.Contains(faults.BadEntries, in.Symbol) {
				entries[fmt.Sprint(id)] = quoteOf(v.State(in))
			}
		}
		data[segment] = entries
		asked += len(ids)
	}
	if asked > maxQuotes {
		return feedFailure(http.StatusBadRequest, tooManyInstruments, "Requested number of instruments exceeds limit")
	}
	return response{http.StatusOK, simkit.Object{"status": "success", "data": data}}
}

func quoteOf(s *simkit.State) simkit.Object {
	return simkit.Object{
		"last_price": s.Last.OrZero(), "last_quantity": s.LastSize, "last_trade_time": s.TradeTime.UTC().In(simkit.IST).Format("02/01/2006 15:04:05"),
		"volume": s.Volume.OrZero(), "oi": s.OpenInterest.OrZero(), "average_price": s.AveragePrice.OrZero(),
		"lower_circuit_limit": s.LowerCircuit.OrZero(), "upper_circuit_limit": s.UpperCircuit.OrZero(),
		"ohlc":  simkit.Object{"open": s.Open.OrZero(), "high": s.High.OrZero(), "low": s.Low.OrZero(), "close": s.PrevClose.OrZero()},
		"depth": s.DepthObject(),
	}
}

var intervals = map[string]time.Duration{"1": time.Minute, "5": 5 * time.Minute, "15": 15 * time.Minute, "25": 25 * time.Minute, "60": time.Hour}

// history takes bare dates. The intraday chart includes its last one, and the daily does not.
func (v *Venue) history(r *http.Request) response {
	var request struct {
		ID           uint32 `json:"securityId,string"`
		Segment      string `json:"exchangeSegment"`
		Class        string `json:"instrument"`
		Interval     string `json:"interval"`
		From         string `json:"fromDate"`
		To           string `json:"toDate"`
		OpenInterest bool   `json:"oi"`
	}
	err := readBody(r, &request)
	in := v.Find(keyOf(request.Segment, request.ID))
	if err != nil || in == nil || request.Class != classOf(in) || slices.Contains(v.Faults().BadCalls, in.Symbol) {
		return badInput("Missing required fields, bad values for parameters etc.")
	}
	from, fromErr := time.ParseInLocation(time.DateOnly, request.From, simkit.IST)
	to, toErr := time.ParseInLocation(time.DateOnly, request.To, simkit.IST)
	length := day
	if r.PathValue("chart") == "intraday" {
		length = intervals[request.Interval]
		to = to.Add(day)
	}
	if fromErr != nil || toErr != nil || !from.Before(to) || length == 0 || length < day && to.Sub(from) > longestIntraday {
		return badInput("The interval or the dates are not valid")
	}
	return response{http.StatusOK, columnsOf(v.Candles(in, length, from, to), request.OpenInterest)}
}

func columnsOf(bars []market.Bar, openInterest bool) simkit.Object {
	column := func(of func(market.Bar) any) (values []any) {
		for _, b := range bars {
			values = append(values, of(b))
		}
		return values
	}
	columns := simkit.Object{
		"open":      column(func(b market.Bar) any { return b.Open }),
		"high":      column(func(b market.Bar) any { return b.High }),
		"low":       column(func(b market.Bar) any { return b.Low }),
		"close":     column(func(b market.Bar) any { return b.Close }),
		"volume":    column(func(b market.Bar) any { return asFloat(b.Volume.Float64()) }),
		"timestamp": column(func(b market.Bar) any { return asFloat(float64(b.Start / 1000)) }),
	}
	if openInterest {
		columns["open_interest"] = column(func(b market.Bar) any { return asFloat(b.OpenInterest.OrZero().Float64()) })
	}
	return columns
}

// asFloat writes a whole number with an exponent, as Dhan does.
func asFloat(n float64) jsontext.Value { return strconv.AppendFloat(nil, n, 'E', -1, 64) }
