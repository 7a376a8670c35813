package catalog

import "github.com/tickmux/tickmux/internal/india/calendar"

// Segment is a part of an exchange that numbers its instruments by itself. Its text
// is the name that the masters' publisher gives it on its own feed.
type Segment string

// The segments that have a master.
const (
	NSECash        Segment = "nse_cm"
	BSECash        Segment = "bse_cm"
	MCXCommodities Segment = "mcx_fo"
	NSECurrencies  Segment = "cde_fo"
	BSEDerivatives Segment = "bse_fo"
	NSECommodities Segment = "nse_com"
	NSEDerivatives Segment = "nse_fo"
)

type segmentFacts struct {
	segment  Segment
	exchange string
	class    calendar.Segment
	code     string // the start of its master tokens
	master   string
}

// segments is in the order of a search: cash first, then the most traded.
var segments = []segmentFacts{
	{NSECash, "NSE", calendar.Cash, "1010", "NSE_CM"},
	{BSECash, "BSE", calendar.Cash, "1210", "BSE_CM"},
	{NSEDerivatives, "NSE", calendar.Derivatives, "1011", "NSE_FO"},
	{MCXCommodities, "MCX", calendar.Commodity, "1120", "MCX_COM"},
	{NSECurrencies, "NSE", calendar.Currency, "1012", "NSE_CD"},
	{BSEDerivatives, "BSE", calendar.Derivatives, "1211", "BSE_FO"},
	{NSECommodities, "NSE", calendar.Commodity, "1020", "NSE_COM"},
}

// Class returns the calendar's name for the segment.
func (s Segment) Class() calendar.Segment {
	for _, facts := range segments {
		if facts.segment == s {
			return facts.class
		}
	}
	return ""
}
