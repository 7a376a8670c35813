package importer

import (
	"errors"
	"fmt"

	"github.com/tickmux/tickmux/market"
)

// ErrMixedVolumes reports ticks that cannot be added up to one series.
var ErrMixedVolumes = errors.New("has ticks with running totals and ticks with sizes: import one kind, with --replace if the other is stored")

// sizesFrom is where a total made of sizes begins. The day's volume before the
// first tick is unknown, and the builder doubts a total that leaps up from nothing.
var sizesFrom = market.Int(1_000_000_000)

// addUp plays a tick. One that has a size gets the running total that the builder
// takes. It is a trade even if it is its symbol's first, so a snapshot is played
// before that one.
func (p *player) addUp(t *tick) error {
	size, sized := t.size.Get()
	total, begun := p.totals[t.symbol]
	if begun && t.total.Known() || sized && !begun && !p.builder.Total(t.symbol).OrZero().IsZero() {
		return fmt.Errorf("%s %w", symbolDay{symbol: t.symbol, day: p.day}, ErrMixedVolumes)
	}
	if !sized {
		return p.play(t, t.time)
	}
	totalled := *t
	if !begun {
		total = sizesFrom
		totalled.total = market.Some(total)
		if err := p.play(&totalled, t.time); err != nil {
			return err
		}
	}
	p.totals[t.symbol] = total.Add(size)
	totalled.total = market.Some(total.Add(size))
	return p.play(&totalled, t.time)
}
