package e2e

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/app/sim"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/internal/testkit/wiretest"
	"github.com/tickmux/tickmux/market"
)

const fictional market.Symbol = "NSE.ACME-EQ"

// withPreOpen returns a machine that has imported a trade at 09:07, and the first
// three minutes of the session, of 23 December 2026.
func withPreOpen(t *testing.T) *machine {
	m := newMachine(t, startVenues(t, sim.Options{}), "TICKMUX_FYERS_CALENDAR_FILE="+os.DevNull) // the real hours
	m.run("import", "testdata/pre-open-warm-up.csv")
	return m
}

// replayedMinutes returns the UTC start of each 1m bar that a replay sends, with
// "|" where the warm-up ends.
func replayedMinutes(t *testing.T, socket, members string) string {
	conn, err := net.Dial("unix", socket)
	check(t, err)
	p := wiretest.New(t, conn).Hello("backtest")
	p.Sub(`"symbols":[%q],"tf":"1m",%s`, fictional, members)
	var starts []string
	for {
		frame := wiretest.Decode[struct {
			Type  string      `json:"t"`
			Start market.Time `json:"start"`
		}](t, p.Next())
		switch frame.Type {
		case "bar":
			starts = append(starts, frame.Start.UTC().Format("2T15:04"))
		case "live":
			starts = append(starts, "|")
		case "bye":
			return strings.Join(starts, " ")
		}
	}
}

func TestReplayCanLeaveOutThePreOpen(t *testing.T) {
	m := withPreOpen(t)
	whole, late := m.replay("--from", "2026-12-23"), m.replay("--from", "2026-12-23 09:17")
	for _, c := range []struct{ socket, members, want string }{
		{late, `"history":3`, "23T03:37 23T03:45 23T03:46 | 23T03:47"},
		{late, `"history":3,"session":true`, "23T03:45 23T03:46 | 23T03:47"},
		{whole, `"session":true`, "23T03:45 23T03:46 23T03:47"},
	} {
		if got := replayedMinutes(t, c.socket, c.members); got != c.want {
			t.Errorf("with %s got %s, want %s", c.members, got, c.want)
		}
	}
}

func TestImportedAndRecordedDaysComeOnce(t *testing.T) {
	m := withPreOpen(t)
	minute := func(day, minute int) series.Entry {
		start := market.TimeOf(time.Date(2026, 12, day, 3, minute, 0, 0, time.UTC))
		return series.Entry{Bar: market.Bar{Symbol: fictional, Timeframe: market.Minute1, Start: start, End: start.Add(time.Minute), Volume: market.Int(77)}}
	}
	recorded := []series.Entry{minute(23, 47), minute(24, 45), minute(24, 46)}
	s, err := store.Open(m.dataDir, store.Options{})
	check(t, err)
	s.Provider(store.Live.Of("fyers")).Append(recorded, nil, nil)
	check(t, s.Close())

	imported := m.entries("history", string(fictional), "--tf", "1m", "--format", "json", "--provider", store.ImportProvider)
	printed := m.entries("history", string(fictional), "--tf", "1m", "--format", "json")
	expectSame(t, "history", printed, append(imported[:3], recorded...))
	got := replayedMinutes(t, m.replay("--from", "2026-12-24"), `"history":3`)
	if want := "23T03:45 23T03:46 23T03:47 | 24T03:45 24T03:46"; got != want {
		t.Errorf("a replay sent %s, want %s", got, want)
	}
}

func TestReplayStopsCleanlyOnHangUp(t *testing.T) {
	socket := wiretest.SocketPath(t)
	p := withPreOpen(t).start("replay", "--from", "2026-12-23", "--socket", socket)
	eventually(t, "the replay serves", func() bool { return strings.Contains(p.stdout.String(), socket) })
	conn, err := net.Dial("unix", socket)
	check(t, err)
	client := wiretest.New(t, conn).Hello("backtest")
	check(t, p.end(syscall.SIGHUP))
	client.Expect(`"t":"bye"`)
	if _, err := os.Lstat(socket); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the socket is left behind: %v", err)
	}
}
