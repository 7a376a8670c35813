package e2e

import (
	"bufio"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/app/sim"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/testkit/wiretest"
	"github.com/tickmux/tickmux/market"
)

func (m *machine) expectFailure(want string, args ...string) {
	m.t.Helper()
	p := m.start(args...)
	_ = p.wait()
	if p.ProcessState.ExitCode() != 1 || !strings.Contains(p.stderr.String(), want) {
		m.t.Errorf("%v exited with %d, want 1 and %q", args, p.ProcessState.ExitCode(), want)
	}
}

// heedHangups keeps commands from inheriting a nohup that the tests were run under.
func heedHangups() {
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
}

func TestSignalsStopItInOrder(t *testing.T) {
	t.Parallel()
	m, symbols := newMachine(t, startVenues(t, sim.Options{}), "TICKMUX_RECORD=nse.sbin-eq"), []market.Symbol{"NSE.SBIN-EQ"}
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		before, gateway := len(m.recording(symbols[0], market.Second1)), m.serve()
		eventually(t, "it records with no client", func() bool { return len(m.recording(symbols[0], market.Second1)) > before+1 })
		nc, err := net.Dial("unix", m.socket)
		if err != nil {
			t.Fatal(err)
		}
		p := wiretest.New(t, nc).Hello("p")
		p.Sub(`"symbols":["NSE.SBIN-EQ"],"ch":["bar"]`)
		last := p.Expect(`"t":"bar"`)
		_ = gateway.Process.Signal(signal)
		frame := p.Next()
		for ; strings.Contains(frame, `"s":"NSE.SBIN-EQ"`); frame = p.Next() {
			last = frame
		}
		recorded := m.recording(symbols[0], market.Second1)
		if want := wire.AppendEntry(nil, &recorded[len(recorded)-1])[wire.HeaderSize:]; last != string(want) || !strings.Contains(frame, `"shutdown"`) {
			t.Errorf("%v: the client got %s and %s, and the recording ends with %s", signal, last, frame, want)
		}
		if err := gateway.wait(); err != nil {
			t.Errorf("%v: %v", signal, err)
		}
	}
}

func TestAClosedTerminalStopsItCleanly(t *testing.T) {
	t.Parallel()
	m := newMachine(t, startVenues(t, sim.Options{}), "TICKMUX_RECORD=NSE.SBIN-EQ")
	log, logged, err := os.Pipe()
	check(t, err)
	gateway := m.command("serve")
	gateway.Stderr = logged
	m.launch(gateway)
	check(t, logged.Close())
	lines := bufio.NewScanner(log)
	for lines.Scan() {
		if strings.Contains(lines.Text(), "msg=serving") {
			break
		}
	}
	m.awaitRecording("NSE.SBIN-EQ")

	// The log's reader goes first, and the signal comes more than once.
	check(t, log.Close())
	for range 20 {
		_ = gateway.Process.Signal(syscall.SIGHUP)
		time.Sleep(time.Millisecond)
	}
	check(t, gateway.wait())
}

func TestUnderNohupItOutlivesItsTerminal(t *testing.T) {
	t.Parallel()
	m := newMachine(t, startVenues(t, sim.Options{}))
	nohup, err := exec.LookPath("nohup")
	check(t, err)
	gateway := m.command(os.Args[0], "serve")
	gateway.Path = nohup
	m.launch(gateway).stderr.find(t, "(msg=serving)")
	check(t, gateway.Process.Signal(syscall.SIGHUP))
	symbols := []market.Symbol{"NSE.SBIN-EQ"}
	awaitNewBars(t, symbols, follow(t, m.socket, client.Subscription{Symbols: names(symbols)}))
	expectNoText(t, "the log", gateway.stderr.String(), "stopping")
}

func TestASecondGatewayIsRefusedAndATakenPortIsNot(t *testing.T) {
	t.Parallel()
	port, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer port.Close()
	m := newMachine(t, startVenues(t, sim.Options{}), "TICKMUX_HTTP_LISTEN="+port.Addr().String())
	if log := m.serve().stderr.String(); !strings.Contains(log, "no dashboard") {
		t.Errorf("nothing is said of the port in %s", log)
	}
	m.expectFailure("already running on the socket", "serve", "--data-dir", t.TempDir())
	m.expectFailure("already recording into", "serve", "--socket", wiretest.SocketPath(t))
	symbols := []market.Symbol{"NSE.SBIN-EQ"}
	awaitNewBars(t, symbols, follow(t, m.socket, client.Subscription{Symbols: names(symbols)}))
	m.expectFailure("may hold a real recording", "serve", "--demo", "--data-dir", m.dataDir)
}

func TestTheDemosOwnAdviceWorksAndItTouchesNothingReal(t *testing.T) {
	t.Parallel()
	configured := startVenues(t, sim.Options{})
	m := newMachine(t, configured)
	demo := m.serve("--demo")
	var advice []string
	eventually(t, "the demo says what to try", func() bool {
		_, rest, _ := strings.Cut(demo.stdout.String(), "tickmux ")
		line, _, whole := strings.Cut(rest, "\n")
		advice = strings.Fields(line)
		return whole
	})
	watch := m.start(append(advice, "--ch", "bar", "--count", "5")...)
	if err := watch.wait(); err != nil || strings.Count(watch.stdout.String(), "NSE.SBIN-EQ") != 5 {
		t.Errorf("%v gave %v and\n%s", advice, err, &watch.stdout)
	}
	if _, err := os.Stat(m.dataDir); err == nil || configured.Fyers.Stats().Dials > 0 {
		t.Error("the demo used the configured venue or data folder")
	}
	m.expectFailure("made-up prices", "serve", "--data-dir", m.dataDir+"-demo")
}
