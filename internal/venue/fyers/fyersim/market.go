package fyersim

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/tickmux/tickmux/market"
)

const (
	// A Market moves this many instruments at a time, so that a large one is a
	// steady flow rather than one burst per round.
	groupSize = 200

	volatility = 0.00005 // of a price, from one trade to the next
	reversion  = 0.00002 // of the way back to the listing price, each trade
)

// Sample returns a small market with an instrument of every awkward kind. The
// derivatives expire in the month after now.
func Sample(now time.Time) []Instrument {
	expiry := monthlyExpiry(now, 1)
	of := func(symbol, description, price string, lot int) Instrument {
		return Instrument{
			Symbol:      market.Symbol(strings.Replace(symbol, "*", expiryName(expiry), 1)),
			Description: description, Price: market.MustDecimal(price), Lot: lot, Underway: true, Expiry: expiry,
		}
	}
	dollar := of("NSE.USDINR*FUT", "USDINR FUTURE", "96.5475", 1)
	dollar.Multiplier = 100
	euro := of("NSE.EURINR*FUT", "EURINR FUTURE", "112.3025", 1)
	euro.Precision = 4
	return []Instrument{
		of("NSE.SBIN-EQ", "STATE BANK OF INDIA", "812.50", 1),
		of("NSE.RELIANCE-EQ", "RELIANCE INDUSTRIES LTD", "1420.30", 1),
		of("NSE.TCS-EQ", "TATA CONSULTANCY SERVICES", "3150.00", 1),
		of("NSE.INFY-EQ", "INFOSYS LTD", "1525.60", 1),
		of("NSE.HDFCBANK-EQ", "HDFC BANK LTD", "985.20", 1),
		of("NSE.M&M-EQ", "MAHINDRA & MAHINDRA LTD", "3610.00", 1),
		of("NSE.BAJAJ-AUTO-EQ", "BAJAJ AUTO LTD", "8930.50", 1),
		of("BSE.SBIN-A", "STATE BANK OF INDIA", "812.45", 1),
		of("NSE.NIFTY50-INDEX", "NIFTY 50", "24050.00", 1),
		of("NSE.NIFTYBANK-INDEX", "NIFTY BANK", "53400.00", 1),
		of("NSE.NIFTY50 EQL WGT-INDEX", "NIFTY 50 EQUAL WEIGHT", "31200.00", 1),
		of("BSE.SENSEX-INDEX", "SENSEX", "78900.00", 1),
		of("NSE.NIFTY*FUT", "NIFTY FUTURE", "24130.00", 65),
		of("NSE.NIFTY*24000CE", "NIFTY 24000 CALL", "412.35", 65),
		of("NSE.NIFTY*24000PE", "NIFTY 24000 PUT", "288.90", 65),
		of("BSE.ITC*407.5PE", "ITC 407.5 PUT", "9.85", 1600),
		of("MCX.CRUDEOIL*FUT", "CRUDE OIL FUTURE", "5480.00", 1),
		dollar, euro,
	}
}

// Stocks returns n plain stocks for load, from NSE.SIM0001-EQ on.
func Stocks(n int) []Instrument {
	stocks := make([]Instrument, n)
	for i := range stocks {
		stocks[i] = Instrument{Symbol: market.Symbol(fmt.Sprintf("NSE.SIM%04d-EQ", i+1)), Price: market.Int(int64(100 + i*37%2900))}
	}
	return stocks
}

// Market makes up ticks. The same seed and instruments give the same prices.
type Market struct {
	venue *Venue
	rand  *rand.Rand // guarded by the venue's mutex
	group [][]*instrument
}

// NewMarket returns a Market of the instruments that are listed now.
func (v *Venue) NewMarket() *Market {
	v.mu.Lock()
	defer v.mu.Unlock()
	m := &Market{venue: v, rand: rand.New(rand.NewPCG(v.opts.Seed, 1))}
	m.group = slices.Collect(slices.Chunk(v.listed, groupSize))
	for _, in := range v.listed {
		if in.derivative {
			in.state[openInterest] = int32(in.Lot * (5000 + m.rand.IntN(50000)))
		}
		if in.pricing != nil { // positions gather where the trading is
			in.state[openInterest] = int32(in.Lot * int(math.Sqrt(in.pricing.activity)*float64(50_000+m.rand.IntN(100_000))))
		}
		m.quote(in)
	}
	return m
}

// Run gives each instrument a tick every interval, within the venue's Hours,
// until ctx ends.
func (m *Market) Run(ctx context.Context, interval time.Duration) {
	if len(m.group) == 0 {
		return
	}
	ticker := time.NewTicker(max(interval/time.Duration(len(m.group)), 1))
	defer ticker.Stop()
	for i := 0; ; i = (i + 1) % len(m.group) {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			m.move(m.group[i])
		}
	}
}

// Step gives each instrument one tick now, within the venue's Hours.
func (m *Market) Step() {
	for _, group := range m.group {
		m.move(group)
	}
}

func (m *Market) move(group []*instrument) {
	v := m.venue
	v.mu.Lock()
	defer v.mu.Unlock()
	now := v.opts.Now().Unix()
	if !v.opts.Hours.contains(now) {
		return
	}
	for _, in := range group {
		if in.pricing != nil && now >= in.pricing.expiry {
			continue
		}
		in.state[feedTime] = int32(now)
		if m.trades(in) {
			size := in.Lot * (1 + int(25*m.rand.ExpFloat64()))
			v.trade(in, now, m.nextPrice(in), int64(size))
			if in.derivative {
				in.state[openInterest] = max(in.state[openInterest]+int32(in.Lot*(m.rand.IntN(7)-3)), int32(in.Lot))
			}
		}
		m.quote(in)
		v.publish(in)
	}
}

// trades decides whether a tick is a trade. The rest move only the book.
func (m *Market) trades(in *instrument) bool {
	if in.pricing != nil {
		return m.rand.Float64() < in.pricing.activity
	}
	return in.index || m.rand.IntN(4) > 0
}

func (m *Market) nextPrice(in *instrument) int32 {
	if in.pricing != nil {
		bidOrAsk := m.bestBid(in) + in.tick()*m.rand.Int32N(2)
		return max(bidOrAsk, in.tick())
	}
	price := float64(in.state[last])
	tick := float64(in.tick())
	move := max(volatility*price, tick/2)*m.rand.NormFloat64() + reversion*(float64(in.past.price)-price)
	return int32(max(price+tick*math.Round(move/tick), (levels+1)*tick))
}

// bestBid is at or just below a contract's value, or else the last price.
func (m *Market) bestBid(in *instrument) int32 {
	if p := in.pricing; p != nil {
		return int32(p.value(p.underlying.state[last], int64(in.state[feedTime]))) / in.tick() * in.tick()
	}
	return in.state[last] - in.tick()*m.rand.Int32N(2)
}

// quote builds a new book, one tick wide. A worthless option has no bids.
func (m *Market) quote(in *instrument) {
	if in.index {
		return
	}
	s := &in.state
	best := m.bestBid(in)
	clear(s[bidPrices:])
	s[totalBuy] = 0
	s[totalSell] = 0
	for i := range int32(levels) {
		bits := int32(m.rand.Uint32() >> 1)
		if price := best - i*in.tick(); price > 0 {
			s[bidPrices+i] = price
			s[bidSizes+i] = int32(in.Lot) * (1 + bits&0xff)
			s[bidOrders+i] = 1 + bits&0xff/16
		}
		s[askPrices+i] = best + (i+1)*in.tick()
		s[askSizes+i] = int32(in.Lot) * (1 + bits>>8&0xff)
		s[askOrders+i] = 1 + bits>>8&0xff/16
		s[totalBuy] += s[bidSizes+i]
		s[totalSell] += s[askSizes+i]
	}
	s[bid] = s[bidPrices]
	s[ask] = s[askPrices]
	s[bidSize] = s[bidSizes]
	s[askSize] = s[askSizes]
}
