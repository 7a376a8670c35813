package replay

import (
	"slices"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// chooseStart sets the clock for the markets that are wanted, before playing begins.
// It never goes back over trading that an earlier answer has shown.
func (p *player) chooseStart(request wire.Message) {
	texts, showsPrices := askedOf(request)
	var symbols []market.Symbol
	for _, text := range texts {
		if symbol, _ := market.ParseSymbol(text); p.openings[p.MarketOf(symbol)] != nil { // a rolling symbol or a family is not itself recorded
			symbols = append(symbols, symbol)
		}
	}
	if len(symbols) == 0 {
		return
	}
	held := plan{held: p.hub.Held()}.holding(^feed.Channels(0))
	start := p.firstOpening(slices.Concat(symbols, held))
	if p.wouldKnowFuture(start) {
		start = max(start, p.now)
	}
	p.startAt(start)
	p.hub.StartAt(start)
	if showsPrices {
		for _, symbol := range symbols {
			p.shown[symbol] = start
		}
	}
}

// askedOf returns a request's symbols, and whether its answer has their past prices.
func askedOf(request wire.Message) (symbols []string, showsPrices bool) {
	switch r := request.(type) {
	case *wire.Sub:
		return r.Symbols, r.History > 0
	case *wire.HistoryRequest:
		return r.Symbols, true
	case *wire.QuotesRequest:
		return r.Symbols, true
	}
	return nil, false
}

// wouldKnowFuture reports whether the client has been shown a session after the given time.
func (p *player) wouldKnowFuture(start market.Time) bool {
	for symbol, shown := range p.shown {
		if p.Past.Schedule(symbol).NextOpen(start) < shown {
			return true
		}
	}
	return false
}
