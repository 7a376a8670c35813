package e2e

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/app/daemon"
	"github.com/tickmux/tickmux/internal/app/sim"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/query"
	"github.com/tickmux/tickmux/internal/query/verify"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/internal/testkit/memnet"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/drivers"
	"github.com/tickmux/tickmux/market"
)

func TestVerifyPassesABadMorningAtEveryVenueAndFailsWrongCandles(t *testing.T) {
	indian := []market.Symbol{"NSE.SBIN-EQ", "NSE.NIFTY50-INDEX", "NSE.USDINR27JANFUT", "MCX.CRUDEOIL27JANFUT"}
	for name, symbols := range map[string][]market.Symbol{"fyers": indian, "kite": indian, "dhan": indian, "gemini": {"GEMINI.BTCUSD"}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				time.Sleep(time.Until(time.Date(2026, 12, 23, 10, 0, 20, 0, india)))
				broker, recording := recordBadMorning(t, name, symbols)
				for _, symbol := range symbols {
					schedule, err := broker.Lookup(t.Context(), symbol)
					check(t, err)
					candles, err := broker.Candles(t.Context(), symbol, market.Minute1, market.TimeOf(time.Now().Add(-time.Hour)), market.TimeOf(time.Now()))
					check(t, err)
					expect := func(spoil func(*series.Entry), want ...verify.Kind) {
						t.Helper()
						spoilt := slices.Clone(candles)
						for i := range spoilt {
							spoil(&spoilt[i])
						}
						r, err := verify.Compare(t.Context(), recording, query.Period{Symbol: symbol, Until: store.Forever}, schedule,
							func(context.Context, market.Time, market.Time) ([]series.Entry, error) { return spoilt, nil })
						check(t, err)
						if r.Compared < 8 || !slices.EqualFunc(r.Faults, want, func(f verify.Fault, kind verify.Kind) bool { return f.Kind == kind }) {
							t.Errorf("%s: want the faults %v, got %+v", symbol, want, r)
						}
					}
					expect(func(*series.Entry) {})
					expect(func(e *series.Entry) {
						e.Start -= 60_000
						e.End -= 60_000
					}, verify.ShiftedClock)
					expect(func(e *series.Entry) {
						for _, price := range []*market.Decimal{&e.Open, &e.High, &e.Low, &e.Close} {
							*price = price.Add(*price)
						}
					}, verify.PriceScale)
					if symbol != "NSE.NIFTY50-INDEX" {
						expect(func(e *series.Entry) { e.Volume, _ = e.Volume.Mul(market.Int(100)) }, verify.VolumeUnit)
					}
				}
			})
		})
	}
}

// recordBadMorning takes a gateway through polling, a whole outage, a hang and a restart.
func recordBadMorning(t *testing.T, name string, symbols []market.Symbol) (*query.Broker, store.Merged) {
	network := memnet.New()
	listener, err := network.Listen("sim:80")
	check(t, err)
	opts := sim.Options{Dir: t.TempDir(), Interval: 3 * time.Second}
	if slices.Contains(sim.Brokers(), name) {
		opts.Brokers = []string{name}
	}
	venues, err := sim.Serve(listener, "sim:80", opts)
	check(t, err)
	t.Cleanup(venues.Close)
	c := drivers.Default()
	venues.Apply(&c)
	c.DataDir = config.Path(t.TempDir())
	c.HTTP.Listen = ""
	c.Record = symbols
	quiet := slog.New(slog.DiscardHandler)
	runGateway := func(steps ...string) {
		socket, err := network.Listen("md.sock")
		check(t, err)
		gateway, err := daemon.Start(c, daemon.Options{Log: quiet, Listener: socket, Client: network.HTTPClient()})
		check(t, err)
		for _, faults := range steps {
			venues.Venues[name].Heal()
			for _, fault := range strings.Fields(faults) {
				check(t, venues.Venues[name].Controls()[fault](nil))
			}
			time.Sleep(80 * time.Second)
		}
		check(t, gateway.Stop())
	}
	runGateway("", "", "refuse drop", "refuse rest-down", "", "hang", "")
	time.Sleep(150 * time.Second)
	runGateway("", "", "")

	markets, err := drivers.Open(c, venue.Env{Client: network.HTTPClient(), Log: quiet})
	check(t, err)
	i := slices.IndexFunc(markets, func(m drivers.OpenMarket) bool { return m.Venues[0].Traits().Name == name })
	recording, err := store.OpenAll(string(c.DataDir))
	check(t, err)
	return query.NewBroker(markets[i].Venues[0], quiet), recording.Only(store.Live)
}

func TestDownloadVerifyAndQuoteOnTheDemo(t *testing.T) {
	t.Parallel()
	m := newMachine(t, startVenues(t, sim.Options{}))
	m.serve("--demo")
	m.env = append(m.env, "TICKMUX_SOCKET="+filepath.Join(filepath.Dir(m.socket), "demo.sock"))
	run := func(wantStatus int, want string, args ...string) {
		t.Helper()
		p := m.start(args...)
		_ = p.wait() // the status is checked next
		if p.ProcessState.ExitCode() != wantStatus || !strings.Contains(p.stdout.String()+p.stderr.String(), want) {
			t.Errorf("%v exited %d, want %d with %q:\n%s", args, p.ProcessState.ExitCode(), wantStatus, want, &p.stdout)
		}
	}
	day := time.Now().In(india).AddDate(0, 0, -10).Format(time.DateOnly)
	for broker, symbol := range map[string]string{"fyers": "NSE.INFY-EQ", "kite": "NSE.TCS-EQ", "dhan": "NSE.RELIANCE-EQ"} {
		run(0, "24 candles of 1h from "+broker, "download", symbol, "--broker", broker, "--tf", "1h", "--from", day, "--to", day)
		run(0, "nothing new from "+broker, "download", symbol, "--tf", "1h", "--from", day, "--to", day)
		run(0, ",backfill", "history", symbol, "--tf", "1d", "--data-dir", m.dataDir+"-demo")
	}
	run(0, "FUT: ", "download", "NSE.NIFTY-FUT1", "--tf", "1h", "--from", day)
	run(1, `{"t":"quote","s":"NSE.M&M-EQ","ts":`, "quote", "--json", "NSE.M&M-EQ", "NSE.NOPE-EQ")
	run(0, " IST ", "quote", "NSE.NIFTY-FUT1")
	run(1, "does not list", "download", "NSE.NOPE-EQ", "--from", day)
	run(1, "no minute of a session is recorded", "verify", "NSE.INFY-EQ", "--from", day)
}
