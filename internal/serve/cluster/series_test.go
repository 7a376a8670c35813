package cluster

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
	"github.com/tickmux/tickmux/market"
)

// follow starts the source, and returns a client that has had the first bar.
func (r *rig) follow() peer {
	r.startSource()
	p := r.sub(`"symbols":[%q],"ch":["bar"]`, sbin)
	r.venue.Bars(sbin, 1, 1)
	p.bars(1, 1)
	return p
}

func TestHoleIsFilledBeforeTheBarThatShowsIt(t *testing.T) {
	bubble(t, func(r *rig) {
		p, start := r.follow(), time.Now()
		const last = 2*entriesPerReply + 10
		r.losing(data, func() { r.venue.Bars(sbin, 2, last-1) })
		r.venue.Bars(sbin, last, last)
		equal(r, "bars marked as past", p.bars(2, last), 0)
		equal(r, "the wait", time.Since(start), 0)
		equal(r, "messages counted as lost", p.venue().Overflow, last-2)
	})
}

func TestLostBarIsFetchedThoughNoneFollows(t *testing.T) {
	bubble(t, func(r *rig) {
		p := r.follow()
		p.idle(time.Minute)
		start := time.Now()
		r.losing(data, func() { r.venue.Bars(sbin, 2, 2) })
		equal(r, "bars marked as past", p.bars(2, 2), 0)
		equal(r, "found within a renewal", time.Since(start) <= renewEvery, true)
	})
}

func TestSeriesIsExactWhateverNATSDoes(t *testing.T) {
	bubble(t, func(r *rig) {
		p, random := r.follow(), rand.New(rand.NewPCG(1, 2))
		var delayed []*nats.Msg
		for n := 2; n < 1000; n += 2 {
			subjects := []string{nothing, data, data, everything}[random.IntN(4)]
			delayed = append(delayed, r.losing(subjects, func() {
				r.venue.Bars(sbin, n, n+1)
				p.idle(time.Duration(random.IntN(3)) * time.Second)
			})...)
			for range min(random.IntN(4), len(delayed)) { // late, perhaps again, perhaps never
				r.must(r.toEdge.PublishMsg(delayed[len(delayed)-1-random.IntN(min(len(delayed), 8))]))
			}
		}
		p.bars(2, 999)
		p.venue()
	})
}

func TestOutageLongerThanALease(t *testing.T) {
	bubble(t, func(r *rig) {
		p := r.follow()
		r.losing(everything, func() {
			p.idle(2 * leaseLife)
			r.venue.Bars(sbin, 2, 5)
			equal(r, "the state", p.venue().State, "connecting")
		})
		equal(r, "bars marked as past", p.bars(2, 5), 4)
		r.venue.Bars(sbin, 6, 6)
		equal(r, "later bars marked as past", p.bars(6, 6), 0)
		for _, change := range slices.Concat(r.venue.Heard()...) {
			equal(r, "what the venue is asked for throughout", change.Channels, base)
		}
	})
}

func TestSlowRecordingIsWaitedFor(t *testing.T) {
	bubble(t, func(r *rig) {
		p := r.follow()
		r.locked(func() { r.readTime = 2 * replyWait })
		r.losing(data, func() { r.venue.Bars(sbin, 2, 3) })
		p.bars(2, 3)
		r.sub(`"symbols":[%q],"after":1000`, sbin).bars(2, 3)
	})
}

func TestUnreadableRecordingLeavesAGap(t *testing.T) {
	bubble(t, func(r *rig) {
		p := r.follow()
		r.locked(func() { r.readErr = errors.New("bad disk") })
		r.losing(data, func() { r.venue.Bars(sbin, 2, 3) })
		p.Expect(`"t":"gap"`, `"start":1000,"end":3000,"reason":"store"`)
		r.venue.Bars(sbin, 4, 4)
		p.bars(4, 4)
	})
}

func TestGapOfTheSourceStaysOutOfTheEdgesOwn(t *testing.T) {
	bubble(t, func(r *rig) {
		p := r.follow()
		r.locked(func() { r.readErr = errors.New("bad disk") })
		r.losing(data, func() { r.venue.Bars(sbin, 2, 3) })
		p.Expect(`"start":1000,"end":3000,"reason":"store"`)
		gap := market.Gap{Symbol: sbin, Start: 2000, End: 9000, Volume: market.Some(market.Int(25)), Reason: market.GapUpstream}
		r.venue.Publish(&feed.Batch{Entries: []series.Entry{series.OfGap(gap)}})
		p.Expect(`"start":3000,"end":9000,"reason":"upstream"`)
	})
}

func TestCrashOfTheSourceLosesBarsThatTheEdgeHad(t *testing.T) {
	bubble(t, func(r *rig) {
		p := r.follow()
		r.venue.Bars(sbin, 2, 3)
		p.bars(2, 3)
		r.losing(data, func() { r.venue.Bars(sbin, 4, 4) })
		r.losing("_INBOX", func() { r.venue.Bars(sbin, 5, 5) }) // the edge knows of the hole, and cannot fill it
		r.stopSource()

		r.venue = &hubtest.Source{}
		r.venue.Bars(sbin, 1, 1)
		r.startSource()
		p.venue()
		gap := series.OfGap(market.Gap{Symbol: sbin, Start: 1000, End: 9000, Reason: market.GapRestart})
		r.venue.Publish(&feed.Batch{Entries: []series.Entry{gap, hubtest.Bar(sbin, 10)}})
		p.Expect(`"t":"gap"`, `"start":1000,"end":9000,"reason":"restart"`)
		p.bars(10, 10)
		p.venue()
	})
}

func TestPastComesInPages(t *testing.T) {
	bubble(t, func(r *rig) {
		const last = 3 * entriesPerReply
		r.venue.Bars(sbin, 1, last)
		r.startSource()
		for _, option := range []string{`"after":1000000`, `"history":5000`} {
			p := r.sub(`"symbols":[%q],%s`, sbin, option)
			equal(r, "past bars", p.bars(1001, last), 5000)
			p.Expect(`{"t":"live","id":1}`)
		}
	})
}

func TestHistoryThatFailsInPartStillBringsTheRest(t *testing.T) {
	bubble(t, func(r *rig) {
		const last = 2 * entriesPerReply
		r.venue.Bars(sbin, 1, last)
		r.venue.OnLast = func() error { return errors.New("no candles") }
		r.startSource()
		p := r.sub(`"symbols":[%q],"history":%d`, sbin, last)
		equal(r, "past bars", p.bars(1, last), last)
		p.Expect(`{"t":"live","id":1,"short":["NSE.SBIN-EQ"],"failed":{"NSE.SBIN-EQ":"no candles"}}`)
	})
}

func TestWhileTheSourceIsAway(t *testing.T) {
	bubble(t, func(r *rig) {
		p := r.follow()
		r.stopSource()
		r.venue.Bars(sbin, 2, 3)
		equal(r, "the code for a new symbol", p.Sub(`"symbols":[%q]`, tcs).Rejected[0].Code, "unavailable")
		r.sub(`"symbols":[%q],"history":2`, sbin).Expect(`"t":"live"`, `"short":["NSE.SBIN-EQ"]`)
		resumed := r.sub(`"symbols":[%q],"after":0`, sbin)
		resumed.venue()
		r.startSource()
		resumed.bars(1, 3)
		resumed.Expect(`{"t":"live","id":1}`)
		resumed.venue()
	})
}

func TestSourceThatReturnsWithNoRecordingLeavesAGap(t *testing.T) {
	bubble(t, func(r *rig) {
		p := r.follow()
		r.stopSource()
		r.venue = &hubtest.Source{}
		r.startSource()
		p.venue()
		r.venue.Bars(sbin, 10, 11)
		p.Expect(`"t":"gap"`, `"start":1000,"end":9000,"reason":"restart"`)
		p.bars(10, 11)
	})
}

func TestSessionOnlyAtAnEdge(t *testing.T) {
	bubble(t, func(r *rig) {
		r.startSource()
		r.venue.Bars(sbin, 1, 3)
		r.venue.OffSession(sbin, 4, 6)
		p := r.sub(`"symbols":[%q],"session":true,"history":2`, sbin)
		p.bars(2, 3)
		p.Expect(`{"t":"live","id":1}`)
		r.venue.OffSession(sbin, 7, 8)
		r.venue.Bars(sbin, 9, 9)
		p.bars(9, 9)
	})
}
