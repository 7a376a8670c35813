package fyersim_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"github.com/tickmux/tickmux/internal/testkit/memnet"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/internal/venue/fyers/hsm"
	"github.com/tickmux/tickmux/market"
)

// A bubble's clock starts on Saturday 1 January 2000, at 05:30 in India.

const (
	sbin, sbinTopic   = "NSE.SBIN-EQ", "sf|nse_cm|1"
	mm, mmTopic       = "NSE.M&M-EQ", "sf|nse_cm|2"
	nifty, niftyTopic = "NSE.NIFTY50-INDEX", "if|nse_cm|Nifty 50"
)

var (
	dec   = market.MustDecimal
	three = []fyersim.Instrument{{Symbol: sbin, Price: dec("812.5")}, {Symbol: mm}, {Symbol: nifty}}
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

type rig struct {
	*fyersim.Venue
	t    *testing.T
	http *http.Client
}

// bubble runs a test against a venue in fake time.
func bubble(t *testing.T, opts fyersim.Options, listed []fyersim.Instrument, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		network := memnet.New()
		r := &rig{Venue: fyersim.New(opts), t: t, http: network.HTTPClient()}
		r.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		r.List(listed...)
		server, listener := &http.Server{Handler: r.Venue}, must(network.Listen("fyers:80"))
		go func() { _ = server.Serve(listener) }()
		defer r.Close()
		defer server.Close()
		test(t, r)
	})
}

type reply struct {
	status int
	header http.Header
	text   string
}

func (r *rig) call(method, path, body string) reply {
	request := must(http.NewRequest(method, "http://fyers"+path, strings.NewReader(body)))
	request.Header.Set("Authorization", fyersim.AppID+":"+r.Token())
	response, err := r.http.Do(request)
	if err != nil {
		r.t.Fatal(err)
	}
	defer response.Body.Close()
	return reply{response.StatusCode, response.Header, string(must(io.ReadAll(response.Body)))}
}

func (r *rig) expect(path string, status int, text string) {
	r.t.Helper()
	if got := r.call("GET", path, ""); got.status != status || !strings.Contains(got.text, text) {
		r.t.Errorf("%s: %d %.300s; want %d and %s", path, got.status, got.text, status, text)
	}
}

func feedKey(token string) string {
	var claims map[string]any
	if err := json.Unmarshal(must(base64.RawURLEncoding.DecodeString(strings.Split(token, ".")[1])), &claims); err != nil {
		panic(err)
	}
	return claims["hsm_key"].(string)
}

// seen is what a client has received.
type seen struct {
	replies  []string // the messages that are not data
	ticks    []tick
	books    map[string]market.Book
	snapshot []string // topics, in order
	closed   bool
}

type tick struct {
	market.Quote
	topic string
}

// A client reads the feed with the gateway's decoder.
type client struct {
	t    *testing.T
	ws   *websocket.Conn
	done chan struct{}
	mu   sync.Mutex
	got  seen
}

func (r *rig) dial(header http.Header) (*websocket.Conn, error) {
	opts := &websocket.DialOptions{HTTPClient: r.http, HTTPHeader: header}
	ws, _, err := websocket.Dial(context.Background(), "ws://fyers"+fyersim.FeedPath, opts) //nolint:bodyclose // Dial closes it
	if err == nil {
		ws.SetReadLimit(-1)
	}
	return ws, err
}

func (r *rig) connect(topics ...string) *client { return r.speak(must(r.dial(nil)), topics) }

func (r *rig) speak(ws *websocket.Conn, topics []string) *client {
	c := &client{t: r.t, ws: ws, done: make(chan struct{}), got: seen{books: map[string]market.Book{}}}
	go c.read()
	c.send(hsm.Auth(feedKey(r.Token()), "test"))
	c.send(hsm.Subscribe(topics)...)
	return c
}

func (c *client) send(messages ...[]byte) {
	for _, m := range messages {
		_ = c.ws.Write(context.Background(), websocket.MessageBinary, m) // the reader notices a closed connection
	}
}

func (c *client) read() {
	defer close(c.done)
	defer func() { _ = c.ws.CloseNow() }()
	decoder := hsm.NewDecoder(2)
	for closed := false; !closed; {
		_, message, err := c.ws.Read(context.Background())
		c.mu.Lock()
		switch {
		case err != nil:
			closed, c.got.closed = true, true
		case hsm.TypeOf(message) != hsm.TypeData:
			c.got.replies = append(c.got.replies, string(message))
		default:
			if err := decoder.Decode(message, c.changed); err != nil {
				c.t.Error(err)
			}
		}
		c.mu.Unlock()
	}
}

func (c *client) changed(topic *hsm.Topic, snapshot bool) {
	if snapshot {
		c.got.snapshot = append(c.got.snapshot, topic.Name)
	}
	if topic.Kind == hsm.Depth {
		bids, asks := topic.Levels()
		c.got.books[topic.Name] = market.Book{Bids: bids, Asks: asks}
		return
	}
	t := tick{topic: topic.Name}
	topic.Quote(&t.Quote)
	c.got.ticks = append(c.got.ticks, t)
}

// seen waits until nothing is in flight.
func (c *client) seen() seen {
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.got
}

func (c *client) last() tick {
	ticks := c.seen().ticks
	return ticks[len(ticks)-1]
}

func (c *client) pongs() bool {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	return c.ws.Ping(ctx) == nil
}
