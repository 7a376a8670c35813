package gemini

import (
	"context"
	"math/big"
	"net/url"

	"github.com/tickmux/tickmux/market"
)

// SymbolDetails are the rules for orders in a pair or a perpetual.
type SymbolDetails struct {
	Symbol      string // in lower case
	Base, Quote string // the assets
	Status      string // "open", "closed", "cancel_only", "post_only" or "limit_only"

	PriceStep, SizeStep market.Decimal // a price or size must be a multiple
	MinSize             market.Decimal
}

// SymbolDetails asks REST for the rules of symbol. It needs no credentials.
func (c *Client) SymbolDetails(ctx context.Context, symbol string) (SymbolDetails, error) {
	symbol, err := cleanSymbol(symbol)
	if err != nil {
		return SymbolDetails{}, err
	}
	var reply object
	if err := c.get(ctx, "/v1/symbols/details/"+url.PathEscape(symbol), &reply); err != nil {
		return SymbolDetails{}, err
	}
	f := newFields(reply)
	details := SymbolDetails{
		Symbol: symbol, Base: f.text("base_currency"), Quote: f.text("quote_currency"), Status: f.text("status"),
		PriceStep: f.number("quote_increment"),
		SizeStep:  f.number("tick_size"), // despite its name
		MinSize:   f.number("min_order_size"),
	}
	if *f.err != nil {
		return SymbolDetails{}, *f.err
	}
	if details.PriceStep.Sign() <= 0 || details.SizeStep.Sign() <= 0 {
		return SymbolDetails{}, errorf(ErrMalformed, "the details of %s lack its steps", symbol)
	}
	return details, nil
}

// RoundPrice returns the nearest valid price that is no worse for the order:
// it rounds down to buy, and up to sell.
func (d SymbolDetails) RoundPrice(side market.Side, price market.Decimal) market.Decimal {
	if side == market.Sell {
		return roundDown(price.Neg(), d.PriceStep).Neg()
	}
	return roundDown(price, d.PriceStep)
}

// RoundSize returns the largest valid size that does not exceed size. That is 0,
// which PlaceOrder refuses, if it would be below MinSize.
func (d SymbolDetails) RoundSize(size market.Decimal) market.Decimal {
	size = roundDown(size, d.SizeStep)
	if size.Less(d.MinSize) {
		return market.Decimal{}
	}
	return size
}

// roundDown returns the greatest multiple of step that is at most d. It counts in
// big numbers, since the number of steps may be beyond a Decimal.
func roundDown(d, step market.Decimal) market.Decimal {
	if step.Sign() <= 0 {
		return d
	}
	exact := func(d market.Decimal) *big.Rat {
		r, _ := new(big.Rat).SetString(d.String()) // a Decimal's text always parses
		return r
	}
	steps := new(big.Rat).Quo(exact(d), exact(step))
	whole := new(big.Rat).SetInt(new(big.Int).Div(steps.Num(), steps.Denom()))
	excess := steps.Mul(steps.Sub(steps, whole), exact(step))
	return d.Sub(market.MustDecimal(excess.FloatString(market.MaxPlaces))) // it is less than step, so in range
}
