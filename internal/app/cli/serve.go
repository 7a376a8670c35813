package cli

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/app/daemon"
	"github.com/tickmux/tickmux/internal/app/version"
)

func init() { commands = append(commands, serveCommand) }

func serveCommand() *cobra.Command {
	var demo bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the gateway",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if demo {
				return serveDemo(cmd)
			}
			c, err := settings(cmd)
			if err != nil {
				return err
			}
			if err := claimDataDir(c); err != nil {
				return err
			}
			return serve(cmd, c, daemon.Options{}, announceLink)
		},
	}
	cmd.Flags().BoolVar(&demo, "demo", false, "serve simulated venues, open at any hour, with a data folder of their own")
	addSocketFlag(cmd)
	addDataDirFlag(cmd)
	return cmd
}

func serve(cmd *cobra.Command, c config.Config, opts daemon.Options, announce func(*cobra.Command, *daemon.Gateway)) error {
	log := logger(cmd)
	slog.SetDefault(log)
	daemon.TuneGC()
	outliveLogReader()
	opts.Log = log
	g, err := daemon.Start(c, opts)
	if err != nil {
		return err
	}
	log.Info("serving", "version", version.Number, "prices", c.Origin(), "socket", c.Socket, "data_dir", c.DataDir, "dashboard", g.Dashboard)
	announce(cmd, g)
	<-cmd.Context().Done()
	log.Info("stopping")
	return g.Stop()
}

func announceLink(cmd *cobra.Command, g *daemon.Gateway) { printLink(cmd.OutOrStdout(), g.Link) }
