package cli

import (
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/tickmux/tickmux/internal/query/replay"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/market"
)

func init() { commands = append(commands, replayCommand) }

func replayCommand() *cobra.Command {
	var (
		span     period
		provider string
		speed    float64
	)
	cmd := &cobra.Command{
		Use:   "replay --from TIME",
		Short: "Serve a recording over the live protocol, so that an unchanged strategy backtests on it",
		Long: `Serve a recording over the live protocol, so that an unchanged strategy backtests on it.
Each client that connects gets its own playback from the start. The socket is replay.sock,
beside the gateway's, unless --socket names another.`,
		Example: "  tickmux replay --from 2026-12-23 --socket /tmp/replay.sock &\n  TICKMUX_SOCKET=/tmp/replay.sock python strategy.py",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !(speed >= 0) {
				return usagef("--speed is %v: give a multiple of real time, or 0 for as fast as the client reads", speed)
			}
			return serveReplay(cmd, span, provider, speed)
		},
	}
	span.addFlags(cmd)
	addProviderFlag(cmd, &provider)
	cmd.Flags().Float64Var(&speed, "speed", 0, "`multiple` of real time (default: as fast as each client reads)")
	addSocketFlag(cmd)
	addDataDirFlag(cmd)
	return cmd
}

func serveReplay(cmd *cobra.Command, span period, provider string, speed float64) error {
	now, log := time.Now(), logger(cmd)
	if span.from == "" {
		return usagef("--from is needed, such as --from 2026-12-23")
	}
	if _, _, err := span.of("NSE.ANY", now); err != nil {
		return err
	}
	c, err := settings(cmd)
	if err != nil {
		return err
	}
	past, damage, err := openPast(c, provider, log)
	if err != nil {
		return err
	}
	if damage != nil {
		log.Warn("part of the recording is damaged; gaps stand for what is lost", "err", damage)
	}
	recording := &replay.Recording{Readers: past.Stored(), Speed: speed, Log: log, Range: func(symbol market.Symbol) (from, to market.Time) {
		from, to, _ = span.of(symbol, now) // checked above; if it is empty in another zone, nothing plays
		return from, to
	}}
	symbols := recording.Symbols()
	if len(symbols) == 0 {
		return fmt.Errorf("nothing is recorded for that period in %s: check --from, --to, --data-dir and --provider", c.DataDir)
	}
	socket := string(c.Socket)
	if !cmd.Flag("socket").Changed {
		socket = filepath.Join(filepath.Dir(socket), "replay.sock") // where no live strategy will look
	}
	l, err := server.ListenUnix(socket)
	if err != nil {
		return err
	}
	log.Info("replaying", "symbols", len(symbols), "socket", socket)
	fmt.Fprintf(cmd.OutOrStdout(), "TICKMUX_SOCKET=%s\n", shellWord(socket))
	server.New(recording, server.Options{MaxClients: c.Limits.MaxClients, QueueFrames: c.Limits.QueueFrames, Log: log, Replay: true}).Serve(cmd.Context(), l)
	return nil
}
