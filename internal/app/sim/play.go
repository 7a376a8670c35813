package sim

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
)

// playback loads Options.Ticks, to be played once Play is called.
func (s *Sim) playback() (run func(context.Context), err error) {
	s.Fyers = fyersim.New(fyersim.Options{Hours: fyersim.CashHours})
	p, err := s.Fyers.NewPlayback(s.readTicks)
	if err != nil {
		return nil, err
	}
	s.Notes = s.notes
	s.Suggested = s.Fyers.Symbols()[:1]
	triggered := make(chan struct{})
	s.trigger = sync.OnceFunc(func() { close(triggered) })
	s.played = make(chan struct{})
	return func(ctx context.Context) {
		defer close(s.played)
		select {
		case <-triggered:
			s.playErr = p.Run(ctx, s.opts.Speed)
		case <-ctx.Done():
			s.playErr = ctx.Err()
		}
	}, nil
}

// readTicks yields the rows of Options.Ticks, and then any error.
func (s *Sim) readTicks(yield func(*tickfile.Tick, error) bool) {
	file, err := os.Open(s.opts.Ticks)
	if err != nil {
		yield(nil, err)
		return
	}
	defer file.Close()
	r, err := tickfile.NewReader(file, s.opts.Ticks, calendar.Default())
	if err != nil {
		yield(nil, err)
		return
	}
	for {
		tick, err := r.Next()
		if errors.Is(err, io.EOF) {
			s.notes = r.Notes()
			return
		}
		if !yield(tick, err) || err != nil {
			return
		}
	}
}

// Play starts playing Options.Ticks, unless it has started already, and waits
// until the gateway has read the last tick. Ending ctx ends only the wait.
func (s *Sim) Play(ctx context.Context) error {
	if s.trigger == nil {
		return errors.New("there is nothing to play: start the simulator with --ticks FILE")
	}
	s.trigger()
	select {
	case <-s.played:
		return s.playErr
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Sim) servePlay(w http.ResponseWriter, r *http.Request) {
	if err := s.Play(r.Context()); err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	fmt.Fprintln(w, "played to the end")
}
