package sim_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/tickmux/tickmux/internal/venue/drivers"
	"github.com/tickmux/tickmux/internal/venue/fyers"
	"github.com/tickmux/tickmux/internal/venue/gemini"
	"github.com/tickmux/tickmux/internal/venue/simkit"

	"github.com/coder/websocket"
	"go.uber.org/goleak"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/app/sim"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type rig struct {
	*sim.Sim
	Fyers  *fyers.Simulator
	Gemini *gemini.Simulator
	config config.Config
	t      *testing.T
}

func start(t *testing.T) rig {
	r := rig{Sim: must(sim.Start(sim.Options{Dir: t.TempDir(), Interval: 10 * time.Millisecond})), t: t}
	t.Cleanup(r.Close)
	r.Fyers = r.Venues["fyers"].(*fyers.Simulator)
	r.Gemini = r.Venues["gemini"].(*gemini.Simulator)
	r.Apply(&r.config)
	return r
}

// expect makes a call with the token in the token file, and checks its answer.
func (r rig) expect(method, path string, status int, text string) {
	r.t.Helper()
	request := must(http.NewRequestWithContext(r.t.Context(), method, r.URL()+path, nil))
	broker := r.config.Venues["fyers"].(*fyers.Settings)
	token := strings.TrimSpace(string(must(os.ReadFile(string(broker.TokenFile)))))
	request.Header.Set("Authorization", broker.AppID+":"+token)
	request.Close = true
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		r.t.Fatal(err)
	}
	defer reply.Body.Close()
	if body := string(must(io.ReadAll(reply.Body))); reply.StatusCode != status || !strings.Contains(body, text) {
		r.t.Errorf("%s %s: %s %.200s; want %d and %q", method, path, reply.Status, body, status, text)
	}
}

func TestSettingsAreThoseOfApplyAndNameOnlyTheSimulator(t *testing.T) {
	r := start(t)
	file := filepath.Join(t.TempDir(), "sim.toml")
	if err := os.WriteFile(file, must(r.Settings()), 0o600); err != nil {
		t.Fatal(err)
	}
	c := must(drivers.Load(file))
	if !reflect.DeepEqual(c.Venues, r.config.Venues) || c.DataDir == config.Default().DataDir {
		t.Fatalf("the file gives %+v, and Apply %+v", c, r.config)
	}
	for _, d := range drivers.All {
		for _, url := range regexp.MustCompile(`\w+://[^/'"]*`).FindAllString(string(must(toml.Marshal(c.Venues[d.Name]))), -1) {
			if !strings.Contains(url, "://127.0.0.1:") {
				t.Fatalf("%s of %s is not the simulator", url, d.Name)
			}
		}
	}
	broker := c.Venues["fyers"].(*fyers.Settings)
	for _, url := range []string{broker.FeedURL, c.Venues["gemini"].(*gemini.Settings).WSURL} {
		ws, _, err := websocket.Dial(t.Context(), url, nil) //nolint:bodyclose // Dial closes it
		if err != nil {
			t.Fatal(err)
		}
		_ = ws.CloseNow()
	}
	sundayNight := market.TimeOf(time.Date(2031, 1, 5, 23, 0, 0, 0, calendar.IST()))
	if !must(calendar.Load(string(broker.CalendarFile))).For("NSE.SBIN-EQ").InSession(sundayNight) {
		t.Error("the calendar is not always open")
	}
}

func TestSuggestedSymbolsTrade(t *testing.T) {
	r := start(t)
	deadline := time.Now().Add(time.Minute)
	for _, symbol := range r.Suggested {
		price := func() market.Decimal { return r.Fyers.Quote(symbol).Last.OrZero() }
		if symbol.Exchange() == "GEMINI" {
			price = func() market.Decimal { return r.Gemini.Volume(symbol.Name()) }
		}
		for first := price(); price() == first; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%s never moved", symbol)
			}
		}
	}
}

func TestFaultsOverHTTP(t *testing.T) {
	r := start(t)
	const quote = "/data/quotes?symbols=NSE:M%26M-EQ"
	r.expect("GET", quote, 200, `"lp"`)
	r.expect("POST", "/sim/fyers/expire-token", 200, "ok")
	r.expect("GET", quote, 401, "-16")
	r.expect("POST", "/sim/fyers/new-token", 200, "ok")
	r.expect("GET", quote, 200, `"lp"`)

	for _, name := range []string{
		"fyers/refuse", "fyers/mute", "fyers/shuffle", "fyers/rest-down", "fyers/masters-down", "fyers/throttle", "fyers/firewall",
		"fyers/bad-entry?symbol=nse:m%26m-eq", "fyers/bad-call?symbol=NSE.TCS-EQ", "gemini/rest-down",
	} {
		r.expect("POST", "/sim/"+name, 200, "ok")
	}
	want := simkit.Faults{
		Refuse: true, Mute: true, Shuffle: true, RESTDown: true, MastersDown: true, Throttle: true, Firewall: true,
		BadEntries: []market.Symbol{"NSE.M&M-EQ"}, BadCalls: []market.Symbol{"NSE.TCS-EQ"},
	}
	if got := r.Fyers.Faults(); !reflect.DeepEqual(got, want) {
		t.Errorf("faults are %+v", got)
	}
	r.expect("GET", "/v1/symbols", 503, "")
	r.expect("POST", "/sim/heal", 200, "ok")
	r.expect("GET", quote, 200, `"lp"`)
	r.expect("GET", "/v1/symbols", 200, "btcusd")
	r.expect("GET", "/sim/stats", 200, `"quotes":4`)
}

func TestWrongControlsSayWhatIsRight(t *testing.T) {
	r := start(t)
	r.expect("GET", "/sim/fyers/drop", 404, "POST one of")
	r.expect("POST", "/sim/fyers/nope", 404, "/sim/fyers/stall")
	r.expect("POST", "/sim/fyers/bad-call?symbol=NSE.NOPE-EQ", 400, "a symbol that is listed")
	r.expect("POST", "/sim/play", 409, "--ticks FILE")
}

func TestAWebPageCannotCauseFaults(t *testing.T) {
	r := start(t)
	request := must(http.NewRequestWithContext(t.Context(), "POST", r.URL()+"/sim/fyers/refuse", nil))
	request.Header.Set("Sec-Fetch-Site", "cross-site")
	request.Close = true
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	reply.Body.Close()
	if reply.StatusCode != http.StatusForbidden || r.Fyers.Faults().Refuse {
		t.Errorf("answered %s", reply.Status)
	}
}
