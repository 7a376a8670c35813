package client

import (
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

const (
	// startDelay lets streams that are opened together all see a replay's first step.
	startDelay = 250 * time.Millisecond

	// stepPatience is how long a replay waits for a loop that takes no event while
	// another waits. One goroutine may be reading both, or wait for the other's result.
	stepPatience = 5 * time.Second
)

var nextFrame = wire.Frame(wire.Next{Ahead: true})

// steps is the state of a replay, which moves one step at a time. To save a round
// trip for each, the gateway sends steps ahead, and they are kept until their turn.
type steps struct {
	asking bool        // next has been sent and not answered in full
	text   []byte      // the frames of the answer, end to end
	frames [][]byte    // of the step that is being read
	ahead  []step      // not yet taken
	at     market.Time // of the last one taken
	over   bool        // that was the replay's last

	startAt time.Time // of the first step; zero until one is wanted

	stalledAt time.Time // since when the busy loops have taken no event; zero if nobody waits
	handled   uint64    // how many they had taken by then
}

type step struct {
	at     market.Time
	last   bool
	frames [][]byte
}

// readyToStep reports whether every loop has used up the last step and wants
// more. If not, it returns when that may change by itself.
func (c *Client) readyToStep(now time.Time) (ready bool, lookAt time.Time) {
	st := &c.conn.steps
	if len(c.conn.requests) > 0 || len(c.calls) > 0 || !slices.ContainsFunc(c.streams, (*Stream).wantsStep) {
		st.stalledAt = time.Time{}
		return false, time.Time{}
	}
	if st.startAt.IsZero() {
		st.startAt = now.Add(startDelay)
	}
	if now.Before(st.startAt) {
		return false, st.startAt
	}
	var busy []*Stream
	var handled uint64
	for _, s := range c.streams {
		if !s.wantsStep() && s.flow != ended && !s.unattended.Load() {
			busy = append(busy, s)
			handled += s.handled.Load()
		}
	}
	if st.stalledAt.IsZero() || handled != st.handled {
		st.stalledAt = now
		st.handled = handled
	}
	if giveUpAt := st.stalledAt.Add(stepPatience); len(busy) > 0 && now.Before(giveUpAt) {
		return false, giveUpAt
	}
	for _, s := range busy {
		s.stopWaitingFor()
	}
	st.stalledAt = time.Time{}
	return true, time.Time{}
}

func (s *Stream) wantsStep() bool {
	return s.loop == loopWaiting && len(s.buffer) == 0 && s.flow != ended
}

func (s *Stream) stopWaitingFor() {
	if !s.unattended.Swap(true) {
		s.client.opts.Log.Warn("tickmux: the replay goes on without a loop that is not being read; one stream for all of a strategy keeps it in step",
			"waited", stepPatience, "first_symbol", s.sub.Symbols[0])
	}
}

// attend counts an event as taken. A loop that takes one while another waits has
// a goroutine of its own, so a replay can wait for it again.
func (s *Stream) attend() {
	s.handled.Add(1)
	if s.unattended.Load() && s.client.waiting.Load() > 0 {
		s.unattended.Store(false)
	}
}

// advance takes the next step, or returns the frame that asks for it.
func (c *Client) advance() []byte {
	st := &c.conn.steps
	if len(st.ahead) > 0 {
		c.takeStep()
		return nil
	}
	st.asking = true
	st.text = st.text[:0]
	return nextFrame
}

// rewind returns what must go before a request, which is to be answered as of
// the step that the program has reached.
func (st *steps) rewind() []byte {
	if len(st.ahead) == 0 {
		return nil
	}
	st.ahead = nil
	return wire.Frame(wire.Rewind{At: st.at})
}

// keepForStep takes in a frame of the answer to a next. No step is taken until
// the answer is whole, so what a loop sees never depends on how much has been read.
func (c *Client) keepForStep(frame []byte) error {
	st := &c.conn.steps
	kind, err := typeOf(frame)
	if err != nil {
		return malformed(err)
	}
	switch kind {
	case "ping", "pong", "error", "bye":
		return c.dispatch(frame)
	case "step":
		return handle(frame, c.onStep)
	}
	start := len(st.text)
	st.text = append(st.text, frame...)
	st.frames = append(st.frames, st.text[start:])
	return nil
}

func (c *Client) onStep(m wire.Step) {
	st := &c.conn.steps
	st.ahead = append(st.ahead, step{at: m.At, last: m.Last, frames: st.frames})
	st.frames = nil
	st.asking = m.More
	if !m.More {
		c.takeStep()
	}
}

func (c *Client) takeStep() {
	st := &c.conn.steps
	next := st.ahead[0]
	st.ahead = st.ahead[1:]
	st.at = next.at
	c.replayed.Store(int64(next.at))
	for _, s := range c.streams {
		s.checkStarved()
	}
	for _, frame := range next.frames {
		if err := c.apply(frame); err != nil {
			c.endStreams(err) // so that a failure does not pass for the replay's end
		}
	}
	if next.last {
		st.over = true
		c.endReplayedStreams()
	}
	c.wakeWriter()
}

func (c *Client) endReplayedStreams() {
	for _, s := range c.streams {
		if s.flow == parked {
			s.end(errorf(CodeLagged, "the replay ended while this stream was too far behind to be sent the rest"))
		} else {
			s.end(nil)
		}
	}
}

func (c *Client) endStreams(why error) {
	for _, s := range c.streams {
		s.end(why)
	}
}

// awaitReplayedLoop waits for room for as long as the loop takes events, or nothing
// else waits. A loop that takes none while another waits may be in that same goroutine,
// so it is parked to end the deadlock.
func (c *Client) awaitReplayedLoop(s *Stream) {
	since, handled := time.Now(), s.handled.Load()
	for s.isFull() {
		switch left := stepPatience - time.Since(since); {
		case c.waiting.Load() == 0 && len(c.calls) == 0:
			c.room.Wait()
		case left > 0:
			waitAtMost(&c.room, left)
		case s.handled.Load() > handled:
			since = time.Now()
			handled = s.handled.Load()
		default:
			s.stopWaitingFor()
			s.park()
		}
	}
}
