package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/app/daemon"
	"github.com/tickmux/tickmux/internal/app/sim"
	"github.com/tickmux/tickmux/internal/serve/wire"
)

// demoFiles is the simulator's folder inside a demo's data folder, and so also
// the mark that keeps made-up prices and real ones apart.
const demoFiles = "demo"

func isDemoFolder(dir config.Path) bool {
	_, err := os.Stat(filepath.Join(string(dir), demoFiles))
	return err == nil
}

func serveDemo(cmd *cobra.Command) error {
	c, err := demoSettings(cmd)
	if err != nil {
		return err
	}
	files, _ := os.ReadDir(string(c.DataDir)) // making the folder reports one that cannot be used
	if !isDemoFolder(c.DataDir) && slices.ContainsFunc(files, fs.DirEntry.IsDir) {
		return fmt.Errorf("%s may hold a real recording, which a demo never touches: choose an empty folder with --data-dir", c.DataDir)
	}
	// Each run has its own files, or a second demo would spoil the first's token before it is refused.
	parent := filepath.Join(string(c.DataDir), demoFiles)
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return fmt.Errorf("making the data folder: %w", err)
	}
	dir, err := os.MkdirTemp(parent, "")
	if err != nil {
		return err
	}
	err = runDemo(cmd, c, dir)
	return errors.Join(err, os.RemoveAll(dir))
}

// demoSettings moves the demo out of a real gateway's way: always out of its data
// folder, and on a machine that trades, off its socket and port too, where
// strategies and monitors may be waiting.
func demoSettings(cmd *cobra.Command) (config.Config, error) {
	c, err := loadSettings(cmd)
	if err != nil {
		return c, err
	}
	if machineTrades(c) {
		c.Socket = socketBeside(c.Socket, "demo.sock")
		// The variable is the only way to choose a port for one run.
		if c.HTTP.Listen != "" && os.Getenv("TICKMUX_HTTP_LISTEN") == "" {
			c.HTTP.Listen = "127.0.0.1:0"
		}
	}
	c.DataDir = folderBeside(c.DataDir, "-demo")
	applyFlags(cmd, &c)
	return c, nil
}

func runDemo(cmd *cobra.Command, c config.Config, dir string) error {
	venues, err := sim.Start(sim.Options{Dir: dir, Brokers: sim.Brokers()})
	if err != nil {
		return err
	}
	defer venues.Close()
	venues.Apply(&c)
	c.NATS = config.NATS{}
	c.Record = venues.Suggested
	return serve(cmd, c, daemon.Options{OpenDashboard: true}, func(cmd *cobra.Command, g *daemon.Gateway) {
		announceDemo(cmd, g, venues.URL())
	})
}

func announceDemo(cmd *cobra.Command, g *daemon.Gateway, simulator string) {
	out := cmd.OutOrStdout()
	fmt.Fprint(out, "\nServing simulated venues. Every price is made up.\n\n")
	for _, symbol := range g.Record {
		fmt.Fprintln(out, " ", symbol)
	}

	program := "tickmux"
	if strings.Contains(os.Args[0], "go-build") {
		program = "go run ./cmd/tickmux"
	}
	symbol := string(g.Record[0])
	watch := fmt.Sprintf("%s watch %s --history 5 --tf 5s", program, shellWord(symbol))
	if g.Socket == config.Path(wire.DefaultSocket()) {
		fmt.Fprintf(out, "\nIn another terminal, try:\n\n  %s\n\n", watch)
	} else {
		socket := shellWord(string(g.Socket))
		fmt.Fprintf(out, "\nIn another terminal, try:\n\n  %s --socket %s\n\n", watch, socket)
		fmt.Fprintf(out, "A strategy reaches this demo when it is run with:\n\n  TICKMUX_SOCKET=%s\n\n", socket)
	}

	fmt.Fprintf(out, "Cut off a broker, and `%s status` shows another carry on with no gap:\n\n", program)
	fmt.Fprintf(out, "  curl -X POST %s/sim/%s/expire-token\n\n", simulator, g.Prefer[0])
	if g.Dashboard == "" {
		return
	}
	choice := "symbol=" + url.QueryEscape(symbol)
	if g.HTTP.TokenFile != "" && isTerminal(out) {
		fmt.Fprintf(out, "The dashboard is at %s&%s\n\n", g.Link, choice)
	} else {
		fmt.Fprintf(out, "The dashboard is at %s/#%s\n\n", g.Dashboard, choice)
	}
}
