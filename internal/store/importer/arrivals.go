package importer

import (
	"context"
	"iter"

	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/market"
)

// arrival is a tick as a feed would deliver it. A file does not say when each came, so
// that is taken to be the newest time so far.
type arrival struct {
	tick
	tickfile.Place
}

// arrivals yields a day's ticks, after those that lead into it. Each lasts until the next.
func (j *job) arrivals(ctx context.Context, day market.Time) iter.Seq2[*arrival, error] {
	return func(yield func(*arrival, error) bool) {
		timeline := tickfile.NewTimeline(j.Calendar)
		var a arrival
		arrive := func(t *tick) (wanted bool) {
			a.tick = *t
			a.Place = timeline.Follow(t.symbol, t.time)
			return yield(&a, nil)
		}
		evening, err := j.leadIn(ctx, day)
		if err != nil {
			yield(nil, err)
			return
		}
		for i := range evening {
			if !arrive(&evening[i]) {
				return
			}
		}
		for t, err := range withTotals(j.ticksOf(ctx, day)) {
			if err != nil {
				yield(nil, err)
				return
			}
			if !arrive(t) {
				return
			}
		}
	}
}
