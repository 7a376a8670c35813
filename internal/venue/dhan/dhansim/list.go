package dhansim

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

// segmentNames is in the order of the segments' numbers on the socket.
var segmentNames = []string{"IDX_I", "NSE_EQ", "NSE_FNO", "NSE_CURRENCY", "BSE_EQ", "MCX_COMM", "", "BSE_CURRENCY", "BSE_FNO"}

// segments has Dhan's name and letter for each of the exchange's segments that it serves,
// and its classes of future and option there.
var segments = map[string]struct{ name, letter, future, option string }{
	"NSE_CM":  {name: "NSE_EQ", letter: "E"},
	"BSE_CM":  {name: "BSE_EQ", letter: "E"},
	"NSE_FO":  {"NSE_FNO", "D", "FUTIDX", "OPTIDX"},
	"BSE_FO":  {"BSE_FNO", "D", "FUTSTK", "OPTSTK"},
	"NSE_CD":  {"NSE_CURRENCY", "C", "FUTCUR", "OPTCUR"},
	"MCX_COM": {"MCX_COMM", "M", "FUTCOM", "OPTFUT"},
}

// indices has the real names and ids of the main ones.
var indices = map[market.Symbol]struct {
	name string
	id   int
}{
	"NSE.NIFTY50-INDEX": {"NIFTY", 13}, "NSE.NIFTYBANK-INDEX": {"BANKNIFTY", 25}, "NSE.FINNIFTY-INDEX": {"FINNIFTY", 27},
	"NSE.MIDCPNIFTY-INDEX": {"MIDCPNIFTY", 442}, "NSE.NIFTYNXT50-INDEX": {"NIFTYNXT50", 38},
	"BSE.SENSEX-INDEX": {"SENSEX", 51}, "BSE.BANKEX-INDEX": {"BANKEX", 69},
}

func keyOf(segment string, id uint32) uint64 {
	return uint64(slices.Index(segmentNames, segment))<<32 | uint64(id)
}

// Key implements simkit.Wire.
func (wire) Key(l simkit.Listing) (uint64, bool) {
	if l.Index { // their ids are unrelated to the exchange's tokens
		unlike := 1_000_000 * slices.Index(segmentNames, segments[l.Segment].name)
		return keyOf("IDX_I", uint32(cmp.Or(indices[l.Symbol].id, unlike+l.Token))), true
	}
	segment, served := segments[l.Segment]
	return keyOf(segment.name, uint32(l.Token)), served
}

func classOf(in *simkit.Instrument) string {
	switch {
	case in.Index:
		return "INDEX"
	case in.Expiry.IsZero():
		return "EQUITY"
	case in.Option == "":
		return segments[in.Segment].future
	}
	return segments[in.Segment].option
}

var header = strings.Split("SEM_EXM_EXCH_ID,SEM_SEGMENT,SEM_SMST_SECURITY_ID,SEM_INSTRUMENT_NAME,SEM_EXPIRY_CODE,SEM_TRADING_SYMBOL,"+
	"SEM_LOT_UNITS,SEM_CUSTOM_SYMBOL,SEM_EXPIRY_DATE,SEM_STRIKE_PRICE,SEM_OPTION_TYPE,SEM_TICK_SIZE,SEM_SERIES", ",")

func (v *Venue) serveList(w http.ResponseWriter, _ *http.Request) { v.ServeList(w, header, rowOf) }

func rowOf(in *simkit.Instrument) []string {
	letter, name := segments[in.Segment].letter, in.Symbol.Name()
	var expiry, strike, option, series string
	switch at := strings.LastIndex(name, "-"); {
	case in.Index:
		letter = "I"
		name = cmp.Or(indices[in.Symbol].name, name[:at])
		expiry = "0001-01-01"
	case !in.Expiry.IsZero():
		expires := in.Expiry.In(simkit.IST)
		name = in.Root + expires.Format("-Jan2006-") + "FUT"
		expiry = expires.Format(time.DateOnly) + " 14:30:00"
		strike = "-0.01000"
		option = cmp.Or(in.Option, "XX")
		if in.Option != "" {
			name = fmt.Sprint(strings.TrimSuffix(name, "FUT"), in.Strike, "-", in.Option)
			strike = fmt.Sprintf("%.5f", in.Strike.Float64())
		}
	case at > 0:
		series = name[at+1:]
		name = name[:at]
	}
	return []string{
		in.Symbol.Exchange(), letter, fmt.Sprint(uint32(in.Key)), classOf(in), "0", name,
		fmt.Sprint(in.Lot, ".0"), in.Description, expiry, strike, option, fmt.Sprintf("%.4f", 100*in.Tick.Float64()), series,
	}
}
