package cluster

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/market"
)

const base = feed.Bars | feed.Quotes | feed.Ticks

// trading publishes a trade, a quote and a book at the given price.
func (r *rig) trading(price int64) {
	d := market.Int(price)
	r.venue.Publish(&feed.Batch{
		Trades: []market.Trade{{Symbol: sbin, ID: d.String(), Price: d, Size: market.MustDecimal("0.0000000001"), Side: market.Buy}},
		Quotes: []market.Quote{{Symbol: sbin, Last: market.Some(d)}},
		Books:  []market.Book{{Symbol: sbin, Bids: []market.Level{{Price: d, Size: d}}}},
	})
}

// watch starts the source, and returns a client that has seen trading at 1.
func (r *rig) watch() peer {
	r.startSource()
	p := r.sub(`"symbols":[%q],"ch":["trade","tick","book"]`, sbin)
	r.trading(1)
	p.Expect(`{"t":"trade","s":"NSE.SBIN-EQ","id":"1","p":1,"q":0.0000000001,"side":"buy"}`)
	p.state("1")
	return p
}

func (p peer) state(price string) {
	p.r.Helper()
	p.Expect(`{"t":"tick","s":"NSE.SBIN-EQ","last":` + price + `}`)
	p.Expect(`{"t":"book","s":"NSE.SBIN-EQ","bids":[[` + price + `,` + price + `]],"asks":[]}`)
}

func TestLostQuoteAndBookFollowThoughNothingElseDoes(t *testing.T) {
	bubble(t, func(r *rig) {
		p := r.watch()
		r.losing(data, func() { r.trading(2) })
		r.losing(data, func() { p.idle(renewEvery) }) // and their first repeat
		p.Expect(`"t":"unrecorded"`)
		p.state("2")
		equal(r, "messages counted as lost", p.venue().Overflow, 4)
		equal(r, "messages once all is well", len(r.losing(data, func() { p.venue() })), 0)
	})
}

func TestLateAndRepeatedMessagesDoNotTurnThePriceBack(t *testing.T) {
	bubble(t, func(r *rig) {
		p := r.watch()
		late := r.losing(data, func() { r.trading(2) })
		repeated := r.losing(data, func() { r.trading(3) })
		for _, m := range slices.Concat(repeated, late, repeated) {
			r.must(r.toEdge.PublishMsg(m))
		}
		p.Expect(`"t":"unrecorded"`)
		p.Expect(`"t":"trade"`, `"id":"3"`)
		p.state("3")
		equal(r, "messages counted as lost", p.venue().Overflow, 3)
	})
}

func TestBookIsStaleWhileTheSourceIsAway(t *testing.T) {
	bubble(t, func(r *rig) {
		p := r.watch()
		r.losing(everything, func() { p.Expect(`"t":"book"`, `"bids":[],"asks":[],"stale":true`) })
		p.Expect(`"t":"book"`, `"bids":[[1,1]]`)

		r.stopSource()
		p.Expect(`"stale":true`)
		r.startSource()
		p.venue()
		r.trading(2) // a new source counts its messages from the start
		p.Expect(`"t":"trade"`, `"id":"2"`)
		p.state("2")
	})
}

func TestReleaseAndSubscribeAgain(t *testing.T) {
	bubble(t, func(r *rig) {
		p := r.follow()
		p.Sub(`"symbols":[%q],"ch":["book","trade"]`, sbin)
		synctest.Wait()
		equal(r, "wanted", r.venue.Wanted()[sbin], base|feed.Books|feed.Trades)
		for n, subjects := range []string{nothing, askSubject} { // the source may never hear of the release
			r.losing(subjects, func() {
				p.Send(`{"t":"unsub","id":2,"symbols":[%q]}`, sbin)
				p.Expect(`"t":"ack"`)
			})
			equal(r, "still wanted", r.venue.Wanted()[sbin] != 0, subjects != nothing)
			r.venue.Bars(sbin, 10*n+2, 10*n+10)
			equal(r, "the end in the ack", p.Sub(`"symbols":[%q]`, sbin).Ends[sbin], market.Time(10*n+10)*1000)
			equal(r, "messages counted as lost", p.venue().Overflow, 0)
			r.venue.Bars(sbin, 10*n+11, 10*n+11)
			p.bars(10*n+11, 10*n+11)
		}
	})
}

func TestLeaseOfASilentEdgeEndsAfterLingering(t *testing.T) {
	bubble(t, func(r *rig) {
		p := r.follow()
		r.losing(everything, func() {
			p.idle(leaseLife + time.Minute - renewEvery)
			equal(r, "wanted", r.venue.Wanted()[sbin], base)
			p.idle(2 * renewEvery)
			equal(r, "wanted", r.venue.Wanted()[sbin], 0)
		})
	})
}

func TestCapacityIsTheSources(t *testing.T) {
	bubble(t, func(r *rig) {
		r.venue.Capacity = 1
		p := r.follow()
		p.Sub(`"symbols":[%q],"ch":["book"]`, sbin)
		p.Expect(`"t":"dropped"`, sbin, `"ch":"book"`, `"code":"capacity"`)
		p.Sub(`"symbols":[%q]`, tcs)
		p.Expect(`"t":"dropped"`, tcs, `"code":"capacity"`)
		r.venue.Bars(sbin, 2, 2)
		p.bars(2, 2)

		p.Send(`{"t":"unsub","id":2,"symbols":[%q]}`, sbin)
		p.Expect(`"t":"ack"`)
		p.Sub(`"symbols":[%q]`, tcs)
		p.venue()
		equal(r, "wanted", r.venue.Wanted()[tcs], base)
	})
}

func TestSymbolThatTheVenueDropsIsDroppedAtTheEdge(t *testing.T) {
	bubble(t, func(r *rig) {
		p := r.follow()
		r.venue.Tell(func(sink feed.Sink) { sink.Drop(sbin, base, feed.Refusal{Code: feed.Unknown, Reason: "expired"}) })
		p.Expect(`"t":"dropped"`, `"code":"unknown"`, "expired")
		equal(r, "symbols held", len(p.venue().Symbols)+len(r.venue.Wanted()), 0)
	})
}

func TestEdgeSaysWhyARestartedSourceCannotTakeItsSymbols(t *testing.T) {
	bubble(t, func(r *rig) {
		p, back := r.follow(), time.Now().Add(time.Minute)
		r.stopSource()
		r.venue.OnLookup = func(context.Context, market.Symbol) error {
			if time.Now().Before(back) {
				return errors.New("no symbol list")
			}
			return nil
		}
		r.startSource()
		v := p.venue()
		equal(r, "the status", v.State+": "+v.Detail, "connecting: NSE.SBIN-EQ: cannot check the symbol just now: no symbol list")
		p.idle(time.Minute)
		equal(r, "the detail", p.venue().Detail, "")
		r.venue.Bars(sbin, 2, 2)
		p.bars(2, 2)
	})
}

func TestSearchAndRefusalsComeFromTheSource(t *testing.T) {
	bubble(t, func(r *rig) {
		p := r.follow()
		p.Send(`{"t":"search","id":2,"query":"tcs"}`)
		p.Expect(`"t":"search"`, tcs)
		equal(r, "the code", p.Sub(`"symbols":["NSE.NOPE-EQ"]`).Rejected[0].Code, "unknown")
		equal(r, "the code", p.Sub(`"symbols":["NSE.NIFTY50-INDEX"],"ch":["book"]`).Rejected[0].Code, "unsupported")
	})
}

func TestWhatLingersOnAnEdgeGivesWayToALiveClientAnywhere(t *testing.T) {
	const other = "NSE.ITC-EQ"
	for name, subscribe := range map[string]func(r *rig) peer{
		"on the edge":   func(r *rig) peer { return r.sub(`"symbols":[%q]`, other) },
		"at the source": func(r *rig) peer { return r.subAt("source:1", `"symbols":[%q]`, other) },
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(r *rig) {
				r.venue.Capacity = 2
				r.follow().Close()
				time.Sleep(time.Second)
				r.sub(`"symbols":[%q]`, tcs).Close()
				time.Sleep(2 * leaseLife)
				equal(r, "symbols still recorded", len(r.venue.Wanted()), 2)
				heard := r.venue.Heard()
				equal(r, "the venue is told that it lingers", heard[len(heard)-1][0].Lingering, true)

				p := subscribe(r)
				p.venue()
				r.venue.Bars(other, 1, 1)
				p.bars(1, 1)
				equal(r, "changes that the venue heard", len(r.venue.Heard()), 1)
				equal(r, "the longest idle", r.venue.Wanted()[sbin], 0)
				equal(r, "the other", r.venue.Wanted()[tcs], base)
				equal(r, "lingering on the edge", r.sub(`"symbols":[]`).venue().Lingering, 1)
			})
		})
	}
}
