package catalog

import (
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// A fytoken is digits: exchange and segment (4), expiry as YYMMDD or zeros (6),
// and the exchange's own token.
const (
	expiryAt, tokenAt = 4, 10
	maxFytoken        = 24

	maxIndexName = 200 // bytes; a whole topic must fit 255
)

// segments maps the start of a fytoken to the feed's name for its market.
var segments = map[string]string{
	"1010": "nse_cm", "1011": "nse_fo", "1012": "cde_fo", "1020": "nse_com",
	"1120": "mcx_fo",
	"1210": "bse_cm", "1211": "bse_fo", "1212": "bcs_fo",
}

// wellKnownIndices stands in while FYERS's own list of names cannot be had.
var wellKnownIndices = map[market.Symbol]string{
	"NSE.NIFTY50-INDEX": "Nifty 50", "NSE.NIFTYBANK-INDEX": "Nifty Bank", "NSE.FINNIFTY-INDEX": "Nifty Fin Service",
	"NSE.MIDCPNIFTY-INDEX": "NIFTY MID SELECT", "NSE.NIFTYNXT50-INDEX": "Nifty Next 50", "NSE.INDIAVIX-INDEX": "India VIX",
	"NSE.NIFTYIT-INDEX": "Nifty IT", "NSE.NIFTY500-INDEX": "Nifty 500",
}

// Instrument is one row of a master.
type Instrument struct {
	Symbol      market.Symbol
	Description string

	// Segment and Token identify it on the feed: "nse_cm" and "3045". The Token of
	// an index is a name, such as "Nifty 50", and only Find fills that in.
	Segment, Token string

	// Expires is when a contract's Token stops being good: the end of its last day
	// or, if the master still listed it after that, of the master's day. It is zero
	// for anything else.
	Expires time.Time

	// Hours is the usual session of its segment or, for a commodity, of its product,
	// as the master gave it at Fetched: "0915-1530".
	Hours   string
	Fetched time.Time
}

// Kind returns the calendar's name for the instrument's segment.
func (in Instrument) Kind() calendar.Segment {
	switch in.Segment {
	case "nse_fo", "bse_fo":
		return calendar.Derivatives
	case "cde_fo", "bcs_fo":
		return calendar.Currency
	case "nse_com", "mcx_fo":
		return calendar.Commodity
	}
	return calendar.Cash
}

// IsIndex reports whether symbol names an index, which has no volume and no book.
func IsIndex(symbol market.Symbol) bool { return strings.HasSuffix(string(symbol), indexSuffix) }

const indexSuffix = "-INDEX"

func isFytoken(text string) bool {
	return len(text) > tokenAt && len(text) <= maxFytoken && segments[text[:expiryAt]] != "" && strings.Trim(text, "0123456789") == ""
}

func endOfDay(t time.Time) time.Time {
	year, month, day := t.In(calendar.IST()).Date()
	return time.Date(year, month, day+1, 0, 0, 0, 0, calendar.IST())
}

func (t *table) instrument(r row) Instrument {
	in := Instrument{Symbol: r.symbol, Description: r.description, Segment: segments[r.token[:expiryAt]], Token: r.token[tokenAt:]}
	in.Fetched = t.fetched
	in.Hours = t.hours
	if in.Kind() == calendar.Commodity {
		in.Hours = r.hours
	}
	if last, err := time.ParseInLocation("060102", r.token[expiryAt:tokenAt], calendar.IST()); err == nil {
		if last.Before(t.fetched) {
			last = t.fetched
		}
		in.Expires = endOfDay(last)
	}
	return in
}

// Expired reports whether the instrument's tokens must no longer be asked for: the
// exchange gives an old contract's token to a new one.
func (in Instrument) Expired(now time.Time) bool {
	return !in.Expires.IsZero() && !now.Before(in.Expires)
}
