package bars

import (
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// powerCutReach is how far from a power cut a bar can end, and have been sent but not recorded.
const powerCutReach = 3 * time.Second

// powerCut has the restart gap supersede the longer bars that are made again after
// one, since clients may have been sent others in their place. Nil is none.
type powerCut struct {
	at     market.Time
	gapEnd market.Time // no gap may start before it
	remade [series.Timeframes]candle
}

// noteBar is told of each bar that goes out before the gap.
func (p *powerCut) noteBar(tf market.Timeframe, c *candle) {
	if p != nil && c.end.Sub(p.at).Abs() <= powerCutReach && c.start >= p.gapEnd {
		p.remade[tf] = *c
	}
}

func (p *powerCut) supersede(gap *market.Gap) {
	if p == nil || p.remade[gap.Timeframe].end == 0 {
		return
	}
	bar := &p.remade[gap.Timeframe]
	gap.Start = min(gap.Start, bar.start)
	if volume, known := gap.Volume.Get(); known {
		gap.Volume = market.Some(volume.Add(bar.volume))
	}
}
