package faultsim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

const (
	strategyCount = 3
	streamsMax    = 2 // of each
)

// interest is what one stream asks for.
type interest struct {
	symbols []market.Symbol
	tf      market.Timeframe
	history int
	books   bool
}

var everything = interest{symbols: symbols, tf: market.Second5}

func (in interest) String() string {
	return fmt.Sprintf("%v %v, history %d, books %t", in.symbols, in.tf, in.history, in.books)
}

// strategy is a program with one client. It keeps its tapes through a crash, as
// one that saves its state does.
type strategy struct {
	*day
	name   string
	client *client.Client // nil while it is not running
	open   []*tape
}

func (d *day) newStrategy(name string) *strategy { return &strategy{day: d, name: name} }

// tape is all that one stream has delivered.
type tape struct {
	interest
	name      string
	series    map[market.Symbol]*received
	busyUntil atomic.Int64 // Unix nanoseconds; its loop takes no event before
	toTheEnd  bool         // it was open when the gateway last stopped
	stop      func()
}

type received struct {
	entries   []series.Entry
	arrivals  []market.Time // of the entries, in true time
	past      int           // how many of the first entries are history
	liveAt    market.Time   // when it was told that it was live, if no entry came before
	historyAt market.Time   // when the last of its history came
	rejected  bool

	resumedAfter market.Time // where the history of its latest run ends
}

// follow opens a stream, in place of the oldest if there are enough.
func (s *strategy) follow(in interest) {
	s.start()
	if len(s.open) == streamsMax {
		s.unfollow()
	}
	t := &tape{interest: in, name: fmt.Sprintf("%s's stream of %s", s.name, stamp(s.clock.now())), series: map[market.Symbol]*received{}}
	for _, symbol := range in.symbols {
		t.series[symbol] = new(received)
	}
	s.open = append(s.open, t)
	s.tapes = append(s.tapes, t)
	s.play(t)
}

func (s *strategy) unfollow() {
	if len(s.open) > 0 {
		s.open[0].stop()
		s.open = slices.Delete(s.open, 0, 1)
		s.pause()
	}
}

func (s *strategy) compute(length time.Duration) {
	for _, t := range s.open {
		t.busyUntil.Store(time.Now().Add(length).UnixNano())
		s.pause()
	}
}

func (s *strategy) start() {
	if s.client == nil {
		s.client = client.Open(client.Options{Socket: socket, Name: s.name, Dial: s.network.Dial})
		s.pause()
		for _, t := range s.open {
			s.play(t)
		}
	}
}

// crash ends the connection with no unsub, and loses the events not yet handled.
func (s *strategy) crash() {
	if s.client != nil {
		s.client.Close()
		s.client = nil
	}
	for _, t := range s.open {
		t.stop()
	}
	s.pause()
}

func (s *strategy) quit() {
	s.crash()
	s.open = nil
}

// play runs a tape's stream, from where it has got to.
func (s *strategy) play(t *tape) {
	sub := client.Subscription{Timeframe: t.tf, History: t.history, After: map[market.Symbol]market.Time{}}
	if t.books {
		sub.Channels = client.Bars | client.Books
	}
	for _, symbol := range t.symbols {
		r := t.series[symbol]
		r.liveAt = 0
		sub.Symbols = append(sub.Symbols, string(symbol))
		if n := len(r.entries); n > 0 {
			r.resumedAfter = r.entries[n-1].End
			sub.After[symbol] = r.resumedAfter
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	events := s.client.Stream(ctx, sub)
	var loop sync.WaitGroup
	t.stop = func() {
		cancel()
		loop.Wait()
	}
	loop.Go(func() {
		for e, err := range events {
			if ctx.Err() != nil || errors.Is(err, client.ErrClosed) {
				return
			}
			rejected, _ := errors.AsType[*client.RejectedError](err)
			switch {
			case err == nil:
				t.note(&e, s.clock.now())
			case rejected != nil && rejected.Retrying():
				t.series[market.Symbol(rejected.Symbol)].rejected = true
			default:
				s.Errorf("%s: %v", t.name, err)
			}
			if busy := time.Until(time.Unix(0, t.busyUntil.Load())); busy > 0 {
				select {
				case <-time.After(busy):
				case <-ctx.Done():
				}
			}
		}
	})
	s.pause()
}

func (t *tape) note(e *client.Event, now market.Time) {
	entry := series.Entry{Bar: e.Bar}
	switch e.Kind {
	case client.KindLive:
		for _, r := range t.series {
			if len(r.entries) == 0 && r.liveAt == 0 && !r.rejected {
				r.liveAt = now
			}
		}
	case client.KindGap:
		entry = series.OfGap(*e.Gap)
		fallthrough
	case client.KindBar:
		r := t.series[entry.Symbol]
		if t.history > 0 && e.Past && entry.End <= r.resumedAfter {
			return // a restarted strategy is warmed up again
		}
		if t.history > 0 && e.Past && r.past == len(r.entries) {
			r.past++
			r.historyAt = now
		}
		r.entries = append(r.entries, entry)
		r.arrivals = append(r.arrivals, now)
	}
}
