package hub

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/india/rolling"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// past returns where the symbol's series can be read back. It runs as the hub's owner.
func (s *symbol) past() Past {
	if s.roller == nil {
		return s.upstream.Past
	}
	return splicedPast{upstream: s.upstream, series: s.roller.series, now: s.roller.basket.hub.now}
}

// splicedPast is the Past of one rolling symbol.
type splicedPast struct {
	upstream *upstream
	series   rolling.Series
	now      func() market.Time
}

func (p splicedPast) After(ctx context.Context, _ market.Symbol, tf market.Timeframe, after market.Time) iter.Seq2[series.Entry, error] {
	return p.upstream.withDays(ctx, p.series).Read(after, never, func(contract market.Symbol, after, _ market.Time) iter.Seq2[series.Entry, error] {
		return p.upstream.Past.After(ctx, contract, tf, after)
	})
}

func (p splicedPast) Last(ctx context.Context, want series.Recent) (entries []series.Entry, short bool, err error) {
	return p.upstream.withDays(ctx, p.series).Last(want, p.now(), func(want series.Recent) ([]series.Entry, error) {
		if p.upstream.Archive.Check(ctx, want.Symbol) != nil {
			return nil, nil // it has expired, and was never stored
		}
		entries, _, err := p.upstream.Past.Last(ctx, want)
		return entries, err
	})
}

func (p splicedPast) Absences(ctx context.Context, _ market.Symbol, after, until market.Time) (all []series.Absence, err error) {
	for _, stretch := range p.series.From(after) {
		if stretch.From >= until {
			break
		}
		absences, err := p.upstream.Past.Absences(ctx, stretch.Contract, after, until)
		if err != nil {
			return all, err
		}
		for _, a := range absences {
			if own, ok := p.series.AdoptAbsence(a); ok {
				all = append(all, own)
			}
		}
	}
	return all, nil
}

// withDays returns a series that may be read far back. An edge has only the days that it has asked for.
func (v *upstream) withDays(ctx context.Context, s rolling.Series) rolling.Series {
	if remote, ok := v.Source.(Remote); ok {
		known := s.Hours
		s.Hours = dayFunc(func(t market.Time) calendar.Day {
			_ = remote.FetchDays(ctx, s.Symbol, t, t+1) // if the source is away, so is the past
			return known.Day(t)
		})
	}
	return s
}

type dayFunc func(market.Time) calendar.Day

func (f dayFunc) Day(t market.Time) calendar.Day { return f(t) }

// pastRolls puts the rolls of a catch-up's symbols among their bars.
type pastRolls struct {
	from   map[*roller]market.Time // the time from which rolls are still to be collected
	unsent []wire.Roll             // oldest first
}

// include has the rolls from the given time on collected too.
func (p *pastRolls) include(r *roller, from market.Time) {
	if p.from == nil {
		p.from = map[*roller]market.Time{}
	}
	if earlier, ok := p.from[r]; !ok || from < earlier {
		p.from[r] = from
	}
}

// collect takes the rolls that have been made. It runs as the hub's owner.
func (p *pastRolls) collect() {
	for r, from := range p.from {
		stretches := r.series.From(from - 1)
		for i := 1; i < len(stretches) && stretches[i].To <= r.present.To; i++ {
			p.unsent = append(p.unsent, rollBetween(r.symbol.name, stretches[i-1], stretches[i]))
		}
		p.from[r] = max(from, r.present.To)
	}
	slices.SortFunc(p.unsent, func(a, b wire.Roll) int { return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Symbol, b.Symbol)) })
}

// appendThrough adds to b the frames of the rolls that were made by t.
func (p *pastRolls) appendThrough(b []byte, t market.Time, id int64) []byte {
	for len(p.unsent) > 0 && p.unsent[0].At <= t {
		p.unsent[0].ID = id
		b = append(b, wire.Frame(p.unsent[0])...)
		p.unsent = p.unsent[1:]
	}
	return b
}
