package server

import (
	"fmt"
	"sync"
	"time"

	"github.com/tickmux/tickmux/internal/serve/wire"
)

const (
	behindShare = 10 // a backlog of over a tenth of the limit is behind

	quietMax   = 2 * wire.PingEvery // a client that works is heard at least twice in this time
	growingMax = 2 * wire.PingEvery // for which a library's backlog may keep growing
	dropNews   = time.Minute        // for which a library that has dropped events counts as behind
)

// signs are what a client has lately shown of how it keeps up. A library reads
// its socket whatever its program does, so only its pings tell of a slow loop.
type signs struct {
	mu           sync.Mutex
	heard        time.Time // zero while the gateway is not reading
	ping         wire.Ping // the latest
	growingSince time.Time // the first of the pings in a row whose backlog has not shrunk
	pinged       time.Time
	dropped      time.Time // when a ping last told of more drops
}

func (s *signs) setListening(on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heard = time.Time{}
	if on {
		s.heard = time.Now()
	}
}

func (s *signs) notePing(ping wire.Ping) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pinged = time.Now()
	if ping.Backlog <= 0 || s.ping.Backlog <= 0 || ping.Backlog < s.ping.Backlog {
		s.growingSince = s.pinged
	}
	if ping.Dropped > s.ping.Dropped {
		s.dropped = s.pinged
	}
	s.ping = ping
}

// describe fills in the stats of a client whose Backlog is set.
func (s *signs) describe(c *wire.ClientStats, queueFrames int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.Unread = s.ping.Backlog
	c.Dropped = s.ping.Dropped
	growing := s.pinged.Sub(s.growingSince).Round(wire.PingEvery)
	switch {
	case !s.heard.IsZero() && time.Since(s.heard) > quietMax:
		c.Behind = "has stopped responding"
	case !s.dropped.IsZero() && time.Since(s.dropped) < dropNews:
		c.Behind = fmt.Sprintf("is too slow, and its library has dropped %d events", c.Dropped)
	case c.Backlog+c.Unread > queueFrames/behindShare, growing >= growingMax:
		c.Behind = fmt.Sprintf("is falling behind, by %d events", c.Backlog+c.Unread)
	}
}
