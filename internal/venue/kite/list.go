package kite

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/tickmux/tickmux/internal/india"
	"github.com/tickmux/tickmux/internal/india/catalog"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/internal/venue/login"
	"github.com/tickmux/tickmux/market"
)

// segments is keyed by what Kite calls an exchange.
var segments = map[string]catalog.Segment{
	"NSE": catalog.NSECash, "NFO": catalog.NSEDerivatives, "CDS": catalog.NSECurrencies, "NCO": catalog.NSECommodities,
	"BSE": catalog.BSECash, "BFO": catalog.BSEDerivatives, "MCX": catalog.MCXCommodities,
}

var contractKinds = map[string]instrument.Kind{"FUT": instrument.Future, "CE": instrument.Call, "PE": instrument.Put}

// mainIndices are served whatever the list calls them. Others are found in it by name.
var mainIndices = map[market.Symbol]india.Listing{
	"NSE.NIFTY50-INDEX":    {ID: "256265", Name: "NSE:NIFTY 50"},
	"NSE.NIFTYBANK-INDEX":  {ID: "260105", Name: "NSE:NIFTY BANK"},
	"NSE.FINNIFTY-INDEX":   {ID: "257801", Name: "NSE:NIFTY FIN SERVICE"},
	"NSE.MIDCPNIFTY-INDEX": {ID: "288009", Name: "NSE:NIFTY MID SELECT"},
	"NSE.NIFTYNXT50-INDEX": {ID: "270857", Name: "NSE:NIFTY NEXT 50"},
	"BSE.SENSEX-INDEX":     {ID: "265", Name: "BSE:SENSEX"},
	"BSE.BANKEX-INDEX":     {ID: "274441", Name: "BSE:BANKEX"},
}

var columns = []string{"instrument_token", "exchange_token", "tradingsymbol", "name", "expiry", "strike", "instrument_type", "segment", "exchange"}

func (a api) list() india.ListOptions {
	urls := map[catalog.Segment]string{}
	for exchange, segment := range segments {
		urls[segment] = a.APIURL + "/instruments/" + exchange
	}
	client := &http.Client{Transport: listTransport{a}}
	return india.ListOptions{URLs: urls, Columns: columns, Parse: parseListing, Indices: mainIndices, Client: client}
}

// parseListing gives a Listing the Name that a call for quotes takes: NSE:SBIN.
func parseListing(fields []string) (india.Listing, error) {
	token, exchangeToken, symbol, underlying := fields[0], fields[1], fields[2], fields[3]
	expiry, strike, kind, segment, exchange := fields[4], fields[5], fields[6], fields[7], fields[8]

	l := india.Listing{Segment: segments[exchange], Root: symbol, ID: token, Name: exchange + ":" + symbol}
	_, tokenErr := strconv.ParseUint(token, 10, 32)
	number, numberErr := strconv.ParseUint(exchangeToken, 10, 32)
	l.ExchangeToken = uint32(number)
	var expiryErr, strikeErr error
	if segment == "INDICES" {
		l.Kind = instrument.Index
	} else if contractKinds[kind] != "" {
		l.Kind = contractKinds[kind]
		l.Root = underlying
		l.Expiry, expiryErr = time.Parse(time.DateOnly, expiry)
		l.Strike, strikeErr = market.ParseDecimal(strike)
	}
	return l, errors.Join(tokenErr, numberErr, expiryErr, strikeErr)
}

// listTransport downloads a list without the token, so that symbols can be looked up
// before the day's login. Kite allows that but does not promise it, so a refusal is
// tried again with the token.
type listTransport struct{ api }

func (t listTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.env.Client.Do(request)
	if err != nil || !needsLogin(response) {
		return response, err
	}
	response.Body.Close()
	token, err := t.tokens.ForCall()
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, login.Remedy(name))
	}
	request = request.Clone(request.Context())
	t.authorize(request, token)
	response, err = t.env.Client.Do(request)
	if err != nil || !needsLogin(response) {
		return response, err
	}
	response.Body.Close()
	return nil, fmt.Errorf("HTTP %d: check kite.api_key, and %s", response.StatusCode, login.Remedy(name))
}

func needsLogin(r *http.Response) bool {
	return r.StatusCode == http.StatusBadRequest || r.StatusCode == http.StatusUnauthorized || r.StatusCode == http.StatusForbidden
}
