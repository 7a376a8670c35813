package doctor

import (
	"encoding/base64"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/app/daemon"
	"github.com/tickmux/tickmux/internal/app/sim"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/testkit/memnet"
	"github.com/tickmux/tickmux/internal/testkit/wiretest"
	"github.com/tickmux/tickmux/internal/venue/drivers"
	"github.com/tickmux/tickmux/internal/venue/fyers"
	"github.com/tickmux/tickmux/market"
)

// machine has the settings of simulated venues.
type machine struct {
	config.Config
	t      *testing.T
	venues *sim.Sim
	client *http.Client
	drift  time.Duration
}

func newMachine(t *testing.T, venues *sim.Sim, client *http.Client) *machine {
	t.Cleanup(venues.Close)
	m := &machine{Config: drivers.Default(), t: t, venues: venues, client: client}
	venues.Apply(&m.Config)
	m.DataDir = config.Path(t.TempDir())
	m.Socket = config.Path(wiretest.SocketPath(t))
	m.HTTP.Listen = ""
	return m
}

func (m *machine) check(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *machine) broker() *fyers.Settings { return m.Venues["fyers"].(*fyers.Settings) }

func (m *machine) fault(name string) { m.check(m.venues.Venues["fyers"].Controls()[name](nil)) }

func (m *machine) logInFor(life time.Duration) {
	claims := fmt.Appendf(nil, `{"sub":"access_token","hsm_key":"key","exp":%d}`, time.Now().Add(life).Unix())
	m.check(os.WriteFile(string(m.broker().TokenFile), []byte("a."+base64.RawURLEncoding.EncodeToString(claims)+".b"), 0o600))
}

func (m *machine) examine() []Finding {
	return Examine(m.t.Context(), m.Config, m.client, func() time.Time { return time.Now().Add(m.drift) })
}

// expectFailures checks which checks fail, and that the first gives the remedy.
func (m *machine) expectFailures(remedy string, want ...string) {
	m.t.Helper()
	findings := m.examine()
	var failed, texts []string
	for _, f := range findings {
		if f.Verdict == Fail {
			failed = append(failed, f.Check)
			texts = append(texts, f.Text)
		}
	}
	if !slices.Equal(failed, want) || len(want) > 0 && !strings.Contains(texts[0], remedy) {
		m.t.Errorf("want %v to fail with %q, but found %q", want, remedy, findings)
	}
}

// beforeTheOpen runs test in fake time at 08:00 on a trading day, with the real hours.
func beforeTheOpen(t *testing.T, test func(*machine)) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2026, 12, 23, 2, 30, 0, 0, time.UTC)))
		network := memnet.New()
		listener, err := network.Listen("sim:80")
		if err != nil {
			t.Fatal(err)
		}
		venues, err := sim.Serve(listener, "sim:80", sim.Options{Dir: t.TempDir(), Interval: time.Hour})
		if err != nil {
			t.Fatal(err)
		}
		m := newMachine(t, venues, network.HTTPClient())
		m.check(os.WriteFile(string(m.broker().CalendarFile), []byte("[cash.hours]\n2026-01-01 = '09:15-15:30'"), 0o600))
		test(m)
	})
}

func TestEachFaultFailsItsOwnCheckWithARemedy(t *testing.T) {
	for name, c := range map[string]struct {
		spoil  func(*machine)
		remedy string
		fail   []string
	}{
		"none":            {spoil: func(m *machine) { m.Record = []market.Symbol{"NSE.SBIN-EQ", "GEMINI.BTCUSD"} }},
		"no token":        {func(m *machine) { m.check(os.Remove(string(m.broker().TokenFile))) }, "tickmux login fyers", []string{"fyers"}},
		"a revoked token": {func(m *machine) { m.fault("expire-token") }, "tickmux login fyers", []string{"fyers"}},
		"no REST":         {func(m *machine) { m.fault("rest-down") }, "check the network", []string{"fyers"}},
		"no masters":      {func(m *machine) { m.fault("masters-down") }, "check the network", []string{"masters", "fyers"}},
		"a fast clock":    {func(m *machine) { m.drift = time.Minute }, "1m0s ahead", []string{"clock"}},
		"a slow clock":    {func(m *machine) { m.drift = -time.Minute }, "1m0s behind", []string{"clock"}},
		"a misspelling":   {func(m *machine) { m.Record = []market.Symbol{"NSE.SBN-EQ"} }, "did you mean NSE.SBIN-EQ", []string{"record"}},
		"no alerts file":  {func(m *machine) { m.Alerts.URLFile = m.DataDir + "/missing" }, "alerts.url_file", []string{"alerts"}},
		"a long socket":   {func(m *machine) { m.Socket += config.Path(strings.Repeat("x", 200)) }, "shorter", []string{"socket"}},
		"too many symbols": {func(m *machine) {
			m.broker().MaxSymbols = 1
			m.Record = []market.Symbol{"NSE.SBIN-EQ", "NSE.TCS-EQ"}
		}, "record fewer", []string{"record"}},
		"no broker": {func(m *machine) {
			m.broker().AppID = ""
			m.Record = []market.Symbol{"NSE.SBIN-EQ"}
		}, "set up a broker", []string{"record"}},
		"old masters": {func(m *machine) {
			m.examine()
			time.Sleep(24 * time.Hour)
			m.fault("new-token")
			m.fault("masters-down")
		}, "23 Dec 2026", []string{"masters"}},
		"yesterday's login":  {func(m *machine) { m.logInFor(-time.Hour) }, "expired at 07:00", []string{"fyers"}},
		"a login until noon": {func(m *machine) { m.logInFor(4 * time.Hour) }, "before the close", []string{"fyers"}},
	} {
		t.Run(name, func(t *testing.T) {
			beforeTheOpen(t, func(m *machine) {
				c.spoil(m)
				m.expectFailures(c.remedy, c.fail...)
			})
		})
	}
}

func TestTodaysHoursAreThoseOfWhatIsRecorded(t *testing.T) {
	beforeTheOpen(t, func(m *machine) {
		findings := m.examine()
		if !slices.Contains(findings, Finding{Verdict: Pass, Check: "hours", Text: "NSE cash 09:15-15:30 today"}) {
			t.Errorf("found %q", findings)
		}
	})
}

func TestARunningGatewayIsAsked(t *testing.T) {
	venues, err := sim.Start(sim.Options{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	m := newMachine(t, venues, http.DefaultClient)
	gateway, err := daemon.Start(m.Config, daemon.Options{Log: slog.New(slog.DiscardHandler)})
	m.check(err)
	defer func() { m.check(gateway.Stop()) }()

	if got, _ := checkSocket(t.Context(), m.Config); got.Verdict != Pass {
		t.Errorf("the gateway of these settings: %v", got)
	}

	m.fault("refuse")
	strategy := client.Open(client.Options{Socket: string(m.Socket)})
	defer strategy.Close()
	for e, err := range strategy.Stream(t.Context(), client.Subscription{Symbols: []string{"NSE.SBIN-EQ"}}) {
		m.check(err)
		if e.Kind == client.KindStatus && e.Status.State == "degraded" {
			m.expectFailures("is polling it", "fyers")
			break
		}
	}

	m.Simulated = false
	if got, _ := checkSocket(t.Context(), m.Config); got.Verdict != Fail {
		t.Errorf("made-up prices on a real gateway's socket: %v", got)
	}
}

func TestAnEdgeThatCannotReachItsSourceIsNotReady(t *testing.T) {
	edge := config.Config{NATS: config.NATS{URL: "nats://127.0.0.1:4222", Role: "edge"}}
	status := wire.Status{Venue: "fyers", State: "connecting", Detail: "not connected to NATS"}
	stats := wire.Stats{Venues: []wire.VenueStats{{Status: status}}}
	if got := checkGateway(edge, stats); got.Verdict != Fail || !strings.Contains(got.Text, "NATS") {
		t.Errorf("found %v", got)
	}
}

func TestAFolderThatCannotBeMadeFails(t *testing.T) {
	if got := checkDisk(config.Config{DataDir: config.Path(filepath.Join(os.DevNull, "data"))}, time.Now()); got.Verdict != Fail {
		t.Error(got)
	}
}
