// Package listing says which instruments there are and were: today's from the masters,
// and those of earlier days from the lists that a gateway keeps in its store.
package listing

import (
	"fmt"
	"maps"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/internal/query"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

const (
	listsCached   = 8    // whole lists, of some thousands of options each
	futuresCached = 4096 // days

	// listedAhead is how long before its expiry every future is listed. Between two
	// lists that are no further apart, none can have come and gone.
	listedAhead = 75 * 24 * time.Hour

	// expiryMoves is how long before an expiry the lists are all read, since a holiday
	// that is announced late brings it forward.
	expiryMoves = 7 * 24 * time.Hour
)

// Recorded is the lists in a data folder. Its methods may run concurrently.
type Recorded struct {
	dir            string
	lists, futures *lru.Cache[market.Time, instrument.List] // by day
}

// Open returns the lists in dir, which it reads when they are first needed.
func Open(dir string) *Recorded {
	lists, _ := lru.New[market.Time, instrument.List](listsCached) // fails only for a size below 1
	futures, _ := lru.New[market.Time, instrument.List](futuresCached)
	return &Recorded{dir: dir, lists: lists, futures: futures}
}

// dayOf returns the start of the Indian date that holds t.
func dayOf(t market.Time) market.Time {
	year, month, day := t.UTC().In(calendar.IST()).Date()
	return market.TimeOf(time.Date(year, month, day, 0, 0, 0, 0, calendar.IST()))
}

// Days returns the dates that reach into (from, to] and have a list, oldest first.
func (r *Recorded) Days(from, to market.Time) ([]market.Time, error) {
	days, err := store.InstrumentDays(r.dir)
	return slices.DeleteFunc(days, func(day market.Time) bool { return day < dayOf(from) || day >= to }), err
}

// On returns the list of a day, as far as it can be read.
func (r *Recorded) On(day market.Time) (instrument.List, error) {
	if list, ok := r.lists.Get(day); ok {
		return list, nil
	}
	list, err := r.read(day)
	if err == nil {
		r.lists.Add(day, list)
	}
	return list, err
}

func (r *Recorded) read(day market.Time) (instrument.List, error) {
	list, err := store.Instruments(r.dir, day)
	if err != nil && !query.IsDamage(err) {
		return nil, err
	}
	return list, nil
}

func (r *Recorded) futuresOn(day market.Time) (instrument.List, error) {
	if futures, ok := r.futures.Get(day); ok {
		return futures, nil
	}
	list, err := r.read(day)
	if err != nil {
		return nil, err
	}
	futures := list.OfKind(instrument.Future)
	r.futures.Add(day, futures)
	return futures, nil
}

// edition is the futures of one family, as they were listed on one day.
type edition struct {
	day     market.Time
	futures instrument.List
}

// editions returns enough of a family's, from before a time, to know every roll.
func (r *Recorded) editions(family market.Symbol, before market.Time) (found []edition, err error) {
	days, err := r.Days(0, before)
	if err != nil {
		return nil, err
	}
	var needed market.Time
	for _, day := range days {
		if day < needed {
			continue
		}
		all, err := r.futuresOn(day)
		if err != nil {
			return nil, err
		}
		if futures := all.Of(family); len(futures) > 0 {
			found = append(found, edition{day: day, futures: futures})
			needed = futures.Expiries()[0].Add(-expiryMoves)
		}
	}
	return found, nil
}

// Stretches returns the contracts that a rolling symbol meant, oldest first. If none is
// known, the error is a *feed.Refusal.
func (r *Recorded) Stretches(symbol market.Symbol) ([]instrument.Stretch, error) {
	rolling, _ := instrument.ParseRolling(symbol)
	editions, err := r.editions(rolling.Family, store.Forever)
	if err != nil {
		return nil, err
	}
	stretches := splice(rolling, editions)
	if len(stretches) == 0 {
		reason := fmt.Sprintf("it is not known which contracts %s meant: no gateway has recorded them in this data folder", symbol)
		return nil, &feed.Refusal{Code: feed.Unknown, Reason: reason}
	}
	return stretches, nil
}

// splice merges editions for as long as no future can be missing between them.
func splice(rolling instrument.Rolling, editions []edition) (stretches []instrument.Stretch) {
	var spliced market.Time
	for len(editions) > 0 {
		since := editions[0].day
		merged := map[market.Symbol]instrument.Spec{}
		wholeUntil := since + 1
		for len(editions) > 0 && editions[0].day < wholeUntil {
			for _, future := range editions[0].futures {
				merged[future.Symbol] = future
			}
			wholeUntil = min(editions[0].day.Add(listedAhead), slices.Max(editions[0].futures.Expiries()))
			editions = editions[1:]
		}
		for _, stretch := range rolling.Splice(slices.Collect(maps.Values(merged)), since, spliced, store.Forever) {
			if len(editions) > 0 && stretch.To > wholeUntil {
				break
			}
			stretches = append(stretches, stretch)
			spliced = stretch.To
		}
	}
	return stretches
}
