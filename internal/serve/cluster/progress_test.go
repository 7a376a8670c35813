package cluster

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
)

func (r *rig) progress(n int, absences ...series.Absence) {
	r.venue.Progress(n, absences...)
	synctest.Wait()
}

func TestAnEdgeSendsTheSourcesMarkersByTheSourcesHours(t *testing.T) {
	bubble(t, func(r *rig) {
		r.venue.Hours = hubtest.ShortDays{}
		r.startSource()
		p := r.sub(`"symbols":[%q,%q],"closed":true`, sbin, tcs)
		r.progress(1)
		r.progress(21)
		r.progress(22, series.Absence{Symbol: tcs, From: 21_000, Until: 22_000})
		r.venue.ClosedEarly(sbin, 23)
		r.venue.ClosedEarly(tcs, 23)
		p.ExpectSeries("closed 1s 21", "closed 1s 22 missing TCS", "SBIN 1s 23", "TCS 1s 23", "closed 1s 23")
	})
}

func TestAnEdgesPastHasMarkersForDaysThatItNeverSaw(t *testing.T) {
	bubble(t, func(r *rig) {
		r.venue.Hours = hubtest.ShortDays{}
		bar := hubtest.Bar(sbin, 1)
		r.venue.Bars(sbin, 1, 1)
		r.progress(200, series.Absence{Symbol: sbin, From: bar.End, Until: 200_000})
		r.startSource()
		p := r.sub(`"symbols":[%q],"tf":"1d","closed":true,"after":1000`, sbin)
		r.progress(501)
		p.ExpectSeries("closed 1d 100 past missing SBIN", "closed 1d 200 past missing SBIN", "closed 1d 300 past", "closed 1d 400 past", "closed 1d 500 past", "live")
	})
}

func TestAnEdgePassesOnHistoryWithAfter(t *testing.T) {
	bubble(t, func(r *rig) {
		r.startSource()
		r.venue.Bars(sbin, 1, 5)
		r.sub(`"symbols":[%q],"history":2,"after":4000`, sbin).ExpectSeries("SBIN 1s 3 past", "SBIN 1s 4 past", "SBIN 1s 5 past", "live")
	})
}

func TestAMarkerWaitsForABarThatNATSLost(t *testing.T) {
	bubble(t, func(r *rig) {
		r.startSource()
		p := r.sub(`"symbols":[%q],"closed":true`, sbin)
		r.progress(1)
		r.losing(data, func() { r.venue.Bars(sbin, 2, 2) })
		r.progress(2)
		p.idle(renewEvery)
		r.progress(3)
		p.ExpectSeries("SBIN 1s 2", "closed 1s 2")
	})
}

func TestMarkersGoOnWithoutTheSourceAndListWhatIsMissing(t *testing.T) {
	bubble(t, func(r *rig) {
		r.startSource()
		p := r.sub(`"symbols":[%q],"closed":true`, sbin)
		r.progress(1)
		r.progress(12)
		r.stopSource()
		p.idle(waitMax + 2*time.Second)
		p.ExpectSeries("closed 1s 12", "closed 1s 13 missing SBIN", "closed 1s 14 missing SBIN")
		equal(r, "unfed", p.Stats().Venues[0].Unfed, 1)
	})
}
