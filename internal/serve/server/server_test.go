package server_test

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
	"github.com/tickmux/tickmux/internal/testkit/wiretest"
)

const sbin = "NSE.SBIN-EQ"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// gateway runs on a real Unix socket.
type gateway struct {
	hubtest.Gateway
	*hubtest.Source
	t    *testing.T
	path string
}

func start(t *testing.T, limits config.Limits) *gateway {
	source := &hubtest.Source{}
	g := &gateway{Source: source, t: t, path: wiretest.SocketPath(t)}
	l, err := server.ListenUnix(g.path)
	if err != nil {
		t.Fatal(err)
	}
	g.Gateway = source.Serve(l, limits)
	t.Cleanup(g.Stop)
	return g
}

func (g *gateway) dial() *wiretest.Peer {
	nc, err := net.Dial("unix", g.path)
	if err != nil {
		g.t.Fatal(err)
	}
	return wiretest.New(g.t, nc)
}

func (g *gateway) subscriber(name string) *wiretest.Peer {
	p := g.dial().Hello(name)
	p.Sub(`"symbols":[%q]`, sbin)
	return p
}

func (g *gateway) awaitCut() {
	g.t.Helper()
	for deadline := time.Now().Add(time.Minute); g.Gateway.Stats().Cuts["too_slow"] != 1; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			g.t.Fatal("no client was cut as too slow")
		}
	}
}

func expectLast(t *testing.T, p *wiretest.Peer, parts ...string) {
	t.Helper()
	p.Expect(parts...)
	if p.Next() != "" {
		t.Error("the connection went on")
	}
}

func heapInUse() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestRefusals(t *testing.T) {
	g := start(t, config.Limits{MaxClients: 1})
	first := g.dial().Hello("first")
	for hello, code := range map[string]string{`{"t":"ping"}`: "hello_first", `{"t":"hello","v":2}`: "version", `{"t":"hello","v":1}`: "full"} {
		p := g.dial()
		p.Send("%s", hello)
		expectLast(t, p, `"t":"refused","code":"`+code)
	}
	if cuts := first.Stats().Cuts; len(cuts) != 3 {
		t.Errorf("counted %v", cuts)
	}
}

func TestMonitorNeedsNoSeatAndCannotSubscribe(t *testing.T) {
	g := start(t, config.Limits{MaxClients: 1})
	monitor := func() *wiretest.Peer {
		p := g.dial()
		p.Send(`{"t":"hello","v":1,"monitor":true}`)
		p.Expect(`"t":"welcome"`)
		return p
	}
	monitor()
	g.subscriber("strategy")
	late := monitor()
	if clients := late.Stats().Clients; len(clients) != 1 || clients[0].Name != "strategy" {
		t.Errorf("the clients are %+v", clients)
	}
	late.Send(`{"t":"search","id":2,"query":"SBIN"}`)
	late.Expect(`"t":"search"`, sbin)
	late.Send(`{"t":"sub","id":3,"symbols":[%q]}`, sbin)
	late.Expect(`"t":"error","id":3,"code":"bad_request"`)
}

func TestMalformedInputEndsOnlyItsOwnConnection(t *testing.T) {
	g := start(t, config.Limits{})
	other := g.subscriber("other")
	million := `{"t":"sub","symbols":[` + strings.Repeat(`"NSE.A",`, 1_000_000) + `"NSE.A"]}`
	for _, input := range [][]byte{
		[]byte("\xff\xff\xff\xff"),
		[]byte("GET / HTTP/1.1\r\n"),
		wiretest.Frame(million),
		wiretest.Frame(""),
		wiretest.Frame(`{"t":"sub","id":"one"}`),
		wiretest.Frame(`{"t":"ping","x":` + strings.Repeat("[", 400_000) + strings.Repeat("]", 400_000) + `}`),
	} {
		p := g.dial().Hello("bad")
		if _, err := p.Write(input); err != nil {
			t.Fatal(err)
		}
		expectLast(t, p, `"t":"bye","code":"malformed"`)
	}
	g.Bars(sbin, 1, 1)
	other.Expect(`"t":"bar"`)
}

func TestOverlongListIsRefusedUndecoded(t *testing.T) {
	p := start(t, config.Limits{}).dial().Hello("p")
	request := wiretest.Frame(`{"t":"sub","id":7,"symbols":[` + strings.Repeat(`"",`, 340_000) + `""]}`)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	if _, err := p.Write(request); err != nil {
		t.Fatal(err)
	}
	p.Expect(`"t":"error","id":7`, "10000")
	runtime.ReadMemStats(&after)
	if spent := after.TotalAlloc - before.TotalAlloc; spent > 8<<20 {
		t.Errorf("refusing 1 MB took %d bytes", spent)
	}
}

func TestVisitsDoNotPushOutTheDisconnectsThatMatter(t *testing.T) {
	g := start(t, config.Limits{})
	observer := g.dial().Hello("observer")
	g.subscriber("strategy").Close()
	for range 60 {
		g.dial().Hello("visitor").Close()
	}
	stats := observer.Stats()
	for deadline := time.Now().Add(time.Minute); len(stats.Clients) > 1 && time.Now().Before(deadline); stats = observer.Stats() {
		time.Sleep(20 * time.Millisecond)
	}
	if len(stats.Disconnects) != 1 || stats.Disconnects[0].Name != "strategy" {
		t.Errorf("%d disconnects, want only the strategy's", len(stats.Disconnects))
	}
}

func TestStalledClientIsCutAndTheOtherNineMissNothing(t *testing.T) {
	g := start(t, config.Limits{})
	stalled := g.subscriber("stalled")
	var readers []*wiretest.Peer
	for range 9 {
		readers = append(readers, g.subscriber("reader"))
	}
	const rounds, burst = 30, 1000
	for round := range rounds {
		g.Bars(sbin, round*burst+1, (round+1)*burst)
		for _, p := range readers {
			for n := round*burst + 1; n <= (round+1)*burst; n++ {
				p.Expect(fmt.Sprintf(`"v":%d}`, n))
			}
		}
		stalled.Send(`{"t":"pong"}`)
	}
	g.awaitCut()
	frame, n := stalled.Next(), 1
	for ; strings.HasSuffix(frame, fmt.Sprintf(`"v":%d}`, n)); n++ {
		frame = stalled.Next()
	}
	if frame != `{"t":"bye","code":"too_slow","reason":"too slow"}` || n == 1 || stalled.Next() != "" {
		t.Errorf("after %d whole bars came %s", n-1, frame)
	}
	if stats := readers[0].Stats(); len(stats.Clients) != 9 || stats.Disconnects[0].Name != "stalled" {
		t.Errorf("%d clients, and disconnects %v", len(stats.Clients), stats.Disconnects)
	}
}

func TestByteLimitCutsAClientUnderTheFrameLimit(t *testing.T) {
	g := start(t, config.Limits{})
	p := g.dial().Hello("never reads")
	// Each rejection quotes the symbol, so each request queues about 1 MB.
	request := wiretest.Frame(fmt.Sprintf(`{"t":"sub","symbols":[%q]}`, strings.Repeat("x", 1_000_000)))
	before := heapInUse()
	for range 100 {
		if _, err := p.Write(request); err != nil {
			t.Fatal(err)
		}
	}
	frame := p.Next()
	for !strings.Contains(frame, `"t":"bye"`) && frame != "" {
		frame = p.Next()
	}
	if grown := heapInUse() - before; !strings.Contains(frame, "too_slow") || grown > 32<<20 {
		t.Errorf("ended with %q, holding %d more bytes", frame, grown)
	}
}

func TestFloodFromAClientThatNeverReads(t *testing.T) {
	g := start(t, config.Limits{})
	other, flooder := g.subscriber("other"), g.dial().Hello("flooder")
	if _, err := flooder.Write(bytes.Repeat(wiretest.Frame(`{"t":"stats","id":1}`), 100_000)); err != nil {
		t.Fatal(err)
	}
	g.Bars(sbin, 1, 1)
	other.Expect(`"t":"bar"`)
	g.awaitCut()
}

func TestShutdownSendsWhatIsQueuedAndThenBye(t *testing.T) {
	g := start(t, config.Limits{})
	p := g.subscriber("p")
	g.Bars(sbin, 1, 100)
	g.Stop()
	for range 100 {
		p.Expect(`"t":"bar"`)
	}
	expectLast(t, p, `"t":"bye","code":"shutdown"`)
	if _, err := os.Stat(g.path); err == nil {
		t.Error("the socket file is still there")
	}
}

func TestListenUnix(t *testing.T) {
	path := wiretest.SocketPath(t)
	crashed, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		t.Fatal(err)
	}
	crashed.SetUnlinkOnClose(false)
	crashed.Close()

	l, err := server.ListenUnix(path)
	if err != nil {
		t.Fatalf("over a stale socket: %v", err)
	}
	defer l.Close()
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the socket is %v, %v", info, err)
	}
	notes := filepath.Join(filepath.Dir(path), "notes")
	if err := os.WriteFile(notes, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]error{path: server.ErrInUse, notes: server.ErrNotSocket, path + strings.Repeat("x", 100): server.ErrPathTooLong} {
		if _, err := server.ListenUnix(path); !errors.Is(err, want) {
			t.Errorf("%s gave %v, want %s", path, err, want)
		}
	}
}
