package fyersim_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/internal/venue/fyers/hsm"
)

const morning = 1797998400 // a Wednesday, 09:30

// row is a tick some seconds into the morning.
func row(ticker string, second, total int) string {
	return fmt.Sprintf("%s,%d.05,%[2]d,%d,%[3]d\n", ticker, total, morning+second)
}

func (r *rig) load(rows string) *fyersim.Playback {
	text := "symbol,ltp,vol_traded_today,last_traded_time,exch_feed_time\n" + rows
	return must(r.NewPlayback(func(yield func(*tickfile.Tick, error) bool) {
		file := must(tickfile.NewReader(strings.NewReader(text), "ticks.csv", calendar.Default()))
		for range strings.Count(rows, "\n") {
			if !yield(file.Next()) {
				return
			}
		}
	}))
}

func play(ctx context.Context, p *fyersim.Playback, speed float64) <-chan error {
	done := make(chan error, 1)
	go func() { done <- p.Run(ctx, speed) }()
	return done
}

func totals(c *client) (text string) {
	for _, tick := range c.seen().ticks {
		text += " " + tick.Volume.String()
	}
	return text
}

var withOutage = row("NSE:SBIN-EQ", 0, 10) + row("NSE:SBIN-EQ", 10, 11) + row("NSE:M&M-EQ", 15, 70) + row("NSE:SBIN-EQ", 20, 12) +
	row("NSE:SBIN-EQ", 620, 50) + row("NSE:M&M-EQ", 625, 90) + row("NSE:SBIN-EQ", 630, 51)

func TestPlaybackWaitsOutAnOutageAndForTheClient(t *testing.T) {
	bubble(t, fyersim.Options{}, nil, func(t *testing.T, r *rig) {
		p, start := r.load(withOutage), time.Now()
		c := r.connect(sbinTopic, mmTopic)
		equal(t, "snapshots", totals(c), " 10 70")
		done := play(t.Context(), p, 10)
		<-c.done
		equal(t, "before the outage", totals(c), " 10 70 11 12")
		equal(t, "its start", time.Since(start), 2*time.Second)

		time.Sleep(59 * time.Second)
		if _, err := r.dial(nil); err == nil {
			t.Error("connected during the outage")
		}
		r.expect(quoteSBIN, 503, "")
		time.Sleep(30 * time.Second)
		c, start = r.connect(sbinTopic, mmTopic), time.Now()
		equal(t, "error", <-done, nil)
		equal(t, "after the outage", totals(c), " 50 90 51")
		equal(t, "the rest took", time.Since(start), 500*time.Millisecond)
		equal(t, "traded", r.Traded(sbin), 41)
	})
}

func TestPlaybackGoesOnWithoutAClientThatNeverReturns(t *testing.T) {
	bubble(t, fyersim.Options{}, nil, func(t *testing.T, r *rig) {
		p, start := r.load(withOutage), time.Now()
		r.connect(sbinTopic).seen()
		equal(t, "error", p.Run(t.Context(), 0), nil)
		equal(t, "time", time.Since(start), 2*time.Minute)
		equal(t, "total", r.Quote(sbin).Volume.String(), "51")
	})
}

func TestPlaybackEndsWithItsContext(t *testing.T) {
	bubble(t, fyersim.Options{}, nil, func(t *testing.T, r *rig) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute) // in the outage
		defer cancel()
		start := time.Now()
		if err := r.load(withOutage).Run(ctx, 1); err == nil || time.Since(start) != time.Minute {
			t.Errorf("ended after %v with %v", time.Since(start), err)
		}
	})
}

func TestPlaybackLosesNothingToASlowReader(t *testing.T) {
	const count = 30_000 // more than the venue and the network buffer between them
	var rows strings.Builder
	for i := range count {
		rows.WriteString(row("NSE:SBIN-EQ", i/100, i+1))
	}
	bubble(t, fyersim.Options{}, nil, func(t *testing.T, r *rig) {
		p, ws := r.load(rows.String()), must(r.dial(nil))
		for _, m := range [][]byte{hsm.Auth(feedKey(r.Token()), "test"), hsm.Subscribe([]string{sbinTopic})[0]} {
			_ = ws.Write(t.Context(), websocket.MessageBinary, m)
		}
		synctest.Wait()
		done := play(t.Context(), p, 0)
		time.Sleep(time.Minute)
		if played := r.Stats().Ticks; played == count-1 {
			t.Error("the playback did not wait for its reader")
		}
		c := r.speak(ws, nil)
		equal(t, "error", <-done, nil)
		r.Drop()
		equal(t, "ticks", len(c.seen().ticks), count)
	})
}
