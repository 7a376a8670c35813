package feed

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed/bars"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// recordingLag is far longer than an entry takes to reach the recording.
const recordingLag = time.Hour

// holding is a symbol from when it is wanted until it is released.
type holding struct {
	symbol   market.Symbol
	channels Channels
	schedule *calendar.Schedule
	since    market.Time
	dropped  bool         // the Sink was told that it cannot be served
	quote    market.Quote // as last published, without its Time

	lingering bool // as in Interest

	// Where bars are built by trade.
	published bars.TradeFilter
	followed  bool     // its trades have been coming, so a poll can carry on from them
	streamed  bool     // the present connection has delivered it
	catchUp   *catchUp // set from a reconnect until a poll has brought what was missed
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
func (r *Market) Lookup(ctx context.Context, symbol market.Symbol) (Instrument, error) {
	instrument, err := r.venue.Lookup(ctx, symbol)
	if err != nil {
		return Instrument{}, err
	}
	if err := r.heal(ctx, symbol); err != nil {
		return Instrument{}, err
	}
	past := r.recall(ctx, symbol)
	if err := ctx.Err(); err != nil {
		return Instrument{}, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sink != nil { // a release that is still pending publishes its last bars
		r.readClocks()
		r.applyWants()
		r.publish()
	}
	instrument.Ends = past.Ends
	if ends := r.latest.ends[symbol]; ends != nil {
		for tf, end := range ends {
			instrument.Ends[tf] = max(instrument.Ends[tf], end)
		}
	}
	delete(r.pasts, symbol)
	if past.Mark.Through != 0 || past.Ends != (series.Ends{}) {
		r.pasts[symbol] = &past
	}
	return instrument, nil
}

// recall reads where the recording left a symbol.
func (r *Market) recall(ctx context.Context, symbol market.Symbol) bars.Past {
	recording := r.opts.Recording
	if recording == nil {
		return bars.Past{}
	}
	mark, ends := recording.State(symbol)
	past, err := bars.Recall(r.traits.Calendar, mark, ends, func(tf market.Timeframe, after, until market.Time) iter.Seq2[series.Entry, error] {
		return recording.Read(ctx, symbol, tf, after, until)
	})
	if err != nil {
		// A failing disk must not keep a symbol from being served.
		r.log.Warn("cannot read the start of the open bars, so they will lack it", "symbol", symbol, "err", err)
		return bars.Past{Mark: mark, Ends: ends}
	}
	return past
}

// Want implements Source.
func (r *Market) Want(changes []Interest) {
	r.wantMu.Lock()
	defer r.wantMu.Unlock()
	r.wants = append(r.wants, changes...)
	signal(r.wake)
}

func (r *Market) applyWants() {
	r.wantMu.Lock()
	wants := r.wants
	r.wants = nil
	r.wantMu.Unlock()
	for _, want := range wants {
		switch h := r.held[want.Symbol]; {
		case h == nil && want.Channels != 0:
			r.hold(want)
		case h != nil && want.Channels == 0:
			r.release(h)
		case h != nil:
			h.channels = want.Channels
			h.lingering = want.Lingering
		}
	}
	if c := r.socket.conn; c != nil && len(wants) > 0 {
		signal(c.changed)
	}
}

func (r *Market) hold(want Interest) {
	h := r.subscribe(want)
	var past bars.Past
	if recalled := r.pasts[h.symbol]; recalled != nil {
		past = *recalled
		delete(r.pasts, h.symbol)
	}
	r.builder.Add(h.symbol, past)
}

// subscribe has the venue deliver a symbol.
func (r *Market) subscribe(want Interest) *holding {
	h := &holding{
		symbol: want.Symbol, channels: want.Channels, lingering: want.Lingering, since: r.builder.Clock(r.instant),
		schedule: r.traits.Calendar.For(want.Symbol), quote: market.Quote{Symbol: want.Symbol},
	}
	r.held[h.symbol] = h
	r.schedules[h.schedule]++
	r.socket.silence = 0 // this one may not be thin
	return h
}

func (r *Market) release(h *holding) {
	r.abandonCatchUp(h)
	r.builder.Release(r.instant, h.symbol)
	delete(r.held, h.symbol)
	if r.schedules[h.schedule]--; r.schedules[h.schedule] == 0 {
		delete(r.schedules, h.schedule)
	}
}

// drop tells the Sink of a loss. The hub answers by releasing what was lost.
func (r *Market) drop(loss Loss) {
	h := r.held[loss.Symbol]
	if h == nil || h.dropped {
		return
	}
	if loss.Channels == 0 {
		loss.Channels = Bars | Quotes | Ticks | Trades | Books
	}
	h.dropped = loss.Channels&Bars != 0
	r.sink.Drop(loss.Symbol, loss.Channels, loss.Why)
}

// sessionEnd returns the latest close among the held symbols that are in
// session now, or 0 if none is.
func (r *Market) sessionEnd() market.Time {
	var end market.Time
	for schedule := range r.schedules {
		if day := schedule.Day(r.instant.Wall); day.InSession(r.instant.Wall) {
			end = max(end, day.Close)
		}
	}
	return end
}
