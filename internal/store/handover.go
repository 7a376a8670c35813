package store

import (
	"context"
	"slices"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// handover says that a symbol came to this provider from another. Each provider
// has its own log, so a crash or damage can take the last of the other's entries
// and leave the later ones here. This is how that shows.
type handover struct {
	symbol market.Symbol
	turn   int64       // counts the symbol's handovers, in all providers
	from   string      // the other provider
	ends   series.Ends // of the series there
}

func (s *symbolState) turn() int64 {
	if s.handover == nil {
		return 0
	}
	return s.handover.turn
}

// takeOver notes that a symbol's series go on here from another provider.
func (r *Recorder) takeOver(symbol market.Symbol, from *Reader) {
	left := from.known(symbol)
	h := &handover{symbol: symbol, turn: left.turn() + 1, from: from.Provider(), ends: left.ends}
	r.lock()
	defer r.mu.Unlock()
	known := r.state.of(symbol)
	h.turn = max(h.turn, known.turn()+1)
	known.handover = h
	r.active.addHandover(h)
}

// owner returns the live provider that recorded a symbol last, or nil.
func (m Merged) owner(symbol market.Symbol) (owner *Reader) {
	var latest symbolState
	for _, r := range m.Only(Live) {
		known := r.known(symbol)
		if known.reach() == 0 {
			continue
		}
		if owner == nil || known.turn() > latest.turn() || known.turn() == latest.turn() && known.reach() > latest.reach() {
			owner = r
			latest = known
		}
	}
	return owner
}

// State returns where a symbol's one series stands in the live providers: the
// newest mark, and the latest end in each timeframe.
func (m Merged) State(symbol market.Symbol) (mark series.Mark, ends series.Ends) {
	mark.Symbol = symbol
	var turn int64
	for _, r := range m.Only(Live) {
		known := r.known(symbol)
		for tf, end := range known.ends {
			ends[tf] = max(ends[tf], end)
		}
		if known.mark == (series.Mark{Symbol: symbol}) {
			continue
		}
		if known.mark.Through > mark.Through || known.mark.Through == mark.Through && known.turn() >= turn {
			mark = known.mark
			turn = known.turn()
		}
	}
	return mark, ends
}

// coverHandovers calls add with a gap for whatever a provider has lost of the
// entries that it had when it handed a symbol over.
func (m Merged) coverHandovers(add func(to *Reader, gap series.Entry)) error {
	for _, r := range m {
		for _, h := range r.handovers() {
			i := slices.IndexFunc(m, func(other *Reader) bool { return other.Provider() == h.from })
			if i < 0 {
				continue // its folders have been removed
			}
			gaps, err := m.lostBefore(h, m[i])
			if err != nil {
				return err
			}
			for _, gap := range gaps {
				add(m[i], gap)
			}
		}
	}
	return nil
}

func (m Merged) lostBefore(h *handover, from *Reader) (gaps []series.Entry, err error) {
	_, ends := from.State(h.symbol)
	for tf := range series.Timeframes {
		if ends[tf] >= h.ends[tf] {
			continue
		}
		id := seriesID{Timeframe: tf, Symbol: h.symbol}
		start := ends[tf]
		if start == 0 || len(from.damage) == 0 { // a crash takes only the last moment
			last, err := searchBack(context.Background(), m.Only(Live), id, h.ends[tf])
			if err != nil {
				return nil, err
			}
			start = last.End
		}
		if 0 < start && start < h.ends[tf] {
			gaps = append(gaps, storeGap(id, start, h.ends[tf]))
		}
	}
	return gaps, nil
}

func (r *Reader) handovers() (all []*handover) {
	r.lock()
	defer r.mu.Unlock()
	for _, known := range r.state {
		if known.handover != nil {
			all = append(all, known.handover)
		}
	}
	return all
}
