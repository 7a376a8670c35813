package importer

import (
	"context"
	"fmt"
	"time"

	"github.com/tickmux/tickmux/internal/feed/bars"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/market"
)

// player gives one day's ticks to a builder, each as if it came at its stamp.
type player struct {
	*job
	day      market.Time
	builder  *bars.Builder
	timeline *tickfile.Timeline
	now      bars.Instant
	symbols  []market.Symbol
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
	if err := p.playAll(ctx); err != nil {
		return err
	}
	for _, symbol := range p.symbols {
		if err := j.setAsideGapOver(ctx, symbol, day.Add(dayLength), p.now.Wall); err != nil {
			return err
		}
	}
	if err := p.leadOut(ctx); err != nil {
		return err
	}
	p.builder.Finish(p.now)
	j.setAside += p.builder.SetAside(0)
	if err := p.save(ctx); err != nil {
		return err
	}
	return p.settleHeirs(ctx)
}

func (p *player) playAll(ctx context.Context) error {
	if err := p.leadIn(ctx); err != nil {
		return err
	}
	played := 0
	for t, err := range readAhead(joined(p.tx.Ticks(ctx, p.day))) {
		if err != nil {
			return err
		}
		if err := p.addUp(t); err != nil {
			return err
		}
		if err := p.play(t, t.Time); err != nil {
			return err
		}
		if h := p.heirs[t.Symbol]; h != nil {
			h.note(t)
		}
		if err := p.save(ctx); err != nil {
			return err
		}
		played++
		if played%progressTicks == 0 {
			p.Report("building bars: " + t.Time.UTC().In(calendar.IST()).Format(time.DateTime))
		}
	}
	return nil
}

// play gives the builder a tick that arrives at the given time.
func (p *player) play(t *store.Tick, at market.Time) error {
	place := p.timeline.Follow(t.Symbol, at)
	if place.AfterOutage {
		p.builder.Down(p.now)
	}
	if place.First {
		if err := p.add(t.Symbol); err != nil {
			return fmt.Errorf("read the earlier import of %s: %w", t.Symbol, err)
		}
	}
	p.now = instant(at)
	p.builder.Tick(p.now, &bars.Tick{
		Quote: market.Quote{
			Symbol: t.Symbol, Time: t.Time, Last: t.Last, Volume: t.Total, OpenInterest: t.OpenInterest, Open: t.Open, High: t.High, Low: t.Low,
		},
		TradeTime: t.TradeTime, Snapshot: place.First,
	})
	return nil
}

func instant(at market.Time) bars.Instant { return bars.Instant{Wall: at, Mono: at.Sub(0)} }

func (p *player) add(symbol market.Symbol) error {
	p.symbols = append(p.symbols, symbol)
	p.builder.Add(symbol, bars.Past{})
	p.tx.Replace(symbol, p.day, p.day.Add(dayLength))
	return p.addHeir(symbol)
}

// save stores what the builder has made of this day.
func (p *player) save(ctx context.Context) error {
	entries := p.builder.Take().Entries
	for i := range entries {
		var err error
		switch e := &entries[i]; {
		case e.End <= p.day || e.End > p.day.Add(dayLength):
		case p.heirs[e.Symbol] != nil:
			err = p.draft.Append(ctx, entries[i:i+1])
		default:
			err = p.store(ctx, entries[i:i+1])
		}
		if err != nil {
			return err
		}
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
