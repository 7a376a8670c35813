// Package venue says what a driver is: all that the rest of tickmux knows of one
// broker or exchange. Each lives in a folder here, and package drivers lists them.
package venue

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india"
	"github.com/tickmux/tickmux/internal/venue/login"
	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

// Driver is one venue.
type Driver struct {
	// Name is its table in the settings, its row in status, its folder in the
	// data folder and the first word of its providers.
	Name   string
	Market Market

	// Defaults returns new settings, as they are when nothing is set.
	Defaults func() Settings

	// Simulate makes its simulator. It may be nil.
	Simulate func(simkit.Options) (simkit.Simulator, error)
}

// Market is exchanges whose venues stand in for each other.
type Market struct {
	Name      string
	Exchanges []string
	Sample    market.Symbol // one that all its venues list, to try them with
}

// India is the market of every Indian broker.
var India = Market{Name: "india", Exchanges: india.Exchanges(), Sample: "NSE.SBIN-EQ"}

// Settings are a pointer to a venue's table in the settings file.
type Settings interface {
	config.Table

	// On reports whether the user has set the venue up.
	On() bool

	// Open returns the venue. It does not touch the network.
	Open(Env) (feed.Venue, error)
}

// Login is the Settings of a venue that needs one.
type Login interface {
	Settings

	// LogIn writes a token file, and says what it did on the terminal.
	LogIn(ctx context.Context, env Env, terminal login.Terminal) error
}

// Env is what a venue takes from its surroundings. Every field is set.
type Env struct {
	DataDir string
	Client  *http.Client     // which names tickmux in every request
	Now     func() time.Time // the wall clock
	Log     *slog.Logger
	India   *india.Market // the catalogue and calendar that all its brokers share
}
