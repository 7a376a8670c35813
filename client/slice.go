package client

import (
	"cmp"
	"context"
	"iter"

	"github.com/tickmux/tickmux/market"
)

// Slice is one interval of one timeframe, for all of a stream's symbols. Every bar
// and gap of the stream is in exactly one slice.
type Slice struct {
	Timeframe market.Timeframe
	End       market.Time
	Past      bool // it is history or a catch-up: do not trade on it

	// Bars has the bar of each symbol that has one. A symbol that is neither here
	// nor Missing did not trade, or has a gap.
	Bars map[market.Symbol]market.Bar

	// Missing lists the symbols that could not be waited for, as when a venue is down.
	Missing []market.Symbol

	// Late has the bars of earlier intervals that have come since the last slice:
	// those of symbols that were missing, and the history of one that was added.
	Late []market.Bar

	// Gaps has the gaps that end by End and were in no earlier slice.
	Gaps []market.Gap
}

// Slices yields one Slice for each interval of each timeframe: by end, and then
// the shorter first. Errors are as for [Client.Stream], except that one with
// CodeTimeout, like a rejection, need not end the loop.
func (c *Client) Slices(ctx context.Context, sub Subscription) iter.Seq2[Slice, error] {
	sub.Channels = cmp.Or(sub.Channels, Bars)
	sub.Slices = true
	return only(ctx, c, sub, func(e Event) *Slice { return e.Slice })
}

// slicer has the bars and gaps of each timeframe that are in no slice yet. It
// belongs to the loop, so slices are as whole as the events are.
type slicer [market.Day1 + 1][]Event

func (p *slicer) keep(e *Event) {
	if e.Kind == KindBar || e.Kind == KindGap {
		tf, _ := e.interval()
		p[tf] = append(p[tf], *e)
	}
}

// cut returns the slice that a marker completes.
func (p *slicer) cut(marker *Event) *Slice {
	closed := marker.Closed
	pending := p[closed.Timeframe]
	slice := &Slice{
		Timeframe: closed.Timeframe, End: closed.End, Past: marker.Past,
		Bars: make(map[market.Symbol]market.Bar, len(pending)), Missing: closed.Missing,
	}
	later := pending[:0]
	for i := range pending {
		e := &pending[i]
		switch _, end := e.interval(); {
		case e.from.removed.Load():
		case end > closed.End:
			later = append(later, *e)
		case e.Kind == KindGap:
			slice.Gaps = append(slice.Gaps, *e.Gap)
		case end < closed.End:
			slice.Late = append(slice.Late, e.Bar)
		default:
			slice.Bars[e.Bar.Symbol] = e.Bar
		}
	}
	p[closed.Timeframe] = later
	return slice
}

// interval returns the timeframe and end of a bar or gap.
func (e *Event) interval() (market.Timeframe, market.Time) {
	if e.Kind == KindGap {
		return e.Gap.Timeframe, e.Gap.End
	}
	return e.Bar.Timeframe, e.Bar.End
}
