package hub

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

const (
	catchUpsAtOnce  = 8    // of one client; the others wait their turn
	catchUpsWaiting = 4096 // of one client; more are refused

	// heldMax bounds the entries that a catch-up keeps aside while it reads.
	// Past it they are let go, and read from the recording instead.
	heldMax = 16_384

	handOverMax = 16       // held entries that may be sent unpaced, with the live message
	chunkBytes  = 32 << 10 // sent at a time
)

// catchUp sends one Sub its past, at the pace that the client reads.
//
// The hub records an entry and routes it in one step. So once a catch-up has
// begun to hold new entries aside, a read of the past and what it holds leave
// nothing out between them, and the seam drops what is in both.
type catchUp struct {
	hub     *Hub
	client  *client
	id      int64
	tf      market.Timeframe
	history int
	session bool // only session bars are sent
	resume  func(market.Symbol) (market.Time, bool)
	seams   []*seam

	// Owned by run.
	chunk []byte
	short []market.Symbol

	// Guarded by Hub.mu.
	holding bool
	held    []heldEntry
}

type heldEntry struct {
	seam *seam
	series.Entry
}

// seam is where one series' past meets its present. The catch-up owns the times
// until it is done, and the hub after.
type seam struct {
	symbol     *symbol
	client     *client
	tf         market.Timeframe
	catchUp    *catchUp    // nil once it is done; guarded by Hub.mu
	sent       market.Time // the end of the last entry that the client has
	backfilled market.Time // the end of the last of the venue's candles among them
	brandNew   bool        // nothing was recorded of the series when it was asked for
	cancelled  atomic.Bool
}

// newCatchUp returns nil if r does not ask for the past.
func newCatchUp(h *Hub, c *client, r *wire.Sub, tf market.Timeframe) *catchUp {
	if r.History == 0 && r.After == nil {
		return nil
	}
	return &catchUp{hub: h, client: c, id: r.ID, tf: tf, history: r.History, session: r.Session, resume: ResumePoints(r.After)}
}

func (u *catchUp) add(s *symbol) *seam {
	j := &seam{symbol: s, client: u.client, tf: u.tf, catchUp: u, sent: s.ends[u.tf], brandNew: s.ends[u.tf] == 0}
	if after, ok := u.resume(s.name); ok {
		j.sent = after
	}
	u.seams = append(u.seams, j)
	return j
}

// bridge returns the gap, if any, between the last of the venue's candles and e,
// the first bar ever recorded. Any later hole has its gap in the series.
func (j *seam) bridge(e *series.Entry) *series.Entry {
	if !j.brandNew || j.backfilled == 0 || j.sent != j.backfilled || e.Start <= j.sent || e.IsGap() || e.Flags.Has(market.Backfill) {
		return nil
	}
	return new(series.OfGap(market.Gap{Symbol: e.Symbol, Timeframe: e.Timeframe, Start: j.sent, End: e.Start, Reason: market.GapUnsubscribed}))
}

// pass returns e as the client should get it, or nil if it has had it. A gap is
// cut short where candles stood in, since it would otherwise supersede them.
func (j *seam) pass(e *series.Entry) *series.Entry {
	if e.End <= j.sent {
		return nil
	}
	j.sent = e.End
	if e.Flags.Has(market.Backfill) {
		j.backfilled = e.End
	} else if e.IsGap() && e.Start < j.backfilled {
		rest := series.OfGap(market.Gap{Symbol: e.Symbol, Timeframe: e.Timeframe, Start: j.backfilled, End: e.End, Reason: e.Reason})
		return &rest
	}
	return e
}

// crossSeam deals with a new entry, whose frame is in the batch, for a hold that
// has a seam. It reports whether that has become a hold like any other.
func (h *Hub) crossSeam(j *seam, e *series.Entry, frame server.Run) bool {
	if u := j.catchUp; u != nil {
		u.holdAside(j, e)
		return false
	}
	gap := j.bridge(e)
	passed := j.pass(e)
	if own := cmp.Or(gap, passed); own != nil && own != e {
		h.give(j.client, h.batch.Grow(wire.AppendEntry(h.batch.Bytes, own)))
	}
	if passed != e {
		return false
	}
	if !j.symbol.notFor(e).has(j.client.seat) {
		h.give(j.client, frame)
	}
	j.symbol.holders[j.tf].add(j.client.seat)
	return true
}

// holdAside keeps a new entry for after the past. If there are too many, it
// lets them all go, and the catch-up reads them from the recording.
func (u *catchUp) holdAside(j *seam, e *series.Entry) {
	if len(u.held) >= heldMax {
		u.holding = false
		u.held = nil
	}
	if u.holding {
		u.held = append(u.held, heldEntry{seam: j, Entry: *e})
	}
}

func (u *catchUp) run() {
	ctx := u.client.conn.Context()
	select {
	case u.client.turns <- struct{}{}:
		defer func() { <-u.client.turns }()
	case <-ctx.Done():
		return
	}
	for {
		held, next := u.nextStep()
		switch next {
		case handedOver:
			return
		case readRecording:
			u.readPast()
		case sendHeld:
			for i := range held {
				u.send(held[i].seam, &held[i].Entry)
			}
		}
		if u.flush() != nil {
			return
		}
	}
}

// step is what a catch-up does next.
type step uint8

const (
	readRecording step = iota // some entries were not held aside
	sendHeld
	handedOver
)

// nextStep takes the entries held aside, and goes live if they are few and complete.
func (u *catchUp) nextStep() (held []heldEntry, next step) {
	u.hub.locked(func() {
		held = u.held
		switch {
		case !u.holding:
			next = readRecording
		case len(held) > handOverMax:
			next = sendHeld
		default:
			u.handOver(held)
			next = handedOver
		}
		u.held = nil
		u.holding = true
	})
	return held, next
}

// readPast sends each series what the recording has beyond its seam.
func (u *catchUp) readPast() {
	ctx := u.client.conn.Context()
	read := u.readOn
	if u.history > 0 {
		read = u.readHistory
	}
	for _, j := range u.seams {
		if j.cancelled.Load() {
			continue
		}
		short, err := read(j)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			u.hub.opts.Log.Warn("cannot read the past", "symbol", j.symbol.name, "err", err)
		}
		if short || err != nil {
			u.short = append(u.short, j.symbol.name)
		}
	}
	u.history = 0 // any later read carries on from the seams
}

func (u *catchUp) readHistory(j *seam) (short bool, err error) {
	want := series.Recent{Symbol: j.symbol.name, Timeframe: u.tf, Bars: u.history, SessionOnly: u.session}
	entries, short, err := j.symbol.venue.Past.Last(u.client.conn.Context(), want)
	if len(entries) > 0 {
		j.sent = 0
	}
	for i := range entries {
		if !u.send(j, &entries[i]) {
			break
		}
	}
	return short, err
}

// readOn sends what follows the seam. It is short if the recording begins after
// the client's last entry, as when retention has deleted what lay between.
func (u *catchUp) readOn(j *seam) (short bool, err error) {
	from := j.sent
	joined := from <= 0
	// Starting just before it finds the client's last entry too, which the seam drops.
	for e, err := range j.symbol.venue.Past.After(u.client.conn.Context(), j.symbol.name, u.tf, max(from-1, 0)) {
		if err != nil {
			return false, err
		}
		joined = joined || e.Start <= from
		if !u.send(j, &e) {
			return false, nil
		}
	}
	if joined || j.sent == from || j.backfilled != 0 {
		return false, nil
	}
	return u.beginsAfter(j, from)
}

// beginsAfter reports whether nothing is recorded of a series up to t.
func (u *catchUp) beginsAfter(j *seam, t market.Time) (bool, error) {
	for first, err := range j.symbol.venue.Past.After(u.client.conn.Context(), j.symbol.name, u.tf, 0) {
		return first.Start > t, err
	}
	return false, nil
}

// send reports whether the series is still wanted.
func (u *catchUp) send(j *seam, e *series.Entry) bool {
	u.encode(j, e)
	return (len(u.chunk) < chunkBytes || u.flush() == nil) && !j.cancelled.Load()
}

func (u *catchUp) encode(j *seam, e *series.Entry) {
	for _, next := range []*series.Entry{j.bridge(e), j.pass(e)} {
		if next != nil && !j.cancelled.Load() && (next.InSession() || !u.session) {
			u.chunk = wire.AppendPast(u.chunk, next, u.id)
		}
	}
}

func (u *catchUp) flush() error {
	chunk := u.chunk
	u.chunk = nil
	return u.client.conn.SendPaced(chunk)
}

// handOver sends the last of the past and makes the holds live, in one step of
// the hub's owner.
func (u *catchUp) handOver(held []heldEntry) {
	for i := range held {
		u.encode(held[i].seam, &held[i].Entry)
	}
	slices.Sort(u.short)
	live := wire.Frame(wire.Live{ID: u.id, Short: slices.Compact(u.short)})
	u.client.conn.SendFrames(append(u.chunk, live...), 1)
	u.client.catching--
	t := topic(u.tf)
	for _, j := range u.seams {
		// An earlier Sub may hold the series live already, and one hold is enough.
		if s := j.symbol; s.holders[t].has(u.client.seat) || s.liveSeam(u.client, t) != nil {
			s.seams = slices.DeleteFunc(s.seams, func(other *seam) bool { return other == j })
		}
		j.catchUp = nil
	}
}
