package chain

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/market"
)

// turnAfter is the least time between a window's move and one the other way. In a thin
// chain the strikes that a move brings in can give a forward that would undo it.
const turnAfter = 5 * time.Second

// stickiness is how much of the way to the next strike the money goes before a window
// follows. To flap, the money would have to swing by half a step.
var stickiness = market.NewDecimal(75, 2)

// Request is which chain is wanted. Equal requests can share one Window.
type Request struct {
	Symbol  market.Symbol // an underlying or a Family
	Expiry  instrument.Choice
	Strikes int // on each side of the money
}

// strike is a listed one. Either leg may be missing.
type strike struct {
	price     market.Decimal
	float     float64 // price, for the model
	call, put market.Symbol
}

// Window is the strikes of one expiry that lie around the money. It has none until
// Follow has seen a price.
type Window struct {
	Request Request
	Expiry  market.Time

	// Until is when the Request stops meaning this expiry, and needs a new Window.
	Until market.Time

	spot    market.Symbol // "" for commodities and currencies
	future  market.Symbol // that the options are on, or else of their expiry; may be ""
	guide   market.Symbol // whose last price places the window while there is no forward
	strikes []strike      // ascending

	onFuture bool // the forward is the future's price, whatever the options' are

	centre   int            // in strikes, or unplaced
	basis    market.Decimal // the forward less the guide, when both were last known
	lastMove int            // in strikes; negative if it was down
	movedAt  market.Time
}

const unplaced = -1

// NewWindow returns the window that a request means at now. The list needs the options,
// their underlying and its futures. If it lacks them the error is an *instrument.MissingError.
func NewWindow(list instrument.List, request Request, now market.Time) (*Window, error) {
	if request.Strikes < 1 {
		return nil, fmt.Errorf("a chain needs at least 1 strike on each side of the money, not %d", request.Strikes)
	}
	options, err := list.Choose(request.Symbol, request.Expiry, now, instrument.Call, instrument.Put)
	if err != nil {
		return nil, err
	}
	w := &Window{Request: request, Expiry: options.Expiry, Until: options.Until, strikes: strikesOf(options.Contracts), centre: unplaced}
	w.findUnderlying(list, options.Contracts[0], now)
	return w, nil
}

// strikesOf takes options in order of strike.
func strikesOf(options instrument.List) []strike {
	var strikes []strike
	for _, option := range options {
		if len(strikes) == 0 || strikes[len(strikes)-1].price != option.Strike {
			strikes = append(strikes, strike{price: option.Strike, float: option.Strike.Float64()})
		}
		last := &strikes[len(strikes)-1]
		if option.Kind == instrument.Call {
			last.call = option.Symbol
		} else {
			last.put = option.Symbol
		}
	}
	return strikes
}

func (w *Window) findUnderlying(list instrument.List, option instrument.Spec, now market.Time) {
	underlying, _ := list.Find(option.Underlying)
	if underlying.Kind == instrument.Future {
		w.onFuture = true
		w.future = underlying.Symbol
		w.guide = underlying.Symbol
		return
	}
	futures := list.OfKind(instrument.Future).Trading(now).Of(option.Family())
	if same := futures.Expiring(w.Expiry); len(same) > 0 {
		w.future = same[0].Symbol
	}
	w.spot = underlying.Symbol
	w.guide = cmp.Or(w.spot, w.future)
	if w.guide == "" && len(futures) > 0 {
		w.guide = futures[0].Symbol
	}
	if w.guide == "" { // start in the middle, until the options' own prices give a forward
		w.centre = len(w.strikes) / 2
	}
}

// reach returns Request.Strikes, capped so that adding it to an index cannot overflow.
func (w *Window) reach() int { return min(w.Request.Strikes, len(w.strikes)) }

// held returns the strikes in the window.
func (w *Window) held() []strike {
	if w.centre == unplaced {
		return nil
	}
	return w.strikes[max(0, w.centre-w.reach()):min(w.centre+w.reach()+1, len(w.strikes))]
}

// Symbols returns those whose quotes the window needs now.
func (w *Window) Symbols() []market.Symbol { return w.symbolsWith(w.held()) }

func (w *Window) symbolsWith(strikes []strike) []market.Symbol {
	symbols := slices.Compact([]market.Symbol{w.guide, w.future})
	for _, s := range strikes {
		symbols = append(symbols, s.call, s.put)
	}
	return slices.DeleteFunc(symbols, func(s market.Symbol) bool { return s == "" })
}

// MostSymbols returns a bound on the number of Symbols, wherever the window moves.
func (w *Window) MostSymbols() int {
	return min(len(w.symbolsWith(nil))+2*(2*w.reach()+1), len(w.symbolsWith(w.strikes)))
}

// Follow moves the window to the money if that has left its centre, and reports whether
// it moved.
func (w *Window) Follow(quotes Quotes, now market.Time) bool {
	money, ok := w.locateMoney(quotes, now)
	if !ok {
		return false
	}
	nearest := w.nearest(money)
	if w.centre == unplaced {
		w.centre = nearest
		return true
	}
	move := nearest - w.centre
	turnsTooSoon := move*w.lastMove < 0 && now.Sub(w.movedAt) < turnAfter
	if move == 0 || turnsTooSoon || w.sticks(money, cmp.Compare(move, 0)) {
		return false
	}
	w.centre = nearest
	w.lastMove = move
	w.movedAt = now
	return true
}

// locateMoney returns the forward. While there is none it goes by the guide and the
// last basis, so that losing the forward does not pull the window back to spot.
func (w *Window) locateMoney(quotes Quotes, now market.Time) (market.Decimal, bool) {
	guide := quotes.of(w.guide).Last.OrZero()
	forward, ok := w.forward(quotes, now).Get()
	if !ok {
		return guide.Add(w.basis), guide.Sign() > 0
	}
	if guide.Sign() > 0 {
		w.basis = forward.Sub(guide)
	}
	return forward, true
}

// sticks reports whether the money is too near the centre to move towards a neighbour.
func (w *Window) sticks(money market.Decimal, direction int) bool {
	centre := w.strikes[w.centre].price
	step := w.strikes[w.centre+direction].price.Sub(centre).Abs()
	slack, _ := step.Mul(stickiness) // less than step, and so in range
	return money.Sub(centre).Abs().Less(slack)
}

// nearest returns the index of the strike nearest a price, the lower of two equals.
func (w *Window) nearest(price market.Decimal) int {
	above, _ := slices.BinarySearchFunc(w.strikes, price, func(s strike, price market.Decimal) int { return s.price.Cmp(price) })
	below := max(above-1, 0)
	if above < len(w.strikes) && w.strikes[above].price.Sub(price).Less(price.Sub(w.strikes[below].price)) {
		return above
	}
	return below
}

// place centres the window on the guide's price, and reports whether there is one. It
// prefers a centre nearby whose outermost options are already quoted. That is where
// another window stands, or where the recorded one stood when a replay begins.
func (w *Window) place(known Known) bool {
	guide := known(w.guide)
	if guide == nil || guide.Last.OrZero().Sign() <= 0 {
		return false
	}
	isQuoted := func(s strike) bool { return known(cmp.Or(s.call, s.put)) != nil }
	nearest := w.nearest(guide.Last.OrZero())
	w.basis = market.Decimal{}
	w.lastMove = 0
	for distance := range w.reach() + 1 {
		for _, centre := range []int{nearest + distance, nearest - distance} {
			w.centre = min(max(centre, 0), len(w.strikes)-1)
			if held := w.held(); isQuoted(held[0]) && isQuoted(held[len(held)-1]) {
				return true
			}
		}
	}
	w.centre = nearest
	return true
}

// options yields the symbols of the legs in the window.
func (w *Window) options() iter.Seq[market.Symbol] {
	return func(yield func(market.Symbol) bool) {
		for _, s := range w.held() {
			if s.call != "" && !yield(s.call) || s.put != "" && !yield(s.put) {
				return
			}
		}
	}
}

func (w *Window) countOptions() int { return len(slices.Collect(w.options())) }
