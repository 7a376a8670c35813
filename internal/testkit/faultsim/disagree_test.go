package faultsim

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// distortion is how a broker's trades differ from the exchange's.
type distortion struct {
	text  string
	apply func(*market.Trade)
}

var distortions = []distortion{
	{"prices a twentieth too high", func(t *market.Trade) { t.Price = t.Price.Add(market.Int(basePrice(t.Symbol) / 20)) }},
	{"twice the volume", func(t *market.Trade) { t.Size = t.Size.Add(t.Size) }},
	{"each trade as one lot", func(t *market.Trade) { t.Size = market.Int(1) }},
}

// The gateway cannot know which of two brokers is right. It must say that they
// disagree, and never make a bar of the difference.
func TestDisagreement(t *testing.T) {
	eachSeed(t, 6, func(t *testing.T, seed uint64) {
		s := failoverDay(seed, severalBrokers(seed)[:2])
		wrong := pick(s.dice, s.rows[:2]...)
		how := distortions[seed%uint64(len(distortions))]
		s.add(s.dice.between(5*time.Second, firstOpen+time.Minute), wrong.name+" reports "+how.text, func(d *day) { d.venue(wrong).distort = how.apply })
		s.add(firstOpen+2*time.Minute, "the brokers fail in turn", func(d *day) {
			d.checkDisagreementShows()
			d.failOnce(func() *venue { return d.feeders()[pinned] })
			d.failInTurn()
		})
		withDay(t, s, func(d *day) {
			d.serveStrategies()
			for _, symbol := range indianSymbols {
				d.eachSeries(symbol, func(_ market.Timeframe, entries []series.Entry) {
					d.report("the recording", entries, checkOrder(entries))
					d.report("the recording", entries, d.checkNoFalseBar(entries))
					if symbol == pinned && !slices.ContainsFunc(entries, isUncountedSwitch) {
						d.Errorf("%s went from one broker to the other with no gap of unknown volume", symbol)
					}
				})
			}
		})
	})
}

func isUncountedSwitch(e series.Entry) bool {
	return e.VolumeUnknown && e.Start < market.TimeOf(dayStart.Add(faultsEnd))
}

func (d *day) checkDisagreementShows() {
	var warnings []string
	for _, stats := range d.gateway.running.Stats().Venues {
		warnings = append(warnings, stats.Warnings...)
	}
	for _, name := range []string{d.rows[0].name, d.rows[1].name, string(pinned)} {
		if !strings.Contains(strings.Join(warnings, " "), name) {
			d.Errorf("at %s the status does not name %s: its warnings are %q", stamp(d.clock.now()), name, warnings)
		}
	}
}

// checkNoFalseBar demands that each entry is true by the word of one broker.
func (d *day) checkNoFalseBar(entries []series.Entry) *finding {
	for i := range entries {
		e := &entries[i]
		vouches := func(v *venue) bool {
			told := v.told[e.Symbol]
			switch {
			case e.IsGap() || e.Flags.Has(market.Late):
				return !told.in(spanOf(e).widened(lagMax)).volume().Less(e.Volume)
			case e.Flags.Has(market.Partial) || wentOutTooSoon(e, entries[i+1:]):
				return !told.in(spanOf(e)).volume().Less(e.Volume)
			}
			return isBarOf(e, told)
		}
		if !slices.ContainsFunc(d.venuesOf(e.Symbol), vouches) {
			return found(e, "no broker reported %s; the exchange had %v", describeWhole(e), d.traded[e.Symbol].in(spanOf(e)))
		}
	}
	return nil
}

// wentOutTooSoon reports whether a bar was sent before a stall or a lag was noticed.
// Then a gap "is the label of what it lacks", or a late bar holds that.
func wentOutTooSoon(bar *series.Entry, later []series.Entry) bool {
	return slices.ContainsFunc(later, func(e series.Entry) bool {
		return e.IsGap() && e.Start <= bar.End || e.Flags.Has(market.Late) && e.Start.Sub(bar.End) < lagMax
	})
}
