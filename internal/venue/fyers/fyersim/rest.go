package fyersim

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

// FYERS's error codes.
const (
	codeNoToken   = -15
	codeBadToken  = -16
	codeBadInput  = -50
	codeBadSymbol = -300
	codeBadApp    = -352
	codeOverLimit = -360
)

const (
	maxQuoteSymbols = 50
	maxTokenSymbols = 500
)

type object = map[string]any

// A response without a body is an outage's page, which is not JSON.
type response struct {
	status int
	body   object
}

var unavailable = response{status: http.StatusServiceUnavailable}

func success(body object) response {
	body["s"] = "ok"
	body["code"] = http.StatusOK
	return response{http.StatusOK, body}
}

func failure(status, code int, message string) response {
	return response{status, object{"s": "error", "code": code, "message": message}}
}

func badInput(parameter, reason string) response {
	r := failure(http.StatusUnprocessableEntity, codeBadInput, "Invalid input")
	r.body["data"] = object{parameter: reason}
	return r
}

func badSymbol() response {
	return failure(http.StatusUnprocessableEntity, codeBadSymbol, "Invalid symbol provided")
}

func (r response) write(w http.ResponseWriter) {
	switch {
	case r.body != nil:
		simkit.WriteJSON(w, r.status, r.body)
	case r.status == http.StatusForbidden:
		simkit.Blocked(w)
	default:
		http.Error(w, http.StatusText(r.status), r.status)
	}
}

// dataCall puts the token and the plan's limits in front of answer.
func (v *Venue) dataCall(answer func(*http.Request) response) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		reply, allowed := v.allow(r)
		if allowed {
			reply = answer(r)
		}
		reply.write(w)
	}
}

func (v *Venue) allow(r *http.Request) (refusal response, allowed bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	now, plan, name := v.opts.Now(), v.opts.Plan, path.Base(r.URL.Path)
	v.stats.Calls[name]++
	if v.Away() || v.faults.RESTDown {
		return unavailable, false
	}
	if v.faults.Firewall {
		return response{status: http.StatusForbidden}, false
	}
	jwt, prefixed := strings.CutPrefix(r.Header.Get("Authorization"), AppID+":")
	if !prefixed && name != "symbol-token" {
		v.stats.BadTokens++
		return failure(http.StatusUnauthorized, codeNoToken, "Please provide valid token"), false
	}
	if !v.accounts.valid(now, func(t token) bool { return t.jwt == jwt }) {
		v.stats.BadTokens++
		return failure(http.StatusUnauthorized, codeBadToken, "Could not authenticate the user"), false
	}
	if v.faults.NoPlan {
		return failure(http.StatusForbidden, http.StatusForbidden, "The app has no permission for market data"), false
	}
	broken := v.quota.spend(now, plan)
	switch {
	case broken != "":
		v.stats.Breaches++
	case v.faults.Throttle:
		broken = perUnit(plan.PerMinute, "minute")
	default:
		return response{}, true
	}
	return failure(http.StatusTooManyRequests, codeOverLimit, fmt.Sprintf("You've reached the %s plan limit of %s.", plan.Name, broken)), false
}

func (v *Venue) quotes(r *http.Request) response {
	tickers := strings.Split(r.FormValue("symbols"), ",")
	if len(tickers) > maxQuoteSymbols || tickers[0] == "" {
		return badInput("symbols", fmt.Sprint("give 1 to ", maxQuoteSymbols, " symbols"))
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	var entries []object
	for _, ticker := range tickers {
		switch in := v.byTicker(ticker); {
		case in != nil && slices.Contains(v.faults.BadCalls, in.Symbol):
			return badSymbol()
		case in == nil || slices.Contains(v.faults.BadEntries, in.Symbol):
			// Reports differ on the entry's own status, so both forms take turns.
			status := [...]string{"error", "ok"}[v.stats.Calls["quotes"]%2]
			problem := object{"s": "error", "code": codeBadSymbol, "errmsg": "Please provide a valid symbol"}
			entries = append(entries, object{"n": ticker, "s": status, "v": problem})
		default:
			entries = append(entries, object{"n": ticker, "s": "ok", "v": in.restQuote()})
		}
	}
	return success(object{"d": entries})
}

func (in *instrument) restQuote() object {
	s, ticker := &in.state, in.ticker()
	var percent int64 // in hundredths
	if s[prevClose] != 0 {
		percent = 10000 * int64(s[last]-s[prevClose]) / int64(s[prevClose])
	}
	return object{
		"lp": in.decimal(s[last]), "ch": in.decimal(s[last] - s[prevClose]), "chp": market.NewDecimal(percent, 2),
		"bid": in.decimal(s[bid]), "ask": in.decimal(s[ask]), "spread": in.decimal(s[ask] - s[bid]),
		"open_price": in.decimal(s[open]), "high_price": in.decimal(s[high]), "low_price": in.decimal(s[low]),
		"prev_close_price": in.decimal(s[prevClose]), "atp": in.decimal(s[average]), "volume": in.total,
		"short_name": in.Symbol.Name(), "exchange": in.Symbol.Exchange(), "fyToken": in.fytoken(),
		"description": ticker, "original_name": ticker, "symbol": ticker,
		"tt": strconv.FormatInt(midnight(int64(s[feedTime]))+istOffset, 10),
	}
}

func (v *Venue) symbolTokens(r *http.Request) response {
	var body struct {
		Symbols []string `json:"symbols"`
	}
	if json.UnmarshalRead(io.LimitReader(r.Body, simkit.MaxRequestBytes), &body) != nil || len(body.Symbols) > maxTokenSymbols {
		return badInput("symbols", fmt.Sprint("give a list of at most ", maxTokenSymbols, " symbols"))
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	valid, invalid := object{}, []string{}
	for _, ticker := range body.Symbols {
		if in := v.byTicker(ticker); in != nil {
			valid[ticker] = in.fytoken()
		} else {
			invalid = append(invalid, ticker)
		}
	}
	return success(object{"validSymbol": valid, "invalidSymbol": invalid})
}

func (v *Venue) marketStatus(*http.Request) response {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.faults.NoStatus {
		return response{status: http.StatusNotFound}
	}
	var rows []object
	for _, s := range segments {
		status := [...]string{"CLOSE", "CLOSED"}[v.stats.Calls["marketStatus"]%2] // both are reported
		if v.isOpen(s, v.opts.Now().Unix()) {
			status = "OPEN"
		}
		rows = append(rows,
			object{"exchange": s.exchange, "segment": s.code, "market_type": "NORMAL", "status": cmp.Or(v.faults.Status, status)},
			object{"exchange": s.exchange, "segment": s.code, "market_type": "AUCTION", "status": "CLOSE"})
	}
	return success(object{"message": "", "marketStatus": rows})
}
