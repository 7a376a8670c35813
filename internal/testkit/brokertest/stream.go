package brokertest

import (
	"context"
	"slices"
	"sync"
	"testing/synctest"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/market"
)

// Held is the channels of a symbol without its book.
const Held = feed.Bars | feed.Quotes | feed.Ticks

// Stream is a running call of a Venue's Stream.
type Stream struct {
	changes chan []feed.Interest
	done    chan struct{}
	err     error

	mu   sync.Mutex
	seen feed.Update
}

// Open starts a Stream, which ends with the test.
func (r *Rig) Open() *Stream {
	s := &Stream{changes: make(chan []feed.Interest), done: make(chan struct{})}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer close(s.done)
		s.err = r.Stream(ctx, s.changes, s.keep)
	}()
	r.t.Cleanup(func() {
		cancel()
		<-s.done
	})
	return s
}

func (s *Stream) keep(u *feed.Update) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen.Ticks = append(s.seen.Ticks, u.Ticks...)
	s.seen.Books = append(s.seen.Books, u.Books...)
	s.seen.Losses = append(s.seen.Losses, u.Losses...)
}

// Want changes the channels of symbols, and returns once that has had its effect.
func (s *Stream) Want(channels feed.Channels, symbols ...market.Symbol) {
	var interests []feed.Interest
	for _, symbol := range slices.Sorted(slices.Values(symbols)) {
		interests = append(interests, feed.Interest{Symbol: symbol, Channels: channels})
	}
	select {
	case s.changes <- interests:
	case <-s.done:
	}
	synctest.Wait()
}

// Take returns what was delivered since the last Take.
func (s *Stream) Take() feed.Update {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := s.seen
	s.seen = feed.Update{}
	return taken
}

// Err returns why the Stream has ended, or nil if it has not.
func (s *Stream) Err() error {
	synctest.Wait()
	select {
	case <-s.done:
		return s.err
	default:
		return nil
	}
}

// PollFor makes one Poll.
func (r *Rig) PollFor(symbols ...market.Symbol) (feed.Update, error) {
	var cursors []feed.Cursor
	for _, symbol := range symbols {
		cursors = append(cursors, feed.Cursor{Symbol: symbol})
	}
	var u feed.Update
	err := r.Poll(r.t.Context(), cursors, &u)
	return u, err
}
