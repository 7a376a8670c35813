package hub_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
)

func TestARangeWaitsForItsReaderAndCanBeCancelled(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{QueueFrames: 100}, func(r *rig) {
		const stored = 40_000
		r.Bars(a, 1, stored)
		p := r.dial().Hello("p")
		count := func() (bars int) {
			for frame := p.Next(); !strings.HasPrefix(frame, `{"t":"history"`); frame = p.Next() {
				if !strings.HasPrefix(frame, `{"t":"bar"`) {
					t.Fatalf("after %d bars came %q", bars, frame)
				}
				bars++
			}
			return bars
		}
		const request = `{"t":"history","id":%d,"symbols":[%q],"tf":"1s","from":1,"to":%d}`
		p.Send(request, 1, a, stored*1000)
		time.Sleep(5 * time.Second)
		if bars := count(); bars != stored {
			t.Errorf("a reader that paused got %d bars", bars)
		}
		p.Send(request, 2, a, stored*1000)
		time.Sleep(time.Second)
		p.Send(`{"t":"cancel","id":2}`)
		time.Sleep(time.Second)
		if bars := count(); bars > stored/2 {
			t.Errorf("%d bars came in spite of a cancel", bars)
		}
	})
}
