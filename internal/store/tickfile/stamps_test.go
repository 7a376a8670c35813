package tickfile_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/tickmux/tickmux/internal/store/tickfile"
)

// scan reads rows that are written as "symbol second total", and returns the
// second at which each is played.
func scan(t *testing.T, rows string) (seconds string) {
	const origin = 1797998400
	text := header
	for row := range strings.SplitSeq(rows, ", ") {
		cells := append(strings.Fields(row), "")
		second, _ := strconv.Atoi(cells[1])
		text += fmt.Sprintf("NSE:%s-EQ,%d,5,%s\n", cells[0], origin+second, cells[2])
	}
	s, err := tickfile.NewScanner(strings.NewReader(text), "t.csv", tickfile.Options{})
	for err == nil {
		var tick *tickfile.Tick
		tick, err = s.Next()
		if err == nil {
			seconds += fmt.Sprint(" ", tick.Time.UTC().Unix()-origin)
		}
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return strings.TrimSpace(seconds)
}

func TestWrongStampsTakeTheTimeOfTheirPlace(t *testing.T) {
	for name, c := range map[string]struct{ rows, want string }{
		"a year ahead":        {rows: "A 0 1, A 31536002 2, A 4 3", want: "0 2 4"},
		"first":               {rows: "A 31536000 1, A 2 2, A 4 3", want: "2 2 4"},
		"last":                {rows: "A 0 1, A 2 2, A 31536004 3", want: "0 2 2"},
		"twice":               {rows: "A 0 1, A 302 2, A 304 3, A 6 4, A 8 5", want: "0 3 4 6 8"},
		"three days ago":      {rows: "A 0 1, A 2 2, A -259196 3, A 6 4", want: "0 2 4 6"},
		"in 1980":             {rows: "A -1482465600 1, A 2 2, A 4 3", want: "2 2 4"},
		"of an index":         {rows: "A 0, A 2, A 304, A 6, A 8", want: "0 2 4 6 8"},
		"a symbol's last two": {rows: "A 0 1, B 0 1, B 2 2, A 303 2, A 304 3, B 6 3, B 8 4, B 10 5", want: "0 0 2 4 5 6 8 10"},
		"before an outage":    {rows: "A 0 1, A 2 2, A 31536004 3, A 900 500, A 902 501", want: "0 2 2 900 902"},
		"after an outage":     {rows: "A 0 1, A 2 2, A 31536900 500, A 902 501, A 904 502", want: "0 2 902 902 904"},
	} {
		if got := scan(t, c.rows); got != c.want {
			t.Errorf("%s: played at %s, want %s", name, got, c.want)
		}
	}
}

func TestRightStampsPass(t *testing.T) {
	shuffled := make([]string, 300)
	for i, n := range rand.New(rand.NewPCG(1, 1)).Perm(len(shuffled)) {
		shuffled[i] = fmt.Sprint("A ", 10*n, " ", n)
	}
	for name, rows := range map[string]string{
		"an outage":          "A 0 1, A 2 2, A 900 50, A 902 51",
		"one row after it":   "A 0 1, A 2 2, A 900 50",
		"the next day":       "A 0 100, A 2 200, A 86400 5",
		"old snapshots":      "A -9000 1, B -200 1, C -7000 1, A 0 2, B 1 2, C 2 2",
		"after a reconnect":  "A 0 1, B 0 1, A 2 2, A 900 9, B 0 1, A 902 10, A 904 11",
		"a row out of place": "A 0 1, A 600 4, A 602 5, A 2 2, A 604 6, A 606 7",
		"sorted by symbol":   "A 0, A 200, A 400, B 0, B 10, B 20, B 30, B 40, B 50, B 60, B 70, B 80",
		"newest first":       "A 900 9, A 600 8, A 4 3, A 2 2, A 0 1",
		"shuffled":           strings.Join(shuffled, ", "),
	} {
		var want []string
		for row := range strings.SplitSeq(rows, ", ") {
			want = append(want, strings.Fields(row)[1])
		}
		if got := scan(t, rows); got != strings.Join(want, " ") {
			t.Errorf("%s: played at %s", name, got)
		}
	}
}

func TestNumbersThatNoVenueSendsAreSetAside(t *testing.T) {
	ticks, notes, err := read(clean + "NSE:M&M-EQ,1797998402,3812,-5000000000\nNSE:M&M-EQ,1797998403,3812,1e30\n")
	if len(ticks) != 4 || ticks[2].Volume.Known() || ticks[3].Volume.Known() || len(notes) != 1 || !strings.HasSuffix(notes[0], ": 2") {
		t.Errorf("%q, notes %q, error %v", show(ticks), notes, err)
	}
}

func TestRowsWithOnlyATotalAreNoDamage(t *testing.T) {
	ticks, notes, err := read(clean + strings.Repeat("NSE:M&M-EQ,,,2000\n", 20))
	if len(ticks) != 2 || len(notes) != 1 || !strings.HasSuffix(notes[0], ": 20") || err != nil {
		t.Errorf("%q, notes %q, error %v", show(ticks), notes, err)
	}
}
