package importer

import (
	"bufio"
	"errors"
	"iter"
	"os"
	"slices"
)

// sortBytes is how much text a sorter holds in memory.
const sortBytes = 16 << 20

// sorter sorts any number of lines. Those that it cannot hold wait in sorted runs,
// in temporary files with no name.
type sorter struct {
	limit int
	lines []string
	bytes int
	runs  []*os.File
}

func (s *sorter) add(line string) error {
	s.lines = append(s.lines, line)
	s.bytes += len(line)
	if s.bytes < s.limit {
		return nil
	}
	return s.spill()
}

func (s *sorter) spill() error {
	run, err := os.CreateTemp("", "tickmux")
	if err != nil {
		return err
	}
	s.runs = append(s.runs, run)
	if err := os.Remove(run.Name()); err != nil {
		return err
	}
	slices.Sort(s.lines)
	w := bufio.NewWriter(run)
	for _, line := range s.lines {
		_, _ = w.WriteString(line + "\n") // Flush reports it
	}
	s.lines = s.lines[:0]
	s.bytes = 0
	if err := w.Flush(); err != nil {
		return err
	}
	_, err = run.Seek(0, 0)
	return err
}

// sorted yields every line, in order.
func (s *sorter) sorted() iter.Seq2[string, error] {
	type head struct {
		line string
		run  *bufio.Scanner
	}
	return func(yield func(string, error) bool) {
		var heads []head // the next line of each run, in order
		err := s.spill()
		advance := func(run *bufio.Scanner) {
			if !run.Scan() {
				err = errors.Join(err, run.Err())
				return
			}
			next := head{line: run.Text(), run: run}
			i := 0
			for i < len(heads) && heads[i].line < next.line {
				i++
			}
			heads = slices.Insert(heads, i, next)
		}
		for _, run := range s.runs {
			advance(bufio.NewScanner(run))
		}
		for len(heads) > 0 && err == nil {
			first := heads[0]
			heads = slices.Delete(heads, 0, 1)
			if !yield(first.line, nil) {
				return
			}
			advance(first.run)
		}
		if err != nil {
			yield("", err)
		}
	}
}

func (s *sorter) close() {
	for _, run := range s.runs {
		run.Close()
	}
}
