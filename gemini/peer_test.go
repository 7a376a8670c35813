package gemini_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"go.uber.org/goleak"

	"github.com/tickmux/tickmux/gemini"
	"github.com/tickmux/tickmux/internal/testkit/memnet"
	_ "github.com/tickmux/tickmux/internal/testkit/seeded"
	"github.com/tickmux/tickmux/market"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var dec = market.MustDecimal

// venue is an exchange that says only what a test tells it to, in fake time.
// Its methods wait for the client to settle, so tests read as a dialogue.
type venue struct {
	*gemini.Client
	t   *testing.T
	ctx context.Context

	mu     sync.Mutex
	status int           // if not 0, the answer to every upgrade
	deaf   chan struct{} // if not nil, new sockets read nothing until it is closed
	dials  []time.Time
	peers  []*peer
	notes  []gemini.Diagnostic
}

// peer is the exchange's end of one socket.
type peer struct {
	t       *testing.T
	conn    *websocket.Conn
	upgrade *http.Request
	inbox   chan message
	gone    chan struct{}
}

type message struct {
	ID     int64
	Method string
	Params json.RawMessage
}

func (m message) String() string { return strings.TrimSpace(m.Method + " " + string(m.Params)) }

// script runs test with liveness off and HMAC credentials, unless tweaked.
func script(t *testing.T, test func(*testing.T, *venue), tweaks ...func(*gemini.Options)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		v := &venue{t: t, ctx: t.Context()}
		network := memnet.New()
		server := &http.Server{Handler: v}
		go server.Serve(must(network.Listen("venue:80"))) //nolint:errcheck // ends with Close
		defer server.Close()
		opts := gemini.Options{
			URL: "ws://venue/", HTTPClient: network.HTTPClient(), Auth: gemini.HMAC("account-key", "secret"),
			Liveness: gemini.Liveness{Disabled: true},
			OnDiagnostic: func(d gemini.Diagnostic) {
				v.mu.Lock()
				defer v.mu.Unlock()
				v.notes = append(v.notes, d)
			},
		}
		for _, tweak := range tweaks {
			tweak(&opts)
		}
		v.Client = must(gemini.New(opts))
		defer v.Close()
		test(t, v)
	})
}

func (v *venue) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	v.mu.Lock()
	v.dials = append(v.dials, time.Now())
	status, deaf := v.status, v.deaf
	v.mu.Unlock()
	if status != 0 {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		return
	}
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	p := &peer{v.t, conn, r, make(chan message, 20_000), make(chan struct{})}
	defer close(p.gone)
	defer p.drop()
	v.mu.Lock()
	v.peers = append(v.peers, p)
	v.mu.Unlock()
	if deaf != nil {
		<-deaf
	}
	for {
		_, text, err := conn.Read(context.Background())
		if err != nil {
			return
		}
		var m message
		if err := json.Unmarshal(text, &m); err != nil {
			v.t.Errorf("the client sent %q: %v", text, err)
		}
		p.inbox <- m
	}
}

// settled runs look under the lock once the client has nothing left to do.
func (v *venue) settled(look func()) {
	synctest.Wait()
	v.mu.Lock()
	defer v.mu.Unlock()
	look()
}

func (v *venue) refuse(status int) { v.settled(func() { v.status = status }) }

func (v *venue) dialled() (times []time.Time) {
	v.settled(func() { times = slices.Clone(v.dials) })
	return times
}

func (v *venue) diagnostics() (notes []gemini.Diagnostic) {
	v.settled(func() { notes = slices.Clone(v.notes) })
	return notes
}

func (v *venue) count(message string) int {
	return len(slices.DeleteFunc(v.diagnostics(), func(d gemini.Diagnostic) bool { return d.Message != message }))
}

// open returns the sockets that are open, oldest first.
func (v *venue) open() (peers []*peer) {
	v.settled(func() { peers = slices.Clone(v.peers) })
	return slices.DeleteFunc(peers, (*peer).closed)
}

// peer returns the newest open socket.
func (v *venue) peer() *peer {
	v.t.Helper()
	open := v.open()
	if len(open) == 0 {
		v.t.Fatal("no socket is open")
	}
	return open[len(open)-1]
}

// trades returns an active stream whose first event has been read.
func (v *venue) trades(symbol string) *gemini.Stream[gemini.Trade] {
	v.t.Helper()
	s := v.Trades(symbol)
	v.peer().accept(symbol + "@trade")
	wantEvents(v.t, s, "subscribed")
	return s
}

func (p *peer) closed() bool {
	synctest.Wait()
	select {
	case <-p.gone:
		return true
	default:
		return false
	}
}

func (p *peer) drop() { _ = p.conn.CloseNow() }

func (p *peer) hangUp(code int) { _ = p.conn.Close(websocket.StatusCode(code), "bye") }

// send ignores errors, since some tests write to a socket that the client left.
func (p *peer) send(frames ...string) {
	for _, frame := range frames {
		_ = p.conn.Write(context.Background(), websocket.MessageText, []byte(frame))
	}
	synctest.Wait()
}

func (p *peer) expect(want string) message {
	p.t.Helper()
	synctest.Wait()
	if len(p.inbox) == 0 {
		p.t.Fatalf("the client sent nothing, want %s", want)
	}
	m := <-p.inbox
	equal(p.t, m.String(), want)
	return m
}

func (p *peer) expectNothing() {
	p.t.Helper()
	synctest.Wait()
	if len(p.inbox) > 0 {
		p.t.Fatalf("the client sent %s, want nothing", <-p.inbox)
	}
}

func (p *peer) reply(m message, rest string) {
	p.send(fmt.Sprintf(`{"id":%d,"status":200%s}`, m.ID, rest))
}

func (p *peer) ack(m message) { p.reply(m, "") }

func (p *peer) reject(m message, status, code int) {
	p.send(fmt.Sprintf(`{"id":%d,"status":%d,"error":{"code":%d,"msg":"no"}}`, m.ID, status, code))
}

func (p *peer) accept(name string) message {
	p.t.Helper()
	m := p.expect(subscribe(name))
	p.ack(m)
	return m
}

func subscribe(name string) string   { return `SUBSCRIBE ["` + name + `"]` }
func unsubscribe(name string) string { return "UN" + subscribe(name) }

func trade(symbol string, id int) string {
	return fmt.Sprintf(`{"E":1790000000000000001,"s":%q,"t":%d,"p":"1.5","q":"2","m":false}`, symbol, id)
}

// drain returns the events that are waiting, and the stream's error if it ended.
func drain[T any](s *gemini.Stream[T]) (events []gemini.Event[T], err error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Nanosecond)
	defer cancel()
	for event, err := range s.Events(ctx) {
		if errors.Is(err, context.DeadlineExceeded) {
			break
		} else if err != nil {
			return events, err
		}
		events = append(events, event)
	}
	return events, nil
}

// wantEvents checks what is waiting: kinds, trades by id, and "error" last.
func wantEvents[T any](t *testing.T, s *gemini.Stream[T], want string) {
	t.Helper()
	events, err := drain(s)
	var words []string
	for _, event := range events {
		word := string(event.Kind)
		if trade, ok := any(event.Data).(gemini.Trade); ok && event.Kind == gemini.Data {
			word = fmt.Sprint(trade.ID)
		} else if event.Kind == gemini.Lost {
			word += fmt.Sprint(":", event.Count)
		}
		words = append(words, word)
	}
	if err != nil {
		words = append(words, "error")
	}
	equal(t, strings.Join(words, " "), want)
}

// start runs call in the background. The result must be there when asked for,
// with no time passing.
func start(t *testing.T, call func() error) (result func() error) {
	done := make(chan error, 1)
	go func() { done <- call() }()
	synctest.Wait()
	return func() error {
		t.Helper()
		synctest.Wait()
		if len(done) == 0 {
			t.Fatal("the call has not returned")
		}
		return <-done
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// is checks that err matches all of want, or is nil if there is none.
func is(t *testing.T, err error, want ...error) {
	t.Helper()
	if len(want) == 0 && err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
	for _, target := range want {
		if !errors.Is(err, target) {
			t.Fatalf("got error %v, want %v", err, target)
		}
	}
}

func as[E error](t *testing.T, err error) E {
	t.Helper()
	typed, ok := errors.AsType[E](err)
	if !ok {
		t.Fatalf("got error %v, want a %T", err, typed)
	}
	return typed
}
