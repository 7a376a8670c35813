package gemini

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tickmux/tickmux/gemini"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/market"
)

// followMarket delivers a symbol's trades and quotes until ctx ends or either fails.
func (s *streamRun) followMarket(ctx context.Context, symbol market.Symbol) {
	trades, tickers := s.quotes.Trades(symbol.Name()), s.quotes.BookTicker(symbol.Name())
	defer release(ctx, trades)
	defer release(ctx, tickers)
	// The first event is the subscription's acceptance. Waiting with Ready instead would
	// skip trades that came before the socket dropped.
	_, err := trades.Next(ctx)
	if err == nil {
		s.deliver(&feed.Update{Ticks: []feed.Tick{{Quote: market.Quote{Symbol: symbol}, Snapshot: true}}})
		r := &reader{symbol: symbol, deliver: s.deliver}
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return r.readTrades(ctx, trades) })
		group.Go(func() error { return r.readTickers(ctx, tickers) })
		err = group.Wait()
	}
	handshake, _ := errors.AsType[*gemini.HandshakeError](err)
	switch why := refusal(symbol, err); {
	case ctx.Err() != nil:
	case why.Code == feed.Unknown:
		s.deliver(&feed.Update{Losses: []feed.Loss{{Symbol: symbol, Why: why}}})
	case handshake != nil && handshake.Status < http.StatusInternalServerError:
		s.fail(fmt.Errorf("%w: %w", feed.ErrRefused, err))
	default:
		s.fail(err)
	}
}

// reader merges the two streams of one symbol.
type reader struct {
	symbol  market.Symbol
	deliver func(*feed.Update)

	mu     sync.Mutex
	update feed.Update
	traded bool // from then on a ticker's last price may be behind the trades'
}

func (r *reader) readTrades(ctx context.Context, trades *gemini.Stream[gemini.Trade]) error {
	for {
		switch event, err := trades.Next(ctx); {
		case err != nil:
			return err
		case event.Kind == gemini.Lost: // the feed fetches them after reconnecting
			return fmt.Errorf("missed %d trades of %s: %w", event.Count, r.symbol, event.Err)
		case event.Kind == gemini.Data:
			r.trade(event.Data)
		}
	}
}

// readTickers passes over a lost one, since the next replaces it.
func (r *reader) readTickers(ctx context.Context, tickers *gemini.Stream[gemini.BookTicker]) error {
	for {
		switch event, err := tickers.Next(ctx); {
		case err != nil:
			return err
		case event.Kind == gemini.Data:
			r.ticker(event.Data)
		}
	}
}

func (r *reader) trade(t gemini.Trade) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.traded = true
	r.update.Reset()
	r.update.Trades = append(r.update.Trades, tradeOf(r.symbol, t))
	r.deliver(&r.update)
}

func (r *reader) ticker(t gemini.BookTicker) {
	r.mu.Lock()
	defer r.mu.Unlock()
	quote := market.Quote{Symbol: r.symbol, Time: market.TimeOf(t.Time), Bid: t.Bid, BidSize: t.BidSize, Ask: t.Ask, AskSize: t.AskSize}
	if !r.traded {
		quote.Last = t.Last
	}
	r.update.Reset()
	r.update.Ticks = append(r.update.Ticks, feed.Tick{Quote: quote})
	r.deliver(&r.update)
}
