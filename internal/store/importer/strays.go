package importer

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/market"
)

// A file alone cannot tell whether a stray's stamp is wild or the day has changed. The
// files on either side can, whenever they come. So each import judges the strays near
// its days again, and moves those that are on the wrong day.

// settleStrays judges the strays on and beside the given days.
func (j *job) settleStrays(ctx context.Context, given []market.Time) error {
	days := map[market.Time]bool{}
	for _, day := range given {
		near, err := j.daysNear(ctx, day)
		if err != nil {
			return err
		}
		for _, other := range near {
			days[other] = true
		}
	}
	for _, day := range slices.Sorted(maps.Keys(days)) {
		for _, p := range j.pieces[day] {
			if len(p.Strays) == 0 || p.runsBackward() {
				continue
			}
			h := &hostReview{job: j, day: day, host: p}
			if err := h.settle(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// hostReview judges one host's strays, and moves them.
type hostReview struct {
	*job
	day  market.Time
	host *piece

	others    []*piece             // those near it, in order of time
	knownDays map[market.Time]bool // those of the others and the host: a stray can move to no other
	found     map[int]row          // the strays that are away, by their Row
}

func (h *hostReview) settle(ctx context.Context) error {
	if err := h.findOthers(ctx); err != nil || len(h.others) == 0 {
		return err
	}
	if err := h.findStrays(ctx); err != nil {
		return err
	}
	moves, err := h.judge(ctx)
	if err != nil || len(moves) == 0 {
		return err
	}
	return h.move(ctx, moves)
}

// findStrays fetches those that are away. One may be gone, as when its day was replaced.
func (h *hostReview) findStrays(ctx context.Context) error {
	h.found = map[int]row{}
	taken := map[place]bool{}
	for _, s := range h.host.Strays {
		if !s.isAwayFrom(h.day) {
			continue
		}
		pieces, err := h.piecesOf(ctx, tickfile.DayOf(s.Time))
		if err != nil {
			return err
		}
		tiny := slices.DeleteFunc(slices.Clone(pieces), func(p *piece) bool { return p.Ticks > tickfile.StrayMax || len(p.Strays) > 0 })
		for r, err := range rowsOf(ctx, tiny...) {
			if err != nil {
				return err
			}
			if s.matches(r.tick) && !taken[r.place] {
				taken[r.place] = true
				h.found[s.Row] = row{place: r.place, tick: new(*r.tick)}
				break
			}
		}
	}
	return nil
}

// hostRows yields the host's ticks and strays as their file had them. Each has the host
// as its piece, and is numbered as the strays are.
func (h *hostReview) hostRows(ctx context.Context) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		own := runReader{batches: h.host.run}
		away := map[int]bool{}
		for _, s := range h.host.Strays {
			away[s.Row] = s.isAwayFrom(h.day)
		}
		for number := 1; ; number++ {
			at := place{piece: h.host, number: number}
			if away[number] {
				t := h.found[number].tick
				if t != nil && !yield(row{place: at, tick: t}, nil) {
					return
				}
				continue
			}
			t, err := own.next(ctx)
			if err != nil {
				yield(row{}, err)
				return
			}
			if t == nil || !yield(row{place: at, tick: t}, nil) {
				return
			}
		}
	}
}

// judge returns the times of the strays that belong to another day, by their Row.
func (h *hostReview) judge(ctx context.Context) (moves map[int]market.Time, err error) {
	moves = map[int]market.Time{}
	strays := h.host.Strays
	for v, err := range judged(h.amongOthers(ctx)) {
		if err != nil {
			return nil, err
		}
		if v.piece != h.host {
			continue
		}
		if v.number > strays[len(strays)-1].Row {
			break
		}
		i := slices.IndexFunc(strays, func(s stray) bool { return s.Row == v.number })
		day := tickfile.DayOf(v.after)
		if i < 0 || day == tickfile.DayOf(v.before) || !h.knownDays[day] {
			continue
		}
		allowed, err := h.mayMove(ctx, strays[i])
		if err != nil {
			return nil, err
		}
		if allowed {
			moves[v.number] = v.after
		}
	}
	return moves, nil
}

// mayMove reports whether a verdict is safe to act on. That one file goes on from another
// is only a guess: it may as well fill a hole in it. So a row leaves the day of its stamp
// only if it is alone there, and a day with one row is unlikely in this file.
func (h *hostReview) mayMove(ctx context.Context, s stray) (bool, error) {
	stamped := tickfile.DayOf(s.Stamp)
	if s.isAwayFrom(stamped) {
		return true, nil
	}
	if !h.host.Busy() && !h.hasUnbrokenCut(s.Symbol) {
		return false, nil
	}
	pieces, err := h.piecesOf(ctx, stamped)
	if err != nil {
		return false, err
	}
	own := h.found[s.Row].asWritten()
	isOwn := func(t *tick) bool { return t.asWritten() == own }
	for _, p := range pieces {
		if p.Ticks == 1 || !p.has(s.Symbol) {
			continue
		}
		if accompanied, err := p.hasTick(ctx, isOwn); accompanied || err != nil {
			return false, err
		}
	}
	return true, nil
}
