package gemini

import "github.com/tickmux/tickmux/market"

// Book is a whole order book that keeps itself up to date. After a sequence gap
// or a drop it is unreadable until a new snapshot replaces it, so what it gives
// is always a state that the exchange published. It is Active only when readable.
type Book struct {
	handle
	changed chan struct{}
}

// OrderBook follows the book of symbol at 100 ms. It returns at once; use
// Ready to wait for the snapshot.
func (c *Client) OrderBook(symbol string) *Book {
	symbol, err := cleanSymbol(symbol)
	b := &Book{changed: make(chan struct{}, 1)}
	b.open(c.books, b, symbol+"@depth@100ms", route{kindDiff, symbol}, err)
	return b
}

// Top returns a copy of the best n levels of each side, or of all if n is 0 or
// less. The error is ErrStale while the book waits for a snapshot.
func (b *Book) Top(n int) (Depth, error) {
	var top Depth
	err := b.read(func(book *bookSync) {
		top = Depth{Symbol: b.sub.route.symbol, Time: book.time, UpdateID: book.last, Bids: book.bids.top(n), Asks: book.asks.top(n)}
	})
	return top, err
}

// Best returns the best bid and ask. An empty side gives the zero Level. The
// errors are those of Top.
func (b *Book) Best() (bid, ask market.Level, err error) {
	err = b.read(func(book *bookSync) {
		bid = book.bids.best()
		ask = book.asks.best()
	})
	return bid, ask, err
}

// Changed returns a channel, for one receiver, that is signalled when the book
// changes or goes stale. Signals coalesce, so read the book after each. The
// channel is closed when the book fails or is closed.
func (b *Book) Changed() <-chan struct{} { return b.changed }

func (b *Book) read(look func(*bookSync)) error {
	b.mu.Lock()
	err := b.ended()
	b.mu.Unlock()
	if err != nil {
		return err
	}
	book := b.sub.book
	book.mu.RLock()
	defer book.mu.RUnlock()
	if !book.live {
		return ErrStale
	}
	look(book)
	return nil
}

func (b *Book) setState(state State, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	over := b.state >= Failed
	switch {
	case !b.moveTo(state, err) || over:
	case state >= Failed:
		close(b.changed)
	default:
		signal(b.changed)
	}
}
