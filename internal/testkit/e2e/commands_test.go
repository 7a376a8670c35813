package e2e

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/testkit/wiretest"
	"github.com/tickmux/tickmux/market"
)

// run returns the output of a command that must succeed.
func (m *machine) run(args ...string) string {
	m.t.Helper()
	p := m.start(args...)
	if err := p.wait(); err != nil {
		m.t.Fatalf("%v: %v", args, err)
	}
	return p.stdout.String()
}

// entries runs a command that prints bars and gaps as JSON.
func (m *machine) entries(args ...string) []series.Entry {
	m.t.Helper()
	entries, err := parseEntries(m.run(args...))
	check(m.t, err)
	return entries
}

// history returns a series as the history command prints it.
func (m *machine) history(symbol market.Symbol, tf market.Timeframe) []series.Entry {
	m.t.Helper()
	args := []string{"history", string(symbol), "--tf", tf.String(), "--format", "json"}
	entries := append(m.entries(args...), m.entries(append(args, "--gaps")...)...)
	slices.SortFunc(entries, func(a, b series.Entry) int { return cmp.Compare(a.End, b.End) })
	return entries
}

// withoutFalseFlats leaves out what `history` does: the flat bars that a later gap supersedes.
func withoutFalseFlats(entries []series.Entry) []series.Entry {
	stands := standing(entries)
	return slices.DeleteFunc(slices.Clone(entries), func(e series.Entry) bool { return e.Flags.Has(market.Flat) && !slices.Contains(stands, e) })
}

// replay starts one and returns its socket.
func (m *machine) replay(args ...string) string {
	m.t.Helper()
	socket := wiretest.SocketPath(m.t)
	p := m.start(append([]string{"replay", "--socket", socket}, args...)...)
	eventually(m.t, "the replay serves", func() bool { return strings.Contains(p.stdout.String(), socket) })
	return socket
}

// parseEntries reads the protocol's bars and gaps, one a line, and leaves out a
// last line that is still being written.
func parseEntries(text string) (entries []series.Entry, err error) {
	for line := range strings.Lines(text[:strings.LastIndex(text, "\n")+1]) {
		var m struct {
			S          market.Symbol
			TF         market.Timeframe
			Start, End market.Time
			O, H, L, C market.Decimal
			V, OI      market.Optional
			F          []string
			Reason     market.GapReason
		}
		if err := json.Unmarshal([]byte(line), &m, json.MatchCaseInsensitiveNames(true)); err != nil {
			return nil, err
		}
		e := series.Entry{Reason: m.Reason, VolumeUnknown: !m.V.Known(), Bar: market.Bar{
			Symbol: m.S, Timeframe: m.TF, Start: m.Start, End: m.End,
			Open: m.O, High: m.H, Low: m.L, Close: m.C, Volume: m.V.OrZero(), OpenInterest: m.OI,
		}}
		for _, name := range m.F {
			e.Flags |= market.FlagNamed(name)
		}
		entries = append(entries, e)
	}
	return entries, nil
}
