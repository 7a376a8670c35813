package e2e

import (
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"github.com/creack/pty"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/app/sim"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/testkit/wiretest"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/market"
)

const (
	anyPort   = "TICKMUX_HTTP_LISTEN=127.0.0.1:0"
	asIfReal  = "TICKMUX_SIMULATED=false" // the simulator stands in for the real venues
	simulated = `"simulated":true`
)

// with returns the same machine with further environment variables.
func (m *machine) with(env ...string) *machine {
	other := *m
	other.env = slices.Concat(m.env, env)
	return &other
}

// onTerminal starts a command whose stdout is a terminal.
func (m *machine) onTerminal(args ...string) *process {
	screen, terminal, err := pty.Open()
	check(m.t, err)
	defer terminal.Close()
	p := m.command(args...)
	p.Stdout = terminal
	var reading sync.WaitGroup
	reading.Go(func() { _, _ = io.Copy(&p.stdout, screen) }) // fails once the command has ended
	p.wait = sync.OnceValue(func() error {
		defer screen.Close()
		defer reading.Wait()
		return p.Wait()
	})
	return m.launch(p)
}

// find waits for pattern in the output, and returns its one group.
func (o *output) find(t *testing.T, pattern string) string {
	t.Helper()
	wanted := regexp.MustCompile(pattern)
	eventually(t, "a command prints "+pattern, func() bool { return wanted.MatchString(o.String()) })
	return wanted.FindStringSubmatch(o.String())[1]
}

func (p *process) dashboard(t *testing.T) string { return p.stderr.find(t, `dashboard=(http\S+)\n`) }

const linkPattern = `The dashboard is at (\S+)\r?\n`

func dial(t *testing.T, socket string) *wiretest.Peer {
	nc, err := net.Dial("unix", socket)
	check(t, err)
	return wiretest.New(t, nc)
}

// greet returns the answer to a hello on a Unix socket.
func greet(t *testing.T, socket string) string {
	p := dial(t, socket)
	p.Send(`{"t":"hello","v":1}`)
	return p.Next()
}

// greetOverHTTP returns the answer to a hello on /ws.
func greetOverHTTP(t *testing.T, dashboard, token string) string {
	ws, _, err := websocket.Dial(t.Context(), dashboard+"/ws", nil) //nolint:bodyclose // Dial does
	check(t, err)
	defer func() { _ = ws.CloseNow() }()
	hello := wire.Frame(wire.Hello{Version: wire.Version, Token: token})[wire.HeaderSize:]
	check(t, ws.Write(t.Context(), websocket.MessageText, hello))
	_, answer, err := ws.Read(t.Context())
	check(t, err)
	return string(answer)
}

func expectText(t *testing.T, what, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%s lacks %q:\n%s", what, want, text)
	}
}

func expectNoText(t *testing.T, what, text, unwanted string) {
	t.Helper()
	if strings.Contains(text, unwanted) {
		t.Errorf("%s has %q:\n%s", what, unwanted, text)
	}
}

func (m *machine) awaitRecording(symbol market.Symbol) {
	m.t.Helper()
	eventually(m.t, "a bar is recorded in "+m.dataDir, func() bool { return len(m.recording(symbol, market.Second1)) > 0 })
}

func TestAGeneratedTokenGuardsTheFeedAndShowsOnlyOnATerminal(t *testing.T) {
	t.Parallel()
	_, natsURLs := startNATS(t)
	for name, env := range map[string][]string{
		"gateway": {anyPort, asIfReal},
		"edge":    {anyPort, asIfReal, "TICKMUX_NATS_URL=" + natsURLs, "TICKMUX_NATS_ROLE=edge"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, startVenues(t, sim.Options{}), env...)
			gateway := m.onTerminal("serve")
			link := gateway.stdout.find(t, linkPattern)
			dashboard := gateway.dashboard(t)
			file := filepath.Join(m.dataDir, "http.token")
			text, err := os.ReadFile(file)
			check(t, err)
			token := strings.TrimSpace(string(text))
			for _, secret := range []string{file, m.socket + ".link"} {
				if info, err := os.Stat(secret); err != nil || info.Mode() != 0o600 {
					t.Errorf("%s: %v, %v", secret, info, err)
				}
			}
			if link != dashboard+"/#token="+token {
				t.Errorf("the link is %s", link)
			}
			expectText(t, "the answer to no token", greetOverHTTP(t, dashboard, ""), `"code":"auth"`)
			expectText(t, "the answer to the token", greetOverHTTP(t, dashboard, token), `"t":"welcome"`)
			for _, route := range []string{"/", "/healthz", "/metrics"} {
				reply, err := http.Get(dashboard + route)
				check(t, err)
				reply.Body.Close()
				if reply.StatusCode != http.StatusOK {
					t.Errorf("%s gave %s", route, reply.Status)
				}
			}

			check(t, os.Remove(m.socket+".link"))
			eventually(t, "status prints the link, though its file was deleted", func() bool {
				status := m.with("TICKMUX_DATA_DIR=" + t.TempDir()).onTerminal("status")
				check(t, status.wait())
				return strings.Contains(status.stdout.String(), link)
			})
			expectNoText(t, "status in a pipe", m.run("status")+m.run("status", "--json"), token)
			check(t, gateway.end(syscall.SIGTERM))

			again := m.serve()
			expectText(t, "the answer after a restart", greetOverHTTP(t, again.dashboard(t), token), `"t":"welcome"`)
			check(t, again.end(syscall.SIGTERM))
			expectNoText(t, "the log", gateway.stderr.String()+again.stderr.String()+again.stdout.String(), token)
		})
	}
}

func TestStatusGivesNoLinkToAPortThatAnotherProgramHolds(t *testing.T) {
	t.Parallel()
	m := newMachine(t, startVenues(t, sim.Options{}), anyPort)
	_ = m.serve().end(syscall.SIGKILL) // which leaves its link behind
	port, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer port.Close()
	m = m.with("TICKMUX_HTTP_LISTEN=" + port.Addr().String())
	m.serve()
	status := m.onTerminal("status")
	check(t, status.wait())
	expectText(t, "status", status.stdout.String(), "VENUE")
	expectNoText(t, "status", status.stdout.String(), "token")
}

func TestStatusAndSymbolsNeedNoSeat(t *testing.T) {
	t.Parallel()
	m := newMachine(t, startVenues(t, sim.Options{}))
	m.serve()
	for range config.Default().Limits.MaxClients {
		dial(t, m.socket).Hello("strategy")
	}
	if listed := strings.Count(m.run("status"), "\nstrategy "); listed != 64 {
		t.Errorf("status lists %d clients", listed)
	}
	expectText(t, "symbols", m.run("symbols", "sbin"), "NSE.SBIN-EQ")
	expectText(t, "the answer to a 65th client", greet(t, m.socket), `"code":"full"`)
}

// newcomer returns a machine with no settings but where Gemini is, and the usual
// places for its socket and data folder.
func newcomer(t *testing.T, venues *simulator) *machine {
	home := t.TempDir()
	runtime := filepath.Dir(wiretest.SocketPath(t))
	return &machine{
		t: t, socket: filepath.Join(runtime, "tickmux", "md.sock"), dataDir: filepath.Join(home, "tickmux"),
		env: []string{
			asCommand + "=1", "HOME=" + home, "XDG_DATA_HOME=" + home, "XDG_RUNTIME_DIR=" + runtime, anyPort,
			"TICKMUX_GEMINI_WS_URL=ws" + strings.TrimPrefix(venues.URL(), "http"), "TICKMUX_GEMINI_REST_URL=" + venues.URL(),
		},
	}
}

func TestTheDemoTakesTheUsualSocketOnlyWhereNothingTrades(t *testing.T) {
	t.Parallel()
	m := newcomer(t, startVenues(t, sim.Options{}))
	expectDemoOn := func(m *machine, socket string, args ...string) (advice string) {
		t.Helper()
		demo := m.serve(append([]string{"--demo"}, args...)...)
		expectText(t, "the welcome", greet(t, socket), simulated)
		expectText(t, "the answer to no token", greetOverHTTP(t, demo.dashboard(t), ""), simulated)
		if _, err := os.Stat(m.socket); socket != m.socket && err == nil {
			t.Error("the usual socket is taken too")
		}
		check(t, demo.end(syscall.SIGTERM))
		return demo.stdout.String()
	}
	aside := filepath.Join(filepath.Dir(m.socket), "demo.sock")

	check(t, m.serve().end(syscall.SIGTERM)) // with nothing recorded
	expectNoText(t, "a newcomer's advice", expectDemoOn(m, m.socket), "--socket")

	advice := expectDemoOn(m.with("TICKMUX_FYERS_APP_ID=REAL-100"), aside)
	expectText(t, "the advice", advice, "--socket "+aside)
	expectText(t, "the advice", advice, "TICKMUX_SOCKET="+aside)

	gateway := m.with("TICKMUX_RECORD=GEMINI.BTCUSD").serve()
	expectNoText(t, "a real welcome", greet(t, m.socket), "simulated")
	m.awaitRecording("GEMINI.BTCUSD")
	check(t, gateway.end(syscall.SIGTERM))
	expectDemoOn(m, aside)
	expectDemoOn(m, aside, "--data-dir", t.TempDir())
	chosen := wiretest.SocketPath(t)
	expectDemoOn(m, chosen, "--socket", chosen)
}

func TestTheDemoLeavesARealGatewaysPortFree(t *testing.T) {
	t.Parallel()
	m := newcomer(t, startVenues(t, sim.Options{}))
	usual := freeAddress(t)
	file := filepath.Join(t.TempDir(), "config.toml")
	check(t, os.WriteFile(file, []byte("fyers.app_id = 'REAL-100'\nhttp.listen = '"+usual+"'"), 0o600))
	m.env = slices.DeleteFunc(m.env, func(variable string) bool { return variable == anyPort })
	if dashboard := m.serve("--demo", "--config", file).dashboard(t); dashboard == "http://"+usual {
		t.Errorf("the demo took %s", dashboard)
	}
}

func TestASimulatorsGatewayKeepsOutOfARealOnesWay(t *testing.T) {
	t.Parallel()
	m := newcomer(t, startVenues(t, sim.Options{}))
	m.with("TICKMUX_RECORD=GEMINI.BTCUSD").serve()
	m.awaitRecording("GEMINI.BTCUSD")

	rehearsal := *m
	rehearsal.env = slices.DeleteFunc(slices.Clone(m.env), func(variable string) bool { return strings.HasPrefix(variable, "TICKMUX_") })
	simulator := rehearsal.with("TMPDIR=" + filepath.Dir(wiretest.SocketPath(t))).start("sim")
	socket := simulator.stderr.find(t, `TICKMUX_SOCKET=(\S+) `)
	listen := simulator.stdout.find(t, `listen = '(\S+)'`)
	simulator.stdout.find(t, `(ws_url)`)
	file := filepath.Join(t.TempDir(), "sim.toml")
	check(t, os.WriteFile(file, []byte(simulator.stdout.String()), 0o600))

	if dashboard := rehearsal.serve("--config", file).dashboard(t); dashboard != "http://"+listen || listen == config.Default().HTTP.Listen {
		t.Errorf("the settings name %s, and the dashboard is at %s", listen, dashboard)
	}
	expectText(t, "the welcome", greet(t, socket), simulated)
	expectText(t, "status", rehearsal.run("status", "--config", file), "SIMULATED")
	expectNoText(t, "a real status", m.run("status"), "SIMULATED")

	rehearsal.expectFailure("is for real prices", "serve", "--config", file, "--data-dir", m.dataDir)
	m.expectFailure("is for simulator prices", "serve", "--data-dir", filepath.Join(filepath.Dir(socket), "data"))
	check(t, os.Remove(filepath.Join(m.dataDir, "origin")))
	rehearsal.expectFailure("may hold real prices", "serve", "--config", file, "--data-dir", m.dataDir)
}

func TestAnEdgeOfASimulatedSourceSaysSo(t *testing.T) {
	t.Parallel()
	venues := startVenues(t, sim.Options{})
	_, urls := startNATS(t)
	newMachine(t, venues, "TICKMUX_NATS_URL="+urls, "TICKMUX_NATS_ROLE=source").serve()
	edge := newMachine(t, venues, "TICKMUX_NATS_URL="+urls, "TICKMUX_NATS_ROLE=edge", asIfReal)
	edge.serve()
	symbols := []market.Symbol{"NSE.SBIN-EQ"}
	awaitNewBars(t, symbols, follow(t, edge.socket, client.Subscription{Symbols: names(symbols)}))
	expectText(t, "the edge's status", edge.run("status"), "SIMULATED")
}

func TestSymbolsStayRecordedThroughAStrategysLongAbsence(t *testing.T) {
	const symbol = "NSE.SBIN-EQ"
	inBubble(t, "2026-12-23 09:15:00", fyersim.Prime, func(b *bubble) {
		conn, err := b.network.Dial(b.t.Context(), "unix", "md.sock")
		check(b.t, err)
		gone := wiretest.New(b.t, conn).Hello("gone")
		gone.Sub(`"symbols":[%q],"ch":["bar"]`, symbol)
		synctest.Wait()
		b.tradeFor(5, "812.5", symbol)
		gone.Close()
		b.tradeFor(600, "812.5", symbol)
		time.Sleep(5 * time.Second)
		var volume market.Decimal
		for _, e := range b.stopped().recording(symbol, market.Second1) {
			if !e.IsGap() {
				volume = volume.Add(e.Volume)
			}
		}
		if volume != market.Int(6050) {
			b.t.Errorf("the recorded bars hold %v of the 6050 that traded", volume)
		}
	})
}

func TestTheSandboxIsNeverRecordedAmongRealBars(t *testing.T) {
	t.Parallel()
	const symbol = "GEMINI.BTCUSD"
	venues := startVenues(t, sim.Options{})
	m := newcomer(t, venues).with("TICKMUX_RECORD=" + symbol)
	gateway := m.serve()
	m.awaitRecording(symbol)
	check(t, gateway.end(syscall.SIGTERM))
	recorded := m.recording(symbol, market.Second1)

	// As a proxy, the simulator answers for any name.
	sandbox := m.with("HTTP_PROXY="+venues.URL(), "TICKMUX_GEMINI_WS_URL=ws://ws.sandbox.invalid/", "TICKMUX_GEMINI_REST_URL=http://api.sandbox.invalid")
	sandbox.dataDir += "-sandbox"
	sandbox.socket = filepath.Join(filepath.Dir(m.socket), "sandbox.sock")
	gateway = sandbox.serve()
	expectText(t, "the welcome", greet(t, sandbox.socket), simulated)
	if _, err := os.Stat(m.socket); err == nil {
		t.Error("the sandbox took the socket where strategies wait for real prices")
	}
	sandbox.awaitRecording(symbol)
	awaitNewBars(t, []market.Symbol{symbol}, follow(t, sandbox.socket, client.Subscription{Symbols: []string{symbol}}))
	check(t, gateway.end(syscall.SIGTERM))
	expectSame(t, "the real history", m.history(symbol, market.Second1), withoutFalseFlats(recorded))
	expectSame(t, "the sandbox's history", sandbox.history(symbol, market.Second1), withoutFalseFlats(sandbox.recording(symbol, market.Second1)))

	sandbox.with("TICKMUX_FYERS_APP_ID=REAL-100").expectFailure("cannot share a gateway with those of fyers", "serve")
	sandbox.with("TICKMUX_ACME_FEED_URL=http://127.0.0.1:9").expectFailure("cannot share a gateway with those of acme", "serve") // which has no login
	sandbox.expectFailure("is for real prices", "serve", "--data-dir", m.dataDir)
	m.expectFailure("is for sandbox prices", "serve", "--data-dir", sandbox.dataDir)
	check(t, os.Remove(filepath.Join(sandbox.dataDir, "origin")))
	sandbox.expectFailure("echo sandbox > ", "serve")
	check(t, os.WriteFile(filepath.Join(sandbox.dataDir, "origin"), []byte("sandbox\n"), 0o600))
	sandbox.serve()
}
