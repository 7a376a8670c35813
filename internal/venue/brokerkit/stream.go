package brokerkit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/market"
)

// A strategy that subscribes in a loop must not get the account blocked. Changes that
// come faster wait with the sender, which merges them.
const changesPerSecond, changeBurst = 10, 100

// stream spreads symbols over as few sockets as hold them. One goroutine owns it.
type stream struct {
	*Account
	deliver func(*feed.Update)

	sockets       []*socket
	subscriptions map[market.Symbol]*subscription
	losses        []feed.Loss // to deliver at the end of this turn

	running sync.WaitGroup
	endings chan ending
}

type ending struct {
	socket *socket
	why    error
}

// Stream implements feed.Venue.
func (a *Account) Stream(ctx context.Context, changes <-chan []feed.Interest, deliver func(*feed.Update)) error {
	s := &stream{Account: a, deliver: deliver, subscriptions: map[market.Symbol]*subscription{}, endings: make(chan ending)}
	defer s.running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	_, err := s.open(ctx)
	if err == nil {
		err = s.run(ctx, changes)
	}
	return cmp.Or(ctx.Err(), err)
}

func (s *stream) open(ctx context.Context) (*socket, error) {
	opened, err := s.dial(ctx)
	if err != nil {
		return nil, err
	}
	s.sockets = append(s.sockets, opened)
	s.running.Go(func() {
		why := opened.run(ctx, s.deliver)
		select {
		case s.endings <- ending{socket: opened, why: why}:
		case <-ctx.Done():
		}
	})
	return opened, nil
}

func (s *stream) run(ctx context.Context, changes <-chan []feed.Interest) error {
	check := time.NewTicker(checkInterval)
	defer check.Stop()
	pace := rate.NewLimiter(changesPerSecond, changeBurst)
	for {
		var err error
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case e := <-s.endings:
			err = s.socketEnded(e)
		case <-check.C:
			s.checkSubscriptions()
			err = s.checkSockets()
		case interests := <-changes:
			s.change(ctx, interests)
			err = pace.Wait(ctx)
		}
		if err != nil {
			return err
		}
		s.flush(ctx)
	}
}

// change releases first, so that the room is there for what is added.
func (s *stream) change(ctx context.Context, interests []feed.Interest) {
	var added []feed.Interest
	for _, interest := range interests {
		sub := s.subscriptions[interest.Symbol]
		switch {
		case sub != nil && interest.Channels == 0:
			s.unsubscribe(sub)
		case sub != nil:
			s.wantBook(sub, interest.Channels)
		case interest.Channels != 0:
			added = append(added, interest)
		}
	}
	var noSocket error // once a dial has failed, none is tried for the rest
	for _, interest := range added {
		in, refusal := s.admit(interest.Symbol)
		if refusal != nil {
			s.lose(interest.Symbol, *refusal)
			continue
		}
		var home *socket
		if noSocket == nil {
			home, noSocket = s.socketWithRoom(ctx)
		}
		if noSocket != nil {
			s.lose(in.Symbol, s.noRoom(noSocket))
			continue
		}
		s.wantBook(s.subscribe(home, in), interest.Channels)
	}
}

// admit returns a symbol's instrument, unless it must not be subscribed to.
func (s *stream) admit(symbol market.Symbol) (*Instrument, *feed.Refusal) {
	in, refusal := s.instrument(symbol)
	if refusal != nil {
		return nil, refusal
	}
	for _, other := range s.sockets {
		if holder := other.subscriptions[in.Key]; holder != nil { // a share that was renamed while it was held
			return nil, &feed.Refusal{Code: feed.Unavailable, Reason: fmt.Sprintf("%s streams it as %s, which is still held", s.options.Name, holder.Symbol)}
		}
	}
	return in, nil
}

func (s *stream) socketWithRoom(ctx context.Context) (*socket, error) {
	for _, candidate := range s.sockets {
		if len(candidate.subscriptions) < s.options.Socket.Symbols {
			return candidate, nil
		}
	}
	return s.open(ctx)
}

func (s *stream) noRoom(why error) feed.Refusal {
	code := feed.Unavailable
	if errors.Is(why, feed.ErrRefused) {
		code = feed.Capacity
	}
	return feed.Refusal{Code: code, Reason: fmt.Sprintf(
		"it needs one more connection to %s, which failed (%v): close another program's, or lower %[1]s.max_symbols", s.options.Name, why)}
}

func (s *stream) subscribe(home *socket, in *Instrument) *subscription {
	sub := &subscription{Instrument: in, socket: home, asked: time.Now()}
	s.subscriptions[in.Symbol] = sub
	home.add = append(home.add, in)
	home.mu.Lock()
	defer home.mu.Unlock()
	home.subscriptions[in.Key] = sub
	return sub
}

func (s *stream) unsubscribe(sub *subscription) {
	home := sub.socket
	delete(s.subscriptions, sub.Symbol)
	home.release = append(home.release, sub.Instrument)
	home.mu.Lock()
	defer home.mu.Unlock()
	delete(home.subscriptions, sub.Key)
}

// wantBook starts or stops a subscription's books. The first is delivered under the
// mutex, so that the socket's next cannot overtake it.
func (s *stream) wantBook(sub *subscription, channels feed.Channels) {
	sub.socket.mu.Lock()
	defer sub.socket.mu.Unlock()
	switch {
	case channels&feed.Books == 0 || sub.IsIndex():
		sub.book = bookUnwanted
	case sub.book != bookUnwanted:
	case !sub.asked.IsZero():
		sub.book = bookDue
	default:
		var first feed.Update
		sub.appendBook(&first)
		s.deliver(&first)
	}
}

func (s *stream) lose(symbol market.Symbol, why feed.Refusal) {
	s.losses = append(s.losses, feed.Loss{Symbol: symbol, Why: why})
}

// socketEnded returns the error that ends the stream, if it must. An extra connection
// that never had a packet is taken to be past the broker's limit, and loses only its own symbols.
func (s *stream) socketEnded(e ending) error {
	at := slices.Index(s.sockets, e.socket)
	if at < 0 { // it was closed on purpose
		return nil
	}
	if at == 0 || e.socket.packetCount() > 0 {
		return e.why
	}
	s.sockets = slices.Delete(s.sockets, at, at+1)
	for _, sub := range e.socket.subscriptions {
		delete(s.subscriptions, sub.Symbol)
		s.lose(sub.Symbol, s.noRoom(e.why))
	}
	return nil
}

// flush sends what a turn has decided, and gives back the connections that it has emptied.
func (s *stream) flush(ctx context.Context) {
	for _, each := range slices.Clone(s.sockets) {
		if len(each.subscriptions) == 0 && len(s.sockets) > 1 {
			s.sockets = slices.DeleteFunc(s.sockets, func(other *socket) bool { return other == each })
			each.close()
			continue
		}
		each.send(ctx, s.options.Socket.Unsubscribe(each.release))
		each.send(ctx, s.options.Socket.Subscribe(each.add))
		each.release = nil
		each.add = nil
	}
	if len(s.losses) > 0 {
		slices.SortFunc(s.losses, func(a, b feed.Loss) int { return cmp.Compare(a.Symbol, b.Symbol) })
		s.deliver(&feed.Update{Losses: s.losses})
		s.losses = nil
	}
}
