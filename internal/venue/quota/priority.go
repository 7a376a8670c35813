package quota

import (
	"context"
	"time"
)

const (
	// pollRoom is how many of the minute's calls other callers leave free while polls
	// are being made. That is enough, since an old poll leaves the window at about the
	// time that a new one is due.
	pollRoom = 2

	yieldStep = 250 * time.Millisecond
)

type pollKey struct{}

// ForPoll marks the calls made with the returned context as polls, which go ahead
// of all others: a live price cannot be fetched later, and history can.
func ForPoll(ctx context.Context) context.Context { return context.WithValue(ctx, pollKey{}, true) }

func isPoll(ctx context.Context) bool { return ctx.Value(pollKey{}) != nil }

// yieldToPolls waits until a call would leave room for polls, or ctx ends.
func (b *Budget) yieldToPolls(ctx context.Context) {
	for ctx.Err() == nil && b.crowdsPolls() {
		select {
		case <-time.After(yieldStep):
		case <-ctx.Done():
		}
	}
}

func (b *Budget) crowdsPolls() bool {
	left := b.Left().PerMinute
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.limits.PerMinute > pollRoom && left <= pollRoom && time.Since(b.polledAt) < time.Minute
}
