package query

import (
	"context"
	"errors"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// trimEvery bounds how many entries a search holds beyond those that are wanted.
const trimEvery = 4096

// lastOf returns the last bars that end by want.Until, and the gaps among and
// after them, oldest first. With a DamageError it still returns what could be read.
func lastOf(ctx context.Context, r store.Merged, want series.Recent) (last []series.Entry, damage error) {
	first, until := r.Span(want.Symbol)
	until = min(until, want.Until)
	n := want.Bars
	reach := market.Time(want.Timeframe.Duration().Milliseconds()) * market.Time(n)
	for ; n > 0 && until > first; reach *= 2 {
		var found []series.Entry
		for e, err := range r.Read(ctx, want.Symbol, want.Timeframe, until-reach, until) {
			switch {
			case IsDamage(err):
				damage = err
			case err != nil:
				return nil, err
			case e.InSession() || !want.SessionOnly:
				found = append(found, e)
			}
			if len(found) > n+trimEvery {
				found = lastBars(found, n)
			}
		}
		found = lastBars(found, n)
		n -= countBars(found)
		last = append(found, last...)
		until -= reach
	}
	return last, damage
}

// IsDamage reports whether a read failed only for a damaged file. It has then
// yielded everything else, with a gap for what is lost.
func IsDamage(err error) bool {
	_, damaged := errors.AsType[*store.DamageError](err)
	return damaged
}

func countBars(entries []series.Entry) (n int) {
	for i := range entries {
		if !entries[i].IsGap() {
			n++
		}
	}
	return n
}

// lastBars cuts off all that is older than the last n bars.
func lastBars(entries []series.Entry, n int) []series.Entry {
	for i := len(entries) - 1; i >= 0; i-- {
		if entries[i].IsGap() {
			continue
		}
		n--
		if n == 0 {
			return entries[i:]
		}
	}
	return entries
}
