package listing

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/wake"
	"github.com/tickmux/tickmux/internal/india"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

const (
	// An answer is used again for this long. It divides the Indian day, so none outlasts its date.
	answerLife    = 10 * time.Minute
	answersCached = 256

	keepEvery    = time.Minute     // so that each new day gets its list
	lastKeepWait = 2 * time.Second // when the gateway stops
)

// Live is a gateway's hub.Catalog. It keeps in the store every list that it gives out, and
// the instruments that are recorded, so that a replay can give the same answers.
type Live struct {
	masters  *india.Market
	store    *store.InstrumentLists
	recorded *Recorded
	now      func() time.Time
	log      *slog.Logger
	answers  *lru.Cache[question, answer]

	wake   chan struct{} // a symbol has been wanted
	mu     sync.Mutex
	wanted map[market.Symbol]bool // false once released, until the next pass
}

type question struct {
	symbol market.Symbol
	kinds  string
}

type answer struct {
	list  instrument.List
	asked time.Time // rounded down to answerLife
}

// NewLive returns the Live of the lists in dir.
func NewLive(masters *india.Market, data *store.InstrumentLists, dir string, now func() time.Time, log *slog.Logger) *Live {
	answers, _ := lru.New[question, answer](answersCached) // fails only for a size below 1
	return &Live{
		masters: masters, store: data, recorded: Open(dir), now: now, log: log, answers: answers,
		wake: make(chan struct{}, 1), wanted: map[market.Symbol]bool{},
	}
}

// Instruments implements hub.Catalog.
func (l *Live) Instruments(ctx context.Context, symbol market.Symbol, needed ...instrument.Kind) (list instrument.List, err error) {
	now := l.now()
	q := question{symbol: symbol, kinds: fmt.Sprint(needed)}
	asked := now.Truncate(answerLife)
	if known, ok := l.answers.Get(q); ok && known.asked.Equal(asked) {
		return known.list, nil
	}
	if len(needed) > 0 {
		list, err = l.masters.Derivatives(ctx, symbol, needed...)
	} else {
		list, err = l.masters.Instruments(ctx, symbol)
	}
	if err != nil {
		return nil, err
	}
	l.answers.Add(q, answer{list: list, asked: asked})
	l.keep(market.TimeOf(now), l.withFutures(ctx, list))
	return list, nil
}

// withFutures adds the rest of a future's family. A stored list with only some of them
// would have a rolling symbol mean the wrong one.
func (l *Live) withFutures(ctx context.Context, list instrument.List) instrument.List {
	if list[0].Kind != instrument.Future {
		return list
	}
	family, err := l.masters.Instruments(ctx, list[0].Family())
	if err != nil {
		return nil
	}
	return slices.Concat(list, family.OfKind(instrument.Future))
}

func (l *Live) keep(now market.Time, list instrument.List) (kept bool) {
	err := l.store.KeepInstruments(now, list)
	if err != nil {
		l.log.Warn("cannot store the instruments, which a replay needs for chains and rolling symbols", "err", err)
	}
	return err == nil
}

// Stretches implements hub.Catalog.
func (l *Live) Stretches(ctx context.Context, symbol market.Symbol) ([]instrument.Stretch, error) {
	rolling, _ := instrument.ParseRolling(symbol)
	list, err := l.Instruments(ctx, rolling.Family, instrument.Future)
	if err != nil {
		return nil, err
	}
	now := market.TimeOf(l.now())
	today := edition{day: dayOf(now), futures: list.OfKind(instrument.Future)}
	earlier, err := l.recorded.editions(rolling.Family, today.day)
	if err != nil {
		return nil, err
	}
	stretches := splice(rolling, append(earlier, today))
	if len(stretches) == 0 {
		_, _, err := rolling.At(list, now)
		return nil, &feed.Refusal{Code: feed.Unknown, Reason: fmt.Sprint(err)}
	}
	return stretches, nil
}

// Watch returns a source whose wanted symbols have their instruments kept by Run.
func (l *Live) Watch(source feed.Source) feed.Source { return watched{Source: source, live: l} }

type watched struct {
	feed.Source
	live *Live
}

func (w watched) Want(changes []feed.Interest) {
	w.Source.Want(changes)
	w.live.mu.Lock()
	defer w.live.mu.Unlock()
	for _, c := range changes {
		w.live.wanted[c.Symbol] = c.Channels != 0
	}
	wake.Up(w.live.wake)
}

// Run keeps the instruments of what is wanted, on each day that it is, until ctx ends.
func (l *Live) Run(ctx context.Context) {
	var day market.Time
	var kept map[market.Symbol]bool // on that day
	pass := func(ctx context.Context) {
		now := market.TimeOf(l.now())
		if dayOf(now) != day {
			day = dayOf(now)
			kept = map[market.Symbol]bool{}
		}
		l.keepWanted(ctx, now, kept)
	}
	for ticks := time.Tick(keepEvery); ctx.Err() == nil; {
		select {
		case <-l.wake:
			pass(ctx)
		case <-ticks:
			pass(ctx)
		case <-ctx.Done():
		}
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastKeepWait)
	defer cancel()
	pass(last)
}

// keepWanted stores the instruments that are not yet in kept, and adds them to it. A
// contract is stored with its whole family.
func (l *Live) keepWanted(ctx context.Context, now market.Time, kept map[market.Symbol]bool) {
	l.mu.Lock()
	symbols := slices.Collect(maps.Keys(l.wanted))
	maps.DeleteFunc(l.wanted, func(_ market.Symbol, held bool) bool { return !held })
	l.mu.Unlock()

	found := map[market.Symbol]instrument.Spec{}
	for _, symbol := range symbols {
		if _, isFound := found[symbol]; isFound || kept[symbol] {
			continue
		}
		for _, spec := range l.describe(ctx, symbol) {
			found[spec.Symbol] = spec
		}
	}
	if len(found) > 0 && l.keep(now, slices.Collect(maps.Values(found))) {
		for symbol := range found {
			kept[symbol] = true
		}
	}
}

// describe returns nothing if the masters cannot say. The next pass asks again.
func (l *Live) describe(ctx context.Context, symbol market.Symbol) instrument.List {
	own, err := l.masters.Find(ctx, symbol)
	if err != nil {
		return nil
	}
	if own.Expiry == 0 {
		return instrument.List{own.Spec}
	}
	family, _ := l.masters.Instruments(ctx, own.Family())
	return family
}
