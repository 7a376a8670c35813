package fyersim

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

// Instrument describes something to list. Only Symbol is required: its
// spelling decides the segment and whether it is an index or a derivative.
type Instrument struct {
	Symbol      market.Symbol
	Description string
	Price       market.Decimal // the last price when it is listed; 100 if 0
	Lot         int            // 1 if 0

	// Token is the exchange's number for it. If 0, each segment counts from 1,
	// so that tokens repeat across segments as real ones do.
	Token int

	// A price on the wire is in units of 1 / (Multiplier x 10^Precision).
	// They are 1 and 2 if 0. Multiplier is a power of ten.
	Multiplier, Precision int

	// Underway makes the synthetic history run up to the moment of listing and
	// count towards today's total. Otherwise it ends with yesterday.
	Underway bool

	Expiry time.Time // of a derivative; two months after its listing if zero

	// Follows is a listed instrument that a derivative takes its price and its history
	// from, in place of Price and Underway. An option needs a Volatility, such as 0.12.
	Follows    market.Symbol
	Volatility float64
}

type segment struct {
	exchange, code int
	feed, master   string
}

var (
	nseCash     = segment{10, 10, "nse_cm", "NSE_CM"}
	nseFO       = segment{10, 11, "nse_fo", "NSE_FO"}
	nseCurrency = segment{10, 12, "cde_fo", "NSE_CD"}
	nseGoods    = segment{10, 20, "nse_com", "NSE_COM"}
	mcxGoods    = segment{11, 20, "mcx_fo", "MCX_COM"}
	bseCash     = segment{12, 10, "bse_cm", "BSE_CM"}
	bseFO       = segment{12, 11, "bse_fo", "BSE_FO"}
	segments    = []segment{nseCash, nseFO, nseCurrency, nseGoods, mcxGoods, bseCash, bseFO}

	derivativeName = regexp.MustCompile(`\d.*(FUT|\dCE|\dPE)$`)
	contractName   = regexp.MustCompile(`^(.+?)\d\d(?:[A-Z]{3}|[1-9OND]\d\d)(?:FUT|([\d.]+)(CE|PE))$`)
	currencyName   = regexp.MustCompile(`^(USD|EUR|GBP|JPY)INR`)
	goodsName      = regexp.MustCompile(`^(GOLD|SILVER|PLATINUM|CRUDEOIL|NATURALGAS|COPPER)M?\d`)
)

// indexNames holds the feed's names for the indices that have one of their own.
var indexNames = map[market.Symbol]string{
	"NSE.NIFTY50-INDEX":    "Nifty 50",
	"NSE.NIFTYBANK-INDEX":  "Nifty Bank",
	"NSE.FINNIFTY-INDEX":   "Nifty Fin Service",
	"NSE.MIDCPNIFTY-INDEX": "NIFTY MID SELECT",
	"NSE.NIFTYNXT50-INDEX": "Nifty Next 50",
	"NSE.INDIAVIX-INDEX":   "India VIX",
	"NSE.NIFTYIT-INDEX":    "Nifty IT",
	"NSE.NIFTY500-INDEX":   "Nifty 500",
	"BSE.SENSEX-INDEX":     "SENSEX",
	"BSE.BANKEX-INDEX":     "BANKEX",
}

// An instrument's fields above state never change. The rest are guarded by
// the venue's mutex.
type instrument struct {
	Instrument
	segment           segment
	index, derivative bool
	expiry            time.Time
	root, option      string
	strike            market.Decimal
	places            int // of a price on the wire
	past              past
	pricing           *pricing // nil unless it Follows another

	state        [stateSize]int32
	total        int64 // today's volume, of which the wire carries 32 bits
	day          int64 // the midnight that total counts from
	counted      int64 // the highest that total has been since then
	traded       int64 // since listing
	candles      []candle
	quote, depth *topic // an index has no depth
}

// List adds instruments to the masters and the feed. It panics on one that is
// listed already or that FYERS could not carry.
func (v *Venue) List(instruments ...Instrument) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, spec := range instruments {
		_, err := v.list(spec, v.opts.Now())
		must(err)
	}
}

// Symbols returns what is listed, in the order of listing.
func (v *Venue) Symbols() (symbols []market.Symbol) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, in := range v.listed {
		symbols = append(symbols, in.Symbol)
	}
	return symbols
}

func (v *Venue) list(spec Instrument, now time.Time) (*instrument, error) {
	if v.symbols[spec.Symbol] != nil {
		return nil, fmt.Errorf("%s is listed already", spec.Symbol)
	}
	in, err := newInstrument(spec, now)
	if err != nil {
		return nil, err
	}
	price, err := in.raw(in.Price)
	if err != nil {
		return nil, err
	}
	in.Token = cmp.Or(in.Token, v.lastID[in.segment]+1)
	v.lastID[in.segment] = max(in.Token, v.lastID[in.segment])
	name := fnv.New64a()
	name.Write([]byte(in.Symbol))
	in.past = past{seed: name.Sum64() ^ v.opts.Seed, hours: v.opts.Hours, end: midnight(now.Unix()), price: price, tick: in.tick()}
	if !in.index {
		in.past.lot = int64(in.Lot)
	}
	if in.Underway {
		in.past.end = floor(now.Unix(), candleSeconds)
	}
	in.past.end = v.opts.Hours.until(in.past.end)
	if in.Follows != "" {
		in.follow(v.mustFind(in.Follows), now.Unix())
	}
	in.open(now.Unix())

	if in.index {
		key := cmp.Or(indexNames[in.Symbol], strings.TrimSuffix(in.Symbol.Name(), "-INDEX"))
		in.quote = v.addTopic(in, "if", key, indexLayout)
	} else {
		in.quote = v.addTopic(in, "sf", strconv.Itoa(in.Token), quoteLayout)
		in.depth = v.addTopic(in, "dp", strconv.Itoa(in.Token), depthLayout)
		in.depth.label += " depth"
	}
	v.listed = append(v.listed, in)
	v.symbols[in.Symbol] = in
	return in, nil
}

func (in *instrument) follow(underlying *instrument, now int64) {
	in.pricing = newPricing(in, underlying, now)
	in.past = underlying.past
	in.past.pricing = in.pricing
	in.past.lot = int64(in.Lot)
}

func newInstrument(spec Instrument, now time.Time) (*instrument, error) {
	name := spec.Symbol.Name()
	spec.Description = cmp.Or(spec.Description, name)
	spec.Price = cmp.Or(spec.Price, market.Int(100))
	spec.Lot = cmp.Or(spec.Lot, 1)
	spec.Multiplier = cmp.Or(spec.Multiplier, 1)
	spec.Precision = cmp.Or(spec.Precision, 2)
	in := &instrument{
		Instrument: spec,
		index:      strings.HasSuffix(name, "-INDEX"),
		derivative: derivativeName.MatchString(name),
		places:     spec.Precision + len(strconv.Itoa(spec.Multiplier)) - 1,
	}
	if in.derivative {
		in.expiry = cmp.Or(spec.Expiry, now.AddDate(0, 2, 0)).In(simkit.IST)
	}
	if parts := contractName.FindStringSubmatch(name); parts != nil {
		in.root = parts[1]
		in.strike = market.MustDecimal(cmp.Or(parts[2], "0"))
		in.option = parts[3]
	}
	switch exchange := spec.Symbol.Exchange(); {
	case exchange == "MCX":
		in.segment = mcxGoods
	case exchange == "BSE" && in.derivative:
		in.segment = bseFO
	case exchange == "BSE":
		in.segment = bseCash
	case exchange != "NSE":
		return nil, fmt.Errorf("%s is not on NSE, BSE or MCX", spec.Symbol)
	case in.derivative && currencyName.MatchString(name):
		in.segment = nseCurrency
	case in.derivative && goodsName.MatchString(name):
		in.segment = nseGoods
	case in.derivative:
		in.segment = nseFO
	default:
		in.segment = nseCash
	}
	return in, nil
}

func (in *instrument) ticker() string { return in.Symbol.Exchange() + ":" + in.Symbol.Name() }

func (in *instrument) fytoken() string {
	expiry := "000000"
	if in.derivative {
		expiry = in.expiry.Format("060102")
	}
	return fmt.Sprintf("%d%d%s%d", in.segment.exchange, in.segment.code, expiry, in.Token)
}

// tick returns the smallest step of the synthetic price, in the wire's units.
func (in *instrument) tick() int32 {
	if in.segment == nseCurrency {
		return 25
	}
	return 5
}

func (in *instrument) raw(price market.Decimal) (int32, error) {
	digits, exact := price.Scaled(in.places)
	if !exact || digits <= math.MinInt32 || digits > math.MaxInt32 {
		return 0, fmt.Errorf("the price %s of %s does not fit the feed's 32 bits at %d decimal places", price, in.Symbol, in.places)
	}
	return int32(digits), nil
}

func (in *instrument) decimal(raw int32) market.Decimal {
	return market.NewDecimal(int64(raw), in.places)
}

// byTicker returns nil unless the ticker is listed, spelt as FYERS spells it.
func (v *Venue) byTicker(ticker string) *instrument {
	in := v.symbols[market.Symbol(strings.Replace(ticker, ":", ".", 1))]
	if in == nil || in.ticker() != ticker {
		return nil
	}
	return in
}

func (v *Venue) mustFind(symbol market.Symbol) *instrument {
	in := v.symbols[symbol]
	if in == nil {
		must(fmt.Errorf("%s is not listed", symbol))
	}
	return in
}

// must stops a test that misuses the simulator.
func must(err error) {
	if err != nil {
		panic("fyersim: " + err.Error())
	}
}
