package rolling

import (
	"fmt"
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/market"
)

// at is a time on an expiry day, the 29th, or the day after.
func at(day, hour, minute int) market.Time {
	return market.TimeOf(time.Date(2026, 12, day, hour, minute, 0, 0, calendar.IST()))
}

func bar(symbol market.Symbol, end market.Time) series.Entry {
	return series.Entry{Bar: market.Bar{Symbol: symbol, Timeframe: market.Minute1, Start: end.Add(-time.Minute), End: end}}
}

func TestTimeBetweenTwoContractsIsAGapOnlyIfTheMarketWasOpen(t *testing.T) {
	hours := calendar.Default().For("NSE.X-FUT1")
	closing := hours.Day(at(29, 12, 0)).Close
	s := Series{Symbol: "NSE.X-FUT1", Hours: hours, Stretches: []instrument.Stretch{
		{Contract: "NSE.OLD", From: at(1, 0, 0), To: closing}, {Contract: "NSE.NEW", From: closing, To: at(31, 0, 0)},
	}}
	unheld := series.OfGap(market.Gap{Symbol: "NSE.NEW", Timeframe: market.Minute1, Start: at(28, 10, 0), End: at(30, 10, 0), Reason: market.GapRestart})
	for name, test := range map[string]struct {
		stored []series.Entry
		want   []string
	}{
		"both watched":        {[]series.Entry{bar("NSE.OLD", closing), bar("NSE.NEW", closing), bar("NSE.NEW", at(30, 9, 16))}, []string{"NSE.OLD", "NSE.NEW"}},
		"down over the roll":  {[]series.Entry{bar("NSE.OLD", at(29, 15, 0)), bar("NSE.NEW", at(30, 9, 16))}, []string{"NSE.OLD", "gap of 18h15m0s", "NSE.NEW"}},
		"a gap of the second": {[]series.Entry{bar("NSE.OLD", closing), unheld, bar("NSE.NEW", at(30, 10, 1))}, []string{"NSE.OLD", fmt.Sprint("gap of ", unheld.End.Sub(closing)), "NSE.NEW"}},
	} {
		of := func(contract market.Symbol) []series.Entry {
			return slices.DeleteFunc(slices.Clone(test.stored), func(e series.Entry) bool { return e.Symbol != contract })
		}
		var read []series.Entry
		for e := range s.Read(at(29, 0, 0), at(31, 0, 0), func(contract market.Symbol, _, _ market.Time) iter.Seq2[series.Entry, error] {
			return func(yield func(series.Entry, error) bool) {
				for _, e := range of(contract) {
					yield(e, nil)
				}
			}
		}) {
			read = append(read, e)
		}
		var got []string
		for _, e := range read {
			if e.IsGap() {
				got = append(got, fmt.Sprint("gap of ", e.End.Sub(e.Start)))
			} else {
				got = append(got, string(e.Contract))
			}
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
		last, short, _ := s.Last(series.Recent{Bars: 2}, at(30, 12, 0), func(want series.Recent) ([]series.Entry, error) { return of(want.Symbol), nil })
		if short || !slices.Equal(last, read) {
			t.Errorf("%s: the last two bars are %v", name, last)
		}
	}
}
