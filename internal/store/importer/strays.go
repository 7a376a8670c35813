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
			h := &hearing{job: j, day: day, host: p}
			if err := h.hold(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// daysNear returns a day, and as many on each side as hold a stamp's neighbours. It
// reads their pieces.
func (j *job) daysNear(ctx context.Context, day market.Time) ([]market.Time, error) {
	all := distinct(slices.AppendSeq(j.tx.TickDays(), maps.Keys(j.pieces)))
	near := []market.Time{day}
	for _, toward := range []direction{backward, forward} {
		ticks := 0
		for other := range beyond(day, toward, all) {
			pieces, err := j.piecesOf(ctx, other)
			if err != nil {
				return nil, err
			}
			for _, p := range pieces {
				ticks += p.Ticks
			}
			near = append(near, other)
			if ticks >= tickfile.Neighbours {
				break
			}
		}
	}
	return near, nil
}

// hearing judges one host's strays.
type hearing struct {
	*job
	day  market.Time
	host *piece

	others  []*piece             // those near it, in order of time
	vouched map[market.Time]bool // the days that those or the host are of
	found   map[int]row          // the strays that are away, by their Row
}

func (h *hearing) hold(ctx context.Context) error {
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

func (h *hearing) findOthers(ctx context.Context) error {
	near, err := h.daysNear(ctx, h.day)
	h.vouched = map[market.Time]bool{h.day: true}
	for _, day := range near {
		for _, p := range h.pieces[day] {
			if p != h.host && !p.runsBackward() {
				h.others = append(h.others, p)
				h.vouched[day] = true
			}
		}
	}
	h.others = inOrderOfTime(h.others)
	return err
}

// findStrays fetches those that are away. One may be gone, as when its day was replaced.
func (h *hearing) findStrays(ctx context.Context) error {
	h.found = map[int]row{}
	taken := map[place]bool{}
	for _, s := range h.host.Strays {
		if h.isHome(s) {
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

func (h *hearing) isHome(s stray) bool { return tickfile.DayOf(s.Time) == h.day }

func (s stray) matches(t *tick) bool { return t.symbol == s.Symbol && t.stamp == s.Stamp }

// hostRows yields the host's ticks and strays as their file had them. Each has the host
// as its piece, and is numbered as the strays are.
func (h *hearing) hostRows(ctx context.Context) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		own := runReader{batches: h.host.run}
		strays := h.host.Strays
		for number := 1; ; number++ {
			away := false
			if len(strays) > 0 && strays[0].Row == number {
				away = !h.isHome(strays[0])
				strays = strays[1:]
			}
			t := h.found[number].tick
			var err error
			if !away {
				t, err = own.next(ctx)
			}
			if t == nil && away {
				continue
			}
			if t == nil && err == nil || !yield(row{place: place{piece: h.host, number: number}, tick: t}, err) || err != nil {
				return
			}
		}
	}
}

// withNeighbours yields the host's rows between the earlier and the later rows of other
// pieces. A file that overlaps it has its strays too, which must not vouch for themselves.
func (h *hearing) withNeighbours(ctx context.Context) iter.Seq2[row, error] {
	isStray := func(r row) bool {
		return slices.ContainsFunc(h.host.Strays, func(s stray) bool { return s.matches(r.tick) })
	}
	return func(yield func(row, error) bool) {
		for _, p := range h.others {
			if p.Start() >= h.host.Start() {
				break
			}
			for r, err := range rowsOf(ctx, p) {
				if err == nil && (r.time > h.host.Start() || isStray(r)) {
					break
				}
				if !yield(r, err) {
					return
				}
			}
		}
		for r, err := range h.hostRows(ctx) {
			if !yield(r, err) {
				return
			}
		}
		later := slices.DeleteFunc(slices.Clone(h.others), func(p *piece) bool { return p.Newest <= h.host.Newest })
		for r, err := range rowsOf(ctx, later...) {
			if err == nil && (r.time <= h.host.Newest || isStray(r)) {
				continue
			}
			if !yield(r, err) {
				return
			}
		}
	}
}

// judge returns the times of the strays that belong to another day, by their Row.
func (h *hearing) judge(ctx context.Context) (moves map[int]market.Time, err error) {
	moves = map[int]market.Time{}
	strays := h.host.Strays
	for v, err := range judged(h.withNeighbours(ctx)) {
		if err != nil {
			return nil, err
		}
		if v.piece != h.host {
			continue
		}
		for len(strays) > 0 && strays[0].Row <= v.number {
			day := tickfile.DayOf(v.after)
			if strays[0].Row == v.number && day != tickfile.DayOf(v.before) && h.vouched[day] {
				moves[v.number] = v.after
			}
			strays = strays[1:]
		}
		if len(strays) == 0 {
			break
		}
	}
	return moves, nil
}
