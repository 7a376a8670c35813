package fuzzy

import (
	"strings"
	"testing"
)

func TestEdits(t *testing.T) {
	for _, c := range []struct {
		a, b        string
		limit, want int
	}{
		{"BTCUSD", "BTCUSD", 2, 0},
		{"BTCUSDT", "BTCUSD", 2, 1},
		{"BCUSD", "BTCUSD", 2, 1},
		{"BTCUSX", "BTCUSD", 2, 1},
		{"BCTUSD", "BTCUSD", 2, 1},
		{"BCTUDS", "BTCUSD", 2, 2},
		{"ETHEUR", "BTCUSD", 2, 3},
		{"", "AB", 2, 2},
		{strings.Repeat("A", 300), strings.Repeat("A", 300), 2, 3},
	} {
		if got := Edits(c.a, c.b, c.limit); got != c.want {
			t.Errorf("Edits(%q, %q, %d) = %d, want %d", c.a, c.b, c.limit, got, c.want)
		}
	}
}

func TestHasWords(t *testing.T) {
	for query, want := range map[string]bool{"SBIN": true, "BANK STATE": true, "SBIN INDIA": true, "SBIN TATA": false} {
		if got := HasWords("SBIN-EQ", "State Bank of India", strings.Fields(query)); got != want {
			t.Errorf("HasWords(%q) = %v, want %v", query, got, want)
		}
	}
}
