package importer

import (
	"errors"
	"fmt"

	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// ErrMixedVolumes reports ticks that cannot be added up to one series.
var ErrMixedVolumes = errors.New("has ticks with running totals and ticks with sizes: import one kind, with --replace if the other is stored")

// sizesFrom is where a total made of sizes begins. The day's volume before the
// first tick is unknown, and the builder doubts a total that leaps up from nothing.
var sizesFrom = market.Int(1_000_000_000)

// addUp gives a tick that has a size the running total that the builder takes.
// Such a tick is a trade even if it is its symbol's first, so a snapshot is played
// before that one.
func (p *player) addUp(t *store.Tick) error {
	size, sized := t.Size.Get()
	if !sized && len(p.totals) == 0 {
		return nil
	}
	total, begun := p.totals[t.Symbol]
	switch {
	case begun && t.Total.Known(), sized && !begun && !p.builder.Total(t.Symbol).OrZero().IsZero():
		return fmt.Errorf("%s %w", symbolDay{symbol: t.Symbol, day: p.day}, ErrMixedVolumes)
	case !sized:
		return nil
	case !begun:
		total = sizesFrom
		t.Total = market.Some(total)
		if err := p.play(t, t.Time); err != nil {
			return err
		}
	}
	p.totals[t.Symbol] = total.Add(size)
	t.Total = market.Some(total.Add(size))
	return nil
}
