package daily

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestRowsHasEveryKeyWithThePrefixWhicheverBlockItIsIn(t *testing.T) {
	var all []Row
	var b builder
	for i := range 10 * blockRows {
		row := NewRow(fmt.Sprintf("%c%d", "DABCA"[i/300], i), "a field")
		all = append(all, row)
		b.add(row)
	}
	table := b.table(time.Time{})
	for _, prefix := range []string{"", "A", "A3", "A1279", "B", "C", "D", "D0", "E"} {
		want := slices.DeleteFunc(slices.Clone(all), func(row Row) bool { return !strings.HasPrefix(string(row), prefix) })
		if got := slices.Collect(table.Rows(prefix)); !slices.Equal(got, want) {
			t.Errorf("%q: got %d rows, want %d", prefix, len(got), len(want))
		}
	}
}
