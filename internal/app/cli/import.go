package cli

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/india/moment"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/internal/store/importer"
	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/drivers"
	"github.com/tickmux/tickmux/market"
)

func init() { commands = append(commands, importCommand) }

// importFlags are as the user typed them.
type importFlags struct {
	symbol, columns       string
	date, dateOrder, zone string
	shift                 time.Duration
	timeframe, stamped    string
	equalRows             string
	replace, dryRun       bool
}

func importCommand() *cobra.Command {
	var f importFlags
	cmd := &cobra.Command{
		Use:   "import FILE...",
		Short: "Build bars from files of ticks or candles into the store",
		Long: `Build bars from files of ticks, by the rules of the live feed, or from files of
candles, and store them under the provider ` + store.ImportProvider + `.

A file is JSON lines (.jsonl), JSON (.json), Parquet (.parquet) or else delimited
text, and may be gzipped (.gz). The brokers' column names and the plain ones are
known. What a file cannot say, the flags do, and a refusal shows the one to add.

The roles for --columns are date, time, symbol, price, total (the day's running
volume), size (each tick's), open, high, low, close, volume, oi, trade_time,
last_size, and - to skip.

Either all the files are imported or none is. It makes no difference how the rows
are split over files and commands, and importing a file again changes nothing.`,
		Example: `  tickmux import ticks/*.csv
  tickmux import sbin.parquet --symbol NSE.SBIN-EQ --tf 1m --dry-run
  tickmux import log.csv.gz --symbol NSE.SBIN-EQ --columns time=ft,price=lp,total=v`,
		Args: cobra.MinimumNArgs(1),
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.symbol, "symbol", "", "the `SYMBOL` of the rows, in place of a column; {} in it is that column's name")
	flags.StringVar(&f.columns, "columns", "", "the columns' `ROLES`, by name (time=ft,price=lp) or with no header by position (time,-,price)")
	flags.StringVar(&f.date, "date", "", "the `DATE` of times that have none")
	flags.StringVar(&f.dateOrder, "date-order", "", "the `ORDER` of a date such as 01/02/2026: dmy or mdy")
	flags.StringVar(&f.zone, "zone", "", "the `ZONE` of times that name none, such as UTC (default Indian time)")
	flags.DurationVar(&f.shift, "shift", 0, "move every time by this much, such as -5h30m")
	flags.StringVar(&f.timeframe, "tf", "", "the files hold candles of this `TIMEFRAME`")
	flags.StringVar(&f.stamped, "stamped", "", "the `BOUND` that a candle's time is: start or end (default start)")
	flags.StringVar(&f.equalRows, "equal-rows", "", "`WHAT` equal rows with sizes are, where the files cannot tell: trades or repeats")
	flags.BoolVar(&f.replace, "replace", false, "forget what was imported earlier for the files' symbols and days")
	flags.BoolVar(&f.dryRun, "dry-run", false, "show the first bars, and store nothing")
	addDataDirFlag(cmd)
	return cmd
}

func (f *importFlags) run(cmd *cobra.Command, files []string) error {
	read, err := f.readOptions()
	if err != nil {
		return err
	}
	candles, err := f.candles()
	if err != nil {
		return err
	}
	equalRows := importer.EqualRows(strings.ToLower(f.equalRows))
	if equalRows != "" && equalRows != importer.Trades && equalRows != importer.Repeats {
		return usagef("--equal-rows is trades or repeats")
	}
	c, err := settings(cmd)
	if err != nil {
		return err
	}
	env, err := drivers.Env(c, venue.Env{Log: logger(cmd)})
	if err != nil {
		return err
	}
	report := func(line string) { fmt.Fprintln(cmd.ErrOrStderr(), line) }
	opts := importer.Options{
		DataDir: string(c.DataDir), Calendar: env.India.Calendar, Grace: c.Bars.Grace.Duration,
		Read: read, Candles: candles, Replace: f.replace, EqualRows: equalRows, Report: report, Log: logger(cmd),
	}
	if f.dryRun {
		first, err := importer.Preview(cmd.Context(), files, opts)
		if err != nil {
			return err
		}
		report("a dry run: nothing was stored")
		return printPreview(cmd.OutOrStdout(), first)
	}
	added, skipped, err := importer.Import(cmd.Context(), files, opts)
	if err != nil {
		return err
	}
	report(fmt.Sprintf("added %d bars and gaps, over all timeframes, to %s in %s", added, store.ImportProvider, c.DataDir))
	if skipped > 0 {
		report(fmt.Sprintf("left %d as they were", skipped))
	}
	return nil
}

func (f *importFlags) readOptions() (read tickfile.Options, err error) {
	read = tickfile.Options{Symbol: f.symbol, Shift: f.shift}
	if _, err := market.ParseSymbol(f.symbol); err != nil && f.symbol != "" {
		return read, usagef("--symbol %.100q: %w", f.symbol, err)
	}
	if f.shift%time.Second != 0 {
		return read, usagef("--shift is in whole seconds, such as -5h30m")
	}
	read.Columns, err = tickfile.ParseColumns(f.columns)
	if err != nil {
		return read, usagef("%w", err)
	}
	switch strings.ToLower(f.dateOrder) {
	case "":
	case "dmy":
		read.DateOrder = moment.DayFirst
	case "mdy":
		read.DateOrder = moment.MonthFirst
	default:
		return read, usagef("--date-order is dmy or mdy")
	}
	if f.date != "" {
		read.Date, err = tickfile.ParseDate(f.date, read)
		if err != nil {
			return read, usagef("--date %.40q: write it as in 2026-12-23", f.date)
		}
	}
	if f.zone != "" {
		read.Zone, err = moment.ParseZone(f.zone)
		if err != nil {
			return read, usagef("--zone: %w", err)
		}
	}
	return read, nil
}

// candles returns nil if the files hold ticks.
func (f *importFlags) candles() (*importer.Candles, error) {
	if f.timeframe == "" && f.stamped != "" {
		return nil, usagef("--stamped is for candles: add their timeframe, as in --tf 1m")
	}
	if f.timeframe == "" {
		return nil, nil
	}
	tf, err := market.ParseTimeframe(f.timeframe)
	if err != nil {
		return nil, usagef("--tf: %w", err)
	}
	stamped, known := map[string]tickfile.Stamped{"": 0, "start": tickfile.AtStart, "end": tickfile.AtEnd}[strings.ToLower(f.stamped)]
	if !known {
		return nil, usagef("--stamped is start or end")
	}
	return &importer.Candles{Timeframe: tf, Stamped: stamped}, nil
}

func printPreview(w io.Writer, entries []series.Entry) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "symbol\ttf\tstart\topen\thigh\tlow\tclose\tvolume\tflags")
	for _, e := range entries {
		fmt.Fprintf(table, "%s\t%s\t%s\t", e.Symbol, e.Timeframe, e.Start.UTC().In(calendar.IST()).Format(time.RFC3339))
		if e.IsGap() {
			fmt.Fprintf(table, "\t\t\t\t%s\ta gap of %s\n", e.Gap().Volume, e.End.Sub(e.Start).Round(time.Second))
		} else {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", e.Open, e.High, e.Low, e.Close, e.Volume, e.Flags)
		}
	}
	return table.Flush()
}
