package feed

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed/bars"
	"github.com/tickmux/tickmux/internal/feed/route"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/feed/wake"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// recordingLag is far longer than an entry takes to reach the recording.
const recordingLag = time.Hour

// holding is a symbol from when it is wanted until it is released.
type holding struct {
	symbol    market.Symbol
	channels  Channels
	lingering bool // as in Interest
	schedule  *calendar.Schedule
	since     market.Time
	handle    bars.Handle
	probe     bool // it is streamed only to learn the venue's time, and makes no bars

	listings      []listing // by account
	route         route.Route
	displacedFrom *account // the last that failed it

	// What the Sink was told.
	quote   market.Quote // without its Time
	hasBook bool         // that is not stale
	dropped bool         // it cannot be served

	tradeFeed
}

// latest remembers where the series stand that were published lately, since the
// recording may not have them yet.
type latest struct {
	ends   map[market.Symbol]*series.Ends
	pruned market.Time
}

func (l *latest) note(entries []series.Entry) {
	for i := range entries {
		e := &entries[i]
		if e.End.Sub(l.pruned) > recordingLag {
			l.pruned = e.End
			for symbol, ends := range l.ends { // Go 1.26 cannot compile this for fuzzing as a maps.DeleteFunc
				if e.End.Sub(slices.Max(ends[:])) > recordingLag {
					delete(l.ends, symbol)
				}
			}
		}
		ends := l.ends[e.Symbol]
		if ends == nil {
			ends = new(series.Ends)
			l.ends[e.Symbol] = ends
		}
		ends[e.Timeframe] = e.End
	}
}

// Lookup implements Source.
func (m *Market) Lookup(ctx context.Context, symbol market.Symbol) (Instrument, error) {
	instrument, err := m.list(ctx, symbol)
	if err != nil {
		return Instrument{}, err
	}
	if err := m.heal(ctx, symbol); err != nil {
		return Instrument{}, err
	}
	past := m.recall(ctx, symbol)
	if err := ctx.Err(); err != nil {
		return Instrument{}, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.sink != nil { // a release that is still pending publishes its last bars
		m.readClocks()
		m.applyWants()
		m.publish()
	}
	instrument.Ends = past.Ends
	if ends := m.latest.ends[symbol]; ends != nil {
		for tf, end := range ends {
			instrument.Ends[tf] = max(instrument.Ends[tf], end)
		}
	}
	delete(m.pasts, symbol)
	if past.Mark.Through != 0 || past.Ends != (series.Ends{}) {
		m.pasts[symbol] = &past
	}
	return instrument, nil
}

// recall reads where the recording left a symbol.
func (m *Market) recall(ctx context.Context, symbol market.Symbol) bars.Past {
	recording := m.opts.Recording
	if recording == nil {
		return bars.Past{}
	}
	mark, ends := recording.State(symbol)
	past, err := bars.Recall(m.calendar, mark, ends, func(tf market.Timeframe, after, until market.Time) iter.Seq2[series.Entry, error] {
		return recording.Read(ctx, symbol, tf, after, until)
	})
	if err != nil && ctx.Err() == nil {
		// A failing disk must not keep a symbol from being served.
		m.log.Warn("cannot read the start of the open bars, so they will lack it", "symbol", symbol, "err", err)
		past = bars.Past{Mark: mark, Ends: ends}
	}
	past.Feeder = bars.Retired
	if i := slices.Index(m.info.Venues, recording.Feeder(symbol)); i >= 0 {
		past.Feeder = bars.Stream(i)
	}
	past.PowerCut = recording.PowerCut()
	return past
}

// Want implements Source.
func (m *Market) Want(changes []Interest) {
	m.wantMu.Lock()
	defer m.wantMu.Unlock()
	m.wants = append(m.wants, changes...)
	wake.Up(m.wake)
}

func (m *Market) applyWants() {
	m.wantMu.Lock()
	wants := m.wants
	m.wants = nil
	m.wantMu.Unlock()
	for _, want := range wants {
		switch h := m.held[want.Symbol]; {
		case h == nil && want.Channels != 0:
			m.hold(want)
		case h != nil && want.Channels == 0:
			m.release(h)
		case h != nil && h.probe:
			m.release(h)
			m.hold(want)
		case h != nil:
			m.change(h, want)
		}
	}
}

func (m *Market) hold(want Interest) {
	h := m.subscribe(want)
	var past bars.Past
	if recalled := m.pasts[h.symbol]; recalled != nil {
		past = *recalled
		delete(m.pasts, h.symbol)
	}
	h.handle = m.builder.Add(h.symbol, past)
}

// subscribe has the venues deliver a symbol, from the next routing on.
func (m *Market) subscribe(want Interest) *holding {
	if m.listings[want.Symbol] == nil {
		m.listings[want.Symbol] = slices.Repeat([]listing{{answered: true, channels: allChannels}}, len(m.accounts))
	}
	h := &holding{
		symbol: want.Symbol, channels: want.Channels, lingering: want.Lingering,
		schedule: m.calendar.For(want.Symbol), since: m.builder.Clock(m.instant),
		listings: m.listings[want.Symbol], route: route.Unrouted, quote: market.Quote{Symbol: want.Symbol},
	}
	m.held[h.symbol] = h
	m.sessions.add(h.schedule)
	m.heldChanged()
	return h
}

func (m *Market) change(h *holding, want Interest) {
	h.channels = want.Channels
	h.lingering = want.Lingering
	h.hasBook = h.hasBook && want.Channels&Books != 0
	m.routing.stale = true
	for _, a := range m.accounts {
		a.subscriptionsChanged()
	}
}

func (m *Market) release(h *holding) {
	m.intake.abandonCatchUp(h)
	m.builder.Release(m.instant, h.symbol)
	for _, a := range m.accounts {
		a.unsubscribe(h)
		a.stopPolling(h)
	}
	delete(m.held, h.symbol)
	m.sessions.remove(h.schedule)
	m.heldChanged()
}

func (m *Market) heldChanged() {
	m.routing.holdings = nil
	m.routing.stale = true
	wake.Up(m.wake)
}

// drop tells the Sink of a loss. The hub answers by releasing what was lost.
func (m *Market) drop(h *holding, loss Loss) {
	if !h.dropped {
		channels := cmp.Or(loss.Channels, allChannels)
		h.dropped = channels&Bars != 0
		m.sink.Drop(h.symbol, channels, loss.Why)
	}
}
