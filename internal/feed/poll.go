package feed

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed/bars"
	"github.com/tickmux/tickmux/internal/venue/quota"
	"github.com/tickmux/tickmux/market"
)

const (
	pollGapMin  = 500 * time.Millisecond // from one reply to the next call
	pollTimeout = 15 * time.Second       // the wait for the budget included

	// The wait after a failed call doubles between these.
	retryMin     = time.Second
	pollRetryMax = time.Minute

	// reserveShare is the part of the day's quota, one in this many calls, that
	// polling leaves for history and the user's other programs.
	reserveShare = 5
)

// pollState is why calls are being made, or are not.
type pollState int

const (
	pollOff     pollState = iota // the socket works, the market is shut or a login is needed
	pollRunning                  // though perhaps waiting after a failure
	pollSpent                    // only the reserve is left
	pollSaving                   // only lingering symbols are in session, and the quota is short
)

// poller makes one REST call at a time: round and round the held symbols while
// the socket has failed, and to catch up on trades once it is back.
type poller struct {
	state  pollState
	call   *pollCall // nil between calls
	nextAt time.Time
	round  round
	err    error // of the last call
	retry  backoff

	// sampled is the symbols whose polls the builder takes for an unbroken feed.
	sampled map[market.Symbol]bool
}

type pollCall struct {
	batch  []*holding
	asked  bars.Instant
	cancel context.CancelFunc
	cut    bool // its answer is no longer wanted
}

// backoff spaces out REST calls that fail, whatever the reason.
type backoff struct {
	wait time.Duration
	at   time.Time // of the next try
}

func (b *backoff) fail(now time.Time, longest time.Duration) {
	b.wait = min(max(2*b.wait, retryMin), longest)
	b.at = now.Add(b.wait)
}

func (r *Market) tendPoller(ctx context.Context, now time.Time) {
	p := &r.poller
	var behind *holding
	if r.traits.ByTrade && r.socket.live() {
		behind = r.nextToCatchUp()
	}
	if behind == nil && (!r.socket.failed() || r.loginProblem() != "" || r.sessionEnd() == 0) {
		r.stopPoll()
		return
	}
	if p.state == pollOff {
		p.state = pollRunning
	}
	if p.call != nil || now.Before(p.nextAt) || behind == nil && now.Before(p.retry.at) {
		return
	}
	d := r.demand()
	_, p.state = r.pace(d)
	if p.state == pollSaving {
		p.err = nil // the status call tries REST instead
	}
	switch {
	case p.state != pollRunning || r.traits.Budget.Paused() > 0:
		r.stopSampling()
	case behind != nil:
		r.startPoll(ctx, []*holding{behind})
	default:
		if batch := r.nextBatch(d); batch != nil {
			r.startPoll(ctx, batch)
		}
	}
}

// pace returns the wait between polls, and whether a call can be spared. Lingering
// symbols get calls of their own only while the day's quota would last to the close
// at the fastest pace, so a client that comes back is polled no slower for them.
func (r *Market) pace(d demand) (time.Duration, pollState) {
	limits := r.traits.Budget.Limits()
	fastest := pollGapMin
	if limits.PerMinute > 0 {
		fastest = max(fastest, time.Minute/time.Duration(max(1, limits.PerMinute*2/3)))
	}
	lasting, spare := r.traits.Budget.Pace(d.until.Sub(r.instant.Wall), limits.PerDay/reserveShare)
	wait := max(fastest, lasting) + time.Millisecond // no window holds a call at both its ends
	switch {
	case !spare:
		return wait, pollSpent
	case len(d.active) == 0 && lasting > fastest:
		return wait, pollSaving
	}
	return wait, pollRunning
}

func (r *Market) startPoll(ctx context.Context, batch []*holding) {
	cursors := make([]Cursor, len(batch))
	for i, h := range batch {
		cursors[i].Symbol = h.symbol
		if r.traits.ByTrade {
			id, from := r.builder.Cursor(r.instant, h.symbol)
			cursors[i].TradeID = id
			cursors[i].Since = from - 1
		}
	}
	limited, cancel := context.WithTimeout(quota.ForPoll(ctx), pollTimeout)
	call := &pollCall{batch: batch, asked: r.instant, cancel: cancel}
	r.poller.call = call
	r.workers.Go(func() {
		defer cancel()
		var u Update
		err := r.venue.(Poller).Poll(limited, cursors, &u)
		r.mu.Lock()
		defer r.mu.Unlock()
		now := r.readClocks()
		wait, _ := r.pace(r.demand())
		r.poller.call = nil
		r.poller.nextAt = now.Add(wait)
		if !call.cut && ctx.Err() == nil {
			r.finishPoll(now, call, &u, err)
			r.publish()
		}
		signal(r.wake)
	})
}

func (r *Market) finishPoll(now time.Time, call *pollCall, u *Update, err error) {
	p, batch := &r.poller, call.batch
	p.err = nil
	if err == nil {
		p.retry = backoff{}
	}
	switch {
	case slices.ContainsFunc(batch, r.superseded):
		// The answer is from before the symbol's new start.
	case err == nil && r.traits.ByTrade:
		if h := r.held[batch[0].symbol]; h != nil {
			r.applyPage(h, u, call.asked)
		}
	case err == nil:
		for _, h := range batch {
			p.sampled[h.symbol] = true
		}
		r.apply(u, true)
	case errors.Is(err, ErrBadBatch) && batch[0].streamed:
		r.abandonCatchUp(batch[0]) // the socket knows the symbol, whatever REST says
	case errors.Is(err, ErrBadBatch) && len(batch) == 1:
		r.drop(Loss{Symbol: batch[0].symbol, Why: Refusal{Code: Unknown, Reason: err.Error()}})
	case errors.Is(err, ErrBadBatch):
		half := len(batch) / 2
		p.round.batches = slices.Insert(p.round.batches, 0, batch[:half:half], batch[half:])
	default:
		p.err = err
		p.retry.fail(now, pollRetryMax)
		if errors.Is(err, ErrToken) {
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
func (r *Market) superseded(h *holding) bool {
	current := r.held[h.symbol]
	return current != nil && (current != h || h.streamed && h.catchUp == nil)
}

// stopPoll ends polling, and gives up the call that is under way.
func (r *Market) stopPoll() {
	p := &r.poller
	if p.call != nil {
		p.call.cut = true
		p.call.cancel()
	}
	p.state = pollOff
	p.round = round{}
	p.err = nil
	p.retry = backoff{}
	r.stopSampling()
}

// stopSampling makes what trades before the next sample a gap, not a giant bar.
func (r *Market) stopSampling() {
	if len(r.poller.sampled) > 0 {
		clear(r.poller.sampled)
		r.builder.Down(r.instant)
	}
}
