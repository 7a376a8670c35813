package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/internal/india/moment"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

func init() { commands = append(commands, chainCommand) }

// A terminal is drawn on from its top left corner, with each line and the rest of the
// screen erased only afterwards, so that nothing flickers.
const (
	cursorHome  = "\x1b[H"
	eraseLine   = "\x1b[K"
	eraseScreen = "\x1b[J"
)

type chainFlags struct {
	expiry         string
	strikes, count int
	greeks, json   bool
}

func chainCommand() *cobra.Command {
	var f chainFlags
	cmd := &cobra.Command{
		Use:   "chain SYMBOL",
		Short: "Show a live option chain",
		Example: `  tickmux chain NIFTY
  tickmux chain BANKNIFTY --expiry 2 --strikes 5 --greeks`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return showChain(cmd, args[0], f) },
	}
	cmd.Flags().StringVar(&f.expiry, "expiry", "1", "`expiry`: 1 for the nearest, 2 for the next, or a date")
	cmd.Flags().IntVar(&f.strikes, "strikes", wire.DefaultStrikes, "show `N` strikes on each side of the money")
	cmd.Flags().BoolVar(&f.greeks, "greeks", false, "show gamma, theta and vega in place of open interest and the book")
	cmd.Flags().IntVar(&f.count, "count", 0, "stop after `N` chains")
	cmd.Flags().BoolVar(&f.json, "json", false, "print each chain as one line of JSON")
	addSocketFlag(cmd)
	return cmd
}

func (f chainFlags) check() error {
	_, err := instrument.ParseChoice(f.expiry)
	switch {
	case err != nil:
		return usagef("--expiry: %w", err)
	case f.strikes < 1 || f.strikes > wire.MaxStrikes:
		return usagef("--strikes takes 1 to %d", wire.MaxStrikes)
	case f.count < 0:
		return usagef("--count cannot be negative")
	}
	return nil
}

func showChain(cmd *cobra.Command, name string, f chainFlags) error {
	if err := f.check(); err != nil {
		return err
	}
	conf, err := settings(cmd)
	if err != nil {
		return err
	}
	ctx := cmd.Context()
	monitor := openMonitor(cmd, conf.Socket)
	symbol, err := underlyingNamed(ctx, monitor, name)
	monitor.Close()
	if err != nil {
		return err
	}
	log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	c := client.Open(client.Options{Socket: string(conf.Socket), Name: cmd.CommandPath(), Log: log})
	defer c.Close()

	shown := 0
	for chain, err := range c.Chain(ctx, client.Subscription{Symbols: []string{symbol}, Expiry: f.expiry, Strikes: f.strikes}) {
		if rejected, ok := errors.AsType[*client.RejectedError](err); ok {
			return rejected
		}
		if ctx.Err() != nil {
			break
		}
		if err != nil {
			return err
		}
		if err := f.print(cmd.OutOrStdout(), chain); err != nil {
			return err
		}
		shown++
		if shown == f.count {
			break
		}
	}
	return nil
}

func (f chainFlags) print(out io.Writer, chain client.Chain) error {
	if f.json {
		return printJSONLines(out, []client.Chain{chain})
	}
	table := chainTable(chain, f.greeks)
	if isTerminal(out) {
		table = cursorHome + strings.ReplaceAll(table, "\n", eraseLine+"\n") + eraseScreen
	} else {
		table += "\n"
	}
	_, err := io.WriteString(out, table)
	return err
}

// legColumn is one figure of an option.
type legColumn struct {
	title string
	text  func(client.Leg) string
}

func priceColumn(title string, price func(client.Leg) market.Optional) legColumn {
	return legColumn{title: title, text: func(leg client.Leg) string { return knownOrDash(price(leg), 2) }}
}

func modelColumn(title string, places int, figure func(client.Leg) float64) legColumn {
	return legColumn{title: title, text: func(leg client.Leg) string {
		if leg.IV == 0 {
			return "-"
		}
		return fmt.Sprintf("%.*f", places, figure(leg))
	}}
}

// knownOrDash writes at least the given decimal places, and rounds nothing.
func knownOrDash(value market.Optional, places int) string {
	if !value.Known() {
		return "-"
	}
	whole, fraction, _ := strings.Cut(value.String(), ".")
	fraction += strings.Repeat("0", max(places-len(fraction), 0))
	return strings.TrimSuffix(whole+"."+fraction, ".")
}

// legColumns returns a put's, from the strike outwards. A call's are their mirror image.
func legColumns(greeks bool) []legColumn {
	last := priceColumn("LAST", func(leg client.Leg) market.Optional { return leg.Last })
	iv := modelColumn("IV", 2, func(leg client.Leg) float64 { return leg.IV })
	delta := modelColumn("DELTA", 2, func(leg client.Leg) float64 { return leg.Delta })
	if greeks {
		return []legColumn{
			last, iv, delta,
			modelColumn("GAMMA", 5, func(leg client.Leg) float64 { return leg.Gamma }),
			modelColumn("THETA", 2, func(leg client.Leg) float64 { return leg.Theta }),
			modelColumn("VEGA", 2, func(leg client.Leg) float64 { return leg.Vega }),
		}
	}
	return []legColumn{
		last,
		priceColumn("BID", func(leg client.Leg) market.Optional { return leg.Bid }),
		priceColumn("ASK", func(leg client.Leg) market.Optional { return leg.Ask }),
		iv, delta,
		{title: "OI", text: func(leg client.Leg) string { return knownOrDash(leg.OpenInterest, 0) }},
	}
}

func chainTable(chain client.Chain, greeks bool) string {
	var text bytes.Buffer
	fmt.Fprintf(&text, "%s  expiry %s  spot %s  forward %s  at %s", printable(string(chain.Symbol)), instrument.Date(chain.Expiry),
		knownOrDash(chain.Spot, 2), knownOrDash(chain.Forward, 2), chain.Time.UTC().In(moment.Zone(chain.Symbol)).Format(time.DateTime))
	if chain.Stale {
		text.WriteString("  STALE: the feed is down")
	}
	text.WriteString("\n\n")

	columns := legColumns(greeks)
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	line := func(strike string, call, put func(legColumn) string) {
		for _, column := range slices.Backward(columns) {
			fmt.Fprint(table, call(column), "\t")
		}
		fmt.Fprint(table, strike, "\t")
		for _, column := range columns {
			fmt.Fprint(table, put(column), "\t")
		}
		fmt.Fprintln(table)
	}
	title := func(column legColumn) string { return column.title }
	line("CALL STRIKE PUT", title, title)
	for _, row := range chain.Rows {
		strike := "   " + row.Strike.String() + "    "
		if chain.ATM == market.Some(row.Strike) {
			strike = "-> " + row.Strike.String() + " <- "
		}
		line(strike, func(c legColumn) string { return c.text(row.Call) }, func(c legColumn) string { return c.text(row.Put) })
	}
	_ = table.Flush() // into memory
	return text.String()
}
