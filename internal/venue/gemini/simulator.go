package gemini

import (
	"context"
	"net/http"
	"time"

	"github.com/tickmux/tickmux/gemini/geminitest"
	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

// Simulator is geminitest as a simkit.Simulator.
type Simulator struct {
	*geminitest.Exchange
	opts   simkit.Options
	faults geminitest.Faults
}

func simulate(opts simkit.Options) (simkit.Simulator, error) {
	// Trade ids must go on rising for a gateway that recorded an earlier run.
	return &Simulator{Exchange: geminitest.New(geminitest.Options{FirstID: time.Now().UnixMilli()}), opts: opts}, nil
}

// Run implements simkit.Simulator.
func (s *Simulator) Run(ctx context.Context) {
	s.Exchange.Run(ctx, s.opts.Interval)
	s.Close()
}

// Mount implements simkit.Simulator.
func (s *Simulator) Mount(mux *http.ServeMux) {
	for _, pattern := range []string{"/{$}", "/v1/", "/v2/"} {
		mux.Handle(pattern, s.Exchange)
	}
}

// Settings implements simkit.Simulator.
func (s *Simulator) Settings(bool) config.Table {
	return &Settings{WSURL: "ws://" + s.opts.Addr + "/", RESTURL: "http://" + s.opts.Addr}
}

// Suggested implements simkit.Simulator.
func (s *Simulator) Suggested() []market.Symbol { return []market.Symbol{"GEMINI.BTCUSD"} }

// Heal implements simkit.Simulator.
func (s *Simulator) Heal() {
	s.faults = geminitest.Faults{}
	s.SetFaults(s.faults)
}

// Controls implements simkit.Simulator.
func (s *Simulator) Controls() map[string]simkit.Control {
	eachConn := func(do func(*geminitest.Conn)) simkit.Control {
		return simkit.Always(func() {
			for _, c := range s.Conns() {
				do(c)
			}
		})
	}
	unavailable := func(status *int) simkit.Control {
		return simkit.Always(func() {
			*status = http.StatusServiceUnavailable
			s.SetFaults(s.faults)
		})
	}
	return map[string]simkit.Control{
		"drop":      eachConn((*geminitest.Conn).Drop),
		"hang":      eachConn((*geminitest.Conn).Stall),
		"refuse":    unavailable(&s.faults.ConnectStatus),
		"rest-down": unavailable(&s.faults.RESTStatus),
	}
}
