package faultsim

import (
	"fmt"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// recorded is one series as it is on the disk at the end of the day.
type recorded struct {
	*day
	symbol  market.Symbol
	tf      market.Timeframe
	entries []series.Entry

	firstStoreGap market.Time // the start of the earliest in this timeframe or a shorter one
}

func (d *day) checkRecording() {
	for symbol, recording := range d.gateway.recordings() {
		r := recorded{day: d, symbol: symbol, firstStoreGap: store.Forever}
		for tf := range series.Timeframes {
			r.tf, r.entries = tf, nil
			for e, err := range recording.Read(d.Context(), symbol, tf, 0, store.Forever) {
				must(d.T, err)
				if r.entries = append(r.entries, e); e.Reason == market.GapStore {
					r.firstStoreGap = min(r.firstStoreGap, e.Start)
				}
			}
			d.report("the recording", r.entries, checkOrder(r.entries))
			d.report("the recording", r.entries, r.checkBars())
			d.report("the recording", r.entries, r.checkTotal())
			d.met.add(r.entries)
			for _, t := range d.tapes {
				if got := t.series[symbol]; got != nil && t.tf == tf {
					d.met.add(got.entries[:got.past])
					d.report(t.name, got.entries, checkOrder(got.entries))
					f := r.checkTape(got, t.toTheEnd)
					d.report(t.name, got.entries, f)
					d.report("the same, in the recording", r.entries, f)
				}
			}
			if d.Failed() {
				return // the longer timeframes would only say the same
			}
		}
	}
}

// finding is a broken invariant, and where in its series to look.
type finding struct {
	at   market.Time
	text string
}

func found(e *series.Entry, format string, args ...any) *finding {
	return &finding{e.End, fmt.Sprintf("%s %v: %s: ", e.Symbol, e.Timeframe, describe(e)) + fmt.Sprintf(format, args...)}
}

// report fails the test with a finding, if there is one, and the series' gaps
// and nearby bars.
func (d *day) report(whose string, entries []series.Entry, f *finding) {
	if f == nil {
		return
	}
	text := f.text
	near := slices.IndexFunc(entries, func(e series.Entry) bool { return e.End >= f.at })
	for i := range entries {
		if entries[i].IsGap() || near-3 <= i && i <= near+3 {
			text += "\n\t" + describe(&entries[i])
		}
	}
	d.Errorf("%s: %s", whose, text)
}

func describe(e *series.Entry) string {
	span := stamp(e.Start) + " to " + stamp(e.End)
	switch {
	case e.VolumeUnknown:
		return fmt.Sprintf("gap %s, %s", span, e.Reason)
	case e.IsGap():
		return fmt.Sprintf("gap %s of %v, %s", span, e.Volume, e.Reason)
	}
	return fmt.Sprintf("bar %s of %v at %v [%v]", span, e.Volume, e.Close, e.Flags)
}

func checkOrder(entries []series.Entry) *finding {
	for i := range entries {
		if e := &entries[i]; e.End <= e.Start || i > 0 && e.End <= entries[i-1].End {
			return found(e, "its end repeats or goes back")
		}
	}
	return nil
}

func (d *day) checkSubscriptions() {
	want := []string{string(pinned)}
	for _, s := range d.strategies {
		for _, t := range s.open {
			for _, symbol := range t.symbols {
				if want = append(want, string(symbol)); t.books {
					want = append(want, string(symbol)+" depth")
				}
			}
		}
	}
	slices.Sort(want)
	if want, got := slices.Compact(want), d.venues.subscribed(); !slices.Equal(got, want) {
		d.Errorf("the venues are streaming %q, but %q are wanted", got, want)
	}
}

func (d *day) checkQuotas() {
	if stats := d.venues.fyers.Stats(); stats.Breaches > 0 || stats.OverCap > 0 {
		d.Errorf("FYERS refused %d calls over its rate limits, and %d symbols over its cap", stats.Breaches, stats.OverCap)
	}
	var calls []time.Time
	for _, request := range d.venues.gemini.Requests() {
		if request.Conn == nil {
			calls = append(calls, request.Time)
		}
	}
	for window, limit := range map[time.Duration]int{time.Second: 5, time.Minute: 120} {
		for i := limit; i < len(calls); i++ {
			if calls[i].Sub(calls[i-limit]) < window {
				d.Errorf("Gemini got over %d calls in the %v to %s", limit, window, stamp(market.TimeOf(calls[i])))
				break
			}
		}
	}
}
