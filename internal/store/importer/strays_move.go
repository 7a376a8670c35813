package importer

import (
	"context"
	"slices"

	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/market"
)

// move gives some strays, by their Row, their times on other days.
func (h *hostReview) move(ctx context.Context, moves map[int]market.Time) error {
	h.moved += len(moves)
	leaving := map[place]bool{}
	for _, s := range h.host.Strays {
		if moves[s.Row] == 0 {
			continue
		}
		source := h.host
		if s.isAwayFrom(h.day) {
			source = h.found[s.Row].piece
			leaving[h.found[s.Row].place] = true
		}
		h.vacate(source, symbolDay{symbol: s.Symbol, day: tickfile.DayOf(s.Time)})
	}
	refused, err := h.refusedBy(ctx, moves)
	if err != nil {
		return err
	}
	if err := h.refile(ctx, moves, refused); err != nil {
		return err
	}
	return h.remove(ctx, leaving)
}

// vacate notes that a piece loses a tick, and so perhaps its symbol's last of the day.
func (j *job) vacate(p *piece, d symbolDay) {
	j.rearranged[d.day] = true
	if p.stored && p.has(d.symbol) {
		j.vacated[d.day] = append(j.vacated[d.day], d.symbol)
	}
}

// refusedBy returns the symbols and days, of those that strays move to, that are made of candles.
func (h *hostReview) refusedBy(ctx context.Context, moves map[int]market.Time) (map[symbolDay]bool, error) {
	refused := map[symbolDay]bool{}
	for _, s := range h.host.Strays {
		d := symbolDay{symbol: s.Symbol, day: tickfile.DayOf(moves[s.Row])}
		if moves[s.Row] == 0 || slices.ContainsFunc(h.pieces[d.day], func(p *piece) bool { return p.has(d.symbol) }) {
			continue
		}
		admitted, err := h.admits(ctx, d)
		if err != nil {
			return nil, err
		}
		refused[d] = !admitted
	}
	return refused, nil
}

// refile writes the host anew, and a tiny piece for each other day that its strays go to.
func (h *hostReview) refile(ctx context.Context, moves map[int]market.Time, refused map[symbolDay]bool) error {
	grown := map[market.Time]*growingPiece{h.day: h.successorOf(h.host, h.day)}
	for r, err := range h.hostRows(ctx) {
		if err != nil {
			return err
		}
		t := *r.tick
		if moves[r.number] != 0 {
			t.time = moves[r.number]
		} else if h.found[r.number].tick != nil {
			continue // it stays away
		}
		day := tickfile.DayOf(t.time)
		if grown[day] == nil {
			grown[day] = h.newPiece(day, label{File: h.host.File, EqualRows: h.host.EqualRows})
			h.pieces[day] = append(h.pieces[day], grown[day].piece)
		}
		if err := grown[day].add(&t); err != nil {
			return err
		}
	}
	for day, p := range grown {
		h.rearranged[day] = true
		for symbol := range p.Symbols {
			if h.host.Forgotten[symbol] || refused[symbolDay{symbol: symbol, day: day}] {
				p.forget(symbol)
			}
		}
		if err := p.flush(); err != nil {
			return err
		}
	}
	h.host.become(grown[h.day].piece)
	for i, s := range h.host.Strays {
		if at := moves[s.Row]; at != 0 {
			h.host.Strays[i].Time = at
		}
	}
	return nil
}

// remove takes rows out of their tiny pieces.
func (j *job) remove(ctx context.Context, rows map[place]bool) error {
	rests := map[*piece]*growingPiece{}
	for at := range rows {
		rests[at.piece] = j.successorOf(at.piece, tickfile.DayOf(at.piece.first.time))
	}
	for p, rest := range rests {
		number := 0
		for t, err := range p.run.ticks(ctx) {
			number++
			if err == nil && !rows[place{piece: p, number: number}] {
				err = rest.add(t)
			}
			if err != nil {
				return err
			}
		}
		if err := rest.flush(); err != nil {
			return err
		}
		p.become(rest.piece)
	}
	return nil
}

// successorOf returns an empty piece that p can become.
func (j *job) successorOf(p *piece, day market.Time) *growingPiece {
	l := p.label
	l.Forgotten = nil
	return j.newPiece(day, l)
}

// become gives a piece its successor's ticks. What it has forgotten stays so.
func (p *piece) become(successor *piece) {
	for symbol := range p.Forgotten {
		successor.forget(symbol)
	}
	successor.stored = p.stored
	*p = *successor
}
