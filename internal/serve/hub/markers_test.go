package hub_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
	"github.com/tickmux/tickmux/market"
)

// fiveSeconds returns the 5-second bar that ends at second n.
func fiveSeconds(symbol market.Symbol, n int) series.Entry {
	bar := hubtest.Bar(symbol, n)
	bar.Timeframe = market.Second5
	bar.Start = bar.End - 5000
	return bar
}

func absent(symbol market.Symbol, from, until market.Time) series.Absence {
	return series.Absence{Symbol: symbol, From: from * 1000, Until: until * 1000}
}

// The local clock is decades ahead of these tests' bars, so the hub takes a
// subscription to have begun ten seconds after its first horizon.

func TestMarkersFollowTheBarsShorterTimeframeFirst(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{}, func(r *rig) {
		p := r.client("p")
		p.Sub(`"symbols":[%q,%q],"tf":["5s","1s"],"closed":true`, a, b)
		r.Progress(3)
		batch := batchOf(hubtest.Bar(a, 15), fiveSeconds(a, 15))
		batch.Progress.Horizon = 15_000
		r.Publish(batch)
		r.Progress(16)
		p.ExpectSeries("A 1s 15", "A 5s 15", "closed 1s 14", "closed 1s 15", "closed 5s 15", "closed 1s 16")
	})
}

func TestOutsideTheSessionOnlyABarBringsAMarker(t *testing.T) {
	inFakeTime(t, &hubtest.Source{Hours: hubtest.ShortDays{}}, config.Limits{}, func(r *rig) {
		all, session := r.client("all"), r.client("session")
		all.Sub(`"symbols":[%q],"tf":["5s","1d"],"closed":true`, a)
		session.Sub(`"symbols":[%q],"tf":"5s","closed":true,"session":true`, a)
		r.Progress(1)
		early := fiveSeconds(a, 15)
		early.Flags = market.OffSession
		r.Publish(batchOf(early))
		r.Progress(125)
		all.ExpectSeries("A 5s 15", "closed 5s 15", "closed 5s 25", "closed 5s 30", "closed 5s 32", "closed 1d 100", "closed 5s 125")
		session.ExpectSeries("closed 5s 25", "closed 5s 30", "closed 5s 32", "closed 5s 125")
	})
}

func TestAMarkerWaitsForALateSymbolAndListsAnAbsentOne(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{}, func(r *rig) {
		both, other := r.client("both"), r.client("other")
		both.Sub(`"symbols":[%q,%q],"closed":true`, a, b)
		other.Sub(`"symbols":[%q],"closed":true`, a)
		r.Progress(1)
		r.Publish(&feed.Batch{Progress: series.Progress{Horizon: 13_000, Waiting: []series.Wait{{Symbol: b, Through: 11_000}}}})
		other.ExpectSeries("closed 1s 12", "closed 1s 13")
		both.Stats()

		r.Bars(b, 12, 12)
		r.Progress(14, absent(b, 12, 14))
		r.Progress(15)
		both.ExpectSeries("B 1s 12", "closed 1s 12", "closed 1s 13 missing B", "closed 1s 14 missing B", "closed 1s 15")
	})
}

func TestAMarkerComesAsSoonAsItsSlowestSymbolHasClosed(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{}, func(r *rig) {
		p := r.client("p")
		p.Sub(`"symbols":[%q,%q],"closed":true`, a, b)
		r.Progress(1)
		r.ClosedEarly(a, 2)
		r.ClosedEarly(a, 3)
		r.ClosedEarly(b, 2)
		r.Progress(2)
		r.ClosedEarly(b, 3)
		p.ExpectSeries("A 1s 2", "A 1s 3", "B 1s 2", "closed 1s 2", "B 1s 3", "closed 1s 3")
	})
}

func TestMarkersGoOnOnceAWrongClockIsPutRight(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{}, func(r *rig) {
		p := r.client("p")
		p.Sub(`"symbols":[%q],"closed":true`, a)
		r.Progress(9000)
		r.Progress(20)
		r.Progress(21)
		p.ExpectSeries("closed 1s 21")
	})
}

func TestThePastComesInOrderWithItsMarkers(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{}, func(r *rig) {
		r.Publish(batchOf(hubtest.Bar(b, 3), hubtest.Bar(b, 5), fiveSeconds(b, 5), hubtest.Bar(a, 5), fiveSeconds(a, 5)))
		r.Progress(6, absent(a, 5, 6))
		warm, resumed := r.client("warm"), r.client("resumed")
		warm.Sub(`"symbols":[%q,%q],"tf":["5s","1s"],"closed":true,"history":2`, b, a)
		resumed.Sub(`"symbols":[%q,%q],"closed":true,"after":3000`, b, a)
		synctest.Wait()
		r.Progress(7)
		warm.ExpectSeries(
			"B 1s 3 past", "closed 1s 3 past", "closed 1s 4 past",
			"A 1s 5 past", "B 1s 5 past", "A 5s 5 past", "B 5s 5 past", "closed 1s 5 past", "closed 5s 5 past",
			"closed 1s 6 past missing A", "closed 1s 7 past", "live",
		)
		resumed.ExpectSeries("closed 1s 4 past", "A 1s 5 past", "B 1s 5 past", "closed 1s 5 past", "closed 1s 6 past missing A", "closed 1s 7 past", "live")
		r.Progress(8)
		warm.ExpectSeries("closed 1s 8")
		resumed.ExpectSeries("closed 1s 8")
	})
}

// The past is longer than a page and than what is held aside, and grows while it is read.
func TestALongResumeKeepsItsOrderAndEveryMarker(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{}, func(r *rig) {
		play := func(first, last int) {
			for n := first; n <= last; n++ {
				batch := batchOf(hubtest.Bar(b, n), hubtest.Bar(a, n))
				batch.Progress.Horizon = market.Time(n) * 1000
				r.Publish(batch)
			}
		}
		play(1, 3000)
		p := r.client("p")
		p.Sub(`"symbols":[%q,%q],"closed":true,"after":0`, b, a)
		r.sleep(time.Second) // until the catch-up waits for the client to read
		play(3001, 12_000)
		synctest.Wait()
		for n := 1; n <= 12_000; n++ {
			p.ExpectSeries(fmt.Sprintf("A 1s %d past", n), fmt.Sprintf("B 1s %d past", n), fmt.Sprintf("closed 1s %d past", n))
		}
		p.ExpectSeries("live")
	})
}

func TestHistoryWithAfterEndsThereAndGoesOn(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{}, func(r *rig) {
		r.Bars(a, 1, 7)
		r.Bars(b, 1, 7)
		p := r.client("p")
		p.Sub(`"symbols":[%q,%q],"history":2,"after":{%q:5000}`, a, b, a)
		p.ExpectSeries("A 1s 4 past", "A 1s 5 past", "A 1s 6 past", "B 1s 6 past", "A 1s 7 past", "B 1s 7 past")
		p.Expect(`{"t":"live","id":1}`)
	})
}

func TestSymbolsJoinAndLeaveARunningSubscription(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{}, func(r *rig) {
		p := r.client("p")
		p.Sub(`"symbols":[%q],"tf":"5s","closed":true`, a)
		r.Publish(batchOf(fiveSeconds(b, 5)))
		r.Progress(5)
		subAs(p, 2, `"symbols":[%q],"join":1,"history":1`, b)
		p.ExpectSeries("B 5s 5 past", "live")

		r.Progress(20, absent(a, 15, 20), absent(b, 15, 20))
		p.Expect(`{"t":"closed","id":1,"tf":"5s","end":20000,"missing":["NSE.A-EQ","NSE.B-EQ"]}`)
		leave(p, 1, a)
		r.Progress(25, absent(a, 15, 25))
		p.ExpectSeries("closed 5s 25")
		leave(p, 1, b)
		r.Progress(30)
		p.Stats()
	})
}
