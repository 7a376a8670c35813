package tickfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
)

// Scanner yields a file's ticks in the order written, in bounded memory. A row
// whose stamp the rows around it refute has the time of its place in the file.
type Scanner struct {
	tickRows
	judge     Judge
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
	s := &Scanner{tickRows: tickRows{rows: rows}}
	s.judge.read = s.next
	return s, nil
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
	t, err := s.judge.Next()
	switch {
	case errors.Is(err, io.EOF):
		return nil, cmp.Or(s.checkTotals(), err)
	case err != nil:
		return nil, err
	case t.Time == 0:
		return nil, &Error{File: s.name, Line: t.line, Cause: fmt.Errorf("%s is %w", printable(s.names[s.index[roleTime]]), ErrTime)}
	case t.Time != t.Stamp:
		s.restamped.add(t.line)
	}
	return t, nil
}

// NewestFirst reports whether most steps from a symbol's stamp to its next have gone back.
func (s *Scanner) NewestFirst() bool { return s.judge.rises < 0 }

// Notes describes what was left out of the file or put right, once it has been read.
func (s *Scanner) Notes() []string {
	notes := s.notes()
	if s.restamped.rows > 0 {
		notes = append(notes, fmt.Sprintf("%s:%d: rows whose stamp does not fit the rows around them, played where they stand: %d",
			s.name, s.restamped.firstLine, s.restamped.rows))
	}
	return notes
}
