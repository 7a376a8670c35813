package gemini

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/tickmux/tickmux/gemini"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/market"
)

// liveness pings more often than the library's default, since a dead socket would
// pass for a quiet market and give flat bars.
var liveness = gemini.Liveness{Interval: 10 * time.Second, Timeout: 10 * time.Second}

// streamRun is one call of Stream. Trades and quotes share a socket that is never
// redialled, because the feed must see each outage to fetch the missed trades. A book
// needs only a new snapshot, so the library redials the socket that all books share.
type streamRun struct {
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
	s := &streamRun{quotes: quotes, books: books, deliver: deliver, fail: fail}
	quoting, booking := followers{}, followers{}
	for {
		select {
		case interests := <-changes:
			for _, in := range interests {
				quoting.set(ctx, in.Symbol, in.Channels != 0, s.followMarket)
				booking.set(ctx, in.Symbol, in.Channels&feed.Books != 0, s.followBook)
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
	log := gemini.LogTo(v.env.Log)
	return gemini.New(gemini.Options{
		URL:        v.settings.WSURL,
		HTTPClient: v.env.Client,
		Liveness:   liveness,
		Reconnect:  gemini.Reconnect{Attempts: gemini.Unlimited, Retry: func(error) bool { return redial }},
		OnDiagnostic: func(d gemini.Diagnostic) {
			// The feed reports the end of the other socket, once and not for each symbol.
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
		f[symbol] = func() {
			cancel()
			wg.Wait()
		}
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

// refusal explains why a subscription failed.
func refusal(symbol market.Symbol, err error) feed.Refusal {
	if refused, ok := errors.AsType[*gemini.APIError](err); ok && refused.Status == http.StatusBadRequest {
		return notListed(symbol)
	}
	return feed.Refusal{Code: feed.Unavailable, Reason: err.Error()}
}
