package hub_test

import (
	"fmt"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
	"github.com/tickmux/tickmux/internal/testkit/memnet"
	"github.com/tickmux/tickmux/internal/testkit/wiretest"
	"github.com/tickmux/tickmux/market"
)

const (
	a, b, c market.Symbol = "NSE.A-EQ", "NSE.B-EQ", "NSE.C-EQ"

	held = feed.Bars | feed.Quotes | feed.Ticks
)

// rig is a gateway in fake time.
type rig struct {
	*testing.T
	*hubtest.Source
	gateway hubtest.Gateway
	network *memnet.Network
	peers   []*wiretest.Peer
}

func inFakeTime(t *testing.T, source *hubtest.Source, limits config.Limits, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, Source: source, network: memnet.New()}
		r.start(limits)
		defer func() { r.gateway.Stop() }()
		test(r)
	})
}

func (r *rig) start(limits config.Limits) {
	l, err := r.network.Listen("gateway:1")
	if err != nil {
		r.Fatal(err)
	}
	r.gateway = r.Serve(l, limits)
	synctest.Wait() // the hub takes its lock as it starts, which would race with a first batch
}

// restart starts a new gateway with what the last one would have saved.
func (r *rig) restart(limits config.Limits) {
	synctest.Wait()
	r.Absentees = r.gateway.Hub.Absentees()
	r.gateway.Stop()
	r.Heard()
	r.start(limits)
}

func (r *rig) dial() *wiretest.Peer {
	nc, err := r.network.Dial(r.Context(), "tcp", "gateway:1")
	if err != nil {
		r.Fatal(err)
	}
	return wiretest.New(r, nc)
}

func (r *rig) client(name string) *wiretest.Peer {
	p := r.dial().Hello(name)
	r.peers = append(r.peers, p)
	return p
}

// sleep lets time pass while the clients show signs of life without reading.
func (r *rig) sleep(d time.Duration) {
	for ; d > 0; d -= time.Second {
		time.Sleep(min(d, time.Second))
		for _, p := range r.peers {
			_, _ = p.Write(wiretest.Frame(`{"t":"pong"}`))
		}
	}
	synctest.Wait()
}

// Progress has the hub take the report on its own. A busy hub would see only the newest of several.
func (r *rig) Progress(n int, absences ...series.Absence) {
	synctest.Wait()
	r.Source.Progress(n, absences...)
	synctest.Wait()
}

// heard checks what the source was told since the last check, call by call.
func (r *rig) heard(want ...[]feed.Interest) {
	r.Helper()
	synctest.Wait()
	if got := r.Heard(); !reflect.DeepEqual(got, want) {
		r.Fatalf("the source heard %v, want %v", got, want)
	}
}

func interest(channels feed.Channels, symbols ...market.Symbol) (list []feed.Interest) {
	for _, s := range symbols {
		list = append(list, feed.Interest{Symbol: s, Channels: channels})
	}
	return list
}

// expectBars reads hubtest's bars from first to last.
func expectBars(p *wiretest.Peer, symbol market.Symbol, first, last int, tail string) {
	for n := first; n <= last; n++ {
		p.Expect(fmt.Sprintf(`"t":"bar","s":%q`, symbol), fmt.Sprintf(`"v":%d%s}`, n, tail))
	}
}

func subAs(p *wiretest.Peer, id int, format string, args ...any) {
	p.Send(`{"t":"sub","id":%d,%s}`, id, fmt.Sprintf(format, args...))
	p.Expect(`"t":"ack"`)
	p.Expect(`"t":"snapshot"`)
}

func leave(p *wiretest.Peer, sub int, symbol market.Symbol) {
	p.Send(`{"t":"unsub","id":999,"sub":%d,"symbols":[%q]}`, sub, symbol)
	p.Expect(`"t":"ack"`)
}
