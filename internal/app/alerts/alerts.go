// Package alerts tells a trader's phone when the gateway needs a person, and
// again when that is over. It only reads the stats, so nothing waits for it.
package alerts

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/tickmux/tickmux/internal/feed/wake"
	"github.com/tickmux/tickmux/internal/serve/wire"
)

const (
	lookEvery = time.Second

	// unsentMax bounds the alerts that wait for a failing endpoint. The oldest
	// make way, and the next post says how many.
	unsentMax = 100

	linesPerPost = 8 // at lineMax each, within Telegram's 4,096 characters
)

// Run posts what stats show until ctx ends.
func Run(ctx context.Context, endpoint *Endpoint, stats func() wire.Stats, log *slog.Logger) {
	box := &outbox{filled: make(chan struct{}, 1)}
	var posting sync.WaitGroup
	defer posting.Wait()
	posting.Go(func() { deliver(ctx, box, endpoint, log) })

	var gateway observer
	told := episodes{}
	looks := time.NewTicker(lookEvery)
	defer looks.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-looks.C:
			box.add(told.update(now, gateway.troubles(stats()))...)
		}
	}
}

// deliver posts what is in the box, in order, and retries until each post is taken.
func deliver(ctx context.Context, box *outbox, endpoint *Endpoint, log *slog.Logger) {
	warn := backoff.WithNotify(func(err error, wait time.Duration) {
		log.Warn("cannot send an alert: check alerts.url with `tickmux alerts test`", "err", err, "retry_in", wait.Round(time.Second))
	})
	for {
		select {
		case <-ctx.Done():
			return
		case <-box.filled:
		}
		for text := box.take(); text != ""; text = box.take() {
			ladder := &backoff.ExponentialBackOff{InitialInterval: 2 * time.Second, Multiplier: 2, MaxInterval: 5 * time.Minute, RandomizationFactor: 0.2}
			post := func() (struct{}, error) { return struct{}{}, endpoint.Post(ctx, text) }
			if _, err := backoff.Retry(ctx, post, backoff.WithBackOff(ladder), backoff.WithMaxElapsedTime(0), warn); err != nil {
				log.Warn("stopping with an alert unsent", "text", text)
				return
			}
		}
	}
}

// outbox is the alerts that wait to be posted.
type outbox struct {
	filled chan struct{}

	mu      sync.Mutex
	lines   []string
	dropped int // since the last take
}

func (o *outbox) add(lines ...string) {
	if len(lines) == 0 {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.lines = append(o.lines, lines...)
	excess := max(0, len(o.lines)-unsentMax)
	o.lines = o.lines[excess:]
	o.dropped += excess
	wake.Up(o.filled)
}

// take returns the text of one post, or "" if nothing waits.
func (o *outbox) take() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	n := min(len(o.lines), linesPerPost)
	text := strings.Join(o.lines[:n], "\n")
	o.lines = o.lines[n:]
	if o.dropped > 0 {
		text = fmt.Sprintf("%d earlier alerts could not be sent.\n%s", o.dropped, text)
		o.dropped = 0
	}
	return text
}
