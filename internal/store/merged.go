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
// them, which wins wherever it has bars or was watching. Imports fill the time that
// it did not see, and downloads the whole days that neither has.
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

// Hours gives each symbol's trading hours.
type Hours = func(market.Symbol) *calendar.Schedule

// WithHours returns m with the hours by which it tells the sessions that are
// missing between imported or downloaded days. The default is the built-in calendar.
func (m Merged) WithHours(hours Hours) Merged {
	m = slices.Clone(m)
	for i, r := range m {
		if r.folder.is(Imported) || r.folder.is(Downloaded) { // these never change, so can be copied
			m[i] = &Reader{
				folder: r.folder, footers: r.footers, scans: r.scans, hours: hours, absorb: r.absorb, mend: r.mend,
				state: r.state, sealed: r.sealed, tails: r.tails, damage: r.damage,
			}
		}
	}
	return m
}

// Damage is Reader.Damage over every provider.
func (m Merged) Damage() (all []*DamageError) {
	for _, r := range m {
		all = append(all, r.Damage()...)
	}
	return all
}

// seriesReader is a Reader, or several that are read as one.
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

// Held returns, sorted, the symbols that a gateway has held, even if they never had a bar.
func (m Merged) Held() (symbols []market.Symbol) {
	for _, r := range m.Only(Live) {
		symbols = append(symbols, r.marked()...)
	}
	return sortedSet(symbols)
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
	added := readers.Only(Imported, Downloaded)
	if len(added) == 0 {
		return layers(readers).Read(ctx, symbol, tf, after, until)
	}
	hours := added[0].hours
	if hours == nil {
		hours = calendar.Default().For
	}
	schedule := hours(symbol)
	var stored seriesReader = layers(readers.Only(Live, Imported, Candles))
	if downloads := readers.Only(Downloaded); len(downloads) > 0 {
		stored = overlay{first: stored, rest: spareDays{seriesReader: layers(downloads), seen: stored, schedule: schedule}}
	}
	from, to := readers.Only(Live).Span(symbol)
	return missedDays{seriesReader: stored, schedule: schedule, watched: span{from: from, to: to}}.Read(ctx, symbol, tf, after, until)
}

// layers are providers that all know a symbol. The live ones come first, as one,
// and each of the others fills what those before it did not see.
type layers Merged

func (l layers) Span(symbol market.Symbol) (from, to market.Time) { return Merged(l).Span(symbol) }

func (l layers) Read(ctx context.Context, symbol market.Symbol, tf market.Timeframe, after, until market.Time) iter.Seq2[series.Entry, error] {
	first := Merged(l).Only(Live)
	switch {
	case len(l) == 0:
		return func(func(series.Entry, error) bool) {}
	case len(l) == 1:
		return l[0].Read(ctx, symbol, tf, after, until)
	case len(first) == len(l):
		return first.readUnion(ctx, seriesID{Timeframe: tf, Symbol: symbol}, after, until)
	case len(first) == 0:
		first = Merged{l[0]}
	}
	rest := slices.DeleteFunc(slices.Clone(l), func(r *Reader) bool { return slices.Contains(first, r) })
	return overlay{first: layers(first), rest: rest}.Read(ctx, symbol, tf, after, until)
}

// overlay is one reader's series, with another's wherever it did not see.
type overlay struct{ first, rest seriesReader }

func (o overlay) Span(symbol market.Symbol) (from, to market.Time) {
	var first, rest span
	first.from, first.to = o.first.Span(symbol)
	rest.from, rest.to = o.rest.Span(symbol)
	both := first.join(rest)
	return both.from, both.to
}

func (o overlay) Read(ctx context.Context, symbol market.Symbol, tf market.Timeframe, after, until market.Time) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		g := &merging{overlay: o, ctx: ctx, id: seriesID{Timeframe: tf, Symbol: symbol}, zone: calendar.Default().For(symbol).Zone()}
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
	overlay
	ctx         context.Context
	id          seriesID
	zone        *time.Location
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
