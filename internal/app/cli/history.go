package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

func init() { commands = append(commands, historyCommand) }

// history is one run of the command.
type history struct {
	period
	timeframe, provider, format string
	gaps                        bool

	cmd    *cobra.Command
	tf     market.Timeframe
	damage error // names the files that could not be read whole
}

// extract is what is printed of one symbol.
type extract struct {
	recording    store.Merged
	symbol       market.Symbol
	after, until market.Time
}

func historyCommand() *cobra.Command {
	h := &history{}
	cmd := &cobra.Command{
		Use:   "history SYMBOL...",
		Short: "Print recorded bars, with or without a running gateway",
		Example: `  tickmux history NSE.SBIN-EQ --tf 1m --from 2026-12-23 --to "2026-12-23 11:30"
  tickmux history NSE.SBIN-EQ --gaps
  tickmux history GEMINI.BTCUSD GEMINI.ETHUSD --format parquet > crypto.parquet`,
		Args: cobra.MinimumNArgs(1),
		RunE: h.run,
	}
	cmd.Flags().StringVar(&h.timeframe, "tf", "1s", "`timeframe` of the bars")
	addProviderFlag(cmd, &h.provider)
	cmd.Flags().StringVar(&h.format, "format", "csv", "csv, json (an object a line) or parquet")
	cmd.Flags().BoolVar(&h.gaps, "gaps", false, "print the spans that were not observed, instead of the bars")
	h.addFlags(cmd)
	addDataDirFlag(cmd)
	return cmd
}

func (h *history) run(cmd *cobra.Command, args []string) (err error) {
	h.cmd = cmd
	h.tf, err = market.ParseTimeframe(h.timeframe)
	if err != nil {
		return usagef("--tf: %w", err)
	}
	write := historyFormats[strings.ToLower(h.format)]
	if write == nil {
		return usagef("unknown format %.20q: use csv, json or parquet", h.format)
	}
	extracts, err := h.parseSymbols(args)
	if err != nil {
		return err
	}
	if err := h.openRecording(extracts); err != nil {
		return err
	}
	out := bufio.NewWriter(cmd.OutOrStdout())
	err = write(out, h.entries(cmd.Context(), extracts), h.gaps)
	err = cmp.Or(err, out.Flush())
	if err == nil && h.damage != nil {
		err = fmt.Errorf("%w\nWhat could be read is printed, and --gaps lists what is lost. Restore the file from a backup, import its ticks again, or let a gateway repair it", h.damage)
	}
	return err
}

func (h *history) parseSymbols(args []string) (extracts []extract, err error) {
	now := time.Now()
	for _, arg := range args {
		var x extract
		x.symbol, err = market.ParseSymbol(arg)
		if err != nil {
			return nil, usagef("%.110q: %w", arg, err)
		}
		x.after, x.until, err = h.of(x.symbol, now)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(extracts, func(other extract) bool { return other.symbol == x.symbol }) {
			extracts = append(extracts, x)
		}
	}
	return extracts, nil
}

// openRecording gives each extract the recording, which must know its symbol.
func (h *history) openRecording(extracts []extract) error {
	c, err := settings(h.cmd)
	if err != nil {
		return err
	}
	recording, damage, err := openProviders(c.DataDir, h.provider)
	if err != nil {
		return err
	}
	h.damage = damage
	for i := range extracts {
		x := &extracts[i]
		x.recording = recording
		if _, to := recording.Span(x.symbol); to == 0 {
			return errors.Join(h.damage, fmt.Errorf("nothing is recorded for %s in %s (%s): check the symbol, --data-dir and --provider",
				x.symbol, c.DataDir, strings.Join(providersFor(h.provider), ", ")))
		}
	}
	return nil
}

// entries yields the bars, or the gaps, of each extract in turn.
func (h *history) entries(ctx context.Context, extracts []extract) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		for _, x := range extracts {
			var bars, gaps int
			for e, err := range x.read(ctx, h.tf) {
				if _, damaged := errors.AsType[*store.DamageError](err); damaged {
					h.damage = errors.Join(h.damage, err)
					continue
				}
				if e.IsGap() {
					gaps++
				} else {
					bars++
				}
				if (err != nil || e.IsGap() == h.gaps) && !yield(e, err) {
					return
				}
			}
			h.remark(x, bars, gaps)
		}
	}
}

// remark says what the output does not show.
func (h *history) remark(x extract, bars, gaps int) {
	switch log := logger(h.cmd); {
	case bars+gaps == 0:
		from, to := x.recording.Span(x.symbol)
		zone := zoneOf(x.symbol)
		log.Warn("no bars in this period", "symbol", x.symbol, "tf", h.tf, "recorded_from", zoned(from, zone), "recorded_to", zoned(to, zone))
	case gaps > 0 && !h.gaps:
		log.Warn("some spans were not observed; --gaps lists them", "symbol", x.symbol, "gaps", gaps)
	}
}

// read yields the entries that end in the period, and a gap that reaches past
// it. Bars stay as they were published, so a gap gives up the volume of those
// that it supersedes, and the two add up.
func (x extract) read(ctx context.Context, tf market.Timeframe) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		var end market.Time
		for e, err := range x.recording.Read(ctx, x.symbol, tf, x.after, x.until) {
			if e.IsGap() && e.Start < end {
				e.Volume = x.ownVolume(ctx, e)
			}
			end = e.End
			if !yield(e, err) {
				return
			}
		}
		for e := range x.recording.Read(ctx, x.symbol, tf, x.until, store.Forever) {
			if e.IsGap() && e.Start < x.until {
				e.Volume = x.ownVolume(ctx, e)
				yield(e, nil)
			}
			if !e.Flags.Has(market.Flat) { // which a gap may yet supersede
				return
			}
		}
	}
}

// ownVolume returns a gap's volume less that of the printed entries inside it.
func (x extract) ownVolume(ctx context.Context, gap series.Entry) market.Decimal {
	var printed store.Tally
	for e := range x.recording.Read(ctx, x.symbol, gap.Timeframe, max(x.after, gap.Start), gap.End-1) {
		if e.Start >= gap.Start && !e.VolumeUnknown {
			printed.Add(&e)
		}
	}
	if gap.Volume.Less(printed.KnownVolume()) {
		return gap.Volume // which cannot include theirs
	}
	return gap.Volume.Sub(printed.KnownVolume())
}
