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

// labelHosts tells the hosts of their strays, once the file has been read.
func (e *edges) labelHosts() {
	if e.rows == 0 {
		return
	}
	tail := e.tail[:len(e.head)]
	slices.SortFunc(tail, func(a, b edgeRow) int { return b.Row - a.Row })
	first, leading := straysAt(e.head)
	last, trailing := straysAt(tail)
	if first == last {
		maps.DeleteFunc(trailing, func(row int, _ stray) bool { return leading[row].Row != 0 })
	}
	for _, row := range slices.Sorted(maps.Keys(leading)) {
		first.Strays = append(first.Strays, leading[row])
	}
	for _, row := range slices.Sorted(maps.Keys(trailing)) {
		last.Strays = append(last.Strays, trailing[row])
	}
	rows := last.Ticks // and those that are away
	for _, s := range last.Strays {
		if tickfile.DayOf(s.Time) != last.day {
			rows++
		}
	}
	for i := len(last.Strays) - len(trailing); i < len(last.Strays); i++ {
		last.Strays[i].Row -= e.rows - rows
	}
}

// straysAt returns the host and the strays, by their rows, of an edge that is given
// from the outside in.
func straysAt(edge []edgeRow) (host *growingPiece, strays map[int]stray) {
	host = slices.MaxFunc(edge, func(a, b edgeRow) int { return weight(a.piece) - weight(b.piece) }).piece
	strays = map[int]stray{}
	var away []edgeRow // since the host's last row
	for _, r := range edge {
		switch {
		case r.piece == host:
			for _, outer := range away {
				strays[outer.Row] = outer.stray
			}
			away = nil
			if tickfile.DayOf(r.Stamp) != host.day {
				strays[r.Row] = r.stray
			}
		case weight(r.piece) < weight(host):
			away = append(away, r)
		default:
			return host, strays
		}
	}
	return host, strays
}

// weight is alike for all pieces that have too many ticks to be strays.
func weight(p *growingPiece) int { return min(p.Ticks, tickfile.StrayMax+1) }
