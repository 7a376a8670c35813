package hub_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
	"github.com/tickmux/tickmux/market"
)

func TestUpstreamHearsOnlyTheSortedDifference(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{}, func(r *rig) {
		one, two := r.client("one"), r.client("two")
		if ack := one.Sub(`"symbols":[" nse:b-eq ","NSE.A-EQ","nse.a-eq"]`); !slices.Equal(ack.Symbols, []market.Symbol{b, a}) {
			r.Fatalf("accepted %v", ack.Symbols)
		}
		r.heard(interest(held, a, b))
		two.Sub(`"symbols":[%q,%q]`, b, c)
		two.Sub(`"symbols":[%q]`, b)
		r.heard(interest(held, c))

		one.Send(`{"t":"unsub","id":2,"symbols":[%q,%q]}`, a, b)
		one.Expect(`"t":"ack","id":2`)
		r.heard(interest(0, a))
		r.Bars(b, 1, 1)
		expectBars(two, b, 1, 1, "")
		one.Stats()
		two.Stats()
	})
}

func TestUnsubOfOneChannelOrTimeframe(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{}, func(r *rig) {
		p := r.client("p")
		p.Sub(`"symbols":[%q],"ch":["bar","book"]`, a)
		p.Sub(`"symbols":[%q],"ch":["bar"],"tf":"1m"`, a)
		p.Send(`{"t":"unsub","id":2,"symbols":[%q],"ch":["bar","book"],"tf":"1s"}`, a)
		p.Expect(`"t":"ack"`)
		r.heard(interest(held|feed.Books, a), interest(held, a))
		minute := hubtest.Bar(a, 60)
		minute.Timeframe = market.Minute1
		r.Bars(a, 60, 60)
		r.Publish(batchOf(minute))
		p.Expect(`"tf":"1m"`)
	})
}

func TestLingeringSymbolsGoFirstWhenCapacityIsShort(t *testing.T) {
	inFakeTime(t, &hubtest.Source{Capacity: 2}, config.Limits{}, func(r *rig) {
		gone, p := r.client("gone"), r.client("p")
		gone.Sub(`"symbols":[%q,%q]`, a, b)
		gone.Close()
		r.heard(interest(held, a, b), lingering(a, b))

		ack := p.Sub(`"symbols":[%q,%q,"NSE.D-EQ"]`, c, a)
		r.heard(slices.Concat(interest(held, a), interest(0, b), interest(held, c)))
		if len(ack.Rejected) != 1 || ack.Rejected[0].Symbol != "NSE.D-EQ" || ack.Rejected[0].Code != "capacity" {
			r.Errorf("rejected %v", ack.Rejected)
		}
		ack = p.Sub(`"symbols":[%q],"ch":["tick","book"]`, a)
		if len(ack.Symbols) != 1 || len(ack.Rejected) != 1 || ack.Rejected[0].Channel != "book" || ack.Rejected[0].Code != "capacity" {
			r.Errorf("a book beyond the cap gave %+v", ack)
		}
	})
}

func TestOptionChainsRotateUnderTheCap(t *testing.T) {
	inFakeTime(t, &hubtest.Source{Capacity: 500}, config.Limits{}, func(r *rig) {
		p := r.client("chains")
		for chain := range 20 {
			var names []string
			for strike := range 400 {
				names = append(names, fmt.Sprintf(`"NSE.C%02dK%03dCE"`, chain, strike))
			}
			list := strings.Join(names, ",")
			ack := p.Sub(`"symbols":[%s]`, list)
			synctest.Wait()
			upstream, ours := slices.Sorted(maps.Keys(r.Wanted())), p.Stats().Venues[0]
			if len(ack.Symbols) != 400 || len(upstream) > 500 || len(upstream) != 400+ours.Lingering || !slices.Equal(upstream, ours.Symbols) {
				r.Fatalf("chain %d: %d accepted, %d lingering and %d upstream", chain, len(ack.Symbols), ours.Lingering, len(upstream))
			}
			if chain%2 == 0 {
				p.Send(`{"t":"unsub","id":2,"symbols":[%s]}`, list)
				p.Expect(`"t":"ack"`)
			} else {
				p.Close()
				synctest.Wait()
				p = r.client("chains")
			}
		}
	})
}

func TestRejectionsQuoteTheSymbolAsSent(t *testing.T) {
	source := &hubtest.Source{OnLookup: func(_ context.Context, s market.Symbol) error {
		if s == b {
			return errors.New("download failed")
		}
		return nil
	}}
	inFakeTime(t, source, config.Limits{}, func(r *rig) {
		ack := r.client("p").Sub(`"symbols":["nse.nope-eq","SBIN","nyse.ibm","nse.b-eq","nse.x-index"],"ch":["quote","book"]`)
		var got []string
		for _, no := range ack.Rejected {
			got = append(got, strings.TrimSpace(no.Symbol+" "+no.Code+" "+no.Channel))
		}
		want := []string{"nse.nope-eq unknown", "SBIN unknown", "nyse.ibm unsupported", "nse.b-eq unavailable", "nse.x-index unsupported book"}
		if !slices.Equal(got, want) {
			r.Errorf("rejected %q, want %q", got, want)
		}
		r.heard(interest(held, "NSE.X-INDEX"))
	})
}

func TestBadRequestsLeaveTheConnectionOpen(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{}, func(r *rig) {
		p := r.client("p")
		for request, want := range map[string]string{
			`"t":"sub"`:                                          "missing",
			`"t":"sub","symbols":[],"ch":["candle"]`:             "unknown channel",
			`"t":"sub","symbols":[],"tf":"2m"`:                   "unknown timeframe",
			`"t":"sub","symbols":[],"history":10001`:             "up to 10000",
			`"t":"sub","symbols":[],"ch":["tick"],"closed":true`: "add the bar channel",
			`"t":"sub","closed":true,"history":10000,"symbols":[` + strings.Repeat(`"",`, 100) + `""]`: "put in order",
			`"t":"sub","symbols":[],"depth":51`: "up to 50",
			`"t":"search","query":" "`:          "1 to 100",
			`"t":"dance"`:                       "unknown message type",
			`"t":"unsub","symbols":[` + strings.Repeat(`"",`, 10_000) + `""]`: "the limit is 10000",
		} {
			p.Send(`{"id":7,%s}`, request)
			p.Expect(`"t":"error","id":7,"code":"bad_request"`, want)
		}
	})
}

func TestSlowLookupDelaysNobodyElse(t *testing.T) {
	source := &hubtest.Source{OnLookup: func(_ context.Context, s market.Symbol) error {
		if s == b {
			time.Sleep(10 * time.Second)
		}
		return nil
	}}
	inFakeTime(t, source, config.Limits{}, func(r *rig) {
		slow, quick, start := r.client("slow"), r.client("quick"), time.Now()
		slow.Send(`{"t":"sub","id":1,"symbols":[%q]}`, b)
		slow.Send(`{"t":"unsub","id":2,"symbols":[%q]}`, b)
		synctest.Wait()
		quick.Sub(`"symbols":[%q]`, a)
		r.Bars(a, 1, 1)
		expectBars(quick, a, 1, 1, "")
		if time.Since(start) > 0 {
			r.Errorf("waited %v", time.Since(start))
		}
		slow.Expect(`"t":"ack","id":1`)
		slow.Expect(`"t":"snapshot"`)
		slow.Expect(`"t":"ack","id":2`)
		r.heard(interest(held, a), interest(held, b), interest(0, b))
	})
}

func TestHoldersAreToldOfADrop(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{}, func(r *rig) {
		books, bars := r.client("books"), r.client("bars")
		books.Sub(`"symbols":[%q],"ch":["book"]`, a)
		bars.Sub(`"symbols":[%q]`, a)
		why := feed.Refusal{Code: feed.Unknown, Reason: "expired"}
		r.Tell(func(s feed.Sink) { s.Drop(a, feed.Books, why) })
		books.Expect(`{"t":"dropped","s":"NSE.A-EQ","ch":"book","code":"unknown","reason":"expired"}`)
		r.Tell(func(s feed.Sink) { s.Drop(a, held, why) })
		bars.Expect(`{"t":"dropped","s":"NSE.A-EQ","code":"unknown","reason":"expired"}`)
		r.heard(interest(held|feed.Books, a), interest(held, a), interest(0, a))
	})
}

func TestASymbolIsSentUntilItsLastSubscriptionLetsGo(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{}, func(r *rig) {
		p := r.client("p")
		subAs(p, 1, `"symbols":[%q],"ch":["bar"],"session":true`, a)
		subAs(p, 2, `"symbols":[%q],"ch":["bar","book"]`, a)
		r.OffSession(a, 1, 1)
		p.ExpectSeries("A 1s 1")

		leave(p, 2, a)
		leave(p, 77, a)
		r.heard(interest(held, a), interest(held|feed.Books, a), interest(held, a))
		r.OffSession(a, 2, 2)
		r.Bars(a, 3, 3)
		p.ExpectSeries("A 1s 3")
		leave(p, 1, a)
		r.heard(interest(0, a))
	})
}

func TestAskingAgainAndAgainLosesNoHold(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{}, func(r *rig) {
		p := r.client("p")
		subAs(p, 1, `"symbols":[%q],"ch":["bar"]`, a)
		for id := 2; id < 600; id++ {
			subAs(p, id, `"symbols":[%q],"ch":["tick"]`, a)
		}
		for id := 2; id < 600; id++ {
			leave(p, id, a)
		}
		r.Bars(a, 1, 1)
		p.ExpectSeries("A 1s 1")
		unsub(p, a)
		r.heard(interest(held, a), interest(0, a))
	})
}
