package importer

import (
	"context"
	"fmt"
	"slices"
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

// player gives one day's ticks to a builder, as they were written.
type player struct {
	*job
	day     market.Time
	builder *bars.Builder
	now     bars.Instant
	tick    bars.Tick // a field, so that it is not made anew each time
	symbols []market.Symbol
	handles []bars.Handle // of symbols

	// The entries of a symbol that has inherited some wait in the draft.
	inheritance *store.Inheritance
	heirs       map[market.Symbol]*heir
	draft       *store.Draft
}

// buildDay replaces the bars and gaps of every symbol that has ticks on a day.
func (j *job) buildDay(ctx context.Context, day market.Time) error {
	p := &player{
		job: j, day: day, heirs: map[market.Symbol]*heir{},
		builder: bars.New(bars.Options{Calendar: j.Calendar, Grace: j.Grace, Warn: j.warn}),
	}
	if err := p.openInheritance(ctx); err != nil {
		return err
	}
	for e, err := range readAhead(func(out *outbox[built]) error { return p.playAll(ctx, out) }) {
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
	for _, symbol := range j.vacated[day] {
		if slices.Contains(p.symbols, symbol) {
			continue
		}
		if err := p.replace(symbol); err != nil {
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

// playAll plays the day, and sends what the builder makes of it.
func (p *player) playAll(ctx context.Context, out *outbox[built]) error {
	played := 0
	for a, err := range readAhead(func(out *outbox[arrival]) error { return p.sendArrivals(ctx, p.day, out) }) {
		if err != nil {
			return err
		}
		if err := p.play(a); err != nil {
			return err
		}
		played++
		if played%progressTicks == 0 {
			p.Report("building bars: " + a.At.UTC().In(calendar.IST()).Format(time.DateTime))
		}
		if played%takeEvery != 0 {
			continue
		}
		if err := p.sendEntries(out); err != nil {
			return err
		}
	}
	if err := p.finish(ctx); err != nil {
		return err
	}
	return p.sendEntries(out)
}

// sendEntries sends what the builder has made of this day since it was last asked.
func (p *player) sendEntries(out *outbox[built]) error {
	entries := p.builder.Take().Entries
	for i := range entries {
		e := &entries[i]
		if e.End <= p.day || e.End > p.day.Add(dayLength) {
			continue
		}
		b, err := out.add()
		if err != nil {
			return err
		}
		b.entry[0] = *e
		b.ofHeir = p.heirs[e.Symbol] != nil
	}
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

func (p *player) play(a *arrival) error {
	if a.AfterOutage {
		p.builder.Down(p.now)
	}
	if a.First {
		p.handles = append(p.handles, p.builder.Add(a.symbol, bars.Past{}))
		if err := p.replace(a.symbol); err != nil {
			return err
		}
	}
	if h := p.heirs[a.symbol]; h != nil && a.time >= p.day {
		h.note(&a.tick)
	}
	sent := &p.tick
	sent.Snapshot = a.Snapshot
	sent.Time = a.stamp
	if !sent.Snapshot && a.At.Sub(a.time) > tickfile.JitterMax {
		sent.Time = 0 // it only repeats the symbol's last
	}
	sent.Symbol = a.symbol
	sent.Handle = p.handles[a.Number]
	sent.TradeTime = a.tradeTime
	sent.Last = a.last
	sent.LastSize = a.lastSize.OrZero()
	sent.Volume = a.total
	sent.OpenInterest = a.openInterest
	sent.Open = a.open
	sent.High = a.high
	sent.Low = a.low
	p.now = instant(a.At)
	p.builder.Tick(p.now, sent)
	return nil
}

func instant(at market.Time) bars.Instant { return bars.Instant{Wall: at, Mono: at.Sub(0)} }

// replace takes out what is stored of a symbol's day, to make way for what is built or inherited.
func (p *player) replace(symbol market.Symbol) error {
	p.symbols = append(p.symbols, symbol)
	p.tx.Replace(symbol, p.day, p.day.Add(dayLength))
	if err := p.addHeir(symbol); err != nil {
		return fmt.Errorf("read the earlier import of %s: %w", symbol, err)
	}
	return nil
}

func (j *job) store(ctx context.Context, entries []series.Entry) error {
	for i := range entries {
		if entries[i].Timeframe == market.Second1 {
			j.count(&entries[i])
		}
	}
	return j.tx.Append(ctx, entries)
}
