package importer

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/market"
)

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

// findOthers gathers the pieces that may go on from the host, or it from them.
func (h *hostReview) findOthers(ctx context.Context) error {
	near, err := h.daysNear(ctx, h.day)
	if err != nil {
		return err
	}
	h.knownDays = map[market.Time]bool{h.day: true}
	for _, day := range near {
		for _, p := range h.pieces[day] {
			related, err := h.mayBeOneRecording(ctx, p)
			if err != nil {
				return err
			}
			if related {
				h.others = append(h.others, p)
				h.knownDays[day] = true
			}
		}
	}
	h.others = inOrderOfTime(h.others)
	return nil
}

// mayBeOneRecording reports whether p and the host may have been cut from one file. The
// rows of other symbols' files, or of another recorder, say nothing of the host's order.
func (h *hostReview) mayBeOneRecording(ctx context.Context, p *piece) (bool, error) {
	if p == h.host || p.runsBackward() || !p.sharesSymbol(h.host) {
		return false, nil
	}
	if h.host.follows(p) || p.follows(h.host) {
		return true, nil
	}
	return p.hasTick(ctx, h.isStray)
}

// follows reports whether p begins no earlier than the other ends.
func (p *piece) follows(other *piece) bool { return other.Newest.Sub(p.Start()) <= tickfile.JitterMax }

func (p *piece) hasTick(ctx context.Context, wanted func(*tick) bool) (bool, error) {
	for t, err := range p.run.ticks(ctx) {
		if err != nil {
			return false, err
		}
		if wanted(t) {
			return true, nil
		}
	}
	return false, nil
}

func (h *hostReview) isStray(t *tick) bool {
	return slices.ContainsFunc(h.host.Strays, func(s stray) bool { return s.matches(t) })
}

// amongOthers yields the host's rows between the earlier and the later rows of other
// pieces. A file that overlaps it has its strays too, which must not vouch for themselves.
func (h *hostReview) amongOthers(ctx context.Context) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		for _, p := range h.others {
			if p.Start() >= h.host.Start() {
				break
			}
			for r, err := range rowsOf(ctx, p) {
				if err == nil && (r.time > h.host.Start() || h.isStray(r.tick)) {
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
			if err == nil && (r.time <= h.host.Newest || h.isStray(r.tick)) {
				continue
			}
			if !yield(r, err) {
				return
			}
		}
	}
}

// hasUnbrokenCut reports whether another piece meets the host with no silence in between.
func (h *hostReview) hasUnbrokenCut(symbol market.Symbol) bool {
	return slices.ContainsFunc(h.others, func(p *piece) bool {
		return p.Ticks > 1 && !h.silent(symbol, min(p.Newest, h.host.Newest), max(p.Oldest, h.host.Oldest))
	})
}
