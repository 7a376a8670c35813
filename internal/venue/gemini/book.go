package gemini

import (
	"context"
	"slices"

	"github.com/tickmux/tickmux/gemini"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/market"
)

// followBook delivers the top of a symbol's book whenever that changes.
func (s *streamRun) followBook(ctx context.Context, symbol market.Symbol) {
	book := s.books.OrderBook(symbol.Name())
	defer release(ctx, book)
	var last market.Book
	for {
		select {
		case <-book.Changed():
		case <-ctx.Done():
			return
		}
		next := market.Book{Symbol: symbol, Time: last.Time, Stale: true}
		switch top, err := book.Top(feed.MaxDepth); {
		case ctx.Err() != nil:
			return
		case err == nil:
			next = market.Book{Symbol: symbol, Time: market.TimeOf(top.Time), Bids: top.Bids, Asks: top.Asks}
		case book.State() == gemini.Failed:
			s.deliver(&feed.Update{Losses: []feed.Loss{{Symbol: symbol, Channels: feed.Books, Why: refusal(symbol, book.Err())}}})
			return
		}
		if last.Symbol == "" || next.Stale != last.Stale || !slices.Equal(next.Bids, last.Bids) || !slices.Equal(next.Asks, last.Asks) {
			last = next
			s.deliver(&feed.Update{Books: []market.Book{next}})
		}
	}
}
