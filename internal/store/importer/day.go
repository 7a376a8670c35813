package importer

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/tickmux/tickmux/internal/feed/bars"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/market"
)

// takeEvery is how many ticks are played before the builder's entries are taken.
const takeEvery = 4096

// player gives one day's ticks to a builder, as they were written. A file does not
// say when each arrived, so that is taken to be the newest time so far.
type player struct {
	*job
	day      market.Time
	builder  *bars.Builder
	timeline *tickfile.Timeline
	now      bars.Instant
	tick     bars.Tick // a field, so that it is not made anew each time
	symbols  []market.Symbol
	handles  []bars.Handle                    // of symbols
	totals   map[market.Symbol]market.Decimal // of the symbols whose ticks have sizes

	// The entries of a symbol that has inherited some wait in the draft.
	inheritance *store.Inheritance
	heirs       map[market.Symbol]*heir
	draft       *store.Draft
}

// buildDay replaces the bars and gaps of every symbol that has ticks on a day.
func (j *job) buildDay(ctx context.Context, day market.Time) error {
	p := &player{
		job: j, day: day, heirs: map[market.Symbol]*heir{}, totals: map[market.Symbol]market.Decimal{},
		builder:  bars.New(bars.Options{Calendar: j.Calendar, Grace: j.Grace, Warn: j.warn}),
		timeline: tickfile.NewTimeline(j.Calendar),
	}
	if err := p.openInheritance(ctx); err != nil {
		return err
	}
	for e, err := range readAhead(p.entries(ctx)) {
		if err != nil {
			return err
		}
		save := p.store
		if e.ofHeir {
			save = p.draft.Append
		}
		if err := save(ctx, e.entry[:]); err != nil {
			return err
		}
	}
	return p.settleHeirs(ctx)
}

// built is an entry on its way from the builder to the store.
type built struct {
	entry  [1]series.Entry
	ofHeir bool
}

// entries plays the day, and yields what the builder makes of it.
func (p *player) entries(ctx context.Context) iter.Seq2[*built, error] {
	return func(yield func(*built, error) bool) {
		var b built
		err := p.playAll(ctx, func() (wanted bool) {
			entries := p.builder.Take().Entries
			for i := range entries {
				b.entry[0] = entries[i]
				b.ofHeir = p.heirs[entries[i].Symbol] != nil
				if end := entries[i].End; p.day < end && end <= p.day.Add(dayLength) && !yield(&b, nil) {
					return false
				}
			}
			return true
		})
		if err != nil {
			yield(nil, err)
		}
	}
}

// playAll calls take now and then, and stops if that wants no more.
func (p *player) playAll(ctx context.Context, take func() (wanted bool)) error {
	if err := p.leadIn(ctx); err != nil {
		return err
	}
	played := 0
	for t, err := range readAhead(p.ticksOf(ctx, p.day)) {
		if err != nil {
			return err
		}
		if err := p.addUp(t); err != nil {
			return err
		}
		if h := p.heirs[t.symbol]; h != nil {
			h.note(t)
		}
		played++
		if played%takeEvery == 0 && !take() {
			return nil
		}
		if played%progressTicks == 0 {
			p.Report("building bars: " + t.time.UTC().In(calendar.IST()).Format(time.DateTime))
		}
	}
	if err := p.finish(ctx); err != nil {
		return err
	}
	take()
	return nil
}

func (p *player) finish(ctx context.Context) error {
	for _, symbol := range p.symbols {
		if err := p.setAsideGapOver(ctx, symbol, p.day.Add(dayLength), p.now.Wall); err != nil {
			return err
		}
	}
	if err := p.leadOut(ctx); err != nil {
		return err
	}
	p.builder.Finish(p.now)
	p.setAside += p.builder.SetAside(0)
	return nil
}

// play gives the builder a tick that arrives at the given time, or after a newer one.
func (p *player) play(t *tick, at market.Time) error {
	place := p.timeline.Follow(t.symbol, at)
	if place.AfterOutage {
		p.builder.Down(p.now)
	}
	if place.First {
		if err := p.add(t.symbol); err != nil {
			return fmt.Errorf("read the earlier import of %s: %w", t.symbol, err)
		}
	}
	sent := &p.tick
	sent.Snapshot = place.Snapshot
	sent.Time = t.stamp
	if !sent.Snapshot && place.At.Sub(at) > tickfile.JitterMax {
		sent.Time = 0 // it only repeats the symbol's last
	}
	sent.Symbol = t.symbol
	sent.Handle = p.handles[place.Number]
	sent.TradeTime = t.tradeTime
	sent.Last = t.last
	sent.LastSize = t.lastSize.OrZero()
	sent.Volume = t.total
	sent.OpenInterest = t.openInterest
	sent.Open = t.open
	sent.High = t.high
	sent.Low = t.low
	p.now = instant(place.At)
	p.builder.Tick(p.now, sent)
	return nil
}

func instant(at market.Time) bars.Instant { return bars.Instant{Wall: at, Mono: at.Sub(0)} }

func (p *player) add(symbol market.Symbol) error {
	p.symbols = append(p.symbols, symbol)
	p.handles = append(p.handles, p.builder.Add(symbol, bars.Past{}))
	p.tx.Replace(symbol, p.day, p.day.Add(dayLength))
	return p.addHeir(symbol)
}

func (j *job) store(ctx context.Context, entries []series.Entry) error {
	for i := range entries {
		if entries[i].Timeframe == market.Second1 {
			j.count(&entries[i])
		}
	}
	return j.tx.Append(ctx, entries)
}
