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
	brokerDelay    = 300 * time.Millisecond
)

// BenchmarkColdWarmUp asks a gateway with an empty store for 200 bars of 50 symbols
// in two timeframes. It should make one call a symbol, and take no more than 1.2 times
// as long as the quota needs for those. Run it with -benchtime 1x.
func BenchmarkColdWarmUp(b *testing.B) {
	binary := filepath.Join(b.TempDir(), "tickmux")
	must(b, buildProduct(b.Context(), binary))
	var took time.Duration
	var calls int64
	for b.Loop() {
		took, calls = coldWarmUp(b, binary)
	}
	allowed := (warmUpSymbols-1)/callsPerSecond*time.Second + brokerDelay
	b.ReportMetric(float64(calls)/warmUpSymbols, "calls/symbol")
	b.ReportMetric(took.Seconds(), "s")
	b.ReportMetric(float64(took)/float64(allowed), "x-quota")
}

func coldWarmUp(b *testing.B, binary string) (took time.Duration, calls int64) {
	dir := b.TempDir()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(b, err)
	var counted atomic.Int64
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: l.Addr().String()})
	farAway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/history") {
			counted.Add(1)
			time.Sleep(brokerDelay)
		}
		forward.ServeHTTP(w, r)
	}))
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
	return time.Since(began), counted.Load()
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
