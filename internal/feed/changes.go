package feed

import (
	"cmp"
	"context"
	"slices"

	"github.com/tickmux/tickmux/market"
)

// sendChanges keeps a connection's subscriptions equal to the wanted set. A
// difference that the venue has not taken yet is replaced, so nothing queues.
func (a *account) sendChanges(ctx context.Context, c *connection, changes chan<- []Interest) {
	sent := map[market.Symbol]request{}
	for {
		a.market.mu.Lock()
		difference, next := a.difference(sent)
		a.market.mu.Unlock()
		out := changes
		if len(difference) == 0 {
			out = nil
		}
		select {
		case out <- difference:
			sent = next
		case <-c.changed:
		case <-ctx.Done():
			return
		}
	}
}

// request is what the venue was last told about a symbol.
type request struct {
	of       *subscription
	channels Channels
}

// difference returns what to tell a venue that was told sent, and what it has
// been told after that. A symbol that was released and wanted again is
// released first, since its bars start from a new snapshot.
func (a *account) difference(sent map[market.Symbol]request) ([]Interest, map[market.Symbol]request) {
	var difference []Interest
	next := make(map[market.Symbol]request, len(a.subscriptions))
	for symbol, told := range sent {
		if a.subscriptions[symbol] != told.of {
			difference = append(difference, Interest{Symbol: symbol})
		}
	}
	for symbol, s := range a.subscriptions {
		told, known := sent[symbol]
		if known && told.of != s {
			continue
		}
		channels := s.holding.channels
		next[symbol] = request{of: s, channels: channels}
		if told.channels != channels {
			difference = append(difference, Interest{Symbol: symbol, Channels: channels})
		}
	}
	slices.SortFunc(difference, func(a, b Interest) int { return cmp.Compare(a.Symbol, b.Symbol) })
	return difference, next
}
