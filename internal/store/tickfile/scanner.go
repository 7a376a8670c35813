package tickfile

import (
	"errors"
	"fmt"
	"io"
	"iter"
)

// Scanner yields a file's ticks in the order written, in bounded memory. A row
// whose stamp the rows around it refute has the time of its place in the file.
type Scanner struct {
	tickRows
	held    []*row // some that were yielded, and then those that are not yet
	yielded int
	spare   *row // one that is no longer held
	drained bool

	restamped tally
}

// NewScanner finds the columns of r, whose format the name's extension gives.
func NewScanner(r io.Reader, name string, opts Options) (*Scanner, error) {
	return newScanner(r, name, tickRoles, opts)
}

func newScanner(r io.Reader, name string, wanted []role, opts Options) (*Scanner, error) {
	rows, err := newRows(r, name, wanted, opts)
	if err != nil {
		return nil, err
	}
	return &Scanner{tickRows: tickRows{rows: rows}}, nil
}

// All yields each tick, which lasts until the next. Meanwhile it reads text ahead, on
// another core.
func (s *Scanner) All() iter.Seq2[*Tick, error] {
	return func(yield func(*Tick, error) bool) {
		if text, ok := s.table.(*delimited); ok {
			text.lines.eager = true
			defer text.lines.reading.Wait()
		}
		for {
			t, err := s.Next()
			if errors.Is(err, io.EOF) || !yield(t, err) || err != nil {
				return
			}
		}
	}
}

// Next returns the next tick, which lasts until the one after, or io.EOF after the last.
func (s *Scanner) Next() (*Tick, error) {
	if err := s.fill(s.yielded + 1); err != nil {
		return nil, err
	}
	if s.yielded == len(s.held) {
		return nil, io.EOF
	}
	r := s.held[s.yielded]
	r.Stamp = r.Time
	r.Number = r.listing.number
	if !followsOn(s.held, s.yielded) {
		if err := s.place(r); err != nil {
			return nil, err
		}
	}
	if r.next != nil {
		r.next.previousStamp = r.Time
	} else {
		r.listing.latest = nil
		r.listing.stamp = r.Time
	}
	if s.yielded < neighbours {
		s.yielded++
	} else {
		s.spare = s.held[0]
		s.held = s.held[1:]
	}
	return &r.Tick, nil
}

// place gives the next row the time that the rows around it bear out.
func (s *Scanner) place(r *row) error {
	if err := s.fill(window); err != nil { // which is far enough to find a symbol's next row
		return err
	}
	r.Time = judge(s.held[:min(len(s.held), s.yielded+1+neighbours)], s.yielded)
	if r.Time == 0 {
		return &Error{File: s.name, Line: r.line, Cause: fmt.Errorf("%s is %w", printable(s.names[s.index[roleTime]]), ErrTime)}
	}
	if r.Time != r.Stamp {
		s.restamped.add(r.line)
	}
	return nil
}

// fill reads on until so many rows are held.
func (s *Scanner) fill(rows int) error {
	for !s.drained && len(s.held) < rows {
		r := s.spare
		s.spare = nil
		if r == nil {
			r = new(row)
		}
		err := s.next(r)
		if errors.Is(err, io.EOF) {
			s.drained = true
			return s.checkTotals()
		}
		if err != nil {
			return err
		}
		s.link(r)
	}
	return nil
}

// link puts a row after the others.
func (s *Scanner) link(r *row) {
	l := r.listing
	if l.firstLine == 0 {
		l.firstLine = r.line
	}
	if l.latest != nil {
		l.latest.next = r
	}
	l.latest = r
	s.held = append(s.held, r)
}

// Notes describes what was left out of the file or put right, once it has been read.
func (s *Scanner) Notes() []string {
	notes := s.notes()
	if s.restamped.rows > 0 {
		notes = append(notes, fmt.Sprintf("%s:%d: rows whose stamp does not fit the rows around them, played where they stand: %d",
			s.name, s.restamped.firstLine, s.restamped.rows))
	}
	return notes
}
