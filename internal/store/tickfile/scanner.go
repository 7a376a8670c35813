package tickfile

import (
	"errors"
	"fmt"
	"io"

	"github.com/tickmux/tickmux/market"
)

// Scanner yields a file's ticks in the order written, in bounded memory. A row
// whose stamp the rows around it refute has the time of its place in the file.
type Scanner struct {
	rows    *rows
	held    []*row // some that were yielded, and then those that are not yet
	yielded int
	drained bool
	latest  map[market.Symbol]*row

	restamped tally
}

// tally counts the rows that have some fault.
type tally struct{ rows, firstLine int }

func (t *tally) add(line int) {
	if t.rows == 0 {
		t.firstLine = line
	}
	t.rows++
}

// NewScanner finds the header in r. Errors begin with the given name and a line.
func NewScanner(r io.Reader, name string) (*Scanner, error) {
	rows, err := newRows(r, name)
	if err != nil {
		return nil, err
	}
	return &Scanner{rows: rows, latest: map[market.Symbol]*row{}}, nil
}

// Next returns the next tick, or io.EOF after the last. It leaves At, First and
// AfterOutage unset.
func (s *Scanner) Next() (*Tick, error) {
	if err := s.fill(); err != nil {
		return nil, err
	}
	if s.yielded == len(s.held) {
		return nil, io.EOF
	}
	r := s.held[s.yielded]
	at := judge(s.held[:min(len(s.held), s.yielded+1+neighbours)], s.yielded)
	if at == 0 {
		return nil, fmt.Errorf("%s:%d: exch_feed_time is %w", s.rows.name, r.line, errTime)
	}
	if at != r.Time {
		s.restamp(r, at)
	}
	if r.next != nil {
		r.next.previousStamp = r.Time
	}
	r.next = nil // or a symbol's old row would keep all its later ones in memory
	if s.yielded < neighbours {
		s.yielded++
	} else {
		s.held = s.held[1:]
	}
	return r.Tick, nil
}

// fill reads far enough ahead to find a symbol's next row.
func (s *Scanner) fill() error {
	for !s.drained && len(s.held) < window {
		t, err := s.rows.next()
		if errors.Is(err, io.EOF) {
			s.drained = true
			break
		}
		if err != nil {
			return err
		}
		r := &row{Tick: t, firstLine: t.line}
		if previous := s.latest[t.Symbol]; previous != nil {
			previous.next = r
			r.firstLine = previous.firstLine
			r.previousStamp = previous.Time
			r.previousTotal = previous.Volume
		}
		s.latest[t.Symbol] = r
		s.held = append(s.held, r)
	}
	return nil
}

func (s *Scanner) restamp(r *row, at market.Time) {
	s.restamped.add(r.line)
	sharesFault := r.TradeTime.Sub(r.Time).Abs() < r.TradeTime.Sub(at).Abs()
	oldSnapshot := r.previousStamp == 0 && r.Time < at
	if sharesFault && !oldSnapshot {
		r.TradeTime = 0
	}
	r.Time = at
}

// Notes describes what was left out of the file or put right, once it has been read.
func (s *Scanner) Notes() []string {
	notes := s.rows.notes()
	if s.restamped.rows > 0 {
		notes = append(notes, fmt.Sprintf("%s:%d: rows whose stamp does not fit the rows around them, played where they stand: %d",
			s.rows.name, s.restamped.firstLine, s.restamped.rows))
	}
	return notes
}
