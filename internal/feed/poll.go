package feed

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/bars"
)

const (
	pollGapMin  = 500 * time.Millisecond // from one reply to the next call
	pollTimeout = 15 * time.Second       // the wait for the budget included

	// reserveShare is the part of the day's quota, one in this many calls, that
	// polling leaves for history and the user's other programs.
	reserveShare = 5
)

// poller makes one REST call at a time: round and round the held symbols while
// the socket has failed, and to catch up on trades once it is back.
type poller struct {
	call     *pollCall // nil between calls
	nextAt   time.Time
	round    [][]*holding // the batches still to ask for
	sampling bool         // the builder takes the polls for an unbroken feed
	spent    bool         // only the reserve is left
	err      error        // of the last call
}

type pollCall struct {
	batch  []*holding
	asked  bars.Instant
	cancel context.CancelFunc
	cut    bool // its answer is no longer wanted
}

func (r *Runner) tendPoller(ctx context.Context, now time.Time) {
	p := &r.poller
	var behind *holding
	if r.traits.ByTrade && r.socket.live() {
		behind = r.nextToCatchUp()
	}
	if behind == nil && (!r.socket.failed() || r.loginProblem() != "" || r.sessionEnd() == 0) {
		r.stopPoll()
		return
	}
	if p.call != nil || now.Before(p.nextAt) {
		return
	}
	_, spare := r.pace()
	switch p.spent = !spare; {
	case p.spent || r.traits.Budget.Paused() > 0:
		r.stopSampling()
	case behind != nil:
		r.startPoll(ctx, []*holding{behind})
	default:
		if batch := r.nextBatch(); batch != nil {
			r.startPoll(ctx, batch)
		}
	}
}

// pace returns the wait between polls, or false if no call can be spared.
func (r *Runner) pace() (time.Duration, bool) {
	limits := r.traits.Budget.Limits()
	wait, spare := r.traits.Budget.Pace(r.sessionEnd().Sub(r.instant.Wall), limits.PerDay/reserveShare)
	if limits.PerMinute > 0 {
		wait = max(wait, time.Minute/time.Duration(max(1, limits.PerMinute*2/3)))
	}
	return max(wait, pollGapMin) + time.Millisecond, spare // no window holds a call at both its ends
}

// nextBatch returns the next symbols to poll, or nil if there are none.
func (r *Runner) nextBatch() []*holding {
	p := &r.poller
	unwanted := func(h *holding) bool {
		return r.held[h.symbol] != h || h.dropped || !h.schedule.InSession(r.instant.Wall)
	}
	for len(p.round) > 0 {
		batch := slices.DeleteFunc(p.round[0], unwanted)
		if p.round = p.round[1:]; len(batch) > 0 {
			return batch
		}
	}
	var all []*holding
	for _, h := range r.held {
		if !unwanted(h) {
			all = append(all, h)
		}
	}
	if len(all) == 0 {
		return nil
	}
	slices.SortFunc(all, func(a, b *holding) int { return cmp.Compare(a.symbol, b.symbol) })
	p.round = slices.Collect(slices.Chunk(all, r.traits.PollBatch))
	return r.nextBatch()
}

func (r *Runner) startPoll(ctx context.Context, batch []*holding) {
	cursors := make([]Cursor, len(batch))
	for i, h := range batch {
		cursors[i].Symbol = h.symbol
		if r.traits.ByTrade {
			id, from := r.builder.Cursor(r.instant, h.symbol)
			cursors[i].TradeID, cursors[i].Since = id, from-1
		}
	}
	limited, cancel := context.WithTimeout(ctx, pollTimeout)
	call := &pollCall{batch: batch, asked: r.instant, cancel: cancel}
	r.poller.call = call
	r.workers.Go(func() {
		defer cancel()
		var u Update
		err := r.venue.Poll(limited, cursors, &u)
		r.mu.Lock()
		defer r.mu.Unlock()
		now := r.readClocks()
		wait, _ := r.pace()
		r.poller.call, r.poller.nextAt = nil, now.Add(wait)
		if !call.cut && ctx.Err() == nil {
			r.finishPoll(call, &u, err)
			r.publish()
		}
		signal(r.wake)
	})
}

func (r *Runner) finishPoll(call *pollCall, u *Update, err error) {
	p, batch := &r.poller, call.batch
	p.err = nil
	switch {
	case slices.ContainsFunc(batch, r.superseded):
		// The answer is from before the symbol's new start.
	case err == nil && r.traits.ByTrade:
		if h := r.held[batch[0].symbol]; h != nil {
			r.applyPage(h, u, call.asked)
		}
	case err == nil:
		p.sampling = true
		r.apply(u, true)
	case errors.Is(err, ErrBadBatch) && batch[0].streamed:
		r.abandonCatchUp(batch[0]) // the socket knows the symbol, whatever REST says
	case errors.Is(err, ErrBadBatch) && len(batch) == 1:
		r.drop(Loss{Symbol: batch[0].symbol, Why: Refusal{Unknown, err.Error()}})
	case errors.Is(err, ErrBadBatch):
		half := len(batch) / 2
		p.round = slices.Insert(p.round, 0, batch[:half:half], batch[half:])
	default:
		if p.err = err; errors.Is(err, ErrToken) {
			r.login.denied = err
		}
		r.stopSampling()
		for _, h := range batch {
			r.abandonCatchUp(h)
		}
	}
}

// superseded reports whether a polled symbol has since been wanted anew, or has
// gone over to the stream.
func (r *Runner) superseded(h *holding) bool {
	current := r.held[h.symbol]
	return current != nil && (current != h || h.streamed && h.catchUp == nil)
}

// stopPoll ends polling, and gives up the call that is under way.
func (r *Runner) stopPoll() {
	p := &r.poller
	if p.call != nil {
		p.call.cut = true
		p.call.cancel()
	}
	p.round, p.err, p.spent = nil, nil, false
	r.stopSampling()
}

// stopSampling makes what trades before the next sample a gap, not a giant bar.
func (r *Runner) stopSampling() {
	if r.poller.sampling {
		r.poller.sampling = false
		r.builder.Down(r.instant)
	}
}

// pollDetail says how polling is going, in words that change only when that does.
func (r *Runner) pollDetail() string {
	switch {
	case r.sessionEnd() == 0:
		return "the market is shut, so nothing is polled"
	case r.poller.spent:
		return "no data: the day's REST quota is down to its reserve"
	case r.traits.Budget.Paused() > time.Hour:
		return "no data: REST is paused for hours, lest the account be blocked, so check the plan and what else uses it"
	case r.traits.Budget.Paused() > 0:
		return "no data: REST is paused after a rate-limit reply, so check what else uses this account"
	case r.poller.err != nil:
		return "no data: REST fails too (" + r.poller.err.Error() + ")"
	}
	return "polling REST"
}
