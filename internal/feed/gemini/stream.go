package gemini

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tickmux/tickmux/gemini"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/market"
)

// liveness is brisker than the library's default, since a dead socket would
// pass for a quiet market and give flat bars.
var liveness = gemini.Liveness{Interval: 10 * time.Second, Timeout: 10 * time.Second}

// link is one call of Stream. Trades and quotes share a socket that is never
// redialled, because the Runner must account for each outage. A book has no
// past to account for, so the library mends the socket that all books share.
type link struct {
	quotes, books *gemini.Client
	deliver       func(*feed.Update)
	fail          context.CancelCauseFunc
}

// Stream implements feed.Venue.
func (v *Venue) Stream(ctx context.Context, changes <-chan []feed.Interest, deliver func(*feed.Update)) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	quotes, err := v.newClient(false)
	if err != nil {
		return err
	}
	books, err := v.newClient(true)
	if err != nil {
		return errors.Join(err, quotes.Close())
	}
	l := &link{quotes, books, deliver, fail}
	quoting, booking := followers{}, followers{}
	for {
		select {
		case interests := <-changes:
			for _, in := range interests {
				quoting.set(ctx, in.Symbol, in.Channels != 0, l.followMarket)
				booking.set(ctx, in.Symbol, in.Channels&feed.Books != 0, l.followBook)
			}
		case <-ctx.Done():
			err := errors.Join(context.Cause(ctx), quotes.Close(), books.Close())
			quoting.stop()
			booking.stop()
			return err
		}
	}
}

func (v *Venue) newClient(redial bool) (*gemini.Client, error) {
	log := gemini.LogTo(v.options.Log)
	return gemini.New(gemini.Options{
		URL:        v.options.WSURL,
		HTTPClient: v.options.Client,
		Liveness:   liveness,
		Reconnect:  gemini.Reconnect{Attempts: gemini.Unlimited, Retry: func(error) bool { return redial }},
		OnDiagnostic: func(d gemini.Diagnostic) {
			// The Runner reports the end of the other socket, once and not for each symbol.
			if d.Level >= slog.LevelWarn && (redial || d.Traffic == gemini.TrafficStream) {
				log(d)
			}
		},
	})
}

// followers holds, for each symbol, the function that stops its goroutine and waits for it.
type followers map[market.Symbol]func()

func (f followers) set(ctx context.Context, symbol market.Symbol, wanted bool, follow func(context.Context, market.Symbol)) {
	switch stop, running := f[symbol]; {
	case running && !wanted:
		stop()
		delete(f, symbol)
	case wanted && !running:
		ctx, cancel := context.WithCancel(ctx)
		var wg sync.WaitGroup
		wg.Go(func() { follow(ctx, symbol) })
		f[symbol] = func() { cancel(); wg.Wait() }
	}
}

func (f followers) stop() {
	for _, stop := range f {
		stop()
	}
}

// release unsubscribes without waiting for the answer, which is all that Close can fail at.
func release(ctx context.Context, s interface{ Close(context.Context) error }) {
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	_ = s.Close(ctx)
}

// followMarket delivers a symbol's trades and quotes until ctx ends or either fails.
func (l *link) followMarket(ctx context.Context, symbol market.Symbol) {
	trades, tickers := l.quotes.Trades(symbol.Name()), l.quotes.BookTicker(symbol.Name())
	defer release(ctx, trades)
	defer release(ctx, tickers)
	// Not Ready, which would overlook the trades of a socket that has dropped since.
	_, err := trades.Next(ctx)
	if err == nil {
		l.deliver(&feed.Update{Ticks: []feed.Tick{{Quote: market.Quote{Symbol: symbol}, Snapshot: true}}})
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return l.readTrades(ctx, symbol, trades) })
		group.Go(func() error { return l.readTickers(ctx, symbol, tickers) })
		err = group.Wait()
	}
	handshake, _ := errors.AsType[*gemini.HandshakeError](err)
	switch why := refusal(symbol, err); {
	case ctx.Err() != nil:
	case why.Code == feed.Unknown:
		l.deliver(&feed.Update{Losses: []feed.Loss{{Symbol: symbol, Why: why}}})
	case handshake != nil && handshake.Status < http.StatusInternalServerError:
		l.fail(fmt.Errorf("%w: %w", feed.ErrRefused, err))
	default:
		l.fail(err)
	}
}

func (l *link) readTrades(ctx context.Context, symbol market.Symbol, trades *gemini.Stream[gemini.Trade]) error {
	var u feed.Update
	for {
		switch event, err := trades.Next(ctx); {
		case err != nil:
			return err
		case event.Kind == gemini.Lost: // a bar would be short, so it must become a gap
			return fmt.Errorf("missed %d trades of %s: %w", event.Count, symbol, event.Err)
		case event.Kind == gemini.Data:
			u.Trades = append(u.Trades[:0], tradeOf(symbol, event.Data))
			l.deliver(&u)
		}
	}
}

// readTickers passes over a lost one, since the next replaces it.
func (l *link) readTickers(ctx context.Context, symbol market.Symbol, tickers *gemini.Stream[gemini.BookTicker]) error {
	var u feed.Update
	for {
		event, err := tickers.Next(ctx)
		if err != nil {
			return err
		}
		if t := event.Data; event.Kind == gemini.Data {
			u.Ticks = append(u.Ticks[:0], feed.Tick{Quote: market.Quote{
				Symbol: symbol, Time: market.TimeOf(t.Time), Last: t.Last, Bid: t.Bid, BidSize: t.BidSize, Ask: t.Ask, AskSize: t.AskSize,
			}})
			l.deliver(&u)
		}
	}
}

// followBook delivers the top of a symbol's book whenever that changes.
func (l *link) followBook(ctx context.Context, symbol market.Symbol) {
	book := l.books.OrderBook(symbol.Name())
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
			l.deliver(&feed.Update{Losses: []feed.Loss{{Symbol: symbol, Channels: feed.Books, Why: refusal(symbol, book.Err())}}})
			return
		}
		if last.Symbol == "" || next.Stale != last.Stale || !slices.Equal(next.Bids, last.Bids) || !slices.Equal(next.Asks, last.Asks) {
			last = next
			l.deliver(&feed.Update{Books: []market.Book{next}})
		}
	}
}

// refusal explains why a subscription failed.
func refusal(symbol market.Symbol, err error) feed.Refusal {
	if refused, ok := errors.AsType[*gemini.APIError](err); ok && refused.Status == http.StatusBadRequest {
		return notListed(symbol)
	}
	return feed.Refusal{Code: feed.Unavailable, Reason: err.Error()}
}
