package client

import (
	"slices"
	"time"
)

const (
	// bufferEvents is how many events wait for one stream's loop, besides those
	// that the loop has taken and is working through. A stream of many symbols
	// has eventsPerSymbol for each, if that is more.
	bufferEvents    = 16_384
	eventsPerSymbol = 8

	// burstEvents is how many more may wait for a loop that keeps taking events.
	burstEvents = 4 * bufferEvents

	// patience is how long a full stream may hold up the connection before it is
	// parked or, if its loop is taking events, given more room.
	patience = 100 * time.Millisecond
)

// take waits for events and returns them all, or none once the stream has ended.
// The previous batch becomes the buffer, so a steady stream allocates nothing.
func (s *Stream) take(done []Event) []Event {
	clear(done)
	c := s.client
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.flow == parked && len(s.buffer) == 0 {
		s.push(&Event{Kind: KindLagged, Dropped: s.dropped})
		s.flow = flowing
		s.dropped = 0
		c.wakeWriter()
	}
	if len(s.buffer) == 0 {
		s.awaitEvent()
	}
	batch := s.buffer
	s.buffer = done[:0]
	s.extra = 0
	c.room.Broadcast()
	return batch
}

func (s *Stream) awaitEvent() {
	c := s.client
	s.loop = loopWaiting
	c.waiting.Add(1)
	if c.conn.mode == replaying {
		c.wakeWriter()
		c.room.Broadcast()
	}
	for len(s.buffer) == 0 && s.flow != ended {
		if s.sub.Timeout == 0 || s.fedAt == 0 || c.conn.mode == replaying {
			s.filled.Wait()
			continue
		}
		waitAtMost(&s.filled, s.sub.Timeout-c.now().Sub(s.fedAt))
		if c.conn.mode != replaying {
			s.checkStarved()
		}
	}
	c.waiting.Add(-1)
	s.loop = loopBusy
}

// restartTimeout notes that market data has come.
func (s *Stream) restartTimeout() {
	if s.sub.Timeout > 0 {
		s.fedAt = s.client.now()
	}
}

// checkStarved tells the loop, once, of a silence that has lasted its Timeout.
func (s *Stream) checkStarved() {
	if s.sub.Timeout > 0 && s.fedAt != 0 && s.client.now().Sub(s.fedAt) >= s.sub.Timeout {
		s.push(&Event{Kind: KindStarved})
		s.fedAt = 0
	}
}

// push adds an event whether or not there is room.
func (s *Stream) push(e *Event) {
	if s.flow == ended {
		return
	}
	n := len(s.buffer)
	s.buffer = slices.Grow(s.buffer, 1)[:n+1] // append would copy the event twice
	s.buffer[n] = *e
	s.pushed++
	s.filled.Signal()
}

// deliver adds market data. If that fills the buffer, the reader makes room
// before it reads another frame.
func (s *Stream) deliver(e *Event) {
	if s.flow == parked {
		s.drop()
		return
	}
	s.push(e)
	if s.isFull() && !slices.Contains(s.client.full, s) {
		s.client.full = append(s.client.full, s)
	}
}

func (s *Stream) drop() {
	s.dropped++
	s.client.dropped++
}

// end lets the loop finish what is buffered, then gives it err, if any.
func (s *Stream) end(err error) {
	if err != nil {
		s.push(&Event{err: err})
	}
	s.flow = ended
	s.filled.Signal()
	s.client.room.Broadcast()
}

// capacity is how many events may wait for the loop just now.
func (s *Stream) capacity() int { return max(bufferEvents, eventsPerSymbol*len(s.members)) + s.extra }

func (s *Stream) isFull() bool { return len(s.buffer) >= s.capacity() && s.flow == flowing }

// makeRoom waits for the loop of each full stream.
func (c *Client) makeRoom() {
	since := time.Now()
	handled := make([]uint64, len(c.full))
	for i, s := range c.full {
		handled[i] = s.handled.Load()
	}
	for i, s := range c.full {
		if c.conn.mode == replaying {
			c.awaitReplayedLoop(s)
		} else {
			c.awaitLiveLoop(s, since, handled[i])
		}
	}
	clear(c.full)
	c.full = c.full[:0]
}

// awaitLiveLoop waits for room in a full stream:
//   - without limit, if it is reading its past and nothing else uses the connection,
//     since the gateway sends the past no faster than it is read;
//   - otherwise for patience. Then a loop that has taken events meanwhile gets more
//     room, and one that has not is parked.
func (c *Client) awaitLiveLoop(s *Stream, since time.Time, handled uint64) {
	for s.isFull() {
		alone := len(c.streams) == 1 && len(c.calls) == 0
		switch left := patience - time.Since(since); {
		case alone && s.requests > 0:
			c.room.Wait()
		case left > 0:
			waitAtMost(&c.room, left)
		case s.handled.Load() > handled && s.extra < burstEvents:
			s.extra += bufferEvents
		default:
			s.park()
		}
	}
}

func (s *Stream) park() {
	if s.flow == ended {
		return
	}
	s.flow = parked
	s.startOver(allChannels &^ Bars)
	s.client.wakeWriter()
}
