package dhan

import (
	"cmp"
	"net/http"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/dhan/dhansim"
	"github.com/tickmux/tickmux/internal/venue/simkit"
)

const (
	simPath      = "/" + name
	simTokenFile = "dhan.token"
	simPINFile   = "dhan.pin"
	simTOTPFile  = "dhan.totp"
)

// Simulator is dhansim as a simkit.Simulator.
type Simulator struct {
	*dhansim.Venue
	opts simkit.Options
}

func simulate(opts simkit.Options) (simkit.Simulator, error) {
	s := &Simulator{Venue: dhansim.New(opts.Exchange), opts: opts}
	return s, cmp.Or(opts.Write(simTokenFile, s.Token()), opts.Write(simPINFile, dhansim.PIN), opts.Write(simTOTPFile, dhansim.TOTPKey))
}

// Mount implements simkit.Simulator.
func (s *Simulator) Mount(mux *http.ServeMux) { s.MountAt(mux, name, s.Venue) }

// Controls implements simkit.Simulator.
func (s *Simulator) Controls() map[string]simkit.Control {
	return s.opts.BrokerControls(s, simTokenFile)
}

// Settings implements simkit.Simulator.
func (s *Simulator) Settings(on bool) config.Table {
	base := "http://" + s.opts.Addr + simPath
	settings := &Settings{
		PINFile: s.opts.File(simPINFile), TOTPFile: s.opts.File(simTOTPFile), PublicURL: base,
		Broker: venue.Broker{TokenFile: s.opts.File(simTokenFile), FeedURL: "ws://" + s.opts.Addr + simPath + dhansim.FeedPath, APIURL: base},
	}
	if on {
		settings.ClientID = dhansim.ClientID
	}
	return settings
}
