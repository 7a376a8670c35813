// Package config reads the settings: defaults, then the file, then the
// environment. docs/reference/settings.md lists them.
package config

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// Config is every setting.
type Config struct {
	Socket  Path            `toml:"socket"`
	DataDir Path            `toml:"data_dir"`
	Record  []market.Symbol `toml:"record"`

	// Prefer names the venues that feed symbols first. Load adds the others that
	// the file has, in its order.
	Prefer []string `toml:"prefer"`

	// Simulated says that the venues' URLs lead to a simulator.
	Simulated bool `toml:"simulated"`

	HTTP   HTTP   `toml:"http"`
	Limits Limits `toml:"limits"`
	Store  Store  `toml:"store"`
	NATS   NATS   `toml:"nats"`
	Bars   Bars   `toml:"bars"`
	Alerts Alerts `toml:"alerts"`

	// Venues has each driver's table, under its name.
	Venues map[string]Table `toml:"-"`
}

// Table is a pointer to a struct of a venue's own settings.
type Table interface {
	Check(*Checker)
}

// HTTP is the listener of the dashboard, metrics and WebSocket.
type HTTP struct {
	Listen    string `toml:"listen"` // "" turns it off
	TokenFile Path   `toml:"token_file"`
	TLSCert   Path   `toml:"tls_cert"`
	TLSKey    Path   `toml:"tls_key"`
}

// Limits bound what clients can cost.
type Limits struct {
	MaxClients    int      `toml:"max_clients"`
	QueueFrames   int      `toml:"queue_frames"`
	InboxBars     int      `toml:"inbox_bars"`
	QuoteInterval Duration `toml:"quote_interval"`
	Linger        Duration `toml:"linger"`
}

// Store is the recording.
type Store struct {
	Quotes    bool     `toml:"quotes"`
	Retention Duration `toml:"retention"` // 0 keeps everything
}

// NATS joins gateways on several machines. It is on when URL is set.
type NATS struct {
	URL             string `toml:"url"`
	Role            string `toml:"role"` // "source" or "edge"
	CredentialsFile Path   `toml:"credentials_file"`
}

// Bars says how ticks are placed in time.
type Bars struct {
	Clock string   `toml:"clock"` // "venue" or "local"
	Grace Duration `toml:"grace"`
}

// Alerts is where the gateway posts when it needs a person. The address is a secret.
type Alerts struct {
	URL     string `toml:"url"`
	URLFile Path   `toml:"url_file"`
}

// Path is a file's name. In the settings file a relative one starts from the
// file's own folder, and ~ is the home folder everywhere.
type Path string

// Duration is written with a unit: "250ms", "60s", "90d".
type Duration struct{ time.Duration }

// UnmarshalText reads what time.ParseDuration does, and days.
func (d *Duration) UnmarshalText(text []byte) error {
	spelt := strings.ToLower(strings.ReplaceAll(string(text), " ", ""))
	scale := time.Duration(1)
	if days, ok := strings.CutSuffix(spelt, "d"); ok {
		spelt = days + "h"
		scale = 24
	}
	parsed, err := time.ParseDuration(spelt)
	if err != nil || parsed < 0 || parsed > math.MaxInt64/scale {
		return fmt.Errorf(`%q is not a duration: write it in quotes with a unit, such as "500ms", "60s" or "90d"`, text)
	}
	d.Duration = parsed * scale
	return nil
}

// Default returns the settings that hold when nothing is set, with no venues.
func Default() Config {
	return Config{
		Socket:  Path(wire.DefaultSocket()),
		DataDir: Path(filepath.Join(userDataDir(), "tickmux")),
		HTTP:    HTTP{Listen: "127.0.0.1:7420"},
		Limits: Limits{
			MaxClients: 64, QueueFrames: 20_000, InboxBars: 200_000,
			QuoteInterval: Duration{time.Second}, Linger: Duration{24 * time.Hour},
		},
		Bars:   Bars{Clock: "venue", Grace: Duration{2 * time.Second}},
		Venues: map[string]Table{},
	}
}

// GeneratedTokenFile returns where the HTTP listener's token is kept when
// http.token_file is not set.
func (c *Config) GeneratedTokenFile() string { return filepath.Join(string(c.DataDir), "http.token") }

func userDataDir() string {
	if dir := os.Getenv("XDG_DATA_HOME"); dir != "" {
		return dir
	}
	if runtime.GOOS == "darwin" {
		return filepath.Join(home(), "Library", "Application Support")
	}
	return filepath.Join(home(), ".local", "share")
}

// home returns "" for a user who has none, which leaves paths relative.
func home() string {
	dir, _ := os.UserHomeDir()
	return dir
}
