package gemini

import (
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/tickmux/tickmux/gemini/geminitest"
	"github.com/tickmux/tickmux/internal/testkit/memnet"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/market"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	btc market.Symbol = "GEMINI.BTCUSD"
	eth market.Symbol = "GEMINI.ETHUSD"

	epoch market.Time = 946684800000 // when a bubble starts, at midnight UTC
)

var dec = market.MustDecimal

// rig is a Venue and its simulated exchange, in fake time.
type rig struct {
	*geminitest.Exchange
	t       *testing.T
	venue   *Venue
	env     venue.Env
	network *memnet.Network
	instead http.HandlerFunc // if set, it answers in place of the exchange
}

func withRig(t *testing.T, test func(*testing.T, *rig), more ...geminitest.Market) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, network: memnet.New(), Exchange: geminitest.New(geminitest.Options{
			FirstID: 1<<53 + 1,
			Markets: append([]geminitest.Market{
				{Symbol: "BTCUSD", Price: dec("64000")}, {Symbol: "ETHUSD", Price: dec("3200")},
				{Symbol: "BTCEUR"}, {Symbol: "AAVEBTC"}, {Symbol: "BTCGUSDPERP", Price: dec("64000")}, {Symbol: "GEMI-DEMO-UP"},
			}, more...),
		})}
		listener, err := r.network.Listen("gemini:80")
		must(t, err)
		server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if r.instead != nil {
				r.instead(w, request)
			} else {
				r.ServeHTTP(w, request)
			}
		})}
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(func() { _ = server.Close(); r.Close() })
		r.env = venue.Env{DataDir: t.TempDir(), Client: r.network.HTTPClient(), Now: time.Now, Log: slog.New(slog.DiscardHandler)}
		r.restart()
		test(t, r)
	})
}

func (r *rig) restart() {
	var err error
	r.venue, err = New(Settings{WSURL: "ws://gemini", RESTURL: "http://gemini"}, r.env)
	must(r.t, err)
}

// answer makes every REST call get the same reply.
func (r *rig) answer(status int, body string) {
	r.instead = func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = w.Write([]byte(body))
	}
}

// calls counts the REST calls whose path starts with prefix.
func (r *rig) calls(prefix string) (n int) {
	for _, request := range r.Requests() {
		if request.Conn == nil && strings.HasPrefix(request.Params, prefix) {
			n++
		}
	}
	return n
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}
