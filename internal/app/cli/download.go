package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tickmux/tickmux/internal/india/moment"
	"github.com/tickmux/tickmux/internal/query/download"
	"github.com/tickmux/tickmux/market"
)

func init() { commands = append(commands, downloadCommand) }

// downloadRun is one run of the command.
type downloadRun struct {
	period    period
	brokers   brokers
	timeframe string
	replace   bool
}

func downloadCommand() *cobra.Command {
	d := &downloadRun{}
	cmd := &cobra.Command{
		Use:   "download SYMBOL... --from DATE",
		Short: "Fetch a broker's candles into the store, with or without a running gateway",
		Example: `  tickmux download NSE.SBIN-EQ NSE.INFY-EQ --tf 1m --from 2026-01-01 --to 2026-06-30
  tickmux download NSE.NIFTY50-INDEX --tf 1d --from 2022-01-01`,
		Args: cobra.MinimumNArgs(1),
		RunE: d.run,
	}
	cmd.Flags().StringVar(&d.timeframe, "tf", "1m", "`timeframe` of the candles; the longer ones are made from them")
	cmd.Flags().BoolVar(&d.replace, "replace", false, "fetch the days that were downloaded before too, as after a split")
	d.period.addFlags(cmd)
	d.brokers.addFlags(cmd)
	return cmd
}

func (d *downloadRun) run(cmd *cobra.Command, args []string) error {
	tf, err := market.ParseTimeframe(d.timeframe)
	if err != nil {
		return usagef("--tf: %w", err)
	}
	periods, err := d.period.pastOf(args, tf)
	if err != nil {
		return err
	}
	if err := d.brokers.open(cmd, periods); err != nil {
		return err
	}
	periods, err = d.brokers.withContracts(cmd, periods)
	if err != nil {
		return err
	}
	dir := string(d.brokers.config.DataDir)
	cmd.PrintErrln("downloading into", printable(dir))
	bar := &progressBar{out: cmd.ErrOrStderr()}
	results, err := download.Run(cmd.Context(), periods, download.Options{
		DataDir: dir, Brokers: d.brokers.all, Replace: d.replace, Progress: bar.show, Log: logger(cmd),
	})
	if err != nil && errors.Is(err, cmd.Context().Err()) {
		return errors.New("interrupted: what was fetched is stored, and the same command carries on from there")
	}
	if err != nil {
		return err
	}
	var failures error
	for _, r := range results {
		if r.Err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", r.Symbol, r.Err))
		} else {
			fmt.Fprintln(cmd.OutOrStdout(), describeDownload(r))
		}
	}
	if failures != nil && bar.advanced {
		return fmt.Errorf("%w\nWhat was fetched is stored, and the same command carries on from there", failures)
	}
	return failures
}

func describeDownload(r download.Result) string {
	date := func(t market.Time) string { return t.UTC().In(moment.Zone(r.Symbol)).Format(time.DateOnly) }
	lines := []string{fmt.Sprintf("%s: %d candles of %s from %s", r.Symbol, r.Fetched, r.Timeframe, r.Broker)}
	if r.Fetched == 0 {
		lines[0] = fmt.Sprintf("%s: nothing new from %s", r.Symbol, r.Broker)
	}
	if r.Cut {
		lines = append(lines, fmt.Sprintf("%s has no candles before %s", r.Broker, date(r.Oldest)))
	}
	if r.Bad > 0 {
		lines = append(lines, fmt.Sprintf("bad candles left %d gaps, which `tickmux history --gaps` lists", r.Bad))
	}
	if r.Pending {
		lines = append(lines, "today is left out until its session is over")
	}
	if r.Adjusted != 0 {
		lines = append(lines, fmt.Sprintf("WARNING: %s now has other prices for %s than were downloaded, as after a split. For one scale, download all its days with --replace",
			r.Broker, date(r.Adjusted)))
	}
	return strings.Join(lines, "\n  ")
}
