package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/moment"
	"github.com/tickmux/tickmux/internal/india/rolling"
	"github.com/tickmux/tickmux/internal/query"
	"github.com/tickmux/tickmux/internal/query/listing"
	"github.com/tickmux/tickmux/internal/serve/table"
	"github.com/tickmux/tickmux/market"
)

func init() { commands = append(commands, historyCommand) }

// history is one run of the command.
type history struct {
	period
	timeframe string
	provider  string
	format    string
	gaps      bool

	cmd     *cobra.Command
	tf      market.Timeframe
	past    *query.Service
	rolling map[market.Symbol]rolling.Series
	damage  error // names the files that could not be read whole
}

func historyCommand() *cobra.Command {
	h := &history{rolling: map[market.Symbol]rolling.Series{}}
	cmd := &cobra.Command{
		Use:   "history SYMBOL...",
		Short: "Print recorded bars, with or without a running gateway",
		Example: `  tickmux history NSE.SBIN-EQ --tf 1m --from 2026-12-23 --to "2026-12-23 11:30"
  tickmux history NSE.SBIN-EQ --gaps
  tickmux history NSE.SBIN-EQ NSE.TCS-EQ --format parquet > shares.parquet`,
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
	periods, err := h.ofEach(args, h.tf)
	if err != nil {
		return err
	}
	if err := h.openRecording(periods); err != nil {
		return err
	}
	out := bufio.NewWriter(cmd.OutOrStdout())
	err = write(out, h.layout(), h.entries(cmd.Context(), periods))
	err = cmp.Or(err, out.Flush())
	if err == nil && h.damage != nil {
		err = fmt.Errorf("%w\nWhat could be read is printed, and --gaps lists what is lost. Restore the file from a backup, import its ticks again, or let a gateway repair it", h.damage)
	}
	return err
}

// openRecording fails unless the recording knows every symbol.
func (h *history) openRecording(periods []query.Period) error {
	c, err := settings(h.cmd)
	if err != nil {
		return err
	}
	h.past, h.damage, err = openPast(c, h.provider, logger(h.cmd))
	if err != nil {
		return err
	}
	listed := listing.Open(string(c.DataDir))
	for _, p := range periods {
		if rolling.Is(p.Symbol) {
			stretches, err := listed.Stretches(p.Symbol)
			if err != nil {
				return err
			}
			h.rolling[p.Symbol] = rolling.Series{Symbol: p.Symbol, Stretches: stretches, Hours: h.past.Schedule(p.Symbol)}
		}
		if _, to := h.span(p.Symbol); to == 0 {
			return errors.Join(h.damage, fmt.Errorf("nothing is recorded for %s in %s (%s): check the symbol, --data-dir and --provider",
				p.Symbol, c.DataDir, cmp.Or(h.provider, "recorded, imported or downloaded")))
		}
	}
	return nil
}

// span returns how far a symbol is stored, or zeros.
func (h *history) span(symbol market.Symbol) (from, to market.Time) {
	spliced, isRolling := h.rolling[symbol]
	if !isRolling {
		return h.past.Stored().Span(symbol)
	}
	for _, stretch := range spliced.Stretches {
		if first, last := h.past.Stored().Span(stretch.Contract); last > stretch.From && first < stretch.To {
			from = cmp.Or(from, max(first, stretch.From))
			to = min(last, stretch.To)
		}
	}
	return from, to
}

func (h *history) layout() table.Layout {
	switch {
	case h.gaps:
		return table.Gaps
	case len(h.rolling) > 0:
		return table.RollingBars
	}
	return table.Bars
}

func (h *history) extract(ctx context.Context, p query.Period) iter.Seq2[series.Entry, error] {
	spliced, isRolling := h.rolling[p.Symbol]
	if !isRolling {
		return h.past.Extract(ctx, p)
	}
	first, _ := h.span(p.Symbol)
	return spliced.Read(max(p.After, first), p.Until, func(contract market.Symbol, after, until market.Time) iter.Seq2[series.Entry, error] {
		return h.past.Extract(ctx, query.Period{Symbol: contract, Timeframe: p.Timeframe, After: after, Until: until})
	})
}

// entries yields the bars, or the gaps, of each period in turn.
func (h *history) entries(ctx context.Context, periods []query.Period) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		for _, p := range periods {
			var bars, gaps int
			for e, err := range h.extract(ctx, p) {
				if query.IsDamage(err) {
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
			h.remark(p, bars, gaps)
		}
	}
}

// remark says what the output does not show.
func (h *history) remark(p query.Period, bars, gaps int) {
	log := logger(h.cmd)
	switch {
	case bars+gaps == 0:
		from, to := h.span(p.Symbol)
		zone := moment.Zone(p.Symbol)
		log.Warn("no bars in this period", "symbol", p.Symbol, "tf", h.tf, "recorded_from", table.Time(from, zone), "recorded_to", table.Time(to, zone))
	case gaps > 0 && !h.gaps:
		log.Warn("some spans were not observed; --gaps lists them", "symbol", p.Symbol, "gaps", gaps)
	}
}
