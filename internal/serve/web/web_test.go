package web_test

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/internal/serve/web"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
	"github.com/tickmux/tickmux/market"
)

const token = "0123456789abcdef"

var quiet = slog.New(slog.DiscardHandler)

type site struct {
	*hubtest.Source
	t      *testing.T
	url    string
	link   string
	socket string // the address of the framed protocol
	client *http.Client
	stop   func()
}

func listen(t *testing.T, address string) net.Listener {
	l, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func serve(t *testing.T, source *hubtest.Source, c config.HTTP) *site {
	return serveGenerating(t, source, c, "")
}

// serveGenerating keeps a generated token in tokenFile, unless that is "".
func serveGenerating(t *testing.T, source *hubtest.Source, c config.HTTP, tokenFile string) *site {
	c.Listen = cmp.Or(c.Listen, "127.0.0.1:0")
	s, err := web.New(c, quiet)
	if err == nil && tokenFile != "" {
		err = s.GenerateToken(tokenFile)
	}
	if err != nil {
		t.Fatal(err)
	}
	l, socket := listen(t, c.Listen), listen(t, "127.0.0.1:0")
	gateway := source.Serve(socket, config.Limits{})
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { s.Serve(ctx, l, gateway.Server, gateway.Hub) })
	stop := func() {
		cancel()
		serving.Wait()
		gateway.Stop()
	}
	t.Cleanup(stop)
	return &site{
		Source: source, t: t, url: s.URL(l), link: s.Link(l), socket: socket.Addr().String(),
		client: &http.Client{Transport: &http.Transport{}}, stop: stop,
	}
}

// fixedStats is a server.Handler that has only its stats to give.
type fixedStats wire.Stats

var worrying = fixedStats{
	Venues: []wire.VenueStats{{
		Status: wire.Status{Venue: "fyers", State: "live"}, SetAside: 1234, Warnings: []string{"the calendar lacks 2031"},
	}},
	Recorder: &wire.RecorderStats{Warning: "the disk is nearly full"},
}

func (fixedStats) Serve(c *server.Conn) {
	for request := range c.Requests() {
		c.Fail(0, fmt.Errorf("%T is not served", request))
	}
}

func (f fixedStats) Describe(stats *wire.Stats) {
	stats.Venues = f.Venues
	stats.Recorder = f.Recorder
	stats.Disconnects = f.Disconnects
}

// serveStats serves a simulated gateway that is in the given state.
func serveStats(t *testing.T, stats server.Handler) *site {
	s, err := web.New(config.HTTP{Listen: "127.0.0.1:0"}, quiet)
	if err != nil {
		t.Fatal(err)
	}
	l := listen(t, "127.0.0.1:0")
	gateway := server.New(stats, server.Options{MaxClients: 8, QueueFrames: 100, Log: quiet, Simulated: true})
	var serving sync.WaitGroup
	serving.Go(func() { s.Serve(t.Context(), l, gateway, nil) })
	t.Cleanup(serving.Wait)
	return &site{t: t, url: s.URL(l), client: &http.Client{Transport: &http.Transport{}}}
}

func file(t *testing.T, content []byte) config.Path {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Path(path)
}

// get takes headers as pairs of name and value.
func (s *site) get(path string, headers ...string) (status int, body string) {
	s.t.Helper()
	r, _ := http.NewRequest(http.MethodGet, s.url+path, nil)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	r.Host = r.Header.Get("Host")
	reply, err := s.client.Do(r)
	if err != nil {
		s.t.Fatal(err)
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(reply.Body)
	return reply.StatusCode, string(text)
}

// talk sends messages over a new WebSocket, and returns a function that reads
// until one contains the given text.
func (s *site) talk(messages ...string) func(want string) {
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	s.t.Cleanup(cancel)
	ws, _, err := websocket.Dial(ctx, s.url+"/ws", &websocket.DialOptions{HTTPClient: s.client}) //nolint:bodyclose // Dial does
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = ws.CloseNow() })
	for _, m := range messages {
		if err := ws.Write(ctx, websocket.MessageText, []byte(m)); err != nil {
			s.t.Fatal(err)
		}
	}
	return func(want string) {
		s.t.Helper()
		for {
			kind, m, err := ws.Read(ctx)
			if err != nil || kind != websocket.MessageText || !jsontext.Value(m).IsValid() {
				s.t.Fatalf("waiting for %s: got %q, %v", want, m, err)
			}
			if strings.Contains(string(m), want) {
				return
			}
		}
	}
}

const (
	hello = `{"t":"hello","v":1,"name":"a \"name\""}`
	sub   = `{"t":"sub","id":1,"symbols":["NSE.SBIN-EQ"]}`
)

func TestProtocolOverWebSocket(t *testing.T) {
	s := serve(t, &hubtest.Source{}, config.HTTP{})
	until := s.talk(hello, sub)
	until(`"t":"snapshot"`)
	s.Bars("NSE.SBIN-EQ", 1, 1000)
	until(`"v":1000}`)
	s.talk(hello, strings.Repeat(" ", 3<<20))(`"t":"bye","code":"malformed"`)
	s.stop()
	until(`"t":"bye","code":"shutdown"`)
}

func TestMetricsAndHealth(t *testing.T) {
	s := serve(t, &hubtest.Source{}, config.HTTP{})
	until := s.talk(hello, sub)
	until(`"t":"snapshot"`)
	if status, _ := s.get("/readyz"); status != http.StatusOK {
		t.Errorf("/readyz gave %d when idle", status)
	}
	s.Tell(func(sink feed.Sink) { sink.SetStatus(feed.Status{Venue: "test", State: feed.LoginNeeded}) })
	until("login_needed")
	if alive, _ := s.get("/healthz"); alive != http.StatusOK {
		t.Errorf("with no login, /healthz gave %d", alive)
	}
	_, page := s.get("/metrics")
	for _, want := range []string{
		`tickmux_venue_state{state="login_needed",venue="test"} 1`, `tickmux_venue_state{state="live",venue="test"} 0`,
		`tickmux_venue_symbols{venue="test"} 1`, `tickmux_client_backlog_frames{client="a \"name\"",id="1"}`, `tickmux_cuts_total{reason="too_slow"} 0`,
	} {
		if !strings.Contains(page, want) {
			t.Errorf("no %s in\n%s", want, page)
		}
	}
}

// failedOver is a market whose first broker is down, with that many symbols that the other cannot feed.
func failedOver(unfed int) fixedStats {
	return fixedStats{
		Venues: []wire.VenueStats{
			{Status: wire.Status{Venue: "kite", State: "down"}, Market: "india", Unfed: unfed, Failovers: 7},
			{Status: wire.Status{Venue: "dhan", State: "live"}, Market: "india", Symbols: []market.Symbol{"NSE.SBIN-EQ"}, Standby: []market.Symbol{"NSE.TCS-EQ"}},
		},
	}
}

func TestReadyWhileEveryHeldSymbolHasASource(t *testing.T) {
	for unfed, want := range []int{http.StatusOK, http.StatusServiceUnavailable} {
		s := serveStats(t, failedOver(unfed))
		if status, _ := s.get("/readyz"); status != want {
			t.Errorf("/readyz gave %d with %d symbols unfed", status, unfed)
		}
		_, page := s.get("/metrics")
		for _, want := range []string{
			`tickmux_market_unfed_symbols{market="india"} ` + strconv.Itoa(unfed),
			`tickmux_venue_failovers_total{venue="kite"} 7`, `tickmux_venue_standby_symbols{venue="dhan"} 1`,
		} {
			if !strings.Contains(page, want) {
				t.Errorf("no %s in\n%s", want, page)
			}
		}
	}
}

func TestAVisitWithNoTokenIsNoCutAndAWrongTokenIs(t *testing.T) {
	s := serve(t, &hubtest.Source{}, config.HTTP{TokenFile: file(t, []byte(token))})
	s.talk(hello)(`"t":"refused","code":"auth"`)
	s.talk(`{"t":"hello","v":1,"token":"wrong"}`)(`"t":"refused","code":"auth"`)
	p := s.dial("monitor")
	stats := p.Stats()
	for deadline := time.Now().Add(time.Minute); len(stats.Disconnects) == 0 && time.Now().Before(deadline); stats = p.Stats() {
		time.Sleep(20 * time.Millisecond)
	}
	if stats.Cuts["auth"] != 1 || len(stats.Disconnects) != 1 {
		t.Errorf("cuts %v, disconnects %v", stats.Cuts, stats.Disconnects)
	}
}

func TestWarningsAreMetrics(t *testing.T) {
	_, page := serveStats(t, worrying).get("/metrics")
	for _, want := range []string{`tickmux_venue_set_aside_total{venue="fyers"} 1234`, `tickmux_venue_warnings{venue="fyers"} 1`, "tickmux_recorder_warning 1"} {
		if !strings.Contains(page, want) {
			t.Errorf("no %s in\n%s", want, page)
		}
	}
}

func TestAGeneratedTokenIsKeptAndClosedToOthers(t *testing.T) {
	kept := string(file(t, []byte(token)))
	if err := os.Chmod(kept, 0o644); err != nil {
		t.Fatal(err)
	}
	s := serveGenerating(t, &hubtest.Source{}, config.HTTP{}, kept)
	s.talk(hello)(`"t":"refused","code":"auth"`)
	s.talk(`{"t":"hello","v":1,"token":"` + token + `"}`)(`"t":"welcome"`)
	if info, err := os.Stat(kept); err != nil || info.Mode() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}

	spoilt, err := web.New(config.HTTP{Listen: "127.0.0.1:0"}, quiet)
	if err != nil {
		t.Fatal(err)
	}
	if spoilt.GenerateToken(string(file(t, nil))) == nil {
		t.Error("an empty token was taken")
	}
}

func TestAConfiguredTokenGuardsMetricsAndAllowsAnyHost(t *testing.T) {
	unused := filepath.Join(t.TempDir(), "http.token")
	s := serveGenerating(t, &hubtest.Source{}, config.HTTP{TokenFile: file(t, []byte(token))}, unused)
	without, _ := s.get("/metrics")
	with, _ := s.get("/metrics", "Authorization", "Bearer "+token, "Host", "gateway.example")
	if _, err := os.Stat(unused); without != http.StatusUnauthorized || with != http.StatusOK || err == nil {
		t.Errorf("/metrics gave %d without the token and %d with it; looking for a second token gave %v", without, with, err)
	}
}

func TestPagesFromElsewhereAreRefused(t *testing.T) {
	t.Run("with no token", func(t *testing.T) { expectPagesRefused(t, serve(t, &hubtest.Source{}, config.HTTP{})) })
	t.Run("with a generated token", func(t *testing.T) {
		expectPagesRefused(t, serveGenerating(t, &hubtest.Source{}, config.HTTP{}, filepath.Join(t.TempDir(), "http.token")))
	})
}

func expectPagesRefused(t *testing.T, s *site) {
	for _, path := range []string{"/", "/ws", "/metrics"} {
		for _, header := range [][]string{{"Origin", "http://evil.example"}, {"Origin", "null"}, {"Origin", "http://127.0.0.1:1"}, {"Host", "evil.example"}} {
			if status, _ := s.get(path, header...); status != http.StatusForbidden {
				t.Errorf("%s with %v gave %d", path, header, status)
			}
		}
	}
	if status, _ := s.get("/", "Host", "localhost:7420", "Origin", "http://localhost:7420"); status != http.StatusOK {
		t.Errorf("our own page gave %d", status)
	}
}

func TestTokenAndTLS(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // of a certificate, and a client that trusts it
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	s := serve(t, &hubtest.Source{}, config.HTTP{
		TokenFile: file(t, []byte(token+"\r\n")),
		TLSCert:   file(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})),
		TLSKey:    file(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	})
	s.client = lender.Client()
	for header, want := range map[string]int{"": 401, "Bearer wrong": 401, token: 401, "Bearer " + token: 200} {
		if status, _ := s.get("/metrics", "Authorization", header); status != want {
			t.Errorf("Authorization %q gave %d", header, status)
		}
	}
	s.talk(hello)(`"t":"refused","code":"auth"`)
	s.talk(`{"t":"hello","v":1,"token":"` + token + `"}`)(`"t":"welcome"`)
}

func TestUnsafeSettingsAreRefused(t *testing.T) {
	for c, want := range map[config.HTTP]error{
		{Listen: ":7420"}:        web.ErrExposed,
		{Listen: "0.0.0.0:7420"}: web.ErrExposed,
		{Listen: ":7420", TokenFile: file(t, []byte("short\n"))}: web.ErrWeakToken,
	} {
		if _, err := web.New(c, quiet); !errors.Is(err, want) {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}

func TestUnfinishedRequestsCrowdOutNobody(t *testing.T) {
	s := serve(t, &hubtest.Source{}, config.HTTP{})
	before := s.talk(hello, sub)
	before(`"t":"snapshot"`)
	var idlers []net.Conn
	for range 200 {
		nc, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
		if err != nil {
			t.Fatal(err)
		}
		defer nc.Close()
		idlers = append(idlers, nc)
	}
	s.talk(hello)(`"t":"welcome"`)
	s.Bars("NSE.SBIN-EQ", 1, 1)
	before(`"t":"bar"`)
	_ = idlers[0].SetReadDeadline(time.Now().Add(5 * time.Second))
	if _, err := idlers[0].Read(make([]byte, 1)); os.IsTimeout(err) {
		t.Error("the stalest connection was kept")
	}
}
