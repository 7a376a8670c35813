package cluster

import (
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
	"github.com/tickmux/tickmux/internal/testkit/wiretest"
)

func (r *rig) hello() (*wiretest.Peer, wire.Welcome) {
	nc, err := r.network.Dial(r.Context(), "tcp", "edge:1")
	r.must(err)
	p := wiretest.New(r, nc)
	p.Send(`{"t":"hello","v":1}`)
	return p, wiretest.Decode[wire.Welcome](r, p.Expect(`"t":"welcome"`))
}

func TestEdgeOfASimulatedSourceSaysSo(t *testing.T) {
	bubble(t, func(r *rig) {
		early, welcome := r.hello()
		equal(r, "provisional before there is a source", welcome.Provisional, true)
		r.simulated = true
		r.startSource()
		early.Send(`{"t":"sub","id":1,"symbols":[%q]}`, sbin)
		early.Expect(`"t":"bye","code":"simulated"`)

		_, welcome = r.hello()
		equal(r, "simulated", welcome.Simulated, true)
		equal(r, "provisional", welcome.Provisional, false)
		p := r.sub(`"symbols":[%q]`, sbin)
		r.venue.Bars(sbin, 1, 1)
		p.bars(1, 1)
	})
}

func TestEdgeNeverGoesFromARealSourceToASimulatedOne(t *testing.T) {
	bubble(t, func(r *rig) {
		p := r.follow()
		r.stopSource()
		recorded := r.venue
		r.venue = &hubtest.Source{}
		r.simulated = true
		r.startSource()
		p.venue()
		r.venue.Bars(sbin, 1, 5)
		equal(r, "the detail", p.venue().Detail, errSimulated.Error())

		r.stopSource()
		r.venue = recorded
		r.simulated = false
		r.startSource()
		p.venue()
		r.venue.Bars(sbin, 2, 2)
		p.bars(2, 2)
	})
}

func TestBarThatNATSOnlyDelaysIsMarkedAsPast(t *testing.T) {
	for delay, want := range map[time.Duration]int{2 * time.Second: 0, 5 * time.Second: 1} {
		bubble(t, func(r *rig) {
			p := r.follow()
			delayed := r.losing(everything, func() {
				r.venue.Bars(sbin, 2, 2)
				p.idle(delay)
			})
			r.must(r.toEdge.PublishMsg(delayed[0]))
			equal(r, "bars marked as past", p.bars(2, 2), want)
			r.venue.Bars(sbin, 3, 3)
			equal(r, "later bars marked as past", p.bars(3, 3), 0)
		})
	}
}
