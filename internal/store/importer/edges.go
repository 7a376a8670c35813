package importer

import (
	"maps"
	"slices"

	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/market"
)

// stray is a row at the edge of a file whose day is in doubt, since its stamp is of
// another day than the rows beside it. The piece of those rows is its host. It is in
// the host or in a tiny piece of another day, as its Time says.
type stray struct {
	Row    int           `json:"row"` // its number among the host's ticks and strays
	Symbol market.Symbol `json:"symbol"`
	Stamp  market.Time   `json:"stamp"`
	Time   market.Time   `json:"time"`
}

func (s stray) isAwayFrom(day market.Time) bool { return tickfile.DayOf(s.Time) != day }

func (s stray) matches(t *tick) bool { return t.symbol == s.Symbol && t.stamp == s.Stamp }

// edges holds a file's first and last rows, whose stamps had neighbours on one side only.
type edges struct {
	rows int
	head []edgeRow
	tail [tickfile.Neighbours]edgeRow // a ring
}

// edgeRow is a row, numbered as in its file.
type edgeRow struct {
	stray
	piece *growingPiece
}

func (e *edges) add(p *growingPiece, t *tick) {
	last := &e.tail[e.rows%len(e.tail)]
	e.rows++
	*last = edgeRow{stray: stray{Row: e.rows, Symbol: t.symbol, Stamp: t.stamp, Time: t.time}, piece: p}
	if len(e.head) < tickfile.Neighbours {
		e.head = append(e.head, *last)
	}
}

// labelHosts tells the hosts of their strays, once the file has been read into its days.
func (e *edges) labelHosts(days map[market.Time]*growingPiece) {
	if e.rows == 0 {
		return
	}
	head := edge(e.head)
	first := head.host()
	if head.isOutermost(backward, days) {
		first.Strays = head.strays()
	}
	tail := edge(e.tail[:len(head)])
	slices.SortFunc(tail, func(a, b edgeRow) int { return b.Row - a.Row })
	if !tail.isOutermost(forward, days) {
		return
	}
	last := tail.host()
	trailing := slices.DeleteFunc(tail.strays(), func(s stray) bool { return slices.Contains(last.Strays, s) })
	hostRows := last.Ticks
	for _, s := range slices.Concat(last.Strays, trailing) {
		if s.isAwayFrom(last.day) {
			hostRows++
		}
	}
	for _, s := range slices.Backward(trailing) {
		s.Row -= e.rows - hostRows // the file's last row is the host's last too
		last.Strays = append(last.Strays, s)
	}
}

// edge is a file's first or last rows, from the outside in.
type edge []edgeRow

// host returns the outermost of the largest pieces.
func (e edge) host() *growingPiece {
	return slices.MaxFunc(e, func(a, b edgeRow) int { return weight(a.piece) - weight(b.piece) }).piece
}

// weight is alike for all pieces that have too many ticks to be strays.
func weight(p *growingPiece) int { return min(p.Ticks, tickfile.StrayMax+1) }

// isOutermost reports whether the file's days beyond the host have no rows but the edge's.
// If they have, the file is not in order of time, and no other goes on from this edge.
func (e edge) isOutermost(toward direction, days map[market.Time]*growingPiece) bool {
	inEdge := map[market.Time]int{}
	for _, r := range e {
		inEdge[r.piece.day]++
	}
	for day := range beyond(e.host().day, toward, slices.Sorted(maps.Keys(days))) {
		if days[day].Ticks > inEdge[day] {
			return false
		}
	}
	return true
}

// strays returns the rows of another day that lie outside a row of the host, or are in it.
func (e edge) strays() (strays []stray) {
	host := e.host()
	var away []stray // since the host's last row
	for _, r := range e {
		switch {
		case r.piece == host:
			strays = append(strays, away...)
			away = nil
			if tickfile.DayOf(r.Stamp) != host.day {
				strays = append(strays, r.stray)
			}
		case weight(r.piece) < weight(host):
			away = append(away, r.stray)
		default:
			return strays
		}
	}
	return strays
}
