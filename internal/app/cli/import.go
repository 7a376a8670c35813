package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/internal/store/importer"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/drivers"
)

func init() { commands = append(commands, importCommand) }

func importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE...",
		Short: "Build bars from tick CSV files into the store",
		Long: `Build bars of every timeframe from CSV files of ticks, by the rules of the live
feed, and store them under the provider ` + store.ImportProvider + `.

A file needs the columns symbol, ltp and exch_feed_time, and for volume
vol_traded_today: as a broker's SDK names them. Either all the files are
imported or none is. It makes no difference how the ticks are split over files
and commands, and importing a file again changes nothing.`,
		Example: "  tickmux import ticks/*.csv\n  zcat ticks.csv.gz | tickmux import /dev/stdin",
		Args:    cobra.MinimumNArgs(1),
		RunE:    runImport,
	}
	addDataDirFlag(cmd)
	return cmd
}

func runImport(cmd *cobra.Command, files []string) error {
	c, err := settings(cmd)
	if err != nil {
		return err
	}
	env, err := drivers.Env(c, venue.Env{Log: logger(cmd)})
	if err != nil {
		return err
	}
	report := func(line string) { fmt.Fprintln(cmd.ErrOrStderr(), line) }
	added, skipped, err := importer.Import(cmd.Context(), files, importer.Options{
		DataDir: string(c.DataDir), Calendar: env.India.Calendar, Grace: c.Bars.Grace.Duration, Report: report, Log: logger(cmd),
	})
	if err != nil {
		return err
	}
	report(fmt.Sprintf("added %d bars and gaps, over all timeframes, to %s in %s", added, store.ImportProvider, c.DataDir))
	if skipped > 0 {
		report(fmt.Sprintf("left %d as they were", skipped))
	}
	return nil
}
