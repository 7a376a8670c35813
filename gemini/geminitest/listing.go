package geminitest

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tickmux/tickmux/market"
)

// listing is the state of one Market.
type listing struct {
	Market
	name   string // Symbol in lower case, as public frames have it
	status string // of a prediction contract

	others    book // what everyone but the account offers
	shown     book // others plus the account's orders, as last published
	updateID  int64
	skipDepth bool

	last       market.Level // the latest trade
	ticker     ticker       // as last published
	tickerID   int64
	tickerTime time.Time

	trades  []trade
	volume  market.Decimal
	minutes []candle // of those minutes that had a trade
	mid     int64    // of the synthetic market, in ticks
}

type ticker struct{ bid, ask, last market.Level }

type trade struct {
	id          int64
	time        market.Time
	price, size market.Decimal
	taker       market.Side
}

func newListing(m Market, updateID int64) *listing {
	m.Symbol = strings.ToUpper(m.Symbol)
	m.Quote = cmp.Or(m.Quote, "USD")
	m.Base = cmp.Or(m.Base, strings.TrimSuffix(m.Symbol, m.Quote))
	m.Tick = cmp.Or(m.Tick, market.NewDecimal(1, 2))
	m.SizeStep = cmp.Or(m.SizeStep, market.NewDecimal(1, sizePlaces))
	m.MinSize = cmp.Or(m.MinSize, m.SizeStep)
	l := &listing{Market: m, name: strings.ToLower(m.Symbol), status: "Active", others: newBook(), shown: newBook(), updateID: updateID}
	l.mid = l.openingTicks()
	return l
}

func (m *listing) isContract() bool  { return strings.HasPrefix(m.Symbol, "GEMI-") }
func (m *listing) isPerpetual() bool { return strings.HasSuffix(m.Symbol, "PERP") }

// SetLevels changes what other traders offer. Each level gets its new size, 0
// removes it, and prices not mentioned stay. The account's orders that the new
// levels reach are filled. The book may be crossed, as the sandbox's can be.
func (e *Exchange) SetLevels(symbol string, bids, asks []market.Level) {
	e.mu.Lock()
	defer e.mu.Unlock()
	m := e.mustFind(symbol)
	for _, l := range bids {
		m.others.bids.set(l.Price, l.Size)
	}
	for _, l := range asks {
		m.others.asks.set(l.Price, l.Size)
	}
	e.settle(m)
}

// Trade makes another trader buy or sell, and returns the id of the last trade
// that results. The account's orders at that price or better are filled first,
// each as a trade of its own, and the rest trades at price. The levels of other
// traders do not change.
func (e *Exchange) Trade(symbol string, taker market.Side, price, size market.Decimal) (id int64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	m := e.mustFind(symbol)
	id = e.take(m, taker, price, size)
	e.settle(m)
	return id
}

// SetContractStatus announces the new status of a prediction contract. It
// starts as "Active", and takes orders in no other status.
func (e *Exchange) SetContractStatus(symbol, status string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	m := e.mustFind(symbol)
	event, contract, _ := strings.Cut(strings.TrimPrefix(m.Symbol, "GEMI-"), "-")
	frame := object{
		"e": "contractStatus", "E": e.opts.Now().UnixMilli(), "s": m.name, "k": strings.ToLower(event), "c": contract,
		"i": slices.Index(e.markets, m) + 1, "o": m.status, "n": status,
	}
	m.status = status
	e.publish(contracts, nil, nil, func(stream) any { return frame })
}

// record publishes a trade and returns its id.
func (e *Exchange) record(m *listing, taker market.Side, price, size market.Decimal) int64 {
	now := e.opts.Now()
	t := trade{id: e.nextID(), time: market.TimeOf(now), price: price, size: size, taker: taker}
	m.trades = remember(m.trades, t)
	m.last = market.Level{Price: price, Size: size}
	m.volume = m.volume.Add(size)
	m.addToMinute(t)
	e.publish(trades, m, nil, func(stream) any {
		return tradeFrame{Time: now.UnixNano(), Symbol: m.name, ID: t.id, Price: pad(price, pricePlaces), Size: pad(size, sizePlaces), BuyerIsMaker: taker == market.Sell}
	})
	return t.id
}

// publishBook sends what has changed in a book. The ticker goes first, since it
// runs ahead of depth on the venue.
func (e *Exchange) publishBook(m *listing) {
	now, old, from := e.opts.Now(), m.shown, m.updateID
	m.shown = m.others.clone()
	for _, o := range e.account.open {
		if o.market == m && !o.waiting {
			m.shown.ladder(o.bookSide()).add(o.flip(o.Price), o.remaining())
		}
	}
	bids, asks := m.shown.bids.changesSince(&old.bids), m.shown.asks.changesSince(&old.asks)
	changed := len(bids)+len(asks) > 0
	if changed {
		m.updateID = e.nextID()
	}
	if t := (ticker{bid: m.shown.bids.best(), ask: m.shown.asks.best(), last: m.last}); t != m.ticker {
		m.ticker = t
		m.tickerID = m.updateID
		m.tickerTime = now
		e.publish(tickers, m, nil, func(stream) any { return m.tickerFrame() })
	}
	if !changed {
		return
	}
	if !m.skipDepth {
		e.publish(diffs, m, nil, func(stream) any { return m.depthFrame(now, from, bids, asks) })
	}
	m.skipDepth = false
	e.publish(partials, m, nil, func(s stream) any { return m.partialDepth(s.levels) })
}
