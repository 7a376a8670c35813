package cli

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/india/moment"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

func init() { commands = append(commands, quoteCommand) }

func quoteCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "quote SYMBOL...",
		Short:   "Print the price now, from a running gateway",
		Example: "  tickmux quote NSE.SBIN-EQ NSE.NIFTY50-INDEX NSE.NIFTY-FUT1",
		Args:    cobra.MinimumNArgs(1),
		RunE:    func(cmd *cobra.Command, symbols []string) error { return showQuotes(cmd, symbols, asJSON) },
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the protocol's quote messages, one a line")
	addSocketFlag(cmd)
	return cmd
}

// showQuotes prints the prices that there are, even if it fails for other symbols.
func showQuotes(cmd *cobra.Command, symbols []string, asJSON bool) error {
	c, err := settings(cmd)
	if err != nil {
		return err
	}
	monitor := openMonitor(cmd, c.Socket)
	defer monitor.Close()
	quotes, refused := monitor.Quote(cmd.Context(), symbols...)
	if len(quotes) == 0 {
		return refused
	}
	if asJSON {
		err = printQuotesJSON(cmd.OutOrStdout(), quotes)
	} else {
		err = printQuotes(cmd.OutOrStdout(), quotes)
	}
	return cmp.Or(err, refused)
}

func printQuotes(out io.Writer, quotes []client.Quote) error {
	rows := [][]any{{"SYMBOL", "LAST", "BID", "ASK", "VOLUME", "OI", "TIME", "AGE"}}
	for _, q := range quotes {
		row := []any{q.Symbol}
		for _, value := range []market.Optional{q.Last, q.Bid, q.Ask, q.Volume, q.OpenInterest} {
			row = append(row, cmp.Or(value.String(), "-"))
		}
		if q.Time == 0 {
			row = append(row, "unknown", "-")
		} else {
			row = append(row, q.Time.UTC().In(moment.Zone(q.Symbol)).Format(time.DateTime+" MST"), q.Age.Round(time.Second))
		}
		rows = append(rows, row)
	}
	return printTable(out, rows)
}

func printQuotesJSON(out io.Writer, quotes []client.Quote) error {
	for _, q := range quotes {
		if _, err := fmt.Fprintf(out, "%s\n", wire.QuoteObject(&q.Quote, q.Time.Add(q.Age))); err != nil {
			return err
		}
	}
	return nil
}
