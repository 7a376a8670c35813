package cli

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/query/listing"
	"github.com/tickmux/tickmux/internal/query/replay"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/internal/venue/drivers"
	"github.com/tickmux/tickmux/market"
)

func init() { commands = append(commands, replayCommand) }

// replayRun is one run of the command.
type replayRun struct {
	period
	provider string
	speed    float64

	cmd       *cobra.Command
	log       *slog.Logger
	config    config.Config
	recording *replay.Recording
}

func replayCommand() *cobra.Command {
	r := &replayRun{}
	cmd := &cobra.Command{
		Use:   "replay --from TIME [-- PROGRAM...]",
		Short: "Backtest an unchanged strategy on a recording",
		Long: `Backtest an unchanged strategy on a recording.

With a program after --, run it against a private replay, and exit with its status.
Without one, serve the recording until stopped: each client that connects gets its own
playback. The socket is then replay.sock, beside the gateway's, unless --socket names another.`,
		Example: "  tickmux replay --from 2026-12-23 -- python strategy.py",
		RunE:    r.run,
	}
	r.addFlags(cmd)
	addProviderFlag(cmd, &r.provider)
	cmd.Flags().Float64Var(&r.speed, "speed", 0, "`multiple` of real time (default: as fast as each client reads)")
	addSocketFlag(cmd)
	addDataDirFlag(cmd)
	return cmd
}

func (r *replayRun) run(cmd *cobra.Command, program []string) error {
	r.cmd = cmd
	r.log = logger(cmd)
	dash := cmd.ArgsLenAtDash()
	switch {
	case len(program) > 0 && dash != 0:
		return usagef("unexpected %.40q: a program goes after --, as in: tickmux replay --from 2026-12-23 -- python strategy.py", program[0])
	case len(program) == 0 && dash == 0:
		return usagef("no program follows --: name one, such as python strategy.py")
	case !(r.speed >= 0):
		return usagef("--speed is %v: give a multiple of real time, or 0 for as fast as the client reads", r.speed)
	case r.from == "":
		return usagef("--from is needed, such as --from 2026-12-23")
	}
	if err := r.openRecording(); err != nil {
		return err
	}
	if len(program) > 0 {
		return r.backtest(program)
	}
	return r.serveUntilStopped()
}

func (r *replayRun) openRecording() (err error) {
	now := time.Now()
	if _, _, err := r.of("NSE.ANY", now); err != nil {
		return err
	}
	r.config, err = settings(r.cmd)
	if err != nil {
		return err
	}
	past, damage, err := openPast(r.config, r.provider, r.log)
	if err != nil {
		return err
	}
	if damage != nil {
		r.log.Warn("part of the recording is damaged; gaps stand for what is lost", "err", damage)
	}
	periodOf := func(symbol market.Symbol) (from, to market.Time) {
		from, to, _ = r.of(symbol, now) // checked above; if it is empty in another zone, nothing plays
		return from, to
	}
	r.recording = replay.New(replay.Options{
		Past: past, Listed: listing.Open(string(r.config.DataDir)), Period: periodOf, MarketOf: marketOf, Speed: r.speed, Log: r.log,
	})
	if len(r.recording.Symbols()) == 0 {
		return fmt.Errorf("nothing is recorded for that period in %s: check --from, --to, --data-dir and --provider", r.config.DataDir)
	}
	return nil
}

// marketOf takes an imported symbol's unknown exchange for a market of its own.
func marketOf(symbol market.Symbol) string {
	for _, d := range drivers.All {
		if slices.Contains(d.Market.Exchanges, symbol.Exchange()) {
			return d.Market.Name
		}
	}
	return symbol.Exchange()
}

func (r *replayRun) serveUntilStopped() error {
	socket := string(r.config.Socket)
	if !r.cmd.Flag("socket").Changed {
		socket = filepath.Join(filepath.Dir(socket), "replay.sock") // where no live strategy will look
	}
	l, err := server.ListenUnix(socket)
	if err != nil {
		return err
	}
	r.log.Info("replaying", "symbols", len(r.recording.Symbols()), "socket", socket)
	fmt.Fprintf(r.cmd.OutOrStdout(), "TICKMUX_SOCKET=%s\n", shellWord(socket))
	r.serve(r.cmd.Context(), l, r.log)
	return nil
}

func (r *replayRun) serve(ctx context.Context, l net.Listener, log *slog.Logger) {
	limits := r.config.Limits
	server.New(r.recording, server.Options{MaxClients: limits.MaxClients, QueueFrames: limits.QueueFrames, Log: log, Replay: true}).Serve(ctx, l)
}
