package kite

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/venue/brokerkit"
)

// Poll implements feed.Poller.
func (v *Venue) Poll(ctx context.Context, cursors []feed.Cursor, u *feed.Update) error {
	return v.PollWith(ctx, cursors, u, func(asked []*brokerkit.Instrument) (map[brokerkit.Key]feed.Tick, error) {
		query := url.Values{}
		for _, in := range asked {
			query.Add("i", in.Name)
		}
		var entries map[string]jsontext.Value // decoded apart, so that an odd one does not spoil the rest
		err := v.get(ctx, "/quote", query, &entries)
		if errors.Is(err, errInput) {
			return nil, fmt.Errorf("%w: %w", feed.ErrBadBatch, err)
		}
		return ticksOf(entries, asked), err
	})
}

// ticksOf checks each entry's token, since quotes are asked for by a name, which may
// have passed to another instrument.
func ticksOf(entries map[string]jsontext.Value, asked []*brokerkit.Instrument) map[brokerkit.Key]feed.Tick {
	ticks := map[brokerkit.Key]feed.Tick{}
	for _, in := range asked {
		var entry struct {
			brokerkit.Quote
			Token brokerkit.Key `json:"instrument_token"`
		}
		if err := json.Unmarshal(entries[in.Name], &entry); err == nil && entry.Token == in.Key {
			ticks[in.Key] = entry.Tick(in, time.DateTime)
		}
	}
	return ticks
}
