package e2e

import (
	"net/url"
	"slices"
	"strings"
	"syscall"
	"testing"

	natsd "github.com/nats-io/nats-server/v2/server"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/app/sim"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

func startNATS(t *testing.T) (nodes []*natsd.Server, urls string) {
	var routes []*url.URL
	var list []string
	for range 3 {
		node, err := natsd.NewServer(&natsd.Options{
			Host: "127.0.0.1", Port: -1, NoLog: true, NoSigs: true, Routes: slices.Clone(routes),
			Cluster: natsd.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: -1},
		})
		if err != nil {
			t.Fatal(err)
		}
		node.Start()
		t.Cleanup(node.Shutdown)
		if !node.ReadyForConnections(patience) {
			t.Fatal("NATS did not start")
		}
		routes = append(routes, &url.URL{Scheme: "nats", Host: node.ClusterAddr().String()})
		nodes, list = append(nodes, node), append(list, node.ClientURL())
	}
	eventually(t, "the cluster forms", func() bool { return nodes[0].NumRemotes() == 2 && nodes[1].NumRemotes() == 2 })
	return nodes, strings.Join(list, ",")
}

func TestEdgesKeepTheSourcesSeriesThroughEveryKill(t *testing.T) {
	t.Parallel()
	venues := startVenues(t, sim.Options{})
	nodes, urls := startNATS(t)
	host := func(role string) *machine {
		return newMachine(t, venues, "TICKMUX_NATS_URL="+urls, "TICKMUX_NATS_ROLE="+role, "TICKMUX_LIMITS_LINGER=1s", "TICKMUX_BARS_GRACE=300ms")
	}
	source, edges := host("source"), []*machine{host("edge"), host("edge")}
	sourceProcess, edgeProcess := source.serve(), edges[0].serve()
	doomedEdge := edges[1].serve()

	symbols := []market.Symbol{"NSE.M&M-EQ", "NSE.NIFTY50 EQL WGT-INDEX", "GEMINI.BTCUSD"}
	for _, s := range venues.Fyers.Symbols() {
		if strings.Contains(s.Name(), ".") {
			symbols = append(symbols, s)
		}
	}
	sub := client.Subscription{Symbols: names(symbols)}
	strategies := []*strategy{follow(t, edges[0].socket, sub), follow(t, edges[1].socket, sub)}
	awaitNewBars(t, symbols, strategies...)
	if stats := venues.Fyers.Stats(); stats.Connections != 1 || stats.Subscribes["NSE.M&M-EQ"] != 1 || len(symbols) != 4 {
		t.Errorf("for %v the venue saw %+v", symbols, stats)
	}

	// On a busy machine the call for candles may time out, and the history be short.
	eventually(t, "history comes through an edge", func() bool {
		warm := follow(t, edges[0].socket, client.Subscription{Symbols: []string{"NSE.M&M-EQ"}, Timeframe: market.Minute1, History: 5000})
		defer warm.stop()
		warm.awaitLive(t)
		return len(warm.saw("NSE.M&M-EQ")) >= 5000
	})

	slices.SortFunc(nodes, func(a, b *natsd.Server) int { return b.NumClients() - a.NumClients() })
	nodes[0].Shutdown()
	awaitNewBars(t, symbols, strategies...)

	_ = edgeProcess.end(syscall.SIGKILL)
	awaitNewBars(t, symbols, strategies[1])
	edges[0].serve()
	awaitNewBars(t, symbols, strategies...)

	_ = sourceProcess.end(syscall.SIGKILL)
	sourceProcess = source.serve()
	awaitNewBars(t, symbols, strategies...)

	follow(t, edges[1].socket, client.Subscription{Symbols: []string{"NSE.TCS-EQ"}})
	held := func() bool { return slices.Contains(venues.Fyers.Subscribed(), "NSE.TCS-EQ") }
	eventually(t, "an edge's own symbol is subscribed", held)
	_ = doomedEdge.end(syscall.SIGKILL)
	eventually(t, "a dead edge's symbol is released", func() bool { return !held() })
	awaitNewBars(t, symbols, strategies[0])

	for _, s := range strategies {
		s.stop()
	}
	if err := sourceProcess.end(syscall.SIGTERM); err != nil {
		t.Error(err)
	}
	for _, symbol := range symbols {
		for _, s := range strategies {
			expectRun(t, "a client of an edge", s.saw(symbol), source.recording(symbol, market.Second1))
			if !slices.ContainsFunc(s.saw(symbol), func(e series.Entry) bool { return e.Reason == market.GapRestart }) {
				t.Errorf("%s has no gap for the source's crash", symbol)
			}
		}
	}
}
