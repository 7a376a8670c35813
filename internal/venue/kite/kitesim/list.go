package kitesim

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

const indexSegment = 9

// exchanges has Kite's name and number of each of the exchange's segments, and the
// decimal places of its prices.
var exchanges = map[string]struct {
	name           string
	number, places int
}{
	"NSE_CM": {"NSE", 1, 2}, "NSE_FO": {"NFO", 2, 2}, "NSE_CD": {"CDS", 3, 7}, "BSE_CM": {"BSE", 4, 2},
	"BSE_FO": {"BFO", 5, 2}, "MCX_COM": {"MCX", 7, 2}, "NSE_COM": {"NCO", 12, 4},
}

// indices has the real names and tokens of the main ones.
var indices = map[market.Symbol]struct {
	name  string
	token uint64
}{
	"NSE.NIFTY50-INDEX": {"NIFTY 50", 256265}, "NSE.NIFTYBANK-INDEX": {"NIFTY BANK", 260105},
	"NSE.FINNIFTY-INDEX": {"NIFTY FIN SERVICE", 257801}, "NSE.MIDCPNIFTY-INDEX": {"NIFTY MID SELECT", 288009},
	"NSE.NIFTYNXT50-INDEX": {"NIFTY NEXT 50", 270857}, "BSE.SENSEX-INDEX": {"SENSEX", 265}, "BSE.BANKEX-INDEX": {"BANKEX", 274441},
}

// Key implements simkit.Wire.
func (wire) Key(l simkit.Listing) (uint64, bool) {
	exchange := exchanges[l.Segment]
	if l.Index { // their tokens are unrelated to the exchange's
		return cmp.Or(indices[l.Symbol].token, uint64(exchange.number*1_000_000+l.Token)<<8|indexSegment), true
	}
	return uint64(l.Token<<8 | exchange.number), true
}

// tradingSymbol leaves out NSE's -EQ and BSE's group.
func tradingSymbol(l *simkit.Listing) string {
	name := l.Symbol.Name()
	if l.Index {
		return cmp.Or(indices[l.Symbol].name, strings.TrimSuffix(name, "-INDEX"))
	}
	if at := strings.LastIndex(name, "-"); l.Segment == "BSE_CM" && at > 0 {
		return name[:at]
	}
	return strings.TrimSuffix(name, "-EQ")
}

var header = strings.Split("instrument_token,exchange_token,tradingsymbol,name,last_price,expiry,strike,tick_size,lot_size,instrument_type,segment,exchange", ",")

func (v *Venue) serveList(w http.ResponseWriter, r *http.Request) {
	v.ServeList(w, header, func(in *simkit.Instrument) []string {
		exchange := exchanges[in.Segment].name
		if only := r.PathValue("exchange"); only != "" && only != exchange {
			return nil
		}
		name, expiry, kind, segment := in.Description, "", "EQ", exchange
		if in.Index {
			segment = "INDICES"
		} else if !in.Expiry.IsZero() {
			name = in.Root
			expiry = in.Expiry.In(simkit.IST).Format(time.DateOnly)
			kind = "FUT"
			segment = exchange + "-FUT"
		}
		if in.Option != "" {
			kind = in.Option
			segment = exchange + "-OPT"
		}
		return []string{
			fmt.Sprint(in.Key), fmt.Sprint(in.Key >> 8), tradingSymbol(&in.Listing), name, "0", expiry,
			in.Strike.String(), in.Tick.String(), fmt.Sprint(in.Lot), kind, segment, exchange,
		}
	})
}
