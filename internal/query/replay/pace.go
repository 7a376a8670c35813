package replay

import (
	"cmp"
	"sync"
	"time"

	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

const (
	// answerBytes and answerSteps bound what is sent ahead in answer to one next.
	answerBytes = 256 << 10
	answerSteps = 1024

	// gathering is the pause after a sub of a client that takes no steps, so that
	// a strategy which opens several streams gets all of them from the same moment,
	// and one that only wanted history has let go.
	gathering = time.Second

	// longestPause skips nights and outages for a client that holds no bars.
	longestPause = time.Minute
)

// playInSteps serves a client that asks for each step.
func (p *player) playInSteps() {
	// A rewind wastes what was sent ahead, so that grows only while nothing is asked.
	steps := 1
	var clock pacer
	for request := range p.conn.Requests() {
		switch r := request.(type) {
		case *wire.Next:
			if p.over {
				p.finish()
				return
			}
			if !r.Ahead || p.Speed > 0 {
				steps = 1
			}
			if err := p.answerNext(steps, &clock); err != nil {
				p.fail(err)
				return
			}
			steps = min(2*steps, answerSteps)
		case *wire.Rewind:
			p.rewind(r.At)
		default:
			p.answer(request)
			steps = 1
		}
	}
}

// answerNext sends up to the given number of steps. The end is an answer of its
// own, so that the last step's requests can still be made.
func (p *player) answerNext(steps int, clock *pacer) error {
	p.confirm()
	p.report()
	for n := 1; ; n++ {
		o, err := p.step()
		if n == 1 {
			p.savedAt = p.hub.Now()
		}
		switch {
		case err != nil:
			return err
		case n == 1 && !o.sent && !o.more && len(p.timeline.held) > 0:
			p.over = true
			p.confirm()
			p.report()
			p.hub.Step(wire.Step{Last: true})
			return nil
		case o.sent && o.more && n < steps && p.hub.Pending() < answerBytes:
			if n == 1 {
				p.hub.Save()
			}
			p.hub.Step(wire.Step{More: true})
			continue
		}
		if wait := clock.wait(p, o); wait > 0 {
			select {
			case <-time.After(wait):
			case <-p.ctx.Done():
			}
		}
		p.hub.Step(wire.Step{})
		return nil
	}
}

func (p *player) finish() {
	p.confirm()
	p.report()
	p.hub.Flush()
	p.conn.Bye(wire.CodeEnd, "the replay is over")
}

// fail ends a playback that would otherwise have a hole with no label.
func (p *player) fail(err error) {
	if p.ctx.Err() != nil {
		return
	}
	p.Log.Error("replay stopped", "err", err)
	p.failure.Store(&err)
	p.conn.Fail(0, err)
	p.conn.Bye(wire.CodeEnd, "the replay failed: "+err.Error())
}

// playFreely serves a client that takes no steps, as fast as it reads.
func (p *player) playFreely() {
	requests := make(chan wire.Message)
	var reading sync.WaitGroup
	defer reading.Wait()
	reading.Go(func() {
		for request := range p.conn.Requests() {
			select {
			case requests <- request:
			case <-p.ctx.Done():
			}
		}
	})

	var clock pacer
	var due <-chan time.Time // nil while nothing is held
	for {
		select {
		case <-p.ctx.Done():
			return
		case request := <-requests:
			p.hub.Flush()
			p.answer(request)
			if _, isSub := request.(*wire.Sub); isSub {
				due = time.After(gathering)
			}
			if len(p.hub.Held()) == 0 {
				due = nil
			}
		case <-due:
			p.hub.Flush()
			p.report()
			o, err := p.playSome()
			if err != nil {
				p.fail(err)
				return
			}
			if !o.sent && !o.more {
				p.finish()
				return
			}
			due = time.After(clock.wait(p, o))
		}
	}
}

// playSome plays one step if the replay is paced, and otherwise many.
func (p *player) playSome() (o outcome, err error) {
	for range answerSteps {
		o, err = p.step()
		p.confirm()
		if !o.more || p.Speed > 0 {
			break
		}
	}
	return o, err
}

// pacer keeps a playback to its speed.
type pacer struct {
	played market.Time // the last step
	due    time.Time   // when that was to be sent
}

// wait returns how long to keep back the step that has just been played.
func (c *pacer) wait(p *player, o outcome) time.Duration {
	if p.Speed == 0 || !o.sent {
		return 0
	}
	now := time.Now()
	if c.played != 0 {
		pause := min(p.hub.Now().Sub(c.played), p.timeline.longestPause())
		c.due = c.due.Add(time.Duration(float64(pause) / p.Speed))
	}
	if c.played == 0 || now.Sub(c.due) > time.Second { // a slow client is not then rushed
		c.due = now
	}
	c.played = p.hub.Now()
	return c.due.Sub(now)
}

// longestPause is the length of the shortest bar that is held.
func (p plan) longestPause() (pause time.Duration) {
	for _, h := range p.held {
		for _, tf := range h.Timeframes {
			if pause == 0 || tf.Duration() < pause {
				pause = tf.Duration()
			}
		}
	}
	return cmp.Or(pause, longestPause)
}
