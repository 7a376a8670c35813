package geminitest

import (
	"maps"
	"math"
	"slices"

	"github.com/tickmux/tickmux/market"
)

const accountID = 1

// holding is an asset or, with an outcome, one side of a prediction contract.
type holding struct{ asset, outcome string }

type account struct {
	total  map[holding]market.Decimal
	held   map[holding]market.Decimal // by open orders
	told   map[string]balanceRow      // as last published
	open   []*order
	orders []*order
	nextID int64
}

type balanceRow struct {
	Asset     string `json:"a"`
	Available amount `json:"f"`
	Total     amount `json:"c"`
}

func newAccount(balances map[string]market.Decimal) account {
	if balances == nil {
		balances = map[string]market.Decimal{"USD": market.Int(1_000_000), "BTC": market.Int(10), "ETH": market.Int(100)}
	}
	a := account{
		total: map[holding]market.Decimal{}, held: map[holding]market.Decimal{}, told: map[string]balanceRow{}, nextID: firstOrderID,
	}
	for asset, size := range balances {
		a.total[holding{asset: asset}] = size
		a.told[asset] = a.row(asset)
	}
	return a
}

func (a *account) register(o *order) {
	o.ID = a.nextID
	a.nextID++
	a.orders = remember(a.orders, o)
}

func (a *account) assets() []string { return slices.Sorted(maps.Keys(a.told)) }

func (a *account) row(asset string) balanceRow {
	h := holding{asset: asset}
	return balanceRow{Asset: asset, Available: amount(a.total[h].Sub(a.held[h])), Total: amount(a.total[h])}
}

func (o *order) goods() holding { return holding{o.market.Base, o.outcome} }
func (o *order) money() holding { return holding{asset: o.market.Quote} }

// cost returns the most that the rest of an order can spend, and of what.
func (o *order) cost() (holding, market.Decimal) {
	switch {
	case o.Side == market.Sell:
		return o.goods(), o.remaining()
	case !o.isMarket():
		return o.money(), value(o.Price, o.remaining())
	}
	var sum market.Decimal
	fills, _ := o.offers()
	for _, l := range fills {
		sum = sum.Add(value(o.flip(l.Price), l.Size))
	}
	return o.money(), sum
}

// value is price x size, held at the edge of the range like a sum.
func value(price, size market.Decimal) market.Decimal {
	product, err := price.Mul(size)
	if err != nil {
		return market.Int(math.MaxInt64)
	}
	return product
}

func (a *account) affords(o *order) bool {
	h, cost := o.cost()
	return !a.total[h].Sub(a.held[h]).Add(o.held).Less(cost)
}

// transfer moves the money and the goods of one fill. There are no fees.
func (a *account) transfer(o *order, price, size market.Decimal) {
	if o.Side == market.Sell {
		size = size.Neg()
	}
	a.total[o.goods()] = a.total[o.goods()].Add(size)
	a.total[o.money()] = a.total[o.money()].Sub(value(price, size))
}

// rehold follows any change of an accepted order: it sets aside what the order
// may still spend, retires it if it is done and publishes the balances that moved.
func (e *Exchange) rehold(o *order) {
	a := &e.account
	h, cost := o.cost()
	if oneOf(o.Status, "FILLED", "CANCELED") {
		cost = market.Decimal{}
		a.open = slices.DeleteFunc(a.open, func(other *order) bool { return other == o })
	}
	a.held[h] = a.held[h].Sub(o.held).Add(cost)
	o.held = cost

	var moved []string
	for _, h := range []holding{o.goods(), o.money()} {
		if row := a.row(h.asset); h.outcome == "" && (row.Available != a.told[h.asset].Available || row.Total != a.told[h.asset].Total) {
			a.told[h.asset] = row
			moved = append(moved, h.asset)
		}
	}
	if moved != nil {
		e.publish(balances, nil, nil, func(stream) any { return e.balanceFrame(moved...) })
	}
}

func (e *Exchange) balanceFrame(assets ...string) object {
	var rows []balanceRow
	for _, asset := range assets {
		rows = append(rows, e.account.row(asset))
	}
	now := e.opts.Now().UnixNano()
	return object{"e": "balanceUpdate", "E": now, "u": now, "B": rows}
}

// positionFrame reports those of the markets that are contracts the account has
// traded. A holding of NO is negative.
func (e *Exchange) positionFrame(markets ...*listing) object {
	var rows []object
	for _, m := range markets {
		yes, tradedYes := e.account.total[holding{m.Base, "YES"}]
		no, tradedNo := e.account.total[holding{m.Base, "NO"}]
		if tradedYes || tradedNo {
			rows = append(rows, object{"t": "ec", "s": m.Symbol, "a": []object{{"t": "position", "v": amount(yes.Sub(no))}}})
		}
	}
	now := e.opts.Now().UnixNano()
	return object{"e": "positionReport", "E": now, "u": now, "A": accountID, "P": rows}
}
