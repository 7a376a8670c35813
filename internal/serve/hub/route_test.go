package hub_test

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
	"github.com/tickmux/tickmux/internal/testkit/wiretest"
	"github.com/tickmux/tickmux/market"
)

func batchOf(entries ...series.Entry) *feed.Batch { return &feed.Batch{Entries: entries} }

func (r *rig) quote(last int64) {
	r.Publish(&feed.Batch{Quotes: []market.Quote{{Symbol: a, Time: market.TimeOf(time.Now()), Last: market.Some(market.Int(last))}}})
	synctest.Wait()
}

func TestQuotesAreCoalescedAndTicksAreNot(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{}, func(r *rig) {
		quotes, ticks, start := r.client("quotes"), r.client("ticks"), time.Now()
		quotes.Sub(`"symbols":[%q]`, a)
		ticks.Sub(`"symbols":[%q],"ch":["tick"]`, a)
		for last := range int64(4) {
			r.quote(last)
			ticks.Expect(`"t":"tick"`, fmt.Sprintf(`"last":%d`, last))
		}
		quotes.Expect(`"t":"quote"`, `"last":0`)
		if time.Since(start) != 0 {
			r.Errorf("the first quote and the ticks took %v", time.Since(start))
		}
		quotes.Expect(`"last":3`)
		if time.Since(start) != time.Second {
			r.Errorf("the second quote came after %v", time.Since(start))
		}
		r.quote(4)
		r.quote(3)
		r.sleep(3 * time.Second)
		quotes.Stats() // back at 3, so nothing changed
	})
}

func TestASymbolThatWasAskedForIsHeldOnlyUntilItsPrice(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{}, func(r *rig) {
		p := r.client("asker")
		p.Send(`{"t":"quotes","id":1,"symbols":[%q,%q]}`, a, b)
		synctest.Wait()
		r.quote(7)
		if wanted := r.Wanted(); wanted[a] != 0 || wanted[b] != held {
			r.Errorf("while one price is awaited, the source is asked for %v", wanted)
		}
		p.Expect(`"t":"quotes"`, `"last":7`)
	})
}

func TestSnapshotHoldsTheLatestState(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{}, func(r *rig) {
		r.client("first").Sub(`"symbols":[%q]`, a)
		r.Bars(a, 1, 2)
		r.quote(7)
		p := r.client("second")
		p.Send(`{"t":"sub","id":5,"symbols":[%q]}`, a)
		p.Expect(`"t":"ack","id":5`, `"ends":{"NSE.A-EQ":2000}`)
		p.Expect(`"t":"snapshot","id":5`, `"last":7}],"bars":[{"t":"bar"`, `"v":2}]}`)
	})
}

func TestBooksComeAtEachDepthWhenThatDepthChanges(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{}, func(r *rig) {
		publish := func(second int64) {
			r.Publish(&feed.Batch{Books: []market.Book{{Symbol: a, Bids: []market.Level{{Price: market.Int(9)}, {Price: market.Int(second)}}}}})
		}
		deep, top := r.client("deep"), r.client("top")
		deep.Sub(`"symbols":[%q],"ch":["book"]`, a)
		publish(8)
		deep.Expect(`"bids":[[9,0],[8,0]],"asks":[]`)
		top.Sub(`"symbols":[%q],"ch":["book"],"depth":1`, a)
		top.Expect(`"bids":[[9,0]],`)
		publish(7)
		deep.Expect(`"bids":[[9,0],[7,0]]`)
		top.Stats()
	})
}

func TestStatusFollowsTheWelcomeAndEveryChange(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{}, func(r *rig) {
		p := r.client("p")
		first := p.Raw()
		r.Tell(func(s feed.Sink) { s.SetStatus(feed.Status{Venue: "test", State: feed.Degraded, Detail: "polling"}) })
		if got := first + p.Raw(); got != `{"t":"status","venue":"test","state":"idle"}{"t":"status","venue":"test","state":"degraded","detail":"polling"}` {
			r.Error(got)
		}
	})
}

func TestFullInboxDropsTheOldestAndSaysSo(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{InboxBars: 90}, func(r *rig) {
		p := r.client("p")
		p.Sub(`"symbols":[%q]`, a)
		r.Bars(a, 1, 100)
		p.Expect(`{"t":"gap","s":"NSE.A-EQ","start":0,"end":10000,"v":55,"reason":"overflow"}`)
		expectBars(p, a, 11, 100, "")
		if v := p.Stats().Venues[0]; v.Overflow != 10 || v.Gaps["overflow"] != 1 {
			r.Errorf("counted %+v", v)
		}
	})
}

func TestPeekShowsQuotesAndHoldsNothing(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{}, func(r *rig) {
		r.client("strategy").Sub(`"symbols":[%q]`, a)
		r.quote(7)
		p := r.client("dashboard")
		p.Send(`{"t":"peek","id":3,"symbols":["nse.a-eq",%q,"junk"]}`, b)
		p.Expect(`{"t":"snapshot","id":3,"quotes":[{"t":"quote","s":"NSE.A-EQ"`, `"last":7}],"bars":[]}`)
		r.heard(interest(held, a))
	})
}

// More clients than one word of seats has room for, some in the seats of others who left.
func TestEachOfManyClientsGetsOnlyItsOwn(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{MaxClients: 200}, func(r *rig) {
		choices := [][]market.Symbol{{a}, {a, b}, {c}, {b, c}, {a, b, c}}
		holds := map[*wiretest.Peer][]market.Symbol{}
		for i := range 200 {
			p := r.client("p")
			for _, symbol := range choices[i%len(choices)] {
				p.Sub(`"symbols":[%q]`, symbol)
			}
			if i%4 == 0 {
				p.Close()
				synctest.Wait()
			} else {
				holds[p] = choices[i%len(choices)]
			}
		}
		var all feed.Batch
		for _, symbol := range []market.Symbol{a, b, c} {
			all.Entries = append(all.Entries, hubtest.Bar(symbol, 1), hubtest.Bar(symbol, 2))
		}
		r.Publish(&all)
		for p, symbols := range holds {
			for _, symbol := range symbols {
				expectBars(p, symbol, 1, 2, "")
			}
			p.Sub(`"symbols":[]`) // fails if anything else comes first
		}
	})
}

func TestTheRecordingGetsEachBrokersBarsInTheOrderFed(t *testing.T) {
	var fed []string
	source := &hubtest.Source{OnRecord: func(b *feed.Batch) {
		if len(b.Entries) > 0 {
			fed = append(fed, fmt.Sprintf("%s %d", b.Venue, b.Entries[len(b.Entries)-1].End/1000))
		}
	}}
	inFakeTime(t, source, config.Limits{}, func(r *rig) {
		var want []string
		for turn := range 50 {
			batch := &feed.Batch{Venue: []string{"first", "second"}[turn%2]}
			for n := range 100 { // too many for the source to route itself
				batch.Entries = append(batch.Entries, hubtest.Bar(a, 100*turn+n+1))
			}
			want = append(want, fmt.Sprintf("%s %d", batch.Venue, 100*(turn+1)))
			r.Publish(batch)
		}
		synctest.Wait()
		if !slices.Equal(fed, want) {
			r.Errorf("recorded %v", fed)
		}
	})
}

func TestAQuoteSaysHowOldItIs(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{}, func(r *rig) {
		r.client("first").Sub(`"symbols":[%q],"ch":["bar"]`, a)
		r.quote(7)
		r.sleep(90 * time.Second)
		p := r.client("second")
		p.Send(`{"t":"peek","id":1,"symbols":[%q]}`, a)
		p.Expect(`"age":90000,`)
	})
}
