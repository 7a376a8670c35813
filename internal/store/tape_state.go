package store

import (
	"cmp"
	"slices"

	"github.com/tickmux/tickmux/internal/feed/wake"
	"github.com/tickmux/tickmux/market"
)

// lossesMax bounds the losses that a provider remembers. Past it, the oldest
// two become one.
const lossesMax = 1000

// tapeState is what is known of a provider's tape without reading it.
type tapeState struct {
	from    market.Time
	to      Position // 0 if there is no tape
	markets []market.Symbol
	losses  []Loss // in order, with no overlap

	// ended says that the tape ran until the gateway was shut down, and that
	// nothing has been recorded since.
	ended bool
}

func (t *tapeState) clone() tapeState {
	c := *t
	c.markets = slices.Clone(t.markets)
	c.losses = slices.Clone(t.losses)
	return c
}

func (t *tapeState) note(key eventKey) {
	if key.Kind == absenceEvent {
		return
	}
	if t.to == 0 {
		t.from = key.Position.Time()
	}
	t.to = max(t.to, key.Position)
	t.ended = false
	t.markets = withMarket(t.markets, key.stream)
}

// withMarket adds to a set of names that of the market whose stream s is, if it is one's.
func withMarket(names []market.Symbol, s stream) []market.Symbol {
	if s.Kind != progressEvent && s.Kind != roundEvent || slices.Contains(names, s.Symbol) {
		return names
	}
	return append(names, s.Symbol)
}

func (t *tapeState) marketStreams() (streams []stream) {
	for _, name := range t.markets {
		streams = append(streams, stream{Kind: progressEvent, Symbol: name}, stream{Kind: roundEvent, Symbol: name})
	}
	return streams
}

func (t *tapeState) lose(loss Loss) {
	t.losses = withLoss(t.losses, loss)
	if len(t.losses) > lossesMax {
		t.losses[1].Start = t.losses[0].Start
		t.losses = t.losses[1:]
	}
}

// keep forgets all but the given time.
func (t *tapeState) keep(s span) {
	t.from = max(t.from, s.from)
	t.to = min(t.to, PositionAfter(s.to))
	t.losses = slices.DeleteFunc(t.losses, func(l Loss) bool { return l.End <= s.from || l.Start > s.to })
	for i := range t.losses {
		t.losses[i].End = min(t.losses[i].End, s.to)
	}
	if t.to.Time() < t.from {
		*t = tapeState{losses: t.losses}
	}
}

// withLoss adds a loss to some that are in order, joining those that touch.
func withLoss(losses []Loss, loss Loss) []Loss {
	losses = slices.DeleteFunc(losses, func(other Loss) bool {
		touches := other.Start <= loss.End && loss.Start <= other.End
		if touches {
			loss = Loss{Start: min(loss.Start, other.Start), End: max(loss.End, other.End)}
		}
		return touches
	})
	i, _ := slices.BinarySearchFunc(losses, loss, func(a, b Loss) int { return cmp.Compare(a.Start, b.Start) })
	return slices.Insert(losses, i, loss)
}

// appendTo appends whole records.
func (t *tapeState) appendTo(b []byte) []byte {
	for _, loss := range t.losses {
		b = appendLoss(b, loss)
	}
	if t.to == 0 {
		return b
	}
	b = appendHead(b, recordTape, "")
	b = appendInts(b, int64(t.from), int64(t.to), intOf(t.ended), int64(len(t.markets)))
	for _, name := range t.markets {
		b = appendText(b, string(name))
	}
	return b
}

func appendLoss(b []byte, loss Loss) []byte {
	return appendInts(appendHead(b, recordLoss, ""), int64(loss.Start), int64(loss.End))
}

func (d *decoder) tape(t *tapeState) {
	*t = tapeState{from: d.time(), to: Position(d.int()), ended: d.int() != 0, losses: t.losses}
	for n := d.int(); n > 0 && d.err == nil; n-- {
		t.markets = append(t.markets, market.Symbol(d.text()))
	}
}

// resumeTape carries on from the providers' tapes. If the last run was killed or
// had the tape off, the time since the tape's end is lost.
func (s *Store) resumeTape() {
	for _, r := range s.recorders {
		s.position = max(s.position, r.tape.to)
	}
	for _, r := range s.recorders {
		if s.opts.Quotes && r.tape.to != 0 && !r.tape.ended {
			end := s.position.Time() // of one provider's log, and another's may stop a little sooner
			r.loseTape(Loss{Start: end.Add(-2 * logDelay), End: max(end+1, market.TimeOf(s.opts.Now()))})
		}
	}
}

// loseTape needs Reader.mu, once the recorder has started.
func (r *Recorder) loseTape(loss Loss) {
	r.tape.lose(loss)
	r.active.unlogged = appendLoss(r.active.unlogged, loss)
	wake.Up(r.logWake)
}

// reserve returns the first of n positions for what is sent at a time. Positions
// only rise, even if the clock steps back.
func (s *Store) reserve(at market.Time, n int) Position {
	s.positionMu.Lock()
	defer s.positionMu.Unlock()
	first := max(s.position+1, positionAt(at))
	s.position = first + Position(n) - 1
	return first
}

// rewindTape gives up the positions after a time that has not yet come.
func (s *Store) rewindTape(cutoff market.Time) {
	s.positionMu.Lock()
	defer s.positionMu.Unlock()
	if s.position.Time() > cutoff {
		s.position = PositionAfter(min(cutoff, market.TimeOf(s.opts.Now())))
	}
}
