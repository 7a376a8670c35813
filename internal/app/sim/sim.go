// Package sim runs the simulated venues on one listener, for `tickmux sim` and
// the demo. A gateway reaches them only through its settings, so it runs the
// same code as it does against the real ones.
package sim

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/tickmux/tickmux/gemini/geminitest"
	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/store/atomicfile"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/market"
)

const (
	defaultInterval = 250 * time.Millisecond
	headerTimeout   = 10 * time.Second
)

// Options configure a Sim. Only Dir is required.
type Options struct {
	Dir    string // an existing folder for the token, secret and calendar files
	Listen string // a free loopback port if ""

	Stocks   int           // plain FYERS stocks to add for load, NSE.SIM0001-EQ and on
	Interval time.Duration // between two ticks of a symbol; 250 ms if 0

	// Ticks names a tick file for FYERS to play, in place of its synthetic
	// market, once it is triggered. Speed is as for fyersim.Playback.Run.
	Ticks string
	Speed float64
}

// Sim is the running venues.
type Sim struct {
	Fyers  *fyersim.Venue
	Gemini *geminitest.Exchange

	// Suggested is a few symbols that are worth watching.
	Suggested []market.Symbol

	// Notes says what was left out of the tick file.
	Notes []string

	opts    Options
	addr    string
	server  *http.Server
	stop    context.CancelFunc
	running sync.WaitGroup

	trigger func()        // starts the playback, if there is one
	played  chan struct{} // closed when that has ended
	playErr error         // and why
	notes   []string      // of the latest reading of the file
}

// Start runs the venues until Close.
func Start(opts Options) (*Sim, error) {
	opts.Interval = cmp.Or(opts.Interval, defaultInterval)
	// Trade ids must go on rising for a gateway that recorded an earlier run.
	s := &Sim{opts: opts, Gemini: geminitest.New(geminitest.Options{FirstID: time.Now().UnixMilli()})}
	load := s.synthetic
	if opts.Ticks != "" {
		load = s.playback
	}
	runFyers, err := load()
	if err != nil {
		return nil, err
	}
	if err := s.writeFiles(); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", cmp.Or(opts.Listen, "127.0.0.1:0"))
	if err != nil {
		return nil, fmt.Errorf("starting the simulator: %w", err)
	}
	addr := *listener.Addr().(*net.TCPAddr)
	if addr.IP.IsUnspecified() {
		addr.IP = net.IPv4(127, 0, 0, 1)
	}
	s.addr = addr.String()

	mux := http.NewServeMux()
	mux.Handle("/", s.Fyers)
	for _, pattern := range []string{"/{$}", "/v1/", "/v2/"} {
		mux.Handle(pattern, s.Gemini)
	}
	mux.Handle("/sim/", s.controls())
	s.server = &http.Server{Handler: mux, ReadHeaderTimeout: headerTimeout}

	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	s.running.Go(func() { _ = s.server.Serve(listener) }) // ends with Close
	s.running.Go(func() { s.Gemini.Run(ctx, opts.Interval) })
	s.running.Go(func() { runFyers(ctx) })
	return s, nil
}

func (s *Sim) synthetic() (run func(context.Context), err error) {
	s.Fyers = fyersim.New(fyersim.Options{})
	s.Fyers.List(fyersim.Sample(time.Now())...)
	s.Fyers.List(fyersim.Stocks(s.opts.Stocks)...)
	s.Suggested = []market.Symbol{"NSE.SBIN-EQ", "NSE.NIFTY50-INDEX", "GEMINI.BTCUSD"}
	m := s.Fyers.NewMarket()
	return func(ctx context.Context) { m.Run(ctx, s.opts.Interval) }, nil
}

// Close stops the venues and waits for them. It leaves the files in Options.Dir.
func (s *Sim) Close() {
	s.stop()
	_ = s.server.Close() // nothing is lost if the listener fails to close
	s.Fyers.Close()
	s.Gemini.Close()
	s.running.Wait()
}

// URL returns the scheme and host of everything that is served.
func (s *Sim) URL() string { return "http://" + s.addr }

// Apply replaces every setting of both venues with those of the simulator.
func (s *Sim) Apply(c *config.Config) {
	c.Simulated = true
	c.Gemini = config.Gemini{WSURL: "ws://" + s.addr + "/", RESTURL: s.URL()}
	c.Fyers = config.Fyers{
		AppID: fyersim.AppID, Plan: "prime", TokenFile: s.file(tokenFile), SecretFile: s.file(secretFile),
		RedirectURI: "http://127.0.0.1:7421/", CalendarFile: s.file(calendarFile),
		FeedURL: "ws://" + s.addr + fyersim.FeedPath, APIURL: s.URL(), PublicURL: s.URL(),
	}
	if s.opts.Ticks != "" {
		c.Fyers.CalendarFile = "" // recorded ticks keep their real hours
	}
}

// Settings returns a settings file that has what Apply sets, a data folder and a
// socket inside Options.Dir, and a port that is free. So made-up prices reach
// neither a real recording nor a strategy that waits for a real gateway.
func (s *Sim) Settings() ([]byte, error) {
	listen, err := freeAddress()
	if err != nil {
		return nil, fmt.Errorf("choosing the gateway's port: %w", err)
	}
	var c config.Config
	s.Apply(&c)
	fyers := map[string]any{
		"app_id": c.Fyers.AppID, "plan": c.Fyers.Plan, "token_file": c.Fyers.TokenFile,
		"secret_file": c.Fyers.SecretFile, "redirect_uri": c.Fyers.RedirectURI,
		"feed_url": c.Fyers.FeedURL, "api_url": c.Fyers.APIURL, "public_url": c.Fyers.PublicURL,
	}
	if c.Fyers.CalendarFile != "" {
		fyers["calendar_file"] = c.Fyers.CalendarFile
	}
	return toml.Marshal(map[string]any{
		"simulated": c.Simulated, "data_dir": s.file("data"), "socket": s.Socket(),
		"http": map[string]any{"listen": listen}, "fyers": fyers, "gemini": c.Gemini,
	})
}

// Socket returns the gateway's socket in Settings.
func (s *Sim) Socket() config.Path { return s.file("sim.sock") }

func freeAddress() (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return l.Addr().String(), l.Close()
}

const (
	tokenFile    = "sim.token"
	secretFile   = "sim.secret"
	calendarFile = "sim-calendar.toml"
)

func (s *Sim) file(name string) config.Path { return config.Path(filepath.Join(s.opts.Dir, name)) }

func (s *Sim) writeFiles() error {
	return cmp.Or(
		s.write(tokenFile, s.Fyers.Token()),
		s.write(secretFile, fyersim.Secret),
		s.write(calendarFile, "always_open = true"),
	)
}

// write replaces a file in one step, since a gateway may be reading it.
func (s *Sim) write(name, line string) error {
	return atomicfile.Write(string(s.file(name)), strings.NewReader(line+"\n"))
}
