package faultsim

import (
	"slices"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/market"
)

const (
	pinned market.Symbol = "NSE.SBIN-EQ" // recorded with no client attached
	thin   market.Symbol = "NSE.M&M-EQ"

	priceRange = 10
)

var (
	indianSymbols = []market.Symbol{pinned, "NSE.TCS-EQ", thin}
	geminiSymbols = []market.Symbol{"GEMINI.BTCUSD", "GEMINI.ETHUSD"}
	symbols       = slices.Concat(geminiSymbols, indianSymbols)
)

func indian(symbol market.Symbol) bool { return slices.Contains(indianSymbols, symbol) }

// basePrice is different for each symbol, so that a price under the wrong one shows.
func basePrice(symbol market.Symbol) int64 { return 1000 * int64(1+slices.Index(symbols, symbol)) }

// trades are the truth about one symbol, oldest first.
type trades []market.Trade

func (all trades) in(s span) trades {
	index := func(t market.Time) int {
		i, _ := slices.BinarySearchFunc(all, t, func(trade market.Trade, t market.Time) int { return int(trade.Time - t) })
		return i
	}
	return all[index(s.start):index(max(s.start, s.end))]
}

func (all trades) outside(spans []span) trades {
	return slices.DeleteFunc(slices.Clone(all), func(t market.Trade) bool { return span{t.Time, t.Time + 1}.overlapsAny(spans) })
}

func (all trades) volume() (sum market.Decimal) {
	for _, t := range all {
		sum = sum.Add(t.Size)
	}
	return sum
}

// prices returns the open, high, low and close of one trade or more.
func (all trades) prices() [4]market.Decimal {
	byPrice := func(a, b market.Trade) int { return a.Price.Cmp(b.Price) }
	return [4]market.Decimal{all[0].Price, slices.MaxFunc(all, byPrice).Price, slices.MinFunc(all, byPrice).Price, all[len(all)-1].Price}
}

func (d *day) tradeUntil(at time.Duration) {
	for d.clock.elapsed() < at {
		d.move()
		time.Sleep(min(at-d.clock.elapsed(), time.Duration(1+d.random.IntN(1500))*time.Millisecond))
		d.pause()
	}
}

// quietFor shows life in every symbol, with no trade.
func (d *day) quietFor(length time.Duration) {
	for range length / time.Second {
		time.Sleep(time.Second)
		for _, symbol := range symbols {
			d.quote(symbol)
			d.pause()
		}
	}
}

// move makes one symbol trade, or changes its quote.
func (d *day) move() {
	symbol := pick(d.random, symbols...)
	shut := indian(symbol) && !d.inSession(d.clock.venue())
	if shut || symbol == thin && d.random.IntN(10) > 0 {
		d.quote(symbol)
		return
	}
	t := market.Trade{
		Symbol: symbol,
		Time:   d.clock.now(),
		Price:  market.Int(basePrice(symbol) + d.random.Int64N(priceRange)),
		Size:   market.Int(1 + d.random.Int64N(999)),
	}
	d.traded[symbol] = append(d.traded[symbol], t)
	for _, v := range d.venuesOf(symbol) {
		v.report(t)
	}
	synctest.Wait() // or a simulator might join it to the next in one message
}

func (d *day) quote(symbol market.Symbol) {
	d.quotes++
	bid := market.Level{Price: market.Int(basePrice(symbol) - 1), Size: market.Int(d.quotes)}
	var lastTrade market.Time
	if traded := d.traded[symbol]; len(traded) > 0 {
		lastTrade = traded[len(traded)-1].Time
	}
	for _, v := range d.venuesOf(symbol) {
		v.quote(symbol, bid, lastTrade)
	}
	synctest.Wait()
}
