package memnet

import (
	"sync"
	"time"
)

// A signal is a condition variable whose wait can also end on a timer or a
// context. The caller's mutex guards it.
type signal struct{ c chan struct{} }

func (s *signal) broadcast() {
	if s.c != nil {
		close(s.c)
		s.c = nil
	}
}

func (s *signal) wait(mu *sync.Mutex, done <-chan struct{}, expired <-chan time.Time) {
	if s.c == nil {
		s.c = make(chan struct{})
	}
	c := s.c
	mu.Unlock()
	defer mu.Lock()
	select {
	case <-c:
	case <-done:
	case <-expired:
	}
}
