package hub_test

import (
	"testing"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
	"github.com/tickmux/tickmux/market"
)

func TestSessionOnlyInLiveHistoryAndResume(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{}, func(r *rig) {
		all, live := r.client("all"), r.client("live")
		all.Sub(`"symbols":[%q]`, a)
		live.Sub(`"symbols":[%q],"session":true`, a)
		r.Bars(a, 1, 3)
		r.OffSession(a, 4, 5)

		warm, resumed := r.client("warm"), r.client("resumed")
		warm.Send(`{"t":"sub","id":1,"symbols":[%q],"session":true,"history":2}`, a)
		warm.Expect(`"t":"ack"`)
		warm.Expect(`"t":"snapshot"`, `"bars":[]`)
		expectBars(warm, a, 2, 3, `,"id":1`)
		warm.Expect(`{"t":"live","id":1}`)
		resumed.Sub(`"symbols":[%q],"session":true,"after":2000`, a)
		expectBars(resumed, a, 3, 3, `,"id":1`)
		resumed.Expect(`{"t":"live","id":1}`)

		r.OffSession(a, 6, 7)
		r.Publish(batchOf(series.OfGap(market.Gap{Symbol: a, Start: 7000, End: 8000, Reason: market.GapUpstream})))
		r.Bars(a, 9, 9)
		expectBars(all, a, 1, 3, "")
		expectBars(all, a, 4, 7, `,"f":["off_session"]`)
		expectBars(live, a, 1, 3, "")
		for _, p := range r.peers {
			p.Expect(`"t":"gap"`)
			expectBars(p, a, 9, 9, "")
		}
	})
}

func TestARequestForEveryBarOutweighsSessionOnlyUntilUnsub(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{}, func(r *rig) {
		p := r.client("p")
		for _, session := range []bool{true, false, true} {
			p.Sub(`"symbols":[%q],"session":%v`, a, session)
		}
		r.OffSession(a, 1, 1)
		p.Expect(`"f":["off_session"]`)

		p.Send(`{"t":"unsub","id":2,"symbols":[%q],"ch":["bar"]}`, a)
		p.Expect(`"t":"ack"`)
		p.Sub(`"symbols":[%q],"session":true`, a)
		r.OffSession(a, 2, 2)
		r.Bars(a, 3, 3)
		expectBars(p, a, 3, 3, "")
	})
}
