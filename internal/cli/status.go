package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/wire"
	"github.com/tickmux/tickmux/market"
)

func init() { commands = append(commands, statusCommand) }

// disconnectsShown is how many the tables list; --json has all that the gateway keeps.
const disconnectsShown = 10

func statusCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show a running gateway's venues, clients and recent disconnects",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := openClient(cmd)
			if err != nil {
				return err
			}
			defer c.Close()
			stats, err := c.Stats(cmd.Context())
			if err != nil {
				return err
			}
			if asJSON {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", wire.Frame(stats)[wire.HeaderSize:])
				return err
			}
			return printStatus(cmd.OutOrStdout(), stats)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the protocol's stats object")
	addSocketFlag(cmd)
	return cmd
}

// openClient returns a monitor of the gateway that the settings name.
func openClient(cmd *cobra.Command) (*client.Client, error) {
	c, err := settings(cmd)
	if err != nil {
		return nil, err
	}
	return client.Open(client.Options{Socket: string(c.Socket), Name: cmd.CommandPath(), Monitor: true}), nil
}

func printStatus(out io.Writer, s client.Stats) error {
	rows := [][]any{{fmt.Sprintf("%s, up %v", s.Server, age(s, s.Started))}}
	for _, section := range [][][]any{venueRows(s), noteRows(s), clientRows(s), disconnectRows(s)} {
		if len(section) > 0 {
			rows = append(append(rows, nil), section...)
		}
	}
	return printTable(out, rows)
}

func age(s client.Stats, t market.Time) time.Duration { return max(s.Now.Sub(t), 0).Round(time.Second) }

func venueRows(s client.Stats) [][]any {
	rows := [][]any{{"VENUE", "STATE", "SYMBOLS", "CAPACITY", "TICKS", "LATE", "RECONNECTS", "LAST TICK"}}
	for _, v := range s.Venues {
		symbols, capacity, lastTick := fmt.Sprint(len(v.Symbols)), "-", "never"
		if v.Lingering > 0 {
			symbols += fmt.Sprintf(" (%d lingering)", v.Lingering)
		}
		if v.Capacity > 0 {
			capacity = fmt.Sprintf("%d/%d", v.Topics, v.Capacity)
		}
		if v.LastTick != 0 {
			lastTick = fmt.Sprint(age(s, v.LastTick), " ago")
		}
		rows = append(rows, []any{v.Venue, v.State, symbols, capacity, v.Ticks, v.LateTicks, v.Reconnects, lastTick})
	}
	return rows
}

// noteRows holds what is too wordy for a column.
func noteRows(s client.Stats) (rows [][]any) {
	note := func(when bool, format string, args ...any) {
		if when {
			rows = append(rows, []any{fmt.Sprintf(format, args...)})
		}
	}
	for _, v := range s.Venues {
		var quotas []string
		for _, q := range v.Quota {
			quotas = append(quotas, fmt.Sprintf("%d of %d a %s", q.Left, q.Limit, q.Per))
		}
		note(v.Detail != "", "%s: %s", v.Venue, v.Detail)
		note(quotas != nil, "%s: REST calls left: %s", v.Venue, strings.Join(quotas, ", "))
		note(len(v.Gaps) > 0, "%s: gaps: %s", v.Venue, countsText(v.Gaps))
		note(v.Overflow > 0, "%s: %d messages dropped because the gateway fell behind", v.Venue, v.Overflow)
	}
	if r := s.Recorder; r != nil {
		note(r.Error == "", "recorder: working, %d ms behind", r.LagMS)
		note(r.Error != "", "recorder: FAILING: %s", r.Error)
		note(r.Dropped > 0, "recorder: %d entries not recorded", r.Dropped)
		for _, file := range r.Damaged {
			note(true, "recorder: damaged and set aside: %s", file)
		}
	}
	note(len(s.Cuts) > 0, "connections cut or refused: %s", countsText(s.Cuts))
	return rows
}

func countsText(counts map[string]uint64) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[name], " ", name))
	}
	return strings.Join(parts, ", ")
}

func clientRows(s client.Stats) [][]any {
	if len(s.Clients) == 0 {
		return [][]any{{"No client is connected."}}
	}
	rows := [][]any{{"CLIENT", "CONNECTED", "BACKLOG", "SYMBOLS"}}
	for _, c := range s.Clients {
		backlog := fmt.Sprintf("%d/%d", c.Backlog, s.QueueLimit)
		rows = append(rows, []any{cmp.Or(c.Name, "unnamed"), age(s, c.Since), backlog, cmp.Or(someSymbols(c.Symbols, c.SymbolCount), "none")})
	}
	return rows
}

func disconnectRows(s client.Stats) [][]any {
	if len(s.Disconnects) == 0 {
		return nil
	}
	rows := [][]any{{"DISCONNECTED", "WHEN", "WHY"}}
	for _, d := range s.Disconnects[:min(disconnectsShown, len(s.Disconnects))] {
		rows = append(rows, []any{cmp.Or(d.Name, "unnamed"), fmt.Sprint(age(s, d.At), " ago"), d.Reason})
	}
	return rows
}
