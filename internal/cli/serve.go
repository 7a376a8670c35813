package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tickmux/tickmux/internal/config"
	"github.com/tickmux/tickmux/internal/daemon"
	"github.com/tickmux/tickmux/internal/sim"
	"github.com/tickmux/tickmux/internal/version"
	"github.com/tickmux/tickmux/internal/wire"
)

// demoFiles is the simulator's folder inside a demo's data folder, and so also
// the mark that keeps made-up prices and real ones apart.
const demoFiles = "demo"

func init() { commands = append(commands, serveCommand) }

func serveCommand() *cobra.Command {
	var demo bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the gateway",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := settings(cmd)
			switch {
			case err != nil:
				return err
			case demo:
				return serveDemo(cmd, c)
			case isDemoFolder(c.DataDir):
				return fmt.Errorf("%s holds a demo's made-up prices: choose another folder with --data-dir", c.DataDir)
			}
			return serve(cmd, c, func(*daemon.Gateway) {})
		},
	}
	cmd.Flags().BoolVar(&demo, "demo", false, "serve simulated venues, open at any hour, with a data folder of their own")
	addSocketFlag(cmd)
	addDataDirFlag(cmd)
	return cmd
}

func serve(cmd *cobra.Command, c config.Config, announce func(*daemon.Gateway)) error {
	log := logger(cmd)
	slog.SetDefault(log)
	daemon.TuneGC()
	outliveLogReader()
	g, err := daemon.Start(c, daemon.Options{Log: log})
	if err != nil {
		return err
	}
	log.Info("serving", "version", version.Number, "socket", c.Socket, "data_dir", c.DataDir, "dashboard", g.Dashboard)
	announce(g)
	<-cmd.Context().Done()
	log.Info("stopping")
	return g.Stop()
}

func isDemoFolder(dir config.Path) bool {
	_, err := os.Stat(filepath.Join(string(dir), demoFiles))
	return err == nil
}

func serveDemo(cmd *cobra.Command, c config.Config) error {
	if !cmd.Flag("data-dir").Changed {
		c.DataDir = config.Path(filepath.Clean(string(c.DataDir)) + "-demo")
	}
	if files, _ := os.ReadDir(string(c.DataDir)); !isDemoFolder(c.DataDir) && slices.ContainsFunc(files, fs.DirEntry.IsDir) {
		return fmt.Errorf("%s may hold a real recording, which a demo never touches: choose an empty folder with --data-dir", c.DataDir)
	}
	// Each run has its own files, or a second demo would spoil the first's token before it is refused.
	shelf := filepath.Join(string(c.DataDir), demoFiles)
	if err := os.MkdirAll(shelf, 0o700); err != nil {
		return fmt.Errorf("making the data folder: %w", err)
	}
	dir, err := os.MkdirTemp(shelf, "")
	if err != nil {
		return err
	}
	venues, err := sim.Start(sim.Options{Dir: dir})
	if err == nil {
		defer venues.Close()
		venues.Apply(&c)
		c.NATS, c.Record = config.NATS{}, venues.Suggested
		err = serve(cmd, c, func(g *daemon.Gateway) { announceDemo(cmd, g) })
	}
	return errors.Join(err, os.RemoveAll(dir))
}

func announceDemo(cmd *cobra.Command, g *daemon.Gateway) {
	out, program, socket := cmd.OutOrStdout(), "tickmux", ""
	if strings.Contains(os.Args[0], "go-build") {
		program = "go run ./cmd/tickmux"
	}
	if g.Socket != config.Path(wire.DefaultSocket()) {
		socket = " --socket " + shellWord(string(g.Socket))
	}
	fmt.Fprint(out, "\nServing a simulated FYERS and Gemini. Every price is made up.\n\n")
	for _, symbol := range g.Record {
		fmt.Fprintln(out, " ", symbol)
	}
	fmt.Fprintf(out, "\nIn another terminal, try:\n\n  %s watch %s --history 5 --tf 5s%s\n\n", program, shellWord(string(g.Record[0])), socket)
	if g.Dashboard != "" {
		fmt.Fprintf(out, "The dashboard is at %s/#symbol=%s\n\n", g.Dashboard, url.QueryEscape(string(g.Record[0])))
	}
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

// shellWord quotes text for a command that a person will paste.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
