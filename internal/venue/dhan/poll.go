package dhan

import (
	"context"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/venue/brokerkit"
)

const quoteTimeLayout = "02/01/2006 15:04:05"

// quotes is keyed by segment and id. Entries are decoded apart, so that an odd one does
// not spoil the rest.
type quotes struct {
	Entries map[string]map[uint32]jsontext.Value `json:"data"`
}

// Poll implements feed.Poller.
func (v *Venue) Poll(ctx context.Context, cursors []feed.Cursor, u *feed.Update) error {
	return v.PollWith(ctx, cursors, u, func(asked []*brokerkit.Instrument) (map[brokerkit.Key]feed.Tick, error) {
		ids := map[string][]uint32{}
		for _, in := range asked {
			ids[segmentOf(in)] = append(ids[segmentOf(in)], idOf(in))
		}
		var reply quotes
		err := v.call(ctx, "/v2/marketfeed/quote", ids, &reply)
		return reply.ticks(asked), err
	})
}

func (q quotes) ticks(asked []*brokerkit.Instrument) map[brokerkit.Key]feed.Tick {
	ticks := map[brokerkit.Key]feed.Tick{}
	for _, in := range asked {
		var entry brokerkit.Quote
		if err := json.Unmarshal(q.Entries[segmentOf(in)][idOf(in)], &entry); err == nil {
			ticks[in.Key] = entry.Tick(in, quoteTimeLayout)
		}
	}
	return ticks
}
