package geminitest

import (
	"slices"

	"github.com/tickmux/tickmux/market"
)

// execute matches an order that has just reached the book, then rests or cancels it.
func (e *Exchange) execute(o *order) {
	fills, total := o.offers()
	switch {
	case e.crossesOwn(o, fills, total):
		e.cancelOrder(o, "SelfCrossPrevented")
	case o.timeInForce == "MOC" && len(fills) > 0:
		e.cancelOrder(o, "MakerOrCancelWouldTake")
	case o.timeInForce == "FOK" && total != o.Quantity:
		e.cancelOrder(o, "FillOrKillWouldNotFill")
	default:
		for _, l := range fills {
			o.against().add(l.Price, l.Size.Neg())
			e.fill(o, l.Price, l.Size, false)
		}
		if short := total != o.Quantity; short && (o.timeInForce == "IOC" || o.isMarket()) {
			e.cancelOrder(o, "ImmediateOrCancelWouldPost")
		} else if o.timeInForce == "IOC" {
			e.cancelOrder(o, "") // on the venue even a filled one ends this way
		}
	}
}

func (o *order) against() *ladder { return o.market.others.ladder(opposite(o.bookSide())) }

// offers returns what other traders would fill of an order now, best first.
func (o *order) offers() (fills []market.Level, total market.Decimal) {
	for _, l := range o.against().levels {
		if total == o.remaining() || !o.accepts(l.Price) {
			break
		}
		l.Size = least(l.Size, o.remaining().Sub(total))
		fills = append(fills, l)
		total = total.Add(l.Size)
	}
	return fills, total
}

// crossesOwn reports whether an order would meet another of the account's
// before other traders have filled it.
func (e *Exchange) crossesOwn(o *order, fills []market.Level, total market.Decimal) bool {
	side := opposite(o.bookSide())
	own := e.resting(o.market, side)
	if len(own) == 0 {
		return false
	}
	price := own[0].flip(own[0].Price)
	return o.accepts(price) && (total != o.Quantity || rank(side, price, fills[len(fills)-1].Price) < 0)
}

// resting returns the account's orders on one side of a book, by price and then time.
func (e *Exchange) resting(m *listing, side market.Side) []*order {
	var found []*order
	for _, o := range e.account.open {
		if o.market == m && !o.waiting && o.bookSide() == side {
			found = append(found, o)
		}
	}
	slices.SortStableFunc(found, func(a, b *order) int { return rank(side, a.flip(a.Price), b.flip(b.Price)) })
	return found
}

// take makes another trader's trade, and returns the id of its last part.
func (e *Exchange) take(m *listing, taker market.Side, price, size market.Decimal) int64 {
	for _, o := range e.resting(m, opposite(taker)) {
		if !o.accepts(price) {
			break
		}
		part := least(size, o.remaining())
		id := e.fill(o, o.flip(o.Price), part, true)
		size = size.Sub(part)
		if size.IsZero() {
			return id
		}
	}
	return e.record(m, taker, price, size)
}

// settle follows any change of a market: it fills the resting orders that other
// traders now reach, sets off stops and publishes the book.
func (e *Exchange) settle(m *listing) {
	for _, o := range slices.Concat(e.resting(m, market.Buy), e.resting(m, market.Sell)) {
		fills, _ := o.offers()
		for _, l := range fills {
			o.against().add(l.Price, l.Size.Neg())
			e.fill(o, o.flip(o.Price), l.Size, true)
		}
	}
	for {
		i := slices.IndexFunc(e.account.open, func(o *order) bool {
			return o.market == m && o.waiting && len(m.trades) > 0 && rank(o.Side, o.flip(m.last.Price), o.stop) <= 0
		})
		if i < 0 {
			break
		}
		o := e.account.open[i]
		o.waiting = false
		e.execute(o)
	}
	e.publishBook(m)
}

// fill executes part of an order at a price of the book's, and returns the trade's id.
func (e *Exchange) fill(o *order, price, size market.Decimal, maker bool) int64 {
	taker := o.bookSide()
	if maker {
		taker = opposite(taker)
	}
	id := e.record(o.market, taker, price, size)
	value, _ := o.flip(price).Mul(size) // 0 past the range, which no balance could pay for
	o.value = o.value.Add(value)
	o.Filled = o.Filled.Add(size)
	o.Status = "PARTIALLY_FILLED"
	if o.Filled == o.Quantity {
		o.Status = "FILLED"
	}
	e.report(o, orderFrame{Executed: amount(size), FillPrice: amount(o.flip(price)), TradeID: id, Maker: maker})
	e.account.transfer(o, o.flip(price), size)
	e.rehold(o)
	if o.market.isContract() {
		e.publish(positions, nil, nil, func(stream) any { return e.positionFrame(o.market) })
	}
	return id
}

func least(a, b market.Decimal) market.Decimal {
	if a.Less(b) {
		return a
	}
	return b
}
