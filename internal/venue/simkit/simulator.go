// Package simkit is what the venues' simulators share. None of it knows a wire
// format, so a simulator still checks its decoder independently.
package simkit

import (
	"context"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/store/atomicfile"
	"github.com/tickmux/tickmux/market"
)

// Options are given to every simulator.
type Options struct {
	Addr string // host:port of the one listener
	Dir  string // an existing folder for token and secret files

	Interval time.Duration // between two ticks of a symbol

	// Exchange is the Indian market to relay. It is nil for the simulator that
	// makes it, which the three fields after it are for.
	Exchange Exchange
	Stocks   int     // plain stocks to add for load, NSE.SIM0001-EQ and on
	Ticks    string  // a tick file to play in place of the synthetic market
	Speed    float64 // as a multiple of the file's pace; 0 is as fast as it is read
}

// File returns the path of a file in Dir.
func (o Options) File(name string) config.Path { return config.Path(filepath.Join(o.Dir, name)) }

// Write replaces a one-line file in Dir in one step, since a gateway may be reading it.
func (o Options) Write(name, line string) error {
	return atomicfile.Write(string(o.File(name)), strings.NewReader(line+"\n"))
}

// Simulator is a venue's stand-in, for `tickmux sim` and the demo.
type Simulator interface {
	// Mount adds its routes, which no other simulator may use.
	Mount(*http.ServeMux)

	// Settings returns the table that leads a gateway to it. With on false, its
	// URLs still lead here, but a venue that needs an account has none.
	Settings(on bool) config.Table

	// Controls returns its faults, each of which is POST /sim/DRIVER/KEY.
	Controls() map[string]Control

	// Heal ends the lasting faults.
	Heal()

	// Suggested returns a few symbols that are worth watching, if it makes a market.
	Suggested() []market.Symbol

	// Run runs it until ctx ends, and then ends its connections.
	Run(ctx context.Context)
}

// Control causes a fault. No two run at once.
type Control func(*http.Request) error

// Always is a Control that cannot fail.
func Always(do func()) Control {
	return func(*http.Request) error {
		do()
		return nil
	}
}

// Maker is the Simulator that makes the Indian market.
type Maker interface {
	Simulator
	Exchange() Exchange

	// CalendarFile returns one that has the market's hours, or "" for the real ones.
	CalendarFile() config.Path

	// Play starts playing Options.Ticks, unless it has started already, and waits
	// until the gateway has read the last tick. Ending ctx ends only the wait.
	Play(ctx context.Context) error

	// Notes says what was left out of Options.Ticks.
	Notes() []string
}
