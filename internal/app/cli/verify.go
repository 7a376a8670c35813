package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/moment"
	"github.com/tickmux/tickmux/internal/query"
	"github.com/tickmux/tickmux/internal/query/verify"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

func init() { commands = append(commands, verifyCommand) }

// verifyRun is one run of the command.
type verifyRun struct {
	period  period
	brokers brokers
	stored  store.Merged
}

func verifyCommand() *cobra.Command {
	v := &verifyRun{}
	cmd := &cobra.Command{
		Use:   "verify SYMBOL... --from DATE",
		Short: "Compare the recorded minutes with a broker's own candles",
		Long: `Compare the recorded and imported minutes with a broker's own candles.

It exits 1 on a difference that sampling, a flag or a gap cannot explain, such as
a price scale, a unit of volume or a shifted clock, and if it can compare nothing.`,
		Example: "  tickmux verify NSE.SBIN-EQ NSE.NIFTY50-INDEX --from today",
		Args:    cobra.MinimumNArgs(1),
		RunE:    v.run,
	}
	v.period.addFlags(cmd)
	v.brokers.addFlags(cmd)
	return cmd
}

func (v *verifyRun) run(cmd *cobra.Command, args []string) error {
	periods, err := v.period.pastOf(args, market.Minute1)
	if err != nil {
		return err
	}
	if err := v.brokers.open(cmd, periods); err != nil {
		return err
	}
	periods, err = v.brokers.withContracts(cmd, periods)
	if err != nil {
		return err
	}
	past, _, err := openPast(v.brokers.config, "", logger(cmd)) // damage in the period fails the read
	if err != nil {
		return err
	}
	v.stored = past.Stored().Only(store.Live, store.Imported)
	since, err := v.demoStart(cmd)
	if err != nil {
		return err
	}

	var failures error
	for _, p := range periods {
		p.After = max(p.After, since)
		err := v.verify(cmd, p)
		if cmd.Context().Err() != nil {
			return errors.New("interrupted")
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", p.Symbol, err))
		}
	}
	return failures
}

// demoStart returns when the demo began, or 0 for any other gateway. Each run of it makes
// up another past, so what earlier runs recorded is in no candle.
func (v *verifyRun) demoStart(cmd *cobra.Command) (market.Time, error) {
	if !isDemoFolder(v.brokers.config.DataDir) {
		return 0, nil
	}
	monitor := openMonitor(cmd, v.brokers.socket)
	defer monitor.Close()
	stats, err := monitor.Stats(cmd.Context())
	return stats.Started, err
}

// verify reports on the first broker that has candles to compare with.
func (v *verifyRun) verify(cmd *cobra.Command, p query.Period) (failures error) {
	for _, broker := range v.brokers.all {
		if !broker.Serves(p.Symbol) {
			continue
		}
		report, err := v.compare(cmd.Context(), broker, p)
		switch {
		case err != nil:
			failures = errors.Join(failures, fmt.Errorf("%s: %w", broker.Name(), err))
			continue
		case report.Compared > 0 || len(report.Faults) > 0:
		case report.NoCandles > 0:
			failures = errors.Join(failures, fmt.Errorf("%s has no candles for the %d recorded minutes: they may be too old, or too new", broker.Name(), report.NoCandles))
			continue
		default:
			return fmt.Errorf("no minute of a session is recorded in this period in %s: add the symbol to `record` or watch it for some minutes, and check --from",
				v.brokers.config.DataDir)
		}
		if err := printReport(cmd.OutOrStdout(), p.Symbol, broker.Name(), report); err != nil {
			return err
		}
		if len(report.Faults) > 0 {
			return fmt.Errorf("differs from %s's candles in a way that sampling cannot explain", broker.Name())
		}
		return nil
	}
	return failures
}

func (v *verifyRun) compare(ctx context.Context, broker *query.Broker, p query.Period) (verify.Report, error) {
	schedule, err := broker.Lookup(ctx, p.Symbol)
	if err != nil {
		return verify.Report{}, err
	}
	return verify.Compare(ctx, v.stored, p, schedule, func(ctx context.Context, from, to market.Time) ([]series.Entry, error) {
		return broker.Candles(ctx, p.Symbol, market.Minute1, from, to)
	})
}

func printReport(out io.Writer, symbol market.Symbol, broker string, r verify.Report) error {
	local := func(t market.Time, layout string) string { return t.UTC().In(moment.Zone(symbol)).Format(layout) }
	row := func(name, agree any, t verify.Tally) []any {
		return []any{name, agree, t.Total(), t.Sampling, t.Flag, t.Gap, t.Unexplained}
	}
	fmt.Fprintf(out, "%s against %s: %d minutes compared\n\n", symbol, broker, r.Compared)
	rows := [][]any{{"", "AGREE", "DIFFER", "SAMPLING", "FLAG", "GAP", "UNEXPLAINED"}}
	for field := range verify.Fields {
		rows = append(rows, row(field, r.Agree[field], r.Differ[field]))
	}
	rows = append(rows, row("only ours", "-", r.OnlyOurs), row("only theirs", "-", r.OnlyTheirs), nil)
	if worst := slices.Concat(r.WorstPrices, r.WorstVolumes); len(worst) > 0 {
		rows = append(rows, []any{"WORST", "VALUE", "OURS", "THEIRS", "CAUSE"})
		for _, d := range worst {
			rows = append(rows, []any{local(d.Minute, "2006-01-02 15:04"), d.Field, d.Ours, d.Theirs, d.Cause})
		}
		rows = append(rows, nil)
	}
	if r.NoCandles > 0 {
		rows = append(rows, []any{fmt.Sprintf("Not compared, since %s has no good candle for them: %d minutes.", broker, r.NoCandles)})
	}
	for _, fault := range r.Faults {
		rows = append(rows, []any{fmt.Sprintf("FAIL %s: %s.", local(fault.Day, time.DateOnly), fault.Text)})
	}
	if len(r.Faults) == 0 {
		rows = append(rows, []any{"PASS: no difference that sampling, a flag or a gap does not explain."})
	}
	if len(r.Faults) == 0 && r.Compared < verify.EnoughMinutes {
		rows = append(rows, []any{fmt.Sprintf("So few minutes may hide a shifted clock: verify again once %d are recorded.", verify.EnoughMinutes)})
	}
	return printTable(out, append(rows, nil))
}
