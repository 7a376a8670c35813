package dhan

import (
	"cmp"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/india"
	"github.com/tickmux/tickmux/internal/india/catalog"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/internal/venue/brokerkit"
	"github.com/tickmux/tickmux/market"
)

// The segments' numbers on the socket.
const (
	indices        = 0
	nseCash        = 1
	nseDerivatives = 2
	nseCurrencies  = 3
	bseCash        = 4
	mcxCommodities = 5
	bseDerivatives = 8
)

var segmentNames = map[byte]string{
	indices: "IDX_I", nseCash: "NSE_EQ", nseDerivatives: "NSE_FNO", nseCurrencies: "NSE_CURRENCY",
	bseCash: "BSE_EQ", mcxCommodities: "MCX_COMM", bseDerivatives: "BSE_FNO",
}

// segments is keyed by the list's exchange and segment.
var segments = map[string]struct {
	number  byte
	catalog catalog.Segment
}{
	"NSE I": {indices, catalog.NSECash},
	"NSE E": {nseCash, catalog.NSECash},
	"NSE D": {nseDerivatives, catalog.NSEDerivatives},
	"NSE C": {nseCurrencies, catalog.NSECurrencies},
	"BSE I": {indices, catalog.BSECash},
	"BSE E": {bseCash, catalog.BSECash},
	"BSE D": {bseDerivatives, catalog.BSEDerivatives},
	"MCX M": {mcxCommodities, catalog.MCXCommodities},
}

// keyOf joins both, since an id is unique only within its segment.
func keyOf(segment byte, id uint32) brokerkit.Key {
	return brokerkit.Key(id)<<8 | brokerkit.Key(segment)
}

func segmentOf(in *brokerkit.Instrument) string { return segmentNames[byte(in.Key)] }

func idOf(in *brokerkit.Instrument) uint32 { return uint32(in.Key >> 8) }

// knownIndices are the main ones, and some that Dhan spells otherwise. The rest are found
// in the list by name.
var knownIndices = map[market.Symbol]india.Listing{
	"NSE.NIFTY50-INDEX":           index(13),
	"NSE.NIFTYBANK-INDEX":         index(25),
	"NSE.FINNIFTY-INDEX":          index(27),
	"NSE.MIDCPNIFTY-INDEX":        index(442),
	"NSE.NIFTYNXT50-INDEX":        index(38),
	"NSE.NIFTYMIDCAP100-INDEX":    index(37),
	"NSE.NIFTY100 EQL WGT-INDEX":  index(10),
	"NSE.NIFTY100 LOWVOL30-INDEX": index(11),
	"NSE.NIFTYMIDCAP50-INDEX":     index(20),
	"NSE.NIFTYSMLCAP50-INDEX":     index(22),
	"NSE.NIFTYSMLCAP100-INDEX":    index(5),
	"NSE.NIFTYSMLCAP250-INDEX":    index(3),
	"NSE.NIFTYMIDSML400-INDEX":    index(7),
	"BSE.SENSEX-INDEX":            index(51),
	"BSE.BANKEX-INDEX":            index(69),
	"BSE.100-INDEX":               index(65),
	"BSE.200-INDEX":               index(66),
	"BSE.500-INDEX":               index(67),
}

func index(id uint32) india.Listing {
	return india.Listing{ID: keyOf(indices, id).String(), Class: "INDEX"}
}

var columns = []string{
	"SEM_EXM_EXCH_ID", "SEM_SEGMENT", "SEM_SMST_SECURITY_ID", "SEM_INSTRUMENT_NAME",
	"SEM_TRADING_SYMBOL", "SEM_EXPIRY_DATE", "SEM_STRIKE_PRICE", "SEM_OPTION_TYPE",
}

// contractName has the underlying as its group: BAJAJ-AUTO-Jan2026-FUT, GOLD-04Dec2026-120000-CE.
var contractName = regexp.MustCompile(`^(.+?)-\d{0,2}[A-Za-z]{3}\d{4}-`)

var optionKinds = map[string]instrument.Kind{"CE": instrument.Call, "PE": instrument.Put}

func (a api) list() india.ListOptions {
	urls := map[catalog.Segment]string{}
	for _, segment := range segments {
		urls[segment.catalog] = a.PublicURL + "/api-data/api-scrip-master.csv"
	}
	return india.ListOptions{URLs: urls, Columns: columns, Parse: parseListing, Indices: knownIndices}
}

func parseListing(fields []string) (india.Listing, error) {
	id, class, symbol := fields[2], fields[3], fields[4]
	expiry, strike, option := fields[5], fields[6], fields[7]
	segment, served := segments[fields[0]+" "+fields[1]]
	if !served {
		return india.Listing{}, nil
	}
	number, err := strconv.ParseUint(id, 10, 32)
	if err != nil {
		return india.Listing{}, err
	}
	l := india.Listing{
		Segment: segment.catalog, ExchangeToken: uint32(number), Root: symbol,
		ID: keyOf(segment.number, uint32(number)).String(), Name: symbol, Class: class,
	}
	switch segment.number {
	case indices:
		l.Kind = instrument.Index
		return l, nil
	case nseCash, bseCash:
		return l, nil
	}
	parts := contractName.FindStringSubmatch(symbol)
	if parts == nil {
		return india.Listing{}, errors.New("the contract's name has no underlying")
	}
	l.Root = parts[1]
	l.Kind = cmp.Or(optionKinds[option], instrument.Future)
	date, _, _ := strings.Cut(expiry, " ") // its time of day is often wrong
	var expiryErr, strikeErr error
	l.Expiry, expiryErr = time.Parse(time.DateOnly, date)
	l.Strike, strikeErr = market.ParseDecimal(cmp.Or(strike, "0"))
	return l, errors.Join(expiryErr, strikeErr)
}
