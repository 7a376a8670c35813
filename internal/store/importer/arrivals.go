package importer

import (
	"context"

	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/market"
)

// arrival is a tick as a feed would deliver it. A file does not say when each came, so
// that is taken to be the newest time so far.
type arrival struct {
	tick
	tickfile.Place
}

// sendArrivals sends a day's ticks, after those that lead into it.
func (j *job) sendArrivals(ctx context.Context, day market.Time, out *outbox[arrival]) error {
	timeline := tickfile.NewTimeline(j.Calendar)
	arrive := func(t *tick) error {
		a, err := out.add()
		if err == nil {
			a.tick = *t
			a.Place = timeline.Follow(t.symbol, t.time)
		}
		return err
	}
	evening, err := j.leadIn(ctx, day)
	if err != nil {
		return err
	}
	for i := range evening {
		if err := arrive(&evening[i]); err != nil {
			return err
		}
	}
	totals := sizeTotals{}
	for t, err := range j.ticksOf(ctx, day) {
		switch {
		case err != nil:
		case t.size.Known():
			err = totals.addUp(*t, arrive)
		default:
			err = arrive(t)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
