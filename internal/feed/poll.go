package feed

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed/bars"
	"github.com/tickmux/tickmux/internal/feed/wake"
	"github.com/tickmux/tickmux/internal/venue/quota"
	"github.com/tickmux/tickmux/market"
)

const (
	pollGapMin  = 500 * time.Millisecond // from one reply to the next call
	pollTimeout = 15 * time.Second       // the wait for the budget included

	// reserveShare is the part of the day's quota, one in this many calls, that
	// polling leaves for history and the user's other programs.
	reserveShare = 5
)

// pollState is why calls are being made, or are not.
type pollState int

const (
	pollOff     pollState = iota // it has no symbol in session, or a login is needed
	pollRunning                  // though perhaps waiting after a failure
	pollSpent                    // only the reserve is left
	pollSaving                   // only lingering symbols are in session, and the quota is short
)

// poller makes one REST call at a time: round and round the symbols whose feeder
// has failed, and to catch up on trades once the socket is back.
type poller struct {
	symbols  map[market.Symbol]*holding
	sessions sessions // of the symbols

	state  pollState
	call   *pollCall // nil between calls
	nextAt time.Time
	round  round
	err    error // of the last call
	retry  retry

	// sampled is the symbols whose polls the builder takes for an unbroken feed.
	sampled map[*holding]bool
}

type pollCall struct {
	batch  []*holding
	asked  bars.Instant
	cancel context.CancelFunc
	cut    bool // its answer is no longer wanted
}

// canPoll reports whether a poll could be made now, with a hope of an answer.
func (a *account) canPoll(now time.Time) bool {
	_, polls := a.venue.(Poller)
	if !polls || a.restProblem() != "" || now.Before(a.poller.retry.at) || a.traits.Budget.Paused() > 0 {
		return false
	}
	perDay := a.traits.Budget.Limits().PerDay
	return perDay == 0 || a.traits.Budget.Left().PerDay > perDay/reserveShare
}

func (a *account) startPolling(h *holding) {
	a.poller.symbols[h.symbol] = h
	a.poller.sessions.add(h.schedule)
	wake.Up(a.market.wake)
}

func (a *account) stopPolling(h *holding) {
	if a.poller.symbols[h.symbol] == h {
		delete(a.poller.symbols, h.symbol)
		a.poller.sessions.remove(h.schedule)
		a.giveWay(h)
	}
}

func (a *account) tendPoller(ctx context.Context, now time.Time) {
	p := &a.poller
	venue, polls := a.venue.(Poller)
	behind := a.market.intake.nextToCatchUp(a)
	switch {
	case polls && behind != nil:
	case polls && len(p.symbols) == 0 && now.Before(p.retry.at.Add(pollLadder.MaxInterval)):
		a.pausePolls() // its symbols may come back, if the account that took them fails too
		return
	case !polls || a.restProblem() != "" || !p.sessions.anyOpen(a.market.instant.Wall):
		a.endPolls()
		return
	}
	if p.state == pollOff {
		p.state = pollRunning
	}
	if p.call != nil || now.Before(p.nextAt) || behind == nil && now.Before(p.retry.at) {
		return
	}
	d := a.demand()
	_, p.state = a.pace(d)
	if p.state == pollSaving {
		p.err = nil // the status call tries REST instead
	}
	switch {
	case p.state != pollRunning || a.traits.Budget.Paused() > 0:
		a.stopSampling()
	case behind != nil:
		a.startPoll(ctx, venue, []*holding{behind})
	default:
		if batch := a.nextBatch(d); batch != nil {
			a.startPoll(ctx, venue, batch)
		}
	}
}

// pace returns the wait between polls, and whether a call can be spared. Lingering
// symbols get calls of their own only while the day's quota would last to the close
// at the fastest pace, so a client that comes back is polled no slower for them.
func (a *account) pace(d demand) (time.Duration, pollState) {
	limits := a.traits.Budget.Limits()
	fastest := pollGapMin
	if limits.PerMinute > 0 {
		fastest = max(fastest, time.Minute/time.Duration(max(1, limits.PerMinute*2/3)))
	}
	lasting, spare := a.traits.Budget.Pace(d.until.Sub(a.market.instant.Wall), limits.PerDay/reserveShare)
	wait := max(fastest, lasting) + time.Millisecond // no window holds a call at both its ends
	switch {
	case !spare:
		return wait, pollSpent
	case len(d.active) == 0 && lasting > fastest:
		return wait, pollSaving
	}
	return wait, pollRunning
}

func (a *account) startPoll(ctx context.Context, venue Poller, batch []*holding) {
	m := a.market
	cursors := make([]Cursor, len(batch))
	for i, h := range batch {
		cursors[i] = m.intake.cursor(h)
	}
	limited, cancel := context.WithTimeout(quota.ForPoll(ctx), pollTimeout)
	call := &pollCall{batch: batch, asked: m.instant, cancel: cancel}
	a.poller.call = call
	m.workers.Go(func() {
		defer cancel()
		var u Update
		err := venue.Poll(limited, cursors, &u)
		m.mu.Lock()
		defer m.mu.Unlock()
		now := m.readClocks()
		wait, _ := a.pace(a.demand())
		a.poller.call = nil
		a.poller.nextAt = now.Add(wait)
		if !call.cut && ctx.Err() == nil {
			a.finishPoll(now, call, &u, err)
			m.publish()
		}
		wake.Up(m.wake)
	})
}

func (a *account) finishPoll(now time.Time, call *pollCall, u *Update, err error) {
	m, p, batch := a.market, &a.poller, call.batch
	p.err = nil
	if err == nil {
		p.retry = retry{}
		a.countTicks(u)
	}
	switch {
	case slices.ContainsFunc(batch, m.superseded):
		// The answer is from before the symbol's new start.
	case err == nil:
		m.intake.polled(a, call, u)
	case errors.Is(err, ErrBadBatch) && batch[0].isStreamed():
		m.intake.abandonCatchUp(batch[0]) // the socket knows the symbol, whatever REST says
	case errors.Is(err, ErrBadBatch) && len(batch) == 1:
		m.refused(a, Loss{Symbol: batch[0].symbol, Why: Refusal{Code: Unknown, Reason: err.Error()}})
	case errors.Is(err, ErrBadBatch):
		half := len(batch) / 2
		p.round.batches = slices.Insert(p.round.batches, 0, batch[:half:half], batch[half:])
	default:
		p.err = err
		p.retry.fail(now, pollLadder, m.opts.Jitter)
		if errors.Is(err, ErrToken) {
			a.login.denied = err
		}
		a.stopSampling()
		for _, h := range batch {
			m.intake.abandonCatchUp(h)
		}
	}
}

// superseded reports whether a polled symbol has since been wanted anew, or has
// gone over to the stream.
func (m *Market) superseded(h *holding) bool {
	current := m.held[h.symbol]
	return current != nil && (current != h || h.trades == streamedTrades)
}

// endPolls ends polling, and forgets how it has fared.
func (a *account) endPolls() {
	a.pausePolls()
	a.poller.err = nil
	a.poller.retry = retry{}
}

// pausePolls gives up the round and the call that are under way.
func (a *account) pausePolls() {
	p := &a.poller
	if p.call != nil {
		p.call.cut = true
		p.call.cancel()
	}
	p.state = pollOff
	p.round = round{}
	a.stopSampling()
}

// stopSampling makes what trades before the next sample a gap, not a giant bar.
func (a *account) stopSampling() {
	if len(a.poller.sampled) > 0 {
		a.market.lose(slices.SortedFunc(maps.Keys(a.poller.sampled), bySymbol)...)
		clear(a.poller.sampled)
	}
}
