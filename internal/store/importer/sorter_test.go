package importer

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTheSorterSortsMoreThanItHolds(t *testing.T) {
	s := &sorter{limit: 100}
	defer s.close()
	var want, got []string
	for _, n := range rand.New(rand.NewPCG(1, 1)).Perm(500) {
		want = append(want, fmt.Sprint(n/2))
		if err := s.add(fmt.Sprint(n / 2)); err != nil {
			t.Fatal(err)
		}
	}
	for line, err := range s.sorted() {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, line)
	}
	slices.Sort(want)
	if len(s.runs) < 2 || !slices.Equal(got, want) {
		t.Errorf("from %d runs: %v", len(s.runs), got)
	}
}
