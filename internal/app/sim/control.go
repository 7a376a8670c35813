package sim

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/tickmux/tickmux/gemini/geminitest"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/market"
)

// A control changes the venues for a request. docs/simulator.md lists them.
type control func(*http.Request) error

// panel holds the lasting faults that were switched on over HTTP.
type panel struct {
	mu     sync.Mutex
	fyers  fyersim.Faults
	gemini geminitest.Faults
}

func (s *Sim) controls() http.Handler {
	var p panel
	controls := s.faultControls(&p)
	mux := http.NewServeMux()
	mux.HandleFunc("/sim/", func(w http.ResponseWriter, r *http.Request) {
		do := controls[strings.TrimPrefix(r.URL.Path, "/sim/")]
		if do == nil || r.Method != http.MethodPost {
			names := strings.Join(slices.Sorted(maps.Keys(controls)), "\n  /sim/")
			http.Error(w, "GET /sim/stats, or POST one of:\n  /sim/play\n  /sim/"+names, http.StatusNotFound)
			return
		}
		p.mu.Lock()
		err := do(r)
		s.Fyers.SetFaults(p.fyers)
		s.Gemini.SetFaults(p.gemini)
		p.mu.Unlock()
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	mux.HandleFunc("POST /sim/play", s.servePlay)
	mux.HandleFunc("GET /sim/stats", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(s.Fyers.Stats()) // fails only if the caller has left
	})
	return http.NewCrossOriginProtection().Handler(mux)
}

func (s *Sim) faultControls(p *panel) map[string]control {
	always := func(do func()) control {
		return func(*http.Request) error {
			do()
			return nil
		}
	}
	switchOn := func(fault *bool) control { return always(func() { *fault = true }) }
	eachGemini := func(do func(*geminitest.Conn)) control {
		return always(func() {
			for _, c := range s.Gemini.Conns() {
				do(c)
			}
		})
	}
	addSymbol := func(list *[]market.Symbol) control {
		return func(r *http.Request) error {
			symbol, err := market.ParseSymbol(r.URL.Query().Get("symbol"))
			if err != nil || !slices.Contains(s.Fyers.Symbols(), symbol) {
				return fmt.Errorf("add ?symbol= and a symbol that is listed, such as %s (write & as %%26)", s.Suggested[0])
			}
			if !slices.Contains(*list, symbol) {
				*list = append(*list, symbol)
			}
			return nil
		}
	}
	return map[string]control{
		"heal": always(func() {
			p.fyers = fyersim.Faults{}
			p.gemini = geminitest.Faults{}
		}),

		"fyers/drop":         always(s.Fyers.Drop),
		"fyers/stall":        always(s.Fyers.Stall),
		"fyers/hang":         always(s.Fyers.Hang),
		"fyers/expire-token": always(s.Fyers.ExpireToken),
		"fyers/new-token":    func(*http.Request) error { return s.write(tokenFile, s.Fyers.NewToken()) },
		"fyers/refuse":       switchOn(&p.fyers.Refuse),
		"fyers/mute":         switchOn(&p.fyers.Mute),
		"fyers/shuffle":      switchOn(&p.fyers.Shuffle),
		"fyers/rest-down":    switchOn(&p.fyers.RESTDown),
		"fyers/firewall":     switchOn(&p.fyers.Firewall),
		"fyers/masters-down": switchOn(&p.fyers.MastersDown),
		"fyers/throttle":     switchOn(&p.fyers.Throttle),
		"fyers/bad-entry":    addSymbol(&p.fyers.BadEntries),
		"fyers/bad-call":     addSymbol(&p.fyers.BadCalls),

		"gemini/drop":      eachGemini((*geminitest.Conn).Drop),
		"gemini/hang":      eachGemini((*geminitest.Conn).Stall),
		"gemini/refuse":    always(func() { p.gemini.ConnectStatus = http.StatusServiceUnavailable }),
		"gemini/rest-down": always(func() { p.gemini.RESTStatus = http.StatusServiceUnavailable }),
	}
}
