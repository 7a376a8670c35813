package hub

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

const (
	catchUpsAtOnce  = 8    // of one client; the others wait their turn
	catchUpsWaiting = 4096 // of one client; more are refused
	historiesAtOnce = 16   // symbols of one catch-up

	// entriesInMemory bounds the past that one client's catch-ups have read and
	// not yet sent. Putting series in order needs some of each at once.
	entriesInMemory = wire.MaxOrderedHistory
	pageMax         = 2000 // entries of one series that are read at a time

	// heldMax bounds the entries that a catch-up keeps aside while it reads.
	// Past it they are let go, and read from the recording instead.
	heldMax = 16_384

	handOverMax = 16       // held entries that may be sent unpaced, with the live message
	chunkBytes  = 32 << 10 // sent at a time

	failureChars = 300 // of each reason in the live message, so that thousands fit in a frame
)

// catchUp sends one Sub its past, at the pace that the client reads.
//
// The hub records an entry and routes it in one step. So once a catch-up has
// begun to hold new entries aside, a read of the past and what it holds leave
// nothing out between them, and the seam drops what is in both. It goes in
// rounds, each of which sends all that there was when it began.
type catchUp struct {
	hub         *Hub
	client      *client
	owner       *subscription
	id          int64
	history     int
	sessionOnly bool
	resume      resumePoints

	// Owned by run.
	tracks  []*track
	page    int
	markers *pastMarkers // nil unless this Sub began its subscription's markers
	rolls   pastRolls
	chunk   []byte

	// Guarded by Hub.mu.
	holding bool
	held    []heldEntry
}

type heldEntry struct {
	track *track
	series.Entry
}

// add returns the seam of one more series.
func (u *catchUp) add(s *symbol, tf market.Timeframe) *seam {
	t := &track{catchUp: u, past: s.past()}
	t.after, t.resumes = u.resume.of(s.name)
	t.seam = &seam{symbol: s, client: u.client, tf: tf, track: t, sent: s.ends[tf], unrecorded: s.ends[tf] == 0}
	if t.resumes {
		t.sent = t.after
	}
	if s.roller != nil {
		t.series = s.roller.series
		u.rolls.include(s.roller, s.roller.present.To)
	}
	u.tracks = append(u.tracks, t)
	return t.seam
}

// holdAside keeps a new entry for after the past. If there are too many, it
// lets them all go, and the catch-up reads them from the recording.
func (u *catchUp) holdAside(t *track, e *series.Entry) {
	if len(u.held) >= heldMax {
		u.holding = false
		u.held = nil
	}
	if u.holding {
		u.held = append(u.held, heldEntry{track: t, Entry: *e})
	}
}

// run returns once the Sub is live, or the connection has ended.
func (u *catchUp) run() {
	ctx := u.client.conn.Context()
	u.page = min(entriesInMemory/max(len(u.tracks), 1), pageMax)
	memory := u.memory()
	if u.client.reading.Acquire(ctx, memory) != nil {
		return
	}
	defer u.client.reading.Release(memory)
	defer u.logFailures()

	if u.markers != nil {
		u.markers.awaitProgress(ctx)
	}
	u.hub.locked(func() { u.holding = true })
	if u.history > 0 {
		u.readHistory(ctx)
	}
	for _, t := range u.tracks {
		if t.symbol.roller != nil {
			u.rolls.include(t.symbol.roller, t.begins())
		}
	}
	for ctx.Err() == nil {
		limit, live := u.beginRound()
		if live {
			return
		}
		if u.markers != nil {
			u.markers.readAbsences(ctx)
		}
		u.send(ctx, u.tracks, limit)
	}
}

// logFailures writes one line, since a venue that is down fails every series alike.
func (u *catchUp) logFailures() {
	failed := slices.DeleteFunc(slices.Clone(u.tracks), func(t *track) bool { return t.failure == nil })
	if len(failed) > 0 {
		u.hub.opts.Log.Warn("cannot read the past", "series", len(failed), "first", failed[0].symbol.name, "err", failed[0].failure)
	}
}

// memory returns how many entries the catch-up counts as having read ahead.
func (u *catchUp) memory() int64 {
	entries := 0
	for _, t := range u.tracks {
		if t.resumes {
			entries += max(u.page, u.history)
		} else {
			entries += u.history
		}
	}
	return int64(min(max(entries, entriesInMemory/catchUpsAtOnce), entriesInMemory))
}

// readHistory reads every track's history. If that is too much for memory, it
// sends all but the last part, so that each part is in order only within itself.
func (u *catchUp) readHistory(ctx context.Context) {
	var part []*track
	for next := range slices.Chunk(u.tracks, entriesInMemory/u.history) {
		u.send(ctx, part, never)
		part = next
		var reads errgroup.Group
		reads.SetLimit(historiesAtOnce)
		for tracks := range bySymbol(part) {
			reads.Go(func() error { return u.readHistoryOf(ctx, tracks) })
		}
		_ = reads.Wait() // run looks at ctx
	}
}

// readHistoryOf reads one symbol's timeframes in turn, so that one fetch of candles can serve them all.
func (u *catchUp) readHistoryOf(ctx context.Context, tracks []*track) error {
	want := series.Recent{Bars: u.history, SessionOnly: u.sessionOnly}
	for _, t := range tracks {
		want.Also = append(want.Also, t.tf)
	}
	for _, t := range tracks {
		if !t.cancelled.Load() && ctx.Err() == nil {
			t.readHistory(ctx, want)
		}
	}
	return ctx.Err()
}

// bySymbol yields each run of tracks that share a symbol.
func bySymbol(tracks []*track) iter.Seq[[]*track] {
	return func(yield func([]*track) bool) {
		for rest := tracks; len(rest) > 0; {
			n := 1
			for n < len(rest) && rest[n].symbol == rest[0].symbol {
				n++
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

// beginRound takes the entries that were held aside, and goes live if they are
// few and all that is left. Otherwise it returns the latest end that the round
// sends: the recording may grow past it, but only for tracks that are read late.
func (u *catchUp) beginRound() (limit market.Time, live bool) {
	u.hub.locked(func() {
		u.rolls.collect()
		live = u.holding && len(u.held) <= handOverMax && !slices.ContainsFunc(u.tracks, func(t *track) bool { return !t.done() })
		if u.markers != nil {
			limit = u.markers.beginRound()
			live = live && limit <= u.markers.through
		}
		if live {
			u.handOver()
			return
		}
		for _, e := range u.held {
			e.track.held = append(e.track.held, e.Entry)
		}
		for _, t := range u.tracks {
			if !u.holding && t.recording == allRead {
				t.recording = partlyRead
				t.held = nil
			}
			limit = max(limit, t.symbol.ends[t.tf], lastEnd(t.ahead), lastEnd(t.held))
		}
		u.held = nil
		u.holding = true
	})
	return limit, live
}

func lastEnd(entries []series.Entry) market.Time {
	if len(entries) == 0 {
		return 0
	}
	return entries[len(entries)-1].End
}

// send sends what the tracks have through limit, with the markers that belong among it.
func (u *catchUp) send(ctx context.Context, tracks []*track, limit market.Time) {
	for t, e := range merged(ctx, tracks, limit) {
		u.chunk = u.rolls.appendThrough(u.chunk, e.End-1, u.id)
		if u.markers != nil && e.End > t.sent {
			u.markers.sendBefore(ctx, e)
		}
		u.encode(t, e)
		u.flushIfLarge()
		if ctx.Err() != nil {
			return
		}
	}
	u.chunk = u.rolls.appendThrough(u.chunk, limit, u.id)
	if u.markers != nil && len(tracks) > 0 {
		u.markers.sendThrough(ctx, limit)
	}
	u.flush()
}

func (u *catchUp) encode(t *track, e *series.Entry) {
	bridge := t.bridge(e)
	passed := t.pass(e)
	for _, next := range []*series.Entry{bridge, passed} {
		if next != nil && !t.cancelled.Load() && (next.InSession() || !u.sessionOnly) {
			u.chunk = wire.AppendPast(u.chunk, next, u.id)
		}
	}
}

func (u *catchUp) flushIfLarge() {
	if len(u.chunk) >= chunkBytes {
		u.flush()
	}
}

func (u *catchUp) flush() {
	_ = u.client.conn.SendPaced(u.chunk) // it fails only once the connection's context has ended
	u.chunk = nil
}

// handOver sends the last of the past and makes the holds live, in one step of
// the hub's owner.
func (u *catchUp) handOver() {
	for i := range u.held {
		u.chunk = u.rolls.appendThrough(u.chunk, u.held[i].End-1, u.id)
		u.encode(u.held[i].track, &u.held[i].Entry)
	}
	u.chunk = u.rolls.appendThrough(u.chunk, never, u.id)
	var short []market.Symbol
	failed := map[market.Symbol]string{}
	for _, t := range u.tracks {
		if t.failure != nil {
			failed[t.symbol.name] = fmt.Sprintf("%.*s", failureChars, t.failure)
		}
		if t.short {
			short = append(short, t.symbol.name)
		}
		t.goLive()
	}
	slices.Sort(short)
	live := wire.Frame(wire.Live{ID: u.id, Short: slices.Compact(short), Failed: failed})
	u.client.conn.SendFrames(append(u.chunk, live...), 1)
	u.client.catching--
	if u.markers != nil {
		u.markers.handOver()
	}
}
