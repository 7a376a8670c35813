package faultsim

import (
	"fmt"
	"slices"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// recorded is one series as it is on the disk at the end of the day.
type recorded struct {
	*day
	symbol  market.Symbol
	tf      market.Timeframe
	trades  trades
	entries []series.Entry

	firstStoreGap market.Time // the start of the earliest in this timeframe or a shorter one
}

// eachSeries checks what is on the disk of a symbol, from the shortest timeframe on.
// It stops at a failure, which the longer ones would only repeat.
func (d *day) eachSeries(symbol market.Symbol, check func(market.Timeframe, []series.Entry)) {
	recording := d.gateway.recording()
	for tf := market.Second1; tf < series.Timeframes && !d.Failed(); tf++ {
		var entries []series.Entry
		for e, err := range recording.Read(d.Context(), symbol, tf, 0, store.Forever) {
			must(d.T, err)
			entries = append(entries, e)
		}
		check(tf, entries)
	}
}

func (d *day) checkRecording() {
	for _, symbol := range symbols {
		r := recorded{day: d, symbol: symbol, trades: d.traded[symbol], firstStoreGap: store.Forever}
		d.eachSeries(symbol, func(tf market.Timeframe, entries []series.Entry) {
			r.tf = tf
			r.entries = entries
			if i := slices.IndexFunc(entries, func(e series.Entry) bool { return e.Reason == market.GapStore }); i >= 0 {
				r.firstStoreGap = min(r.firstStoreGap, entries[i].Start)
			}
			d.report("the recording", entries, checkOrder(entries))
			d.report("the recording", entries, r.checkEntries())
			d.report("the recording", entries, r.checkTotal())
			d.met.add(entries)
			r.checkTapes()
		})
	}
}

func (r recorded) checkTapes() {
	for _, t := range r.tapes {
		got := t.series[r.symbol]
		if got == nil || t.tf != r.tf {
			continue
		}
		r.met.add(got.entries[:got.past])
		r.report(t.name, got.entries, checkOrder(got.entries))
		f := r.checkTape(got, t.toTheEnd)
		r.report(t.name, got.entries, f)
		r.report("the same, in the recording", r.entries, f)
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

func describeWhole(e *series.Entry) string {
	text := fmt.Sprintf("%s %v %s", e.Symbol, e.Timeframe, describe(e))
	if e.IsGap() {
		return text
	}
	return fmt.Sprintf("%s, from %v, between %v and %v", text, e.Open, e.Low, e.High)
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
				want = append(want, string(symbol))
				if t.books {
					want = append(want, string(symbol)+" depth")
				}
			}
		}
	}
	var got []string
	for _, v := range d.venues {
		for _, name := range v.subscribed() {
			got = append(got, name)
			if book := name + " depth"; v.freeBooks && slices.Contains(want, book) {
				got = append(got, book)
			}
		}
	}
	if !slices.Equal(distinct(got), distinct(want)) {
		d.Errorf("the venues are streaming %q, but %q are wanted", distinct(got), distinct(want))
	}
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
