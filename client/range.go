package client

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/tickmux/tickmux/internal/india/moment"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// pageEntries is how many bars and gaps of a Range are asked for at a time. Each page is
// read whole before the loop gets it, so a slow loop never holds up the connection.
const pageEntries = 8192

// Range asks for the bars of a span of time.
type Range struct {
	Symbols   []string
	Timeframe market.Timeframe

	// From and To are as for `tickmux history`: "2026-12-23" or "2026-12-23 09:15" in the
	// exchange's zone, or what market.Time's String gives. A date as To includes that
	// whole day, and "" is the present.
	From, To string

	Session bool // as in Subscription
}

// Range yields the bars and gaps that end after r.From and by r.To, one symbol after
// another and oldest first. The gateway fetches what it has not stored. It waits for the
// gateway until ctx ends, and in a replay it stops at the replayed moment.
//
// A *RejectedError concerns one symbol, which is refused or of which something could not
// be fetched: continue, and the next symbol follows. Any other error is the last thing yielded.
func (c *Client) Range(ctx context.Context, r Range) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		if len(r.Symbols) == 0 {
			yield(Event{}, errorf(CodeBadRequest, "a range needs at least one symbol"))
			return
		}
		for _, symbol := range r.Symbols {
			more, err := c.readRange(ctx, r, symbol, yield)
			if err != nil {
				_, rejected := errors.AsType[*RejectedError](err)
				more = yield(Event{}, err) && rejected
			}
			if !more {
				return
			}
		}
	}
}

// readRange yields one symbol's entries, and reports whether the loop wants more.
func (c *Client) readRange(ctx context.Context, r Range, text string, yield func(Event, error) bool) (more bool, err error) {
	symbol, err := symbolOf(text)
	if err != nil {
		return false, &RejectedError{Symbol: text, Code: "unknown", Reason: err.Error()}
	}
	from, to, err := r.span(c.now().UTC().In(moment.Zone(symbol)))
	if err != nil {
		return false, err
	}
	request := wire.HistoryRequest{
		Symbols: []string{string(symbol)}, Timeframes: wire.Timeframes{r.Timeframe.String()},
		From: from, To: to, Limit: pageEntries, Session: r.Session,
	}
	var incomplete error
	for {
		page := &call{waits: true}
		answer, err := query[wire.History](ctx, c, page, func(id int64) wire.Message {
			request.ID = id
			return request
		})
		if err != nil {
			return false, err
		}
		if len(answer.Incomplete) > 0 {
			incomplete = (*RejectedError)(&answer.Incomplete[0])
		}
		for _, e := range page.entries {
			if !yield(e, nil) {
				return false, nil
			}
			_, request.From = e.interval()
		}
		if !answer.More {
			return true, incomplete
		}
		request.To = answer.To // so that it does not chase the present
	}
}

// span reads From and To in the zone of now.
func (r Range) span(now time.Time) (from, to market.Time, err error) {
	from, _, err = moment.Parse(r.From, now)
	if err != nil {
		return 0, 0, errorf(CodeBadRequest, "From is %.60q: %w", r.From, err)
	}
	if r.To == "" {
		return from, 0, nil
	}
	_, to, err = moment.Parse(r.To, now)
	if err != nil {
		return 0, 0, errorf(CodeBadRequest, "To is %.60q: %w", r.To, err)
	}
	if to <= from {
		return 0, 0, errorf(CodeBadRequest, "To %q is not after From %q", r.To, r.From)
	}
	return from, to, nil
}
