package sim

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/tickmux/tickmux/internal/venue/simkit"
)

// controls serves the faults that docs/reference/simulator.md lists.
func (s *Sim) controls() http.Handler {
	controls := map[string]simkit.Control{"heal": simkit.Always(s.heal)}
	for name, simulator := range s.Venues {
		for key, control := range simulator.Controls() {
			controls[name+"/"+key] = control
		}
	}
	var turn sync.Mutex
	mux := http.NewServeMux()
	mux.HandleFunc("/sim/", func(w http.ResponseWriter, r *http.Request) {
		do := controls[strings.TrimPrefix(r.URL.Path, "/sim/")]
		if do == nil || r.Method != http.MethodPost {
			names := strings.Join(slices.Sorted(maps.Keys(controls)), "\n  /sim/")
			http.Error(w, "GET /sim/stats, or POST one of:\n  /sim/play\n  /sim/"+names, http.StatusNotFound)
			return
		}
		turn.Lock()
		err := do(r)
		turn.Unlock()
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	mux.HandleFunc("POST /sim/play", s.servePlay)
	return http.NewCrossOriginProtection().Handler(mux)
}

func (s *Sim) heal() {
	for _, simulator := range s.Venues {
		simulator.Heal()
	}
}

func (s *Sim) servePlay(w http.ResponseWriter, r *http.Request) {
	if err := s.India.Play(r.Context()); err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	fmt.Fprintln(w, "played to the end")
}
