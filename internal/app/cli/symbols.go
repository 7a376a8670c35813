package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

func init() { commands = append(commands, symbolsCommand) }

func symbolsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "symbols QUERY",
		Short:   "Search the instruments of a running gateway",
		Example: "  tickmux symbols sbin\n  tickmux symbols state bank",
		Args:    cobra.MinimumNArgs(1),
		RunE:    searchSymbols,
	}
	addSocketFlag(cmd)
	return cmd
}

var errNoMatch = errors.New("no instrument matches")

func searchSymbols(cmd *cobra.Command, words []string) error {
	c, err := settings(cmd)
	if err != nil {
		return err
	}
	monitor := openMonitor(cmd, c.Socket)
	defer monitor.Close()
	query := strings.Join(words, " ")
	found, err := monitor.Search(cmd.Context(), query)
	if err != nil {
		return err
	}
	for _, warning := range found.Warnings {
		cmd.PrintErrln("not searched: " + printable(warning))
	}
	if len(found.Results) == 0 {
		return fmt.Errorf("%w %q: try a shorter part of its symbol or name", errNoMatch, query)
	}
	var rows [][]any
	for _, match := range found.Results {
		rows = append(rows, []any{match.Symbol, match.Description})
	}
	err = printTable(cmd.OutOrStdout(), rows)
	if found.More {
		cmd.PrintErrf("These are the best %d, and more match: add a word to narrow the search, or list contracts with `tickmux instruments`.\n", len(rows))
	}
	return err
}
