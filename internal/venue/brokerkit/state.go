package brokerkit

import (
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/market"
)

// Levels is how many each side of a book has.
const Levels = 5

// State is what one packet says of an instrument.
type State struct {
	feed.Tick
	Depth Depth
}

// Depth is a book in whole numbers, which is small enough to keep for every symbol.
type Depth struct {
	Places     int           // a price is in units of 10^-Places
	Bids, Asks [Levels]Level // best first
}

// Level is empty if its Price is 0.
type Level struct{ Price, Size int64 }

// Price returns digits x 10^-places. Brokers send 0 for no price.
func Price(digits int64, places int) market.Optional {
	if digits == 0 {
		return market.Optional{}
	}
	return market.Some(market.NewDecimal(digits, places))
}

// SetBest copies the best bid and ask into the quote.
func (s *State) SetBest() {
	s.Bid, s.BidSize = s.Depth.offer(s.Depth.Bids[0])
	s.Ask, s.AskSize = s.Depth.offer(s.Depth.Asks[0])
}

func (d *Depth) offer(l Level) (price, size market.Optional) {
	if l.Price == 0 {
		return market.Optional{}, market.Optional{}
	}
	return Price(l.Price, d.Places), market.Some(market.Int(l.Size))
}

// Book returns the depth in new memory.
func (d *Depth) Book(symbol market.Symbol, at market.Time) market.Book {
	levels := make([]market.Level, 2*Levels)
	return market.Book{Symbol: symbol, Time: at, Bids: d.side(levels[:0:Levels], &d.Bids), Asks: d.side(levels[Levels:Levels], &d.Asks)}
}

func (d *Depth) side(levels []market.Level, side *[Levels]Level) []market.Level {
	for _, l := range side {
		if l.Price != 0 {
			levels = append(levels, market.Level{Price: market.NewDecimal(l.Price, d.Places), Size: market.Int(l.Size)})
		}
	}
	return levels
}

// label names a tick, and removes the zeros that stand for what the instrument lacks.
func (in *Instrument) label(t *feed.Tick) {
	t.Symbol = in.Symbol
	if !in.IsContract() {
		t.OpenInterest = market.Optional{}
	}
	if in.IsIndex() {
		t.Volume = market.Optional{}
		t.TradeTime = 0
	}
}
