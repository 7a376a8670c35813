package geminitest_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"go.uber.org/goleak"

	"github.com/tickmux/tickmux/gemini/geminitest"
	"github.com/tickmux/tickmux/internal/testkit/memnet"
	"github.com/tickmux/tickmux/market"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const contract = "GEMI-DEMO-UP"

var dec = market.MustDecimal

// levels reads "price size price size ...".
func levels(text string) (all []market.Level) {
	for f := strings.Fields(text); len(f) > 0; f = f[2:] {
		all = append(all, market.Level{Price: dec(f[0]), Size: dec(f[1])})
	}
	return all
}

// venue is an exchange in fake time, which starts at Unix second 946684800.
type venue struct {
	*geminitest.Exchange
	t      *testing.T
	client *http.Client
}

func withVenue(t *testing.T, opts geminitest.Options, test func(*testing.T, venue)) {
	opts.Tokens, opts.FirstID = []string{"token"}, 1000
	if opts.Markets == nil {
		opts.Markets = []geminitest.Market{{Symbol: "BTCUSD", Price: dec("100")}, {Symbol: "BTCGUSDPERP"}, {Symbol: contract}}
		opts.Balances = map[string]market.Decimal{"USD": dec("1000"), "BTC": dec("5")}
	}
	synctest.Test(t, func(t *testing.T) {
		network, exchange := memnet.New(), geminitest.New(opts)
		listener, err := network.Listen("gemini:80")
		if err != nil {
			t.Fatal(err)
		}
		server := &http.Server{Handler: exchange}
		go func() { _ = server.Serve(listener) }()
		defer server.Close()
		defer exchange.Close()
		test(t, venue{exchange, t, network.HTTPClient()})
	})
}

func (v venue) get(path string) (int, http.Header, string) {
	v.t.Helper()
	response, err := v.client.Get("http://gemini" + path)
	if err != nil {
		v.t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		v.t.Fatal(err)
	}
	return response.StatusCode, response.Header, string(body)
}

// peer is a client that sees raw frames.
type peer struct {
	t      *testing.T
	socket *websocket.Conn
	frames chan string // closed once err is set
	err    error
}

// tryDial returns a nil peer and the status if the upgrade is refused.
func (v venue) tryDial(query string, header http.Header) (*peer, int) {
	//nolint:bodyclose // Dial owns the body
	socket, response, err := websocket.Dial(v.t.Context(), "ws://gemini/"+query, &websocket.DialOptions{HTTPClient: v.client, HTTPHeader: header})
	if err != nil {
		return nil, response.StatusCode
	}
	socket.SetReadLimit(-1)
	p := &peer{t: v.t, socket: socket, frames: make(chan string, 1000)}
	go func() {
		defer close(p.frames)
		defer func() { _ = socket.CloseNow() }()
		for p.err == nil {
			var data []byte
			_, data, p.err = socket.Read(context.Background())
			if p.err == nil {
				p.frames <- string(data)
			}
		}
	}()
	return p, response.StatusCode
}

func (v venue) dial(query string) *peer {
	p, _ := v.tryDial(query, nil)
	return p
}

// trader is authenticated and has the given streams, with their first frames read.
func (v venue) trader(query string, streams string) *peer {
	p, _ := v.tryDial(query, http.Header{"Authorization": {"Bearer token"}})
	p.call("SUBSCRIBE", streams).drain()
	return p
}

func (p *peer) send(text string) *peer {
	p.t.Helper()
	if err := p.socket.Write(p.t.Context(), websocket.MessageText, []byte(text)); err != nil {
		p.t.Fatal(err)
	}
	return p
}

func (p *peer) call(method, params string) *peer {
	p.t.Helper()
	return p.send(fmt.Sprintf(`{"id":1,"method":%q,"params":%s}`, method, params))
}

func (p *peer) drain() (frames []string) {
	synctest.Wait()
	for len(p.frames) > 0 {
		frames = append(frames, <-p.frames)
	}
	return frames
}

// expect checks all the frames that have arrived. Each wanted one is given as
// the fragments that it contains, with spaces between them.
func (p *peer) expect(want ...string) []string {
	p.t.Helper()
	got := p.drain()
	good := len(got) == len(want)
	for i := 0; good && i < len(want); i++ {
		for fragment := range strings.FieldsSeq(want[i]) {
			good = good && strings.Contains(got[i], fragment)
		}
	}
	if !good {
		p.t.Fatalf("got\n\t%s\nwant\n\t%s", strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
	return got
}

// closeCode waits for the end of the connection. It is -1 with no close frame.
func (p *peer) closeCode() int {
	p.t.Helper()
	select {
	case frame, open := <-p.frames:
		if open {
			p.t.Fatalf("got %s, want the connection to end", frame)
		}
	case <-time.After(time.Minute):
		p.t.Fatal("the connection is still open")
	}
	return int(websocket.CloseStatus(p.err))
}

func decode[T any](t *testing.T, text string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return v
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

const (
	ack      = `{"id":1,"status":200}`
	accepted = `"status":200`
)
