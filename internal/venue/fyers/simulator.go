package fyers

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

const (
	simTokenFile    = "sim.token"
	simSecretFile   = "sim.secret"
	simCalendarFile = "sim-calendar.toml"
)

// Simulator is fyersim as a simkit.Maker. It makes the market that the other
// brokers relay, as FYERS's masters name the real one.
type Simulator struct {
	*fyersim.Venue
	opts   simkit.Options
	market *fyersim.Market // nil with a tick file

	playback *fyersim.Playback
	notes    []string
	trigger  func()
	started  chan struct{} // closed by trigger
	played   chan struct{} // closed when the playback has ended
	playErr  error         // and why
}

func simulate(opts simkit.Options) (simkit.Simulator, error) {
	s := &Simulator{opts: opts, started: make(chan struct{}), played: make(chan struct{})}
	s.trigger = sync.OnceFunc(func() { close(s.started) })
	if err := s.list(); err != nil {
		return nil, err
	}
	return s, cmp.Or(
		opts.Write(simTokenFile, s.Token()),
		opts.Write(simSecretFile, fyersim.Secret),
		opts.Write(simCalendarFile, "always_open = true"),
	)
}

func (s *Simulator) list() (err error) {
	if s.opts.Ticks != "" {
		s.Venue = fyersim.New(fyersim.Options{Hours: fyersim.CashHours})
		s.playback, err = s.NewPlayback(s.readTicks)
		return err
	}
	s.Venue = fyersim.New(fyersim.Options{})
	s.List(fyersim.WithChains(time.Now())...)
	s.List(fyersim.Stocks(s.opts.Stocks)...)
	s.market = s.NewMarket()
	return nil
}

// readTicks yields the rows of the tick file, and then any error.
func (s *Simulator) readTicks(yield func(*tickfile.Tick, error) bool) {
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

// Run implements simkit.Simulator.
func (s *Simulator) Run(ctx context.Context) {
	defer s.Close()
	if s.market != nil {
		s.market.Run(ctx, s.opts.Interval)
	} else {
		s.play(ctx)
	}
	<-ctx.Done()
}

func (s *Simulator) play(ctx context.Context) {
	defer close(s.played)
	select {
	case <-s.started:
		s.playErr = s.playback.Run(ctx, s.opts.Speed)
	case <-ctx.Done():
		s.playErr = ctx.Err()
	}
}

// Play implements simkit.Maker.
func (s *Simulator) Play(ctx context.Context) error {
	if s.playback == nil {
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

// Notes implements simkit.Maker.
func (s *Simulator) Notes() []string { return s.notes }

// Exchange implements simkit.Maker.
func (s *Simulator) Exchange() simkit.Exchange { return s.Venue }

// CalendarFile implements simkit.Maker. Recorded ticks keep their real hours.
func (s *Simulator) CalendarFile() config.Path {
	if s.playback != nil {
		return ""
	}
	return s.opts.File(simCalendarFile)
}

// Suggested implements simkit.Simulator.
func (s *Simulator) Suggested() []market.Symbol {
	if s.playback != nil {
		return s.Symbols()[:1]
	}
	return []market.Symbol{"NSE.SBIN-EQ", "NSE.NIFTY50-INDEX"}
}

// Mount implements simkit.Simulator.
func (s *Simulator) Mount(mux *http.ServeMux) {
	mux.Handle("/", s.Venue)
	mux.HandleFunc("GET /sim/stats", func(w http.ResponseWriter, _ *http.Request) {
		simkit.WriteJSON(w, http.StatusOK, s.Stats())
	})
}

// Settings implements simkit.Simulator.
func (s *Simulator) Settings(on bool) config.Table {
	base := "http://" + s.opts.Addr
	settings := &Settings{
		Plan: "prime", SecretFile: s.opts.File(simSecretFile), RedirectURI: "http://127.0.0.1:7421/", PublicURL: base,
		Broker: venue.Broker{
			TokenFile: s.opts.File(simTokenFile), CalendarFile: s.CalendarFile(),
			FeedURL: "ws://" + s.opts.Addr + fyersim.FeedPath, APIURL: base,
		},
	}
	if on {
		settings.AppID = fyersim.AppID
	}
	return settings
}

// Heal implements simkit.Simulator.
func (s *Simulator) Heal() { s.SetFaults(simkit.Faults{}) }

// Controls implements simkit.Simulator.
func (s *Simulator) Controls() map[string]simkit.Control {
	return s.opts.BrokerControls(s, simTokenFile)
}
