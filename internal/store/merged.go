package store

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// Merged reads several providers as one. The live ones hold one series between
// them, which wins wherever it has bars or was watching. The rest, in their order,
// fill the time that it did not see.
type Merged []*Reader

// Only returns the providers of the given kinds, in the order of those.
func (m Merged) Only(kinds ...Kind) (only Merged) {
	for _, kind := range kinds {
		for _, r := range m {
			if r.folder.is(kind) {
				only = append(only, r)
			}
		}
	}
	return only
}

// Damage is Reader.Damage over every provider.
func (m Merged) Damage() (all []*DamageError) {
	for _, r := range m {
		all = append(all, r.Damage()...)
	}
	return all
}

// seriesReader is a Reader or a Merged.
type seriesReader interface {
	Read(ctx context.Context, symbol market.Symbol, tf market.Timeframe, after, until market.Time) iter.Seq2[series.Entry, error]
	Span(symbol market.Symbol) (from, to market.Time)
}

// Symbols is Reader.Symbols over every provider.
func (m Merged) Symbols() (symbols []market.Symbol) {
	for _, r := range m {
		symbols = append(symbols, r.Symbols()...)
	}
	slices.Sort(symbols)
	return slices.Compact(symbols)
}

// Span is Reader.Span over every provider.
func (m Merged) Span(symbol market.Symbol) (from, to market.Time) {
	from = Forever
	for _, r := range m.knowing(symbol) {
		first, last := r.Span(symbol)
		from = min(from, first)
		to = max(to, last)
	}
	return min(from, to), to
}

func (m Merged) knowing(symbol market.Symbol) Merged {
	return slices.DeleteFunc(slices.Clone(m), func(r *Reader) bool {
		_, to := r.Span(symbol)
		return to == 0
	})
}

// Read is Reader.Read of the merged series, which is the same whatever the bounds.
func (m Merged) Read(ctx context.Context, symbol market.Symbol, tf market.Timeframe, after, until market.Time) iter.Seq2[series.Entry, error] {
	readers := m.knowing(symbol)
	switch len(readers) {
	case 0:
		return func(func(series.Entry, error) bool) {}
	case 1:
		return readers[0].Read(ctx, symbol, tf, after, until)
	}
	id := seriesID{Timeframe: tf, Symbol: symbol}
	first := readers.Only(Live)
	switch len(first) {
	case len(readers):
		return readers.readUnion(ctx, id, after, until)
	case 0:
		first = Merged{readers[0]}
	}
	rest := slices.DeleteFunc(readers, func(r *Reader) bool { return slices.Contains(first, r) })
	return func(yield func(series.Entry, error) bool) {
		g := &merging{ctx: ctx, id: id, zone: calendar.Default().For(symbol).Zone(), first: first, rest: rest}
		for e := range g.entries(after, until) {
			if g.err != nil {
				break
			}
			if after < e.End && e.End <= until && !yield(e, nil) {
				return
			}
		}
		if err := cmp.Or(g.err, g.damage); err != nil {
			yield(series.Entry{}, err)
		}
	}
}

// merging is one read of a merged series. After an error its reads find nothing.
type merging struct {
	ctx         context.Context
	id          seriesID
	zone        *time.Location
	first, rest seriesReader
	err, damage error
}

// entries yields the merged series over the bounds, and perhaps a little more.
func (g *merging) entries(after, until market.Time) iter.Seq[series.Entry] {
	return func(yield func(series.Entry) bool) {
		previous := g.lastBy(g.first, after)
		for previous.IsGap() {
			previous = g.lastBy(g.first, previous.End-1)
		}
		between := interval{room: span{from: previous.End, to: Forever}}
		for e := range g.readOn(g.first, previous.End, until) {
			if e.IsGap() {
				between.gaps = append(between.gaps, e)
				continue
			}
			between.room.to = e.Start
			if !g.fill(between, after, until, yield) || !yield(e) || e.End >= until {
				return
			}
			between = interval{room: span{from: e.End, to: Forever}}
		}
		g.fill(between, after, until, yield)
	}
}

// readOn yields the entries that end after a time. It looks for damage as far as until.
func (g *merging) readOn(r seriesReader, after, until market.Time) iter.Seq[series.Entry] {
	return func(yield func(series.Entry) bool) {
		for _, part := range []span{{from: after, to: until}, {from: max(after, until), to: Forever}} {
			for e, err := range r.Read(g.ctx, g.id.Symbol, g.id.Timeframe, part.from, part.to) {
				switch {
				case unlessDamage(err) != nil:
					g.err = err
					return
				case err != nil && part.to == until:
					g.damage = err
				case err == nil && !yield(e):
					return
				}
			}
		}
	}
}

func (g *merging) lastBy(r seriesReader, t market.Time) series.Entry {
	last, err := searchBack(g.ctx, r, g.id, t)
	g.err = cmp.Or(g.err, err)
	return last
}

// dayOf returns the start of the exchange's day that holds the given millisecond.
func (g *merging) dayOf(t market.Time) market.Time {
	year, month, day := t.UTC().In(g.zone).Date()
	return market.TimeOf(time.Date(year, month, day, 0, 0, 0, 0, g.zone))
}
