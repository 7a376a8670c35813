package store_test

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/app/daemon"
	"github.com/tickmux/tickmux/internal/app/sim"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/hub"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
	"github.com/tickmux/tickmux/internal/testkit/wiretest"
	"github.com/tickmux/tickmux/internal/venue/drivers"
	"github.com/tickmux/tickmux/market"
)

const sbin market.Symbol = "NSE.SBIN-EQ"

var quiet = slog.New(slog.DiscardHandler)

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func median(took []time.Duration) float64 {
	slices.Sort(took)
	return float64(took[len(took)/2])
}

// fanOut is a hub with ten clients of one symbol's ticks.
type fanOut struct {
	source  hubtest.Source
	clients []*wiretest.Peer
	took    []time.Duration
}

func newFanOut(b *testing.B, record func(*feed.Batch)) *fanOut {
	f := &fanOut{}
	upstream := f.source.Upstream()
	upstream.Record = record
	limits := config.Default().Limits
	h := hub.New([]hub.Upstream{upstream}, hub.Options{InboxBars: limits.InboxBars, QuoteInterval: limits.QuoteInterval.Duration, Log: quiet})
	socket := wiretest.SocketPath(b)
	listener, err := server.ListenUnix(socket)
	must(b, err)
	var running sync.WaitGroup
	b.Cleanup(running.Wait)
	running.Go(func() { h.Run(b.Context()) })
	running.Go(func() {
		server.New(h, server.Options{MaxClients: limits.MaxClients, QueueFrames: limits.QueueFrames, Log: quiet}).Serve(b.Context(), listener)
	})
	for !f.source.Tell(func(feed.Sink) {}) {
		time.Sleep(time.Millisecond)
	}
	for range 10 {
		conn, err := net.Dial("unix", socket)
		must(b, err)
		peer := wiretest.New(b, conn).Hello("reader")
		peer.Sub(`"symbols":[%q],"ch":["tick"]`, sbin)
		f.clients = append(f.clients, peer)
	}
	return f
}

func (f *fanOut) tick(n int64) {
	price := market.Some(market.NewDecimal(81250+5*(n%40), 2))
	batch := &feed.Batch{Quotes: []market.Quote{{Symbol: sbin, Time: market.Time(n), Last: price, Bid: price, Ask: price, Volume: market.Some(market.Int(n))}}}
	began := time.Now()
	f.source.Publish(batch)
	for _, peer := range f.clients {
		peer.Expect(`"t":"tick"`)
	}
	f.took = append(f.took, time.Since(began))
}

// BenchmarkTickLatency times a tick from the source to the last of ten clients,
// by turns with the tape on and with no recording.
func BenchmarkTickLatency(b *testing.B) {
	s, err := store.Open(b.TempDir(), store.Options{Quotes: true})
	must(b, err)
	defer s.Close()
	taped := newFanOut(b, s.Recording(feed.Info{Name: "india", Venues: []string{"test"}}).Append)
	bare := newFanOut(b, nil)
	for n := int64(1); b.Loop(); n++ {
		taped.tick(n)
		bare.tick(n)
	}
	if _, to := s.Readers().Taped(); to == 0 || s.Health().Dropped > 0 {
		b.Fatalf("the tape ends at %v: %+v", to, s.Health())
	}
	b.ReportMetric(median(bare.took)/1000, "bare-µs")
	b.ReportMetric(median(taped.took)/median(bare.took), "taped/bare")
}

// recordYear leaves a file of seconds and one of minutes for each of the last 365 days.
func recordYear(b *testing.B, dir, venue string, symbol market.Symbol) {
	s, err := store.Open(dir, store.Options{})
	must(b, err)
	now := market.TimeOf(time.Now().Truncate(time.Minute))
	for day := 365; day > 0; day-- {
		end := now.Add(-time.Duration(day) * 24 * time.Hour)
		var entries []series.Entry
		for _, tf := range []market.Timeframe{market.Second1, market.Minute1} {
			entries = append(entries, series.Entry{Bar: market.Bar{Symbol: symbol, Timeframe: tf, Start: end.Add(-tf.Duration()), End: end}})
		}
		s.Provider(store.Live.Of(venue)).Append(entries, []series.Mark{{Symbol: symbol, Through: end}}, nil)
	}
	must(b, s.Close())
}

// timeStart returns how long a new gateway takes to give its first quote, and its first bar.
func timeStart(b *testing.B, c config.Config, symbol market.Symbol) (quote, bar time.Duration) {
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second))) // bars close on the second
	began := time.Now()
	gateway, err := daemon.Start(c, daemon.Options{Log: quiet})
	must(b, err)
	defer func() { must(b, gateway.Stop()) }()
	strategy := client.Open(client.Options{Socket: string(c.Socket)})
	defer strategy.Close()
	ctx, cancel := context.WithTimeout(b.Context(), time.Minute)
	defer cancel()
	for event, err := range strategy.Stream(ctx, client.Subscription{Symbols: []string{string(symbol)}}) {
		must(b, err)
		if event.Kind == client.KindQuote && quote == 0 {
			quote = time.Since(began)
		}
		if event.Kind == client.KindBar {
			break
		}
	}
	return quote, time.Since(began)
}

// BenchmarkFirstBar starts a gateway on the simulated venues, by turns with a
// year's files and with none. A start reads no rows, so the files are small.
func BenchmarkFirstBar(b *testing.B) {
	venues, err := sim.Start(sim.Options{Dir: b.TempDir(), Interval: 50 * time.Millisecond})
	must(b, err)
	defer venues.Close()
	c := drivers.Default()
	venues.Apply(&c)
	c.HTTP.Listen = ""
	c.Socket = config.Path(wiretest.SocketPath(b))
	year := b.TempDir()
	recordYear(b, year, drivers.All[0].Name, sbin)
	var quotes, bars [2][]time.Duration
	for b.Loop() {
		for i, dir := range []string{b.TempDir(), year} {
			c.DataDir = config.Path(dir)
			quote, bar := timeStart(b, c, sbin)
			quotes[i] = append(quotes[i], quote)
			bars[i] = append(bars[i], bar)
		}
	}
	b.ReportMetric(median(bars[0])/1e6, "empty-ms")
	b.ReportMetric(median(bars[1])/median(bars[0]), "year/empty")
	b.ReportMetric((median(quotes[1])-median(quotes[0]))/1e6, "first-quote-ms-later")
}
