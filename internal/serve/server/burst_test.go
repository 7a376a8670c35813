package server_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
	"github.com/tickmux/tickmux/internal/testkit/memnet"
	"github.com/tickmux/tickmux/internal/testkit/wiretest"
)

// burst is the bars that 5,000 symbols close at once in every timeframe.
const burst = 60_000

func withSubscriber(t *testing.T, test func(g *gateway, p *wiretest.Peer)) {
	synctest.Test(t, func(t *testing.T) {
		network := memnet.New()
		l, err := network.Listen("gateway:1")
		if err != nil {
			t.Fatal(err)
		}
		source := &hubtest.Source{}
		g := &gateway{Gateway: source.Serve(l, config.Limits{}), Source: source, t: t}
		defer g.Stop()
		nc, err := network.Dial(t.Context(), "tcp", "gateway:1")
		if err != nil {
			t.Fatal(err)
		}
		p := wiretest.New(t, nc).Hello("p")
		p.Sub(`"symbols":[%q]`, sbin)
		test(g, p)
	})
}

func (g *gateway) cutAsSlow() bool {
	synctest.Wait()
	return g.Gateway.Stats().Cuts["too_slow"] > 0
}

func TestClientThatKeepsReadingIsNotCutForABurst(t *testing.T) {
	withSubscriber(t, func(g *gateway, p *wiretest.Peer) {
		g.Bars(sbin, 1, burst)
		for n := 1; n <= burst; n++ {
			p.Expect(fmt.Sprintf(`"v":%d}`, n))
			if n%1000 == 0 {
				time.Sleep(250 * time.Millisecond)
				p.Send(`{"t":"pong"}`)
			}
		}
		p.Stats()
	})
}

func TestClientIsCutAfterASecondOfNotReadingOnlyIfPastTheLimit(t *testing.T) {
	for bars, want := range map[int]bool{15_000: false, burst: true} {
		withSubscriber(t, func(g *gateway, _ *wiretest.Peer) {
			g.Bars(sbin, 1, bars)
			time.Sleep(900 * time.Millisecond)
			if g.cutAsSlow() {
				t.Errorf("%d bars behind: cut within a second", bars)
			}
			time.Sleep(350 * time.Millisecond)
			if got := g.cutAsSlow(); got != want {
				t.Errorf("%d bars behind: cut is %v", bars, got)
			}
		})
	}
}

func TestClientThatReadsTooSlowlyForGoodIsCutAtTheLimitOnMemory(t *testing.T) {
	withSubscriber(t, func(g *gateway, p *wiretest.Peer) {
		var most int
		for sent := 0; !g.cutAsSlow(); sent += burst {
			most = g.Gateway.Stats().Clients[0].BacklogBytes
			if most > 64<<20 {
				t.Fatalf("%d bytes are waiting", most)
			}
			for range min(sent, 2000) {
				p.Expect(`"t":"bar"`)
			}
			g.Bars(sbin, sent+1, sent+burst)
			time.Sleep(500 * time.Millisecond)
		}
		if most < 32<<20 {
			t.Errorf("cut with only %d bytes waiting", most)
		}
	})
}
