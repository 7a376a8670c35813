// Package e2e tests the product as it is run: gateways are processes, and reach
// the simulated venues and their clients through real sockets.
package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/app/cli"
	"github.com/tickmux/tickmux/internal/app/sim"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/internal/testkit/wiretest"
	"github.com/tickmux/tickmux/internal/venue/fyers"
	"github.com/tickmux/tickmux/market"
)

const (
	asCommand  = "E2E_AS_COMMAND"
	ownStdin   = "E2E_OWN_STDIN" // for a command that ends by itself, and may read a pipe
	asStrategy = "strategy"      // in place of a subcommand, runs keepJournal
	patience   = 3 * time.Minute
)

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) == "" {
		heedHangups()
		m.Run()
		return
	}
	if os.Getenv(ownStdin) == "" {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			log.Fatal("the test that started this has died")
		}()
	}
	if os.Args[1] == asStrategy {
		log.Fatal(keepJournal(os.Args[2], os.Args[3:]))
	}
	os.Exit(cli.Main())
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// simulator is the running venues, with the one that makes the Indian market at hand.
type simulator struct {
	*sim.Sim
	Fyers *fyers.Simulator
}

func startVenues(t *testing.T, opts sim.Options) *simulator {
	opts.Dir = t.TempDir()
	venues, err := sim.Start(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(venues.Close)
	return &simulator{Sim: venues, Fyers: venues.India.(*fyers.Simulator)}
}

// machine is where commands run: settings that name only the simulated venues,
// a socket and a data folder.
type machine struct {
	t               *testing.T
	socket, dataDir string
	env             []string
}

// newMachine takes further settings as environment variables.
func newMachine(t *testing.T, venues *simulator, env ...string) *machine {
	home := t.TempDir()
	m := &machine{t: t, socket: wiretest.SocketPath(t), dataDir: filepath.Join(home, "data")}
	settings, err := venues.Settings()
	if err == nil {
		err = os.WriteFile(filepath.Join(home, "config.toml"), settings, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	m.env = append([]string{
		asCommand + "=1", "HOME=" + home, "TICKMUX_CONFIG=" + filepath.Join(home, "config.toml"),
		"TICKMUX_SOCKET=" + m.socket, "TICKMUX_DATA_DIR=" + m.dataDir, "TICKMUX_HTTP_LISTEN=",
	}, env...)
	return m
}

// process is a running command. Its output is shown if the test fails.
type process struct {
	*exec.Cmd
	wait           func() error
	stdout, stderr output
}

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(b []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(b)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func (m *machine) start(args ...string) *process { return m.launch(m.command(args...)) }

// command returns a process that a test may adjust before it calls launch.
func (m *machine) command(args ...string) *process {
	p := &process{Cmd: exec.Command(os.Args[0], args...)}
	p.Env = m.env
	p.Stdout = &p.stdout
	p.Stderr = &p.stderr
	p.wait = sync.OnceValue(p.Wait)
	return p
}

func (m *machine) launch(p *process) *process {
	_, err := p.StdinPipe() // open for as long as this process lives
	check(m.t, err)
	check(m.t, p.Start())
	m.t.Cleanup(func() {
		_ = p.end(syscall.SIGKILL)
		if strings.Contains(p.stderr.String(), "DATA RACE") {
			m.t.Error("a data race")
		}
		if m.t.Failed() {
			m.t.Logf("tickmux %.200s:\n%s", strings.Join(p.Args[1:], " "), &p.stderr)
		}
	})
	return p
}

// serve starts a gateway and waits until it accepts clients.
func (m *machine) serve(args ...string) *process {
	m.t.Helper()
	p := m.start(append([]string{"serve"}, args...)...)
	eventually(m.t, "the gateway serves", func() bool { return strings.Contains(p.stderr.String(), "msg=serving") })
	return p
}

func (p *process) end(signal syscall.Signal) error {
	_ = p.Process.Signal(signal) // it may have ended already
	return p.wait()
}

// recording returns a series as it is stored.
func (m *machine) recording(symbol market.Symbol, tf market.Timeframe) (entries []series.Entry) {
	m.t.Helper()
	provider := store.Live.Of("fyers")
	if symbol.Exchange() == "GEMINI" {
		provider = store.Live.Of("gemini")
	}
	r, err := store.OpenReadOnly(m.dataDir, provider)
	if err != nil {
		m.t.Fatal(err)
	}
	for e, err := range r.Read(m.t.Context(), symbol, tf, 0, store.Forever) {
		if err != nil {
			m.t.Fatal(err)
		}
		entries = append(entries, e)
	}
	return entries
}

// strategy is a client that keeps the series that it is sent.
type strategy struct {
	stop func()
	done chan struct{}

	mu     sync.Mutex
	series map[market.Symbol][]series.Entry
	quotes map[market.Symbol]market.Quote
	live   bool // it has caught up
	broken bool // it has lost its connection since, and has no new one
}

func follow(t *testing.T, socket string, sub client.Subscription) *strategy {
	s := &strategy{done: make(chan struct{}), series: map[market.Symbol][]series.Entry{}, quotes: map[market.Symbol]market.Quote{}}
	c := client.Open(client.Options{Socket: socket})
	s.stop = func() {
		c.Close()
		<-s.done
	}
	t.Cleanup(s.stop)
	go func() {
		defer close(s.done)
		for e, err := range c.Stream(context.Background(), sub) {
			if err != nil && !errors.Is(err, client.ErrClosed) {
				t.Errorf("a strategy got %v", err)
			}
			s.mu.Lock()
			switch e.Kind {
			case client.KindBar:
				s.series[e.Bar.Symbol] = append(s.series[e.Bar.Symbol], series.Entry{Bar: e.Bar})
			case client.KindGap:
				s.series[e.Gap.Symbol] = append(s.series[e.Gap.Symbol], series.OfGap(*e.Gap))
			case client.KindQuote, client.KindTick:
				s.quotes[e.Quote.Symbol] = *e.Quote
			case client.KindLive:
				s.live = true
			case client.KindStatus:
				if s.live && e.Status.Venue == "" {
					s.broken = e.Status.State == client.Connecting
				}
			}
			s.mu.Unlock()
		}
	}()
	return s
}

func (s *strategy) saw(symbol market.Symbol) []series.Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.series[symbol])
}

func (s *strategy) quote(symbol market.Symbol) market.Quote {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.quotes[symbol]
}

func (s *strategy) awaitLive(t *testing.T) { s.await(t, "a strategy has caught up", &s.live) }

// awaitBreak waits until the strategy has read a connection to its end.
func (s *strategy) awaitBreak(t *testing.T) { s.await(t, "a strategy loses its connection", &s.broken) }

func (s *strategy) await(t *testing.T, what string, happened *bool) {
	eventually(t, what, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return *happened
	})
}

// awaitNewBars waits until each strategy has, of each symbol, a bar that began after now.
func awaitNewBars(t *testing.T, symbols []market.Symbol, strategies ...*strategy) {
	t.Helper()
	now := market.TimeOf(time.Now())
	for i, s := range strategies {
		for _, symbol := range symbols {
			eventually(t, fmt.Sprintf("strategy %d has a new bar of %s", i, symbol), func() bool {
				return slices.ContainsFunc(s.saw(symbol), func(e series.Entry) bool { return !e.IsGap() && e.Start > now })
			})
		}
	}
}

// standing leaves out what a later gap supersedes.
func standing(entries []series.Entry) (left []series.Entry) {
	for _, e := range entries {
		for e.IsGap() && len(left) > 0 && left[len(left)-1].Start >= e.Start {
			left = left[:len(left)-1]
		}
		left = append(left, e)
	}
	return left
}

// expectRun checks that what was seen is an unbroken run of the recording.
func expectRun(t *testing.T, who string, seen, recorded []series.Entry) {
	t.Helper()
	seen, recorded = standing(seen), standing(recorded)
	first := slices.Index(recorded, seen[0])
	if first < 0 || first+len(seen) > len(recorded) || !slices.Equal(seen, recorded[first:first+len(seen)]) {
		t.Errorf("%s saw\n%v\nand the recording has\n%v", who, seen, recorded)
	}
}

// expectSame reports the first place where two series differ.
func expectSame[T comparable](t *testing.T, who string, got, want []T) {
	t.Helper()
	i := 0
	for i < min(len(got), len(want)) && got[i] == want[i] {
		i++
	}
	if i < max(len(got), len(want)) {
		t.Errorf("%s has %d entries of %d, and from number %d\n%v\nwant\n%v", who, len(got), len(want), i, got[i:min(i+3, len(got))], want[i:min(i+3, len(want))])
	}
}

func names(symbols []market.Symbol) (texts []string) {
	for _, s := range symbols {
		texts = append(texts, string(s))
	}
	return texts
}
