package series

import "testing"

func TestEmptiedKeepsOnlyAUsualBuffer(t *testing.T) {
	for size, want := range map[int]int{keptEntries: keptEntries, keptEntries + 1: 0} {
		if got := Emptied(make([]Entry, size)); len(got) != 0 || cap(got) != want {
			t.Errorf("a buffer of %d became %d of %d", size, len(got), cap(got))
		}
	}
}
