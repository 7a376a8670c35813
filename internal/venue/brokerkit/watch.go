package brokerkit

import (
	"fmt"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india"
)

const (
	checkInterval = 5 * time.Second
	probeAfter    = 15 * time.Second // with no packet on one of several sockets
)

// checkSubscriptions gives up contracts that have expired, and symbols whose first
// packet is overdue. While nothing at all has come, the connection is at fault and
// not the symbols.
func (s *stream) checkSubscriptions() {
	answered := slices.ContainsFunc(s.sockets, func(each *socket) bool { return each.packetCount() > 0 })
	now, patience := s.env.Now(), s.options.Socket.Patience
	for _, sub := range s.subscriptions {
		switch {
		case sub.expired(now):
			s.unsubscribe(sub)
			s.lose(sub.Symbol, *india.ExpiredRefusal(sub.Symbol))
		case answered && sub != sub.socket.quiet.probe && sub.overdue(patience):
			s.lose(sub.Symbol, feed.Refusal{Code: feed.Unavailable, Reason: fmt.Sprintf(
				"%s sent nothing for %s within %s: it may not be trading", s.options.Name, sub.Symbol, patience)})
		}
	}
}

// overdue reports whether the first packet has taken too long, and if so starts the wait again.
func (sub *subscription) overdue(patience time.Duration) bool {
	sub.socket.mu.Lock()
	defer sub.socket.mu.Unlock()
	if sub.asked.IsZero() || time.Since(sub.asked) < patience {
		return false
	}
	sub.asked = time.Now()
	return true
}

// quiet is a spell in which a socket has had no packet.
type quiet struct {
	packets int // the socket's count, which has not moved
	since   time.Time
	probe   *subscription // the one that was renewed, if any
}

// checkSockets finds one socket that has stalled among several. The feed cannot, since
// the others keep it busy. A quiet socket's symbols may simply not be trading, so one is
// subscribed to again: a working socket answers that with a packet.
func (s *stream) checkSockets() error {
	for _, each := range s.sockets {
		q, packets := &each.quiet, each.packetCount()
		switch {
		case packets != q.packets || packets == 0 || len(s.sockets) == 1:
			*q = quiet{packets: packets, since: time.Now()}
		case time.Since(q.since) < probeAfter:
		case q.probe == nil || s.subscriptions[q.probe.Symbol] != q.probe:
			q.probe = each.renewOne()
			q.since = time.Now()
		case time.Since(q.since) >= s.options.Socket.Patience:
			return fmt.Errorf("one of %d connections to %s has stalled", len(s.sockets), s.options.Name)
		}
	}
	return nil
}

// renewOne asks again for an instrument that the socket has answered for, if there is one.
func (s *socket) renewOne() *subscription {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sub := range s.subscriptions {
		if sub.asked.IsZero() {
			sub.asked = time.Now()
			s.release = append(s.release, sub.Instrument)
			s.add = append(s.add, sub.Instrument)
			return sub
		}
	}
	return nil
}
