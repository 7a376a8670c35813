package replay_test

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/query/replay"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
	"github.com/tickmux/tickmux/internal/testkit/memnet"
	"github.com/tickmux/tickmux/internal/testkit/wiretest"
	"github.com/tickmux/tickmux/market"
)

const a, b market.Symbol = "NSE.A-EQ", "NSE.B-EQ"

// play serves the given seconds of two symbols, from the end of second 5.
func play(t *testing.T, seconds []int, speed float64, test func(*testing.T, *wiretest.Peer)) {
	synctest.Test(t, func(t *testing.T) {
		s, err := store.Open(t.TempDir(), store.Options{})
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		live := s.Provider(store.Candles.Of("fyers"))
		for _, n := range seconds {
			live.Append([]series.Entry{hubtest.Bar(a, n), hubtest.Bar(b, n)}, nil, nil)
		}
		// The first reader was not watching then, so the second's bars are played.
		away := market.Gap{Symbol: a, Start: 1000, End: hubtest.Bar(a, seconds[len(seconds)-1]).End, Reason: market.GapRestart}
		s.Provider(store.Live.Of("gemini")).Append([]series.Entry{series.OfGap(away)}, nil, nil)
		log, network := slog.New(slog.DiscardHandler), memnet.New()
		recording := &replay.Recording{
			Readers: []*store.Reader{s.Provider(store.Live.Of("gemini")).Reader, live.Reader}, Speed: speed, Log: log,
			Range: func(market.Symbol) (from, to market.Time) { return 5000, store.Forever },
		}
		l, _ := network.Listen("replay:1")
		ctx, stop := context.WithCancel(t.Context())
		var serving sync.WaitGroup
		defer serving.Wait()
		defer stop()
		serving.Go(func() { server.New(recording, server.Options{MaxClients: 1, QueueFrames: 100, Log: log}).Serve(ctx, l) })
		nc, _ := network.Dial(ctx, "tcp", "replay:1")
		test(t, wiretest.New(t, nc).Hello("backtest"))
	})
}

func expectBar(p *wiretest.Peer, symbol market.Symbol, n int, tail string) {
	p.Expect(string(symbol), fmt.Sprintf(`"v":%d%s}`, n, tail))
}

func TestASlowReaderGetsEverythingInOrderAndThenTheEnd(t *testing.T) {
	var seconds []int
	for n := range 30_000 {
		seconds = append(seconds, n+1)
	}
	play(t, seconds, 0, func(_ *testing.T, p *wiretest.Peer) {
		p.Sub(`"symbols":[%q]`, b)
		p.Sub(`"symbols":[%q]`, a)
		time.Sleep(10 * time.Second)
		for _, n := range seconds[5:] {
			expectBar(p, a, n, "")
			expectBar(p, b, n, "")
		}
		p.Expect(`"t":"bye","code":"end"`)
	})
}

func TestSpeedPacesAndSkipsTheNight(t *testing.T) {
	play(t, []int{6, 7, 8, 60_000, 60_001}, 10, func(t *testing.T, p *wiretest.Peer) {
		p.Sub(`"symbols":[%q]`, a)
		expectBar(p, a, 6, "")
		start := time.Now()
		for i, n := range []int{7, 8, 60_000, 60_001} {
			if expectBar(p, a, n, ""); time.Since(start) != time.Duration(i+1)*100*time.Millisecond {
				t.Errorf("bar %d came after %v", n, time.Since(start))
			}
		}
	})
}

func TestHistoryAndAfter(t *testing.T) {
	play(t, []int{1, 2, 3, 6, 7}, 0, func(t *testing.T, p *wiretest.Peer) {
		p.Sub(`"symbols":[%q],"history":2`, a)
		expectBar(p, a, 2, `,"id":1`)
		expectBar(p, a, 3, `,"id":1`)
		p.Expect(`{"t":"live","id":1}`)
		if ack := p.Sub(`"symbols":[%q,"NSE.C-EQ"],"ch":["bar","book"],"after":6000`, b); len(ack.Symbols) != 1 || len(ack.Rejected) != 2 {
			t.Errorf("got %+v", ack)
		}
		p.Expect(`"t":"live"`)
		expectBar(p, a, 6, "")
		expectBar(p, a, 7, "")
		expectBar(p, b, 7, "")
		p.Expect(`"code":"end"`)
	})
}

func TestFetchingHistoryAloneStartsNothing(t *testing.T) {
	play(t, []int{5, 6}, 0, func(_ *testing.T, p *wiretest.Peer) {
		p.Sub(`"symbols":[%q],"history":1`, a)
		expectBar(p, a, 5, `,"id":1`)
		p.Expect(`"t":"live"`)
		time.Sleep(300 * time.Millisecond) // as the client libraries do
		p.Send(`{"t":"unsub","id":2,"symbols":[%q]}`, a)
		p.Expect(`"t":"ack"`)
		time.Sleep(10 * time.Second)
		p.Sub(`"symbols":[%q]`, a)
		expectBar(p, a, 6, "")
	})
}
