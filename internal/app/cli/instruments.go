package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/india"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/internal/venue/fuzzy"
	"github.com/tickmux/tickmux/market"
)

func init() { commands = append(commands, instrumentsCommand) }

type instrumentsFlags struct {
	kinds  []string
	expiry string
	json   bool
}

func instrumentsCommand() *cobra.Command {
	var f instrumentsFlags
	cmd := &cobra.Command{
		Use:   "instruments SYMBOL",
		Short: "List a symbol's contracts, with their expiries, strikes and lots",
		Example: `  tickmux instruments NIFTY --kind future
  tickmux instruments NSE.NIFTY50-INDEX --kind call,put --expiry 1`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return listInstruments(cmd, args[0], f) },
	}
	cmd.Flags().StringSliceVar(&f.kinds, "kind", nil, "only these `kinds`, such as future, option, call or put")
	cmd.Flags().StringVar(&f.expiry, "expiry", "", "only this `expiry`: 1 for the nearest, 2 for the next, or a date")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the protocol's objects, one on each line")
	addSocketFlag(cmd)
	return cmd
}

func listInstruments(cmd *cobra.Command, name string, f instrumentsFlags) error {
	if _, err := instrument.ParseChoice(f.expiry); f.expiry != "" && err != nil {
		return usagef("--expiry: %w", err)
	}
	c, err := settings(cmd)
	if err != nil {
		return err
	}
	monitor := openMonitor(cmd, c.Socket)
	defer monitor.Close()
	symbol, err := underlyingNamed(cmd.Context(), monitor, name)
	if err != nil {
		return err
	}
	which := client.Contracts{Expiry: f.expiry}
	for _, kind := range f.kinds {
		which.Kinds = append(which.Kinds, client.InstrumentKind(kind))
	}
	list, err := monitor.Instruments(cmd.Context(), symbol, which)
	switch {
	case err != nil:
		return err
	case len(list) == 0:
		return fmt.Errorf("%s has nothing of that kind: leave out --kind to see what it has", symbol)
	case f.json:
		return printJSONLines(cmd.OutOrStdout(), list)
	}
	return printInstruments(cmd.OutOrStdout(), list)
}

// underlyingNamed returns the symbol that a bare name such as NIFTY or CRUDEOIL stands
// for. Anything else is left for the gateway to judge.
func underlyingNamed(ctx context.Context, monitor *client.Client, name string) (string, error) {
	if _, err := market.ParseSymbol(name); err == nil {
		return name, nil
	}
	found, err := monitor.Search(ctx, name)
	if err != nil {
		return "", err
	}
	if len(found.Results) == 0 {
		return "", fmt.Errorf("no instrument is called %.100q: `tickmux symbols` searches by part of a name", name)
	}
	best := found.Results[0]
	if fuzzy.ParseQuery(name, india.Exchanges()...).Names(best.Symbol, best.Description) {
		return string(best.Symbol), nil
	}
	for _, exchange := range []string{"MCX", "NSE", "BSE"} { // NSE lists commodities too, but they hardly trade
		family := exchange + "." + strings.TrimSpace(name)
		list, err := monitor.Instruments(ctx, family, client.Contracts{})
		rejected, isRejected := errors.AsType[*client.RejectedError](err)
		switch {
		case isRejected && !rejected.Retrying():
			continue
		case len(list) > 0 && list[0].Expiry == 0: // the share or index
			return string(list[0].Symbol), nil
		}
		return strings.ToUpper(family), err
	}
	return "", fmt.Errorf("no instrument is called %.100q: did you mean %s?", name, best.Symbol)
}

func printInstruments(out io.Writer, list []client.Instrument) error {
	rows := [][]any{{"SYMBOL", "KIND", "EXPIRY", "STRIKE", "LOT", "TICK", "UNDERLYING"}}
	for _, in := range list {
		expiry := "-"
		if in.Expiry != 0 {
			expiry = instrument.Date(in.Expiry)
		}
		rows = append(rows, []any{in.Symbol, in.Kind, expiry, orDash(in.Strike), orDash(in.Lot), orDash(in.Tick), orDash(in.Underlying)})
	}
	return printTable(out, rows)
}

func orDash[T comparable](value T) any {
	var zero T
	if value == zero {
		return "-"
	}
	return value
}

func printJSONLines[T any](out io.Writer, values []T) error {
	for _, value := range values {
		line, err := json.Marshal(value)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(out, "%s\n", line); err != nil {
			return err
		}
	}
	return nil
}
