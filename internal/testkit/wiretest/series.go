package wiretest

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tickmux/tickmux/market"
)

// ExpectSeries fails the test unless the next frames are the given bars, gaps and
// markers. Each is written with its timeframe and its end in seconds:
//
//	A 1s 7 past                  a bar of NSE.A-EQ
//	A 1s 9 gap
//	closed 1m 60 past missing A B
//	live
func (p *Peer) ExpectSeries(want ...string) {
	p.t.Helper()
	for i := range want {
		frame := p.Next()
		if got := p.inBrief(frame); got != want[i] {
			p.t.Fatalf("after %q\ngot %q, want %q: %.500s", want[:i], got, want[i], frame)
		}
	}
}

func (p *Peer) inBrief(frame string) string {
	m := Decode[struct {
		Type      string          `json:"t"`
		ID        int             `json:"id"`
		Symbol    market.Symbol   `json:"s"`
		Timeframe string          `json:"tf"`
		End       market.Time     `json:"end"`
		Past      bool            `json:"past"`
		Missing   []market.Symbol `json:"missing"`
	}](p.t, frame)
	if m.End == 0 {
		return m.Type
	}
	subject := m.Type
	if m.Symbol != "" {
		subject = shortName(m.Symbol)
	}
	words := []string{subject, cmp.Or(m.Timeframe, "1s"), fmt.Sprint(int64(m.End / 1000))}
	if m.Type == "gap" {
		words = append(words, "gap")
	}
	if m.Past || m.Symbol != "" && m.ID != 0 {
		words = append(words, "past")
	}
	if len(m.Missing) > 0 {
		words = append(words, "missing")
	}
	for _, symbol := range m.Missing {
		words = append(words, shortName(symbol))
	}
	return strings.Join(words, " ")
}

func shortName(symbol market.Symbol) string { return strings.TrimSuffix(symbol.Name(), "-EQ") }
