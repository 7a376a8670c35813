package feed

import (
	"cmp"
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
	turn   chan struct{} // one look-up at a time has it, to set bars aside
	probed bool          // the venue has been asked for its time, and has answered; guarded by Market.mu
}

// heal sets aside what is recorded in the future, if the symbol has any. Only the
// venue can say whether the recording or the local clock is wrong.
func (m *Market) heal(ctx context.Context, symbol market.Symbol) error {
	if m.opts.Recording == nil || m.recordedUntil(symbol) <= market.TimeOf(m.wallAt(time.Now()).Add(aheadSlack)) {
		return nil
	}
	if !m.probe(ctx, symbol) {
		return cmp.Or[error](ctx.Err(), &Refusal{Code: Unavailable, Reason: fmt.Sprintf(
			"its recording reaches to %s, later than this machine's clock, and the venue has yet to say which is wrong", m.recordedUntil(symbol))})
	}
	select {
	case m.healer.turn <- struct{}{}:
		defer func() { <-m.healer.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}

	m.mu.Lock()
	m.readClocks()
	future, known := m.builder.Future(m.instant)
	m.mu.Unlock()
	if !known || m.recordedUntil(symbol) <= future {
		return nil
	}
	if err := m.opts.Recording.SetAsideAfter(ctx, future); err != nil {
		return fmt.Errorf("setting aside the bars that are recorded in the future: %w", err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.pasts, func(_ market.Symbol, p *bars.Past) bool { return slices.Max(p.Ends[:]) > future })
	m.latest.forgetAfter(future)
	return nil
}

func (m *Market) recordedUntil(symbol market.Symbol) market.Time {
	_, ends := m.opts.Recording.State(symbol)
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
// It reports whether that came about. Every look-up streams its own symbol, since
// the one that came first may be silent.
func (m *Market) probe(ctx context.Context, symbol market.Symbol) bool {
	var own *holding
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if own != nil && m.held[symbol] == own {
			m.release(own)
		}
	}()
	for waited := time.Duration(0); waited < probeMax; waited += probeEvery {
		m.mu.Lock()
		m.readClocks()
		_, answered := m.builder.Future(m.instant)
		done := m.healer.probed || m.builder.ClockIsSure() || answered && waited >= sureWait
		m.healer.probed = done
		if !done && m.held[symbol] == nil {
			own = m.subscribe(Interest{Symbol: symbol, Channels: Bars | Quotes | Ticks})
			own.probe = true
		}
		m.mu.Unlock()
		if done {
			return true
		}
		select {
		case <-time.After(probeEvery):
		case <-ctx.Done():
			return false
		}
	}
	return false
}
