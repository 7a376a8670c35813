package bars_test

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/feed/bars"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

const sbin, tcs market.Symbol = "NSE.SBIN-EQ", "NSE.TCS-EQ"

// at reads an Indian time, on Wednesday 23 December 2026 unless it has a date.
func at(text string) market.Time {
	if !strings.Contains(text, " ") {
		text = "2026-12-23 " + text
	}
	t, err := time.ParseInLocation(time.DateTime, text, calendar.IST())
	if err != nil {
		panic(err)
	}
	return market.TimeOf(t)
}

func some(n int64) market.Optional { return market.Some(market.Int(n)) }

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// rig drives a Builder, records its output as a store would, and checks what
// must hold of every entry.
type rig struct {
	*bars.Builder
	t    failer
	opts bars.Options

	venue market.Time   // the true time
	slept time.Duration // which monotonic time missed
	skew  time.Duration // of the wall clock

	powerCut market.Time // that the next boot is told of

	entries  []series.Entry
	marks    map[market.Symbol]series.Mark
	ends     map[market.Symbol]series.Ends
	through  market.Time
	recalled map[market.Symbol]market.Time // bars that start by then may break the promise
	warnings []string

	// What Progress has said.
	horizon  market.Time
	complete map[market.Symbol]market.Time
	absences []series.Absence
}

func newRig(t failer, start string, change ...func(*bars.Options)) *rig {
	r := &rig{
		t: t, venue: at(start), complete: map[market.Symbol]market.Time{},
		marks: map[market.Symbol]series.Mark{}, ends: map[market.Symbol]series.Ends{}, recalled: map[market.Symbol]market.Time{},
	}
	r.opts = bars.Options{Calendar: calendar.Default(), Grace: 2 * time.Second, Warn: func(w string) { r.warnings = append(r.warnings, w) }}
	for _, f := range change {
		f(&r.opts)
	}
	r.boot()
	return r
}

func byTrade(o *bars.Options) {
	o.ByTrade = true
	o.Grace = 250 * time.Millisecond
}

func alwaysOpen(o *bars.Options) { o.Calendar = calendar.AlwaysOpen(calendar.IST()) }

// boot starts a new Builder on the recording.
func (r *rig) boot() {
	r.Builder = bars.New(r.opts)
	r.through = 0
	clear(r.complete)
	r.add(sbin)
	r.add(tcs)
}

func (r *rig) add(symbol market.Symbol) {
	past, err := bars.Recall(r.opts.Calendar, r.marks[symbol], r.ends[symbol], func(tf market.Timeframe, after, until market.Time) iter.Seq2[series.Entry, error] {
		return func(yield func(series.Entry, error) bool) {
			for _, e := range r.series(symbol, tf) {
				if after < e.End && e.End <= until && !yield(e, nil) {
					return
				}
			}
		}
	})
	if err != nil {
		r.t.Fatalf("recall: %v", err)
	}
	r.recalled[symbol] = past.Mark.Through
	past.PowerCut = r.powerCut
	r.Add(symbol, past)
}

func (r *rig) now() bars.Instant {
	return bars.Instant{Wall: r.venue.Add(r.skew), Mono: r.venue.Sub(0) - r.slept}
}

// to moves the time on without telling the Builder.
func (r *rig) to(when string) *rig { r.venue = at(when); return r }

// wait lets time pass, and wakes the Builder only when it asks to be.
func (r *rig) wait(d time.Duration) {
	until := r.venue.Add(d)
	for {
		next, ok := r.Next(r.now())
		if !ok || r.venue.Add(next) > until {
			break
		}
		r.venue = r.venue.Add(next)
		r.Advance(r.now())
		r.take()
		if again, ok := r.Next(r.now()); ok && again == 0 {
			r.t.Fatalf("the builder asks to be woken again at once")
		}
	}
	r.take()
	r.venue = until
	r.Advance(r.now())
	if overslept := r.take(); len(overslept) > 0 {
		r.t.Fatalf("the builder did not ask to be woken for %s", show(overslept[0]))
	}
}

func (r *rig) waitUntil(when string) { r.wait(at(when).Sub(r.venue)) }

func (r *rig) take() []series.Entry {
	out := r.Take()
	for _, e := range out.Entries {
		ends := r.ends[e.Symbol]
		switch {
		case e.End <= ends[e.Timeframe] || e.Start >= e.End:
			r.t.Fatalf("%s %s is out of order after %s", e.Timeframe, show(e), ends[e.Timeframe])
		case e.End <= r.through && (e.IsGap() || e.Start > r.recalled[e.Symbol]):
			r.t.Fatalf("%s %s breaks the promise of %s", e.Timeframe, show(e), r.through)
		case e.End <= r.complete[e.Symbol] && !e.IsGap() && e.Start > r.recalled[e.Symbol]:
			r.t.Fatalf("%s %s follows a Progress through %s", e.Timeframe, show(e), r.complete[e.Symbol])
		case e.High.Less(e.Open) || e.High.Less(e.Close) || e.Open.Less(e.Low) || e.Close.Less(e.Low) || e.Volume.Sign() < 0:
			r.t.Fatalf("%s %s is impossible", e.Timeframe, show(e))
		}
		ends[e.Timeframe] = e.End
		r.ends[e.Symbol] = ends
	}
	for _, m := range out.Marks {
		r.marks[m.Symbol] = m
	}
	r.entries = append(r.entries, out.Entries...)
	r.through = out.Through
	r.noteProgress(&out.Progress)
	return out.Entries
}

func (r *rig) noteProgress(p *series.Progress) {
	for _, ahead := range p.Ahead {
		r.complete[ahead.Symbol] = ahead.Through
	}
	if p.Horizon == 0 {
		return
	}
	r.horizon = p.Horizon
	r.absences = append(r.absences, p.Absences...)
	for _, symbol := range []market.Symbol{sbin, tcs} {
		waiting := slices.ContainsFunc(p.Waiting, func(w series.Wait) bool { return w.Symbol == symbol })
		withheld := slices.ContainsFunc(p.Absences, func(a series.Absence) bool { return a.Symbol == symbol && a.Withheld && a.Until == p.Horizon })
		if !waiting && !withheld && r.ClockIsSure() {
			r.complete[symbol] = max(r.complete[symbol], p.Horizon)
		}
	}
}

// quote returns a tick of SBIN that is stamped, and last traded, this second.
func (r *rig) quote(price, total int64) *bars.Tick {
	stamp := r.venue - r.venue%1000
	return &bars.Tick{Quote: market.Quote{Symbol: sbin, Time: stamp, Last: some(price), Volume: some(total)}, TradeTime: stamp}
}

func (r *rig) send(t *bars.Tick) bars.Outcome {
	defer r.take()
	return r.Tick(r.now(), t)
}

func (r *rig) tick(price, total int64) bars.Outcome { return r.send(r.quote(price, total)) }

func (r *rig) snapshot(price, total int64) bars.Outcome {
	t := r.quote(price, total)
	t.Snapshot = true
	return r.send(t)
}

func (r *rig) sample(price, total int64) bars.Outcome {
	return r.send(&bars.Tick{Quote: market.Quote{Symbol: sbin, Last: some(price), Volume: some(total)}, Polled: true})
}

// pulse is an update of another symbol, which only sets the clock.
func (r *rig) pulse() { r.send(&bars.Tick{Quote: market.Quote{Symbol: "NSE.OTHER-EQ", Time: r.venue}}) }

// watch starts SBIN at a price of 100 and the given total, with the clock known.
func (r *rig) watch(total int64) *rig {
	r.pulse()
	r.snapshot(100, total)
	return r
}

func (r *rig) series(symbol market.Symbol, tf market.Timeframe) (entries []series.Entry) {
	for _, e := range r.entries {
		if e.Symbol == symbol && e.Timeframe == tf {
			entries = append(entries, e)
		}
	}
	return entries
}

// want checks SBIN's series, apart from its flat bars.
func (r *rig) want(tf market.Timeframe, want ...string) {
	r.t.Helper()
	var got []string
	for _, e := range r.series(sbin, tf) {
		if !e.Flags.Has(market.Flat) {
			got = append(got, show(e))
		}
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("%s series:\n%s\nwant:\n%s", tf, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// wantFlats checks the runs of SBIN's flat seconds.
func (r *rig) wantFlats(want ...string) {
	r.t.Helper()
	var runs []series.Entry
	for _, e := range r.series(sbin, market.Second1) {
		switch last := len(runs) - 1; {
		case !e.Flags.Has(market.Flat):
		case last >= 0 && runs[last].End == e.Start && runs[last].Close == e.Close:
			runs[last].End = e.End
		default:
			runs = append(runs, e)
		}
	}
	var got []string
	for _, run := range runs {
		got = append(got, fmt.Sprint(clock(run.Start), "-", clock(run.End), " at ", run.Close))
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("flat bars %q, want %q", got, want)
	}
}

func clock(t market.Time) string { return t.UTC().In(calendar.IST()).Format("15:04:05.999") }

func show(e series.Entry) string {
	span := clock(e.Start) + "-" + clock(e.End)
	if e.IsGap() {
		return fmt.Sprintf("%s gap %s v=%s", span, e.Reason, e.Gap().Volume)
	}
	return strings.TrimSpace(fmt.Sprintf("%s %s %s %s %s v=%s %s", span, e.Open, e.High, e.Low, e.Close, e.Volume, e.Flags))
}
