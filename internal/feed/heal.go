package feed

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed/bars"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

const (
	// aheadSlack is how far a recording may reach past the local clock unquestioned.
	aheadSlack = 10 * time.Second

	// The venue's time is looked for this often, for this long. After sureWait,
	// the stamp of a snapshot has to do.
	probeEvery = 50 * time.Millisecond
	probeMax   = muteAfter
	sureWait   = 5 * time.Second
)

// healer clears the recording of bars in the future, which would shut out every
// real one until then.
type healer struct {
	turn   chan struct{} // one look-up at a time has it
	probed bool          // the venue has been asked for its time, and has answered
}

// heal sets aside what is recorded in the future, if the symbol has any. Only the
// venue can say whether the recording or the local clock is wrong.
func (r *Market) heal(ctx context.Context, symbol market.Symbol) error {
	if r.opts.Recording == nil || r.recordedUntil(symbol) <= market.TimeOf(r.opts.Now().Add(aheadSlack)) {
		return nil
	}
	select {
	case r.healer.turn <- struct{}{}:
		defer func() { <-r.healer.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if !r.healer.probed {
		r.healer.probed = r.probe(ctx, symbol)
	}
	until := r.recordedUntil(symbol)
	if !r.healer.probed {
		return &Refusal{Code: Unavailable, Reason: fmt.Sprintf(
			"its recording reaches to %s, later than this machine's clock, and the venue has yet to say which is wrong", until)}
	}

	r.mu.Lock()
	r.readClocks()
	future, known := r.builder.Future(r.instant)
	r.mu.Unlock()
	if !known || until <= future {
		return nil
	}
	if err := r.opts.Recording.SetAsideAfter(ctx, future); err != nil {
		return fmt.Errorf("setting aside the bars that are recorded in the future: %w", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.pasts, func(_ market.Symbol, p *bars.Past) bool { return slices.Max(p.Ends[:]) > future })
	r.latest.forgetAfter(future)
	return nil
}

func (r *Market) recordedUntil(symbol market.Symbol) market.Time {
	_, ends := r.opts.Recording.State(symbol)
	return slices.Max(ends[:])
}

func (l *latest) forgetAfter(t market.Time) {
	l.pruned = min(l.pruned, t)
	for symbol, ends := range l.ends {
		if slices.Max(ends[:]) > t {
			l.ends[symbol] = new(series.Ends)
		}
	}
}

// probe streams a symbol, making no bars of it, until the venue's time is known.
// It reports whether that came about.
func (r *Market) probe(ctx context.Context, symbol market.Symbol) (answered bool) {
	var own *holding
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if own != nil && r.held[symbol] == own {
			r.release(own)
			r.heldChanged()
		}
	}()
	for waited := time.Duration(0); waited < probeMax; waited += probeEvery {
		r.mu.Lock()
		r.readClocks()
		_, answered = r.builder.Future(r.instant)
		done := r.builder.ClockIsSure() || answered && waited >= sureWait
		if !done && r.held[symbol] == nil {
			own = r.subscribe(Interest{Symbol: symbol, Channels: Bars | Quotes | Ticks})
			r.heldChanged()
		}
		r.mu.Unlock()
		if done {
			return true
		}
		select {
		case <-time.After(probeEvery):
		case <-ctx.Done():
			return false
		}
	}
	return answered
}

// heldChanged has the socket dialled, or its subscriptions brought up to date.
func (r *Market) heldChanged() {
	if c := r.socket.conn; c != nil {
		signal(c.changed)
	}
	signal(r.wake)
}
