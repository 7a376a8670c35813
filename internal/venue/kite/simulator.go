package kite

import (
	"cmp"
	"net/http"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/kite/kitesim"
	"github.com/tickmux/tickmux/internal/venue/simkit"
)

const (
	simPath       = "/" + name
	simTokenFile  = "kite.token"
	simSecretFile = "kite.secret"
)

// Simulator is kitesim as a simkit.Simulator.
type Simulator struct {
	*kitesim.Venue
	opts simkit.Options
}

func simulate(opts simkit.Options) (simkit.Simulator, error) {
	s := &Simulator{Venue: kitesim.New(opts.Exchange), opts: opts}
	return s, cmp.Or(opts.Write(simTokenFile, s.Token()), opts.Write(simSecretFile, kitesim.Secret))
}

// Mount implements simkit.Simulator.
func (s *Simulator) Mount(mux *http.ServeMux) { s.MountAt(mux, name, s.Venue) }

// Controls implements simkit.Simulator.
func (s *Simulator) Controls() map[string]simkit.Control {
	return s.opts.BrokerControls(s, simTokenFile)
}

// Settings implements simkit.Simulator.
func (s *Simulator) Settings(on bool) config.Table {
	settings := &Settings{
		SecretFile: s.opts.File(simSecretFile), RedirectURI: kitesim.RedirectURI,
		Broker: venue.Broker{
			TokenFile: s.opts.File(simTokenFile),
			FeedURL:   "ws://" + s.opts.Addr + simPath + kitesim.FeedPath, APIURL: "http://" + s.opts.Addr + simPath,
		},
	}
	if on {
		settings.APIKey = kitesim.APIKey
	}
	return settings
}
