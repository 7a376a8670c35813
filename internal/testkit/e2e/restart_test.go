package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/app/sim"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

var (
	journalSymbols    = []market.Symbol{"NSE.M&M-EQ", "NSE.NIFTY50-INDEX", "GEMINI.BTCUSD"}
	journalTimeframes = []market.Timeframe{market.Second1, market.Second5}
)

// keepJournal is a strategy that runs as a process of its own, until it is killed.
// It appends each bar and gap to a file, and resumes after what is there already.
// It also takes every tick of the busy symbols.
func keepJournal(path string, busy []string) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	handled, err := readJournal(path)
	if err != nil {
		return err
	}
	var subs []client.Subscription
	for _, tf := range journalTimeframes {
		sub := client.Subscription{Symbols: names(journalSymbols), Timeframe: tf, After: map[market.Symbol]market.Time{}}
		for _, e := range handled {
			if e.Timeframe == tf {
				sub.After[e.Symbol] = e.End
			}
		}
		subs = append(subs, sub)
	}
	if len(busy) > 0 {
		subs = append(subs, client.Subscription{Symbols: busy, Channels: client.Ticks})
	}
	c, failed := client.Open(client.Options{Name: filepath.Base(path)}), make(chan error)
	for _, sub := range subs {
		go func() {
			for e, err := range c.Stream(context.Background(), sub) {
				switch e.Kind {
				case client.KindBar:
					_, err = file.WriteString(journalLine(series.Entry{Bar: e.Bar}))
				case client.KindGap:
					_, err = file.WriteString(journalLine(series.OfGap(*e.Gap)))
				}
				if err != nil {
					failed <- err
				}
			}
		}()
	}
	return <-failed
}

func journalLine(e series.Entry) string {
	return string(wire.AppendEntry(nil, &e)[wire.HeaderSize:]) + "\n"
}

func readJournal(path string) ([]series.Entry, error) {
	text, err := os.ReadFile(path)
	if err != nil && !os.IsNotExist(err) {
		return nil, err
	}
	return parseEntries(string(text))
}

// journal returns one series of a strategy's file.
func journal(t *testing.T, path string, symbol market.Symbol, tf market.Timeframe) []series.Entry {
	entries, err := readJournal(path)
	check(t, err)
	return slices.DeleteFunc(entries, func(e series.Entry) bool { return e.Symbol != symbol || e.Timeframe != tf })
}

// awaitJournals waits until each file has, in each series of tf, a bar that reaches past this second.
func awaitJournals(t *testing.T, tf market.Timeframe, paths ...string) {
	t.Helper()
	now := market.TimeOf(time.Now().Add(time.Second))
	for _, path := range paths {
		for _, symbol := range journalSymbols {
			eventually(t, fmt.Sprintf("%s has a new bar of %s", path, symbol), func() bool {
				return slices.ContainsFunc(journal(t, path, symbol, tf), func(e series.Entry) bool { return !e.IsGap() && e.End > now })
			})
		}
	}
}

func restartGaps(entries []series.Entry) []series.Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e series.Entry) bool { return e.Reason != market.GapRestart })
}

func TestStrategiesHistoryAndReplayAgreeThroughEveryRestart(t *testing.T) {
	t.Parallel()
	venues := startVenues(t, sim.Options{Stocks: 200})
	m := newMachine(t, venues, "TICKMUX_LIMITS_QUEUE_FRAMES=1000", "TICKMUX_BARS_GRACE=300ms")
	busy := slices.DeleteFunc(names(venues.Fyers.Symbols()), func(s string) bool { return !strings.HasPrefix(s, "NSE.SIM") })
	dir := t.TempDir()
	steady, killed, slow := filepath.Join(dir, "steady"), filepath.Join(dir, "killed"), filepath.Join(dir, "slow")
	gateway := m.serve()
	m.start(asStrategy, steady)
	killedProcess, slowProcess := m.start(asStrategy, killed), m.start(append([]string{asStrategy, slow}, busy...)...)
	awaitJournals(t, market.Second5, steady, killed, slow)
	from := market.TimeOf(time.Now())

	_ = killedProcess.end(syscall.SIGKILL)
	check(t, slowProcess.Process.Signal(syscall.SIGSTOP))
	observer := client.Open(client.Options{Socket: m.socket})
	defer observer.Close()
	eventually(t, "the stopped strategy is cut as too slow", func() bool {
		stats, _ := observer.Stats(t.Context())
		return slices.ContainsFunc(stats.Disconnects, func(d wire.Disconnect) bool { return d.Name == "slow" && d.Code == wire.CodeTooSlow })
	})
	awaitJournals(t, market.Second1, steady)
	check(t, slowProcess.Process.Signal(syscall.SIGCONT))
	awaitJournals(t, market.Second1, slow)

	restart := func() {
		traded := venues.Fyers.Traded(journalSymbols[0])
		eventually(t, "there is a trade to miss", func() bool { return venues.Fyers.Traded(journalSymbols[0]) > traded })
		gateway = m.serve()
	}

	// The killed strategy is away for this restart, and back for the next.
	check(t, gateway.end(syscall.SIGTERM))
	restart()
	awaitJournals(t, market.Second1, steady, slow)
	m.start(asStrategy, killed)
	awaitJournals(t, market.Second5, steady, killed, slow)

	_ = gateway.end(syscall.SIGKILL)
	restart()
	awaitJournals(t, market.Second1, steady, killed, slow)
	to := market.TimeOf(time.Now())
	awaitJournals(t, market.Second5, steady, killed, slow)
	check(t, gateway.end(syscall.SIGTERM))

	replay := m.replay("--from", "2000-01-01")
	for _, tf := range journalTimeframes {
		replayed := m.entries(append([]string{"watch", "--json", "--ch", "bar", "--tf", tf.String(), "--socket", replay}, names(journalSymbols)...)...)
		for _, symbol := range journalSymbols {
			want := slices.DeleteFunc(slices.Clone(replayed), func(e series.Entry) bool { return e.Symbol != symbol })
			expectSame(t, "history", m.history(symbol, tf), withoutFalseFlats(want))
			restarts := restartGaps(want)
			if len(restarts) != 2 {
				t.Fatalf("%s has the gaps %v, want one for each restart", symbol, restarts)
			}
			// A client may have been sent 1-second bars that a stalled disk had not taken by the crash.
			compared := func(entries []series.Entry) []series.Entry {
				return slices.DeleteFunc(slices.Clone(entries), func(e series.Entry) bool {
					return e.End <= from || e.Start >= to || tf == market.Second1 && !e.IsGap() && e.End > restarts[1].Start && e.Start < restarts[1].End
				})
			}
			for _, path := range []string{steady, killed, slow} {
				expectSame(t, filepath.Base(path), compared(journal(t, path, symbol, tf)), compared(want))
			}
		}
	}
}

func TestAKillRightAfterABarOrGapIsSentLeavesItRecorded(t *testing.T) {
	t.Parallel()
	const symbol market.Symbol = "NSE.M&M-EQ"
	m := newMachine(t, startVenues(t, sim.Options{}), "TICKMUX_BARS_GRACE=300ms")
	gateway := m.serve()
	s := follow(t, m.socket, client.Subscription{Symbols: []string{string(symbol)}, Timeframe: market.Second5})
	for _, gap := range []bool{false, true, true, false} {
		had := len(s.saw(symbol))
		eventually(t, "the next entry is sent", func() bool {
			return slices.ContainsFunc(s.saw(symbol)[had:], func(e series.Entry) bool { return e.IsGap() == gap })
		})
		_ = gateway.end(syscall.SIGKILL)
		gateway = m.serve()
	}
	awaitNewBars(t, []market.Symbol{symbol}, s)
	seen := s.saw(symbol)
	check(t, gateway.end(syscall.SIGTERM))
	recorded := m.recording(symbol, market.Second5)
	expectSame(t, "the strategy", seen, recorded[:min(len(seen), len(recorded))])
	var gapEnd market.Time
	for _, gap := range restartGaps(seen) {
		if gap.Start < gapEnd {
			t.Errorf("gaps overlap in %v", seen)
		}
		gapEnd = gap.End
	}
}

func TestTheExampleStrategyBacktestsOnAnImport(t *testing.T) {
	t.Parallel()
	example := filepath.Join(t.TempDir(), "crossover")
	if out, err := exec.Command("go", "build", "-o", example, "../../../examples/crossover").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	m, file := newMachine(t, startVenues(t, sim.Options{})), generateTicks(t)
	m.run("import", file.path)
	for symbol := range file.volumes {
		file.expectVolume(t, symbol, m.history(symbol, market.Second1))
	}

	// The price climbs a rupee a second and falls back every 100 s. The first 90 s
	// warm the averages up, and so do the 20 after the outage.
	const want = `2026-12-23T04:01:41Z sell NSE.M&M-EQ at 3600.05
2026-12-23T04:01:59Z buy NSE.M&M-EQ at 3618.05
2026-12-23T04:03:21Z sell NSE.M&M-EQ at 3600.05
2026-12-23T04:03:39Z buy NSE.M&M-EQ at 3618.05
2026-12-23T04:21:41Z sell NSE.M&M-EQ at 3600.05
2026-12-23T04:21:59Z buy NSE.M&M-EQ at 3618.05
2026-12-23T04:23:21Z sell NSE.M&M-EQ at 3600.05
2026-12-23T04:23:39Z buy NSE.M&M-EQ at 3618.05
`
	for _, speed := range []string{"0", "1000"} {
		backtest := exec.CommandContext(t.Context(), example, "NSE.M&M-EQ")
		backtest.Env = []string{"TICKMUX_SOCKET=" + m.replay("--from", "2026-12-23 09:31:30", "--speed", speed)}
		if signals, err := backtest.Output(); err != nil || string(signals) != want {
			t.Errorf("at speed %s: %v and\n%s", speed, err, signals)
		}
	}
}
