package main

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/app/sim"
	"github.com/tickmux/tickmux/internal/serve/wire"
)

const (
	warmUpSymbols  = 50
	warmUpBars     = 200
	callsPerSecond = 5 // as on FYERS's standard plan
	brokerDelay    = 100 * time.Millisecond
)

// BenchmarkColdWarmUp asks a gateway with an empty store for 200 bars of 50 symbols
// in two timeframes. It should make one call a symbol, and take no more than 1.2 times
// as long as the quota needs for those. Run it with -benchtime 1x.
//
// x-limit is against the broker's stated limit. x-budget is against the gateway's
// safer reading of it, in which a call counts until a second after its reply.
func BenchmarkColdWarmUp(b *testing.B) {
	binary := filepath.Join(b.TempDir(), "tickmux")
	must(b, buildProduct(b.Context(), binary))
	var took time.Duration
	var calls *historyCalls
	for b.Loop() {
		calls = &historyCalls{}
		took = coldWarmUp(b, binary, calls)
	}
	const waits = (warmUpSymbols - 1) / callsPerSecond
	latency := time.Duration(calls.nanoseconds.Load() / calls.count.Load())
	b.ReportMetric(float64(calls.count.Load())/warmUpSymbols, "calls/symbol")
	b.ReportMetric(latency.Seconds(), "s/call")
	b.ReportMetric(took.Seconds(), "s")
	b.ReportMetric(float64(took)/float64(waits*time.Second+latency), "x-limit")
	b.ReportMetric(float64(took)/float64(waits*(time.Second+latency)+latency), "x-budget")
}

// historyCalls delays a simulator's candles as a distant broker would, and counts the calls.
type historyCalls struct {
	simulator          http.Handler
	count, nanoseconds atomic.Int64
}

func (c *historyCalls) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !strings.HasSuffix(r.URL.Path, "/history") {
		c.simulator.ServeHTTP(w, r)
		return
	}
	began := time.Now()
	time.Sleep(brokerDelay)
	c.simulator.ServeHTTP(w, r)
	c.count.Add(1)
	c.nanoseconds.Add(int64(time.Since(began)))
}

func coldWarmUp(b *testing.B, binary string, calls *historyCalls) time.Duration {
	dir := b.TempDir()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(b, err)
	calls.simulator = httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: l.Addr().String()})
	farAway := httptest.NewServer(calls)
	defer farAway.Close()
	venues, err := sim.Serve(l, farAway.Listener.Addr().String(), sim.Options{Dir: dir, Stocks: warmUpSymbols})
	must(b, err)
	defer venues.Close()

	settings, err := venues.Settings()
	must(b, err)
	file := filepath.Join(dir, "config.toml")
	must(b, os.WriteFile(file, settings, 0o600))
	socket := filepath.Join(dir, "md.sock")
	env := []string{fmt.Sprint("TICKMUX_FYERS_PER_SECOND=", callsPerSecond)}
	gateway, err := start(b.Context(), env, binary, "serve", "--config", file, "--socket", socket)
	must(b, err)
	defer func() { must(b, gateway.stop(nil)) }()

	var conn net.Conn
	must(b, await(b.Context(), func() (err error) {
		conn, err = net.Dial("unix", socket)
		return err
	}))
	defer conn.Close()
	began := time.Now()
	sub := wire.Sub{ID: 1, Symbols: stockNames(warmUpSymbols), Channels: []string{wire.ChannelBar}, Timeframes: []string{"1m", "15m"}, History: warmUpBars}
	_, err = conn.Write(append(wire.Frame(wire.Hello{Version: wire.Version}), wire.Frame(sub)...))
	must(b, err)
	if bars := countPastBars(b, conn); bars < 2*warmUpSymbols*warmUpBars {
		b.Fatalf("only %d bars came", bars)
	}
	return time.Since(began)
}

func countPastBars(b *testing.B, conn net.Conn) (bars int) {
	frames := wire.NewReader(conn, wire.MaxServerFrame)
	for {
		frame, err := frames.Next()
		must(b, err)
		switch {
		case bytes.HasPrefix(frame, []byte(`{"t":"bar"`)):
			bars++
		case bytes.HasPrefix(frame, []byte(`{"t":"ping"`)):
			_, err = conn.Write(wire.Frame(wire.Pong{}))
			must(b, err)
		case bytes.HasPrefix(frame, []byte(`{"t":"live"`)):
			return bars
		}
	}
}
