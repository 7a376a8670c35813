package client_test

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
	"github.com/tickmux/tickmux/internal/testkit/memnet"
	"github.com/tickmux/tickmux/internal/testkit/wiretest"
	"github.com/tickmux/tickmux/market"
)

const (
	socket    = "/md.sock"
	sbin, tcs = "NSE.SBIN-EQ", "NSE.TCS-EQ"

	// plenty of bars overflows a stream's buffer and all others on the way to it.
	plenty = 50_000
)

// rig is a client and, once started, the real hub and server, in fake time.
type rig struct {
	*testing.T
	*client.Client
	source  hubtest.Source
	limits  config.Limits
	gateway hubtest.Gateway
	network *memnet.Network
	log     bytes.Buffer

	mu       sync.Mutex
	conn     net.Conn
	dials    []time.Time
	sent     []string
	stall    time.Duration // that the next read waits
	cutAfter []int         // bytes that each of the next connections may read
}

func bubble(t *testing.T, test func(r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, network: memnet.New()}
		r.Client = client.Open(client.Options{Socket: socket, Name: "rig", Dial: r.dial, Log: slog.New(slog.NewTextHandler(&r.log, nil))})
		defer r.Close()
		synctest.Wait()
		test(r)
	})
}

func (r *rig) listen() net.Listener {
	l, err := r.network.Listen(socket)
	if err != nil {
		r.Fatal(err)
	}
	return l
}

func (r *rig) start() {
	r.gateway = r.source.Serve(r.listen(), r.limits)
	r.Cleanup(r.gateway.Stop)
}

// accept plays the gateway's part by script, up to the client's hello.
func (r *rig) accept(l net.Listener) *wiretest.Peer {
	conn, err := l.Accept()
	if err != nil {
		r.Fatal(err)
	}
	p := wiretest.New(r.T, conn)
	p.Expect(`{"t":"hello","v":1,"name":"rig","steps":true}`)
	return p
}

func (r *rig) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := r.network.Dial(ctx, network, address)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.dials = append(r.dials, time.Now())
	if err != nil {
		return nil, err
	}
	tap := &tapped{conn, r, 1 << 60}
	if len(r.cutAfter) > 0 {
		tap.left = r.cutAfter[0]
		r.cutAfter = r.cutAfter[1:]
	}
	r.conn = conn
	return tap, nil
}

func (r *rig) locked(f func()) {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (r *rig) cut() { r.locked(func() { r.conn.Close() }) }

// sentOf returns the frames of one type that the client has sent.
func (r *rig) sentOf(kind string) (frames []string) {
	r.locked(func() {
		for _, frame := range r.sent {
			if strings.HasPrefix(frame, `{"t":"`+kind+`"`) {
				frames = append(frames, frame)
			}
		}
	})
	return frames
}

type tapped struct {
	net.Conn
	rig  *rig
	left int
}

func (c *tapped) Read(b []byte) (int, error) {
	if c.left == 0 {
		return 0, errors.New("cut")
	}
	c.rig.mu.Lock()
	stall := c.rig.stall
	c.rig.stall = 0
	c.rig.mu.Unlock()
	time.Sleep(stall)
	n, err := c.Conn.Read(b[:min(len(b), c.left)])
	c.left -= n
	return n, err
}

func (c *tapped) Write(b []byte) (int, error) {
	frames := wire.NewReader(strings.NewReader(string(b)), wire.MaxClientFrame)
	c.rig.mu.Lock()
	for frame, err := frames.Next(); err == nil; frame, err = frames.Next() {
		c.rig.sent = append(c.rig.sent, string(frame))
	}
	c.rig.mu.Unlock()
	return c.Conn.Write(b)
}

// loop is a loop over a stream that goes round only when told to.
type loop struct {
	*testing.T
	pull func() (client.Event, error, bool)
	stop func()
}

func (r *rig) stream(sub client.Subscription) *loop {
	return r.loopOver(func(ctx context.Context) iter.Seq2[client.Event, error] { return r.Stream(ctx, sub) })
}

func (r *rig) loopOver(events func(context.Context) iter.Seq2[client.Event, error]) *loop {
	ctx, cancel := context.WithTimeout(r.Context(), 24*time.Hour)
	pull, stop := iter.Pull2(events(ctx))
	r.Cleanup(cancel)
	r.Cleanup(stop)
	return &loop{r.T, pull, stop}
}

// live returns a loop over the bars of symbols that has had its KindLive event.
func (r *rig) live(symbols ...string) *loop {
	l := r.stream(client.Subscription{Symbols: symbols, Channels: client.Bars})
	l.expect(client.KindLive)
	return l
}

// next returns the next event that is not of one of the given kinds.
func (l *loop) next(skip ...client.Kind) (client.Event, error) {
	l.Helper()
next:
	for {
		e, err, ok := l.pull()
		if !ok {
			l.Fatal("the stream ended")
		}
		for _, kind := range skip {
			if e.Kind == kind {
				continue next
			}
		}
		return e, err
	}
}

// expect passes over statuses, and fails unless the given kind comes next.
func (l *loop) expect(kind client.Kind) client.Event {
	l.Helper()
	e, err := l.next(client.KindStatus)
	if err != nil || e.Kind != kind {
		l.Fatalf("got %+v, %v; want kind %d", e, err, kind)
	}
	return e
}

// bars expects hubtest's bars from first to last with no other data between
// them, and returns how many were marked as past.
func (l *loop) bars(symbol market.Symbol, first, last int) (past int) {
	l.Helper()
	for n := first; n <= last; n++ {
		e, err := l.next(client.KindStatus, client.KindLive, client.KindLagged)
		if want := hubtest.Bar(symbol, n).Bar; err != nil || e.Kind != client.KindBar || e.Bar != want {
			l.Fatalf("got %+v, %v\nwant %+v", e, err, want)
		}
		if e.Past {
			past++
		}
	}
	return past
}

func (l *loop) rejected(want client.RejectedError) {
	l.Helper()
	e, err := l.next(client.KindStatus)
	got, ok := errors.AsType[*client.RejectedError](err)
	if !ok || got.Reason == "" || got.Symbol != want.Symbol || got.Channel != want.Channel || got.Code != want.Code {
		l.Fatalf("got %+v, %v; want %+v", e, err, want)
	}
}

func (l *loop) ends() {
	l.Helper()
	for e, err, ok := l.pull(); ok; e, err, ok = l.pull() {
		if e.Kind != client.KindStatus {
			l.Fatalf("got %+v, %v; want the end of the stream", e, err)
		}
	}
}

// fails expects an error with the given code as the last thing yielded.
func (l *loop) fails(code string) {
	l.Helper()
	if e, err := l.next(client.KindStatus); codeOf(err) != code {
		l.Fatalf("got %+v, %v; want the error %s", e, err, code)
	}
	l.ends()
}

func codeOf(err error) string {
	if failure, ok := errors.AsType[*client.Error](err); ok {
		return failure.Code
	}
	return ""
}

// status reads up to the status with the given state and code.
func (l *loop) status(state, code string) *client.Status {
	l.Helper()
	for {
		e, err := l.next()
		if err != nil || e.Kind != client.KindStatus {
			l.Fatalf("got %+v, %v; want the status %s: %s", e, err, state, code)
		}
		if e.Status.State == state && e.Status.Code == code {
			return e.Status
		}
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
