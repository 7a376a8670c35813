package cluster

import (
	"context"
	"fmt"
	"iter"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/hub"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
	"github.com/tickmux/tickmux/internal/testkit/memnet"
	"github.com/tickmux/tickmux/internal/testkit/wiretest"
	"github.com/tickmux/tickmux/market"
)

const sbin, tcs = "NSE.SBIN-EQ", "NSE.TCS-EQ"

var quiet = slog.New(slog.DiscardHandler)

// rig is a source and an edge in fake time. Each has a real NATS server, and
// the rig carries the messages between the two.
type rig struct {
	*testing.T
	venue      *hubtest.Source
	simulated  bool // the next source that starts
	stopSource func()
	network    *memnet.Network

	sourceSide, edgeSide *natsd.Server
	toEdge               *nats.Conn

	mu       sync.Mutex
	lose     string // the subjects that begin with this go to lost
	lost     []*nats.Msg
	readTime time.Duration // that the recording takes to answer
	readErr  error
}

// What the rig may lose.
const (
	nothing    = "nothing"
	data       = dataSubject
	everything = ""
)

func bubble(t *testing.T, test func(r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, venue: &hubtest.Source{}, network: memnet.New(), lose: nothing}
		r.sourceSide = r.startNATS()
		r.edgeSide = r.startNATS()
		toSource := r.connect(r.sourceSide)
		r.toEdge = r.connect(r.edgeSide)
		r.carry(toSource, r.toEdge)
		r.carry(r.toEdge, toSource)
		r.startEdge()
		test(r)
	})
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) locked(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (r *rig) startNATS() *natsd.Server {
	node, err := natsd.NewServer(&natsd.Options{DontListen: true, NoLog: true, NoSigs: true, NoSystemAccount: true})
	r.must(err)
	node.Start()
	r.Cleanup(node.Shutdown)
	return node
}

func (r *rig) connect(node *natsd.Server) *nats.Conn {
	nc, err := nats.Connect("", nats.InProcessServer(node), nats.NoEcho(), nats.NoReconnect())
	r.must(err)
	r.Cleanup(nc.Close)
	return nc
}

func (r *rig) carry(from, to *nats.Conn) {
	_, err := from.Subscribe(">", func(m *nats.Msg) {
		var lost bool
		r.locked(func() {
			lost = strings.HasPrefix(m.Subject, r.lose)
			if lost {
				r.lost = append(r.lost, m)
			}
		})
		if !lost {
			_ = to.PublishMsg(m) // fails only when the test is over
		}
	})
	r.must(err)
	synctest.Wait()
}

// losing runs f, and returns the messages with the given subjects that it caused.
func (r *rig) losing(subjects string, f func()) (lost []*nats.Msg) {
	synctest.Wait()
	r.locked(func() { r.lose = subjects })
	f()
	synctest.Wait()
	r.locked(func() {
		lost = r.lost
		r.lost = nil
		r.lose = nothing
	})
	return lost
}

// run runs the parts until stop is called or the test ends.
func (r *rig) run(parts ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, part := range parts {
		running.Go(func() { part(ctx) })
	}
	stop = func() {
		cancel()
		running.Wait()
	}
	r.Cleanup(stop)
	synctest.Wait()
	return stop
}

func hubOptions() hub.Options {
	return hub.Options{InboxBars: 100_000, QuoteInterval: time.Second, Linger: time.Minute, Log: quiet}
}

func (r *rig) startSource() {
	source, upstreams, opts := NewSource(r.connect(r.sourceSide), quiet), []hub.Upstream{r.venue.Upstream()}, hubOptions()
	upstreams[0].Past = recording{r.venue, r}
	opts.Edges = source
	source.Simulated = r.simulated
	h := hub.New(upstreams, opts)
	r.stopSource = r.run(h.Run, func(ctx context.Context) { source.Run(ctx, h, upstreams) }, r.serve(h, "source:1"))
}

func (r *rig) startEdge() {
	edge := NewEdge(r.connect(r.edgeSide), feed.Info{Name: "test", Venues: []string{"test"}, Exchanges: []string{"NSE"}}, quiet)
	h := hub.New([]hub.Upstream{{Source: edge, Past: edge, Archive: edge, Hours: edge.Hours}}, hubOptions())
	r.run(h.Run, r.serve(h, "edge:1"))
}

func (r *rig) serve(h *hub.Hub, address string) func(context.Context) {
	l, err := r.network.Listen(address)
	r.must(err)
	srv := server.New(h, server.Options{MaxClients: 8, QueueFrames: 20_000, Log: quiet})
	return func(ctx context.Context) { srv.Serve(ctx, l) }
}

// recording is the source's past, as slow or as damaged as the rig says.
type recording struct {
	hub.Past
	r *rig
}

func (p recording) After(ctx context.Context, symbol market.Symbol, tf market.Timeframe, after market.Time) iter.Seq2[series.Entry, error] {
	var wait time.Duration
	var err error
	p.r.locked(func() {
		wait = p.r.readTime
		err = p.r.readErr
	})
	time.Sleep(wait)
	if err != nil {
		return func(yield func(series.Entry, error) bool) { yield(series.Entry{}, err) }
	}
	return p.Past.After(ctx, symbol, tf, after)
}

// peer is a client of the edge.
type peer struct {
	*wiretest.Peer
	r *rig
}

// sub connects a client, and returns once the source has heard of it.
func (r *rig) sub(format string, args ...any) peer {
	r.Helper()
	return r.subAt("edge:1", format, args...)
}

func (r *rig) subAt(address, format string, args ...any) peer {
	r.Helper()
	nc, err := r.network.Dial(r.Context(), "tcp", address)
	r.must(err)
	p := peer{wiretest.New(r, nc).Hello("strategy"), r}
	if ack := p.Sub(format, args...); len(ack.Rejected) > 0 {
		r.Fatalf("rejected: %v", ack.Rejected)
	}
	synctest.Wait()
	return p
}

// idle lets time pass without the client falling silent.
func (p peer) idle(d time.Duration) {
	for range d / time.Second {
		p.Send(`{"t":"pong"}`)
		time.Sleep(time.Second)
	}
	synctest.Wait()
}

// bars expects the given ones of hubtest.Bar, and returns how many were marked as past.
func (p peer) bars(first, last int) (past int) {
	p.r.Helper()
	for n := first; n <= last; n++ {
		frame := p.Expect(`"t":"bar"`, fmt.Sprintf(`"end":%d000,`, n))
		if strings.Contains(frame, `"id":`) || strings.Contains(frame, `"past":true`) {
			past++
		}
	}
	return past
}

// venue also shows that nothing else comes within a few renewals.
func (p peer) venue() wire.VenueStats {
	p.r.Helper()
	p.idle(3 * renewEvery)
	return p.Stats().Venues[0]
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
