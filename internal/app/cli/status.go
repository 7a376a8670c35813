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
	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/app/daemon"
	"github.com/tickmux/tickmux/internal/serve/wire"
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
		RunE:  func(cmd *cobra.Command, _ []string) error { return showStatus(cmd, asJSON) },
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the protocol's stats object")
	addSocketFlag(cmd)
	return cmd
}

func showStatus(cmd *cobra.Command, asJSON bool) error {
	c, err := settings(cmd)
	if err != nil {
		return err
	}
	monitor := openMonitor(cmd, c.Socket)
	defer monitor.Close()
	stats, err := monitor.Stats(cmd.Context())
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	if asJSON {
		_, err = fmt.Fprintf(out, "%s\n", wire.Frame(stats)[wire.HeaderSize:])
		return err
	}
	if stats.Simulated {
		fmt.Fprintln(out, "SIMULATED: this gateway's prices are made up.")
	}
	if err := printStatus(out, stats); err != nil {
		return err
	}
	link, err := daemon.ReadLink(c.Socket)
	if err != nil {
		return fmt.Errorf("reading the dashboard's link: %w", err)
	}
	printLink(out, link)
	return nil
}

// openMonitor returns a client that gets in even when the gateway is full.
func openMonitor(cmd *cobra.Command, socket config.Path) *client.Client {
	return client.Open(client.Options{Socket: string(socket), Name: cmd.CommandPath(), Monitor: true})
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
		symbols := fmt.Sprint(len(v.Symbols))
		if v.Lingering > 0 {
			symbols += fmt.Sprintf(" (%d lingering)", v.Lingering)
		}
		capacity := "-"
		if v.Capacity > 0 {
			capacity = fmt.Sprintf("%d/%d", v.Topics, v.Capacity)
		}
		lastTick := "never"
		if v.LastTick != 0 {
			lastTick = fmt.Sprint(age(s, v.LastTick), " ago")
		}
		rows = append(rows, []any{v.Venue, v.State, symbols, capacity, v.Ticks, v.LateTicks, v.Reconnects, lastTick})
	}
	return rows
}

// noteRows holds what is too wordy for a column.
func noteRows(s client.Stats) (rows [][]any) {
	for _, v := range s.Venues {
		for _, note := range append(routingNotes(v, s), venueNotes(v)...) {
			rows = append(rows, []any{v.Venue + ": " + note})
		}
	}
	for _, c := range s.Clients {
		if c.Behind != "" {
			rows = append(rows, []any{"WARNING: " + cmp.Or(c.Name, "an unnamed client") + " " + c.Behind})
		}
	}
	if s.Recorder != nil {
		for _, note := range recorderNotes(*s.Recorder) {
			rows = append(rows, []any{"recorder: " + note})
		}
	}
	if len(s.Cuts) > 0 {
		rows = append(rows, []any{"connections cut or refused: " + countsText(s.Cuts)})
	}
	return rows
}

// routingNotes say who feeds what, where a market has several venues.
func routingNotes(v wire.VenueStats, s client.Stats) (notes []string) {
	if !slices.ContainsFunc(s.Venues, func(other wire.VenueStats) bool { return other.Market == v.Market && other.Venue != v.Venue }) {
		return nil
	}
	if v.Unfed > 0 {
		notes = append(notes, fmt.Sprintf("WARNING: %d symbols of its market have no working source", v.Unfed))
	}
	if len(v.Symbols) > 0 {
		notes = append(notes, "feeds "+someSymbols(v.Symbols, len(v.Symbols)))
	}
	if len(v.Standby) > 0 {
		notes = append(notes, "stands by for "+someSymbols(v.Standby, len(v.Standby)))
	}
	if v.Failovers > 0 {
		notes = append(notes, fmt.Sprintf("%d symbols have failed over to another broker", v.Failovers))
	}
	return notes
}

func venueNotes(v wire.VenueStats) (notes []string) {
	if v.Detail != "" {
		notes = append(notes, v.Detail)
	}
	if v.LoginDue != "" && v.LoginDue != v.Detail {
		notes = append(notes, "WARNING: "+v.LoginDue)
	}
	for _, warning := range v.Warnings {
		notes = append(notes, "WARNING: "+warning)
	}
	if v.SetAside > 0 {
		notes = append(notes, fmt.Sprintf("%d readings set aside as implausible: see the gateway's log", v.SetAside))
	}
	var quotas []string
	for _, q := range v.Quota {
		quotas = append(quotas, fmt.Sprintf("%d of %d a %s", q.Left, q.Limit, q.Per))
	}
	if len(quotas) > 0 {
		notes = append(notes, "REST calls left: "+strings.Join(quotas, ", "))
	}
	if len(v.Gaps) > 0 {
		notes = append(notes, "gaps: "+countsText(v.Gaps))
	}
	if v.Overflow > 0 {
		notes = append(notes, fmt.Sprintf("%d messages dropped because the gateway fell behind", v.Overflow))
	}
	return notes
}

func recorderNotes(r wire.RecorderStats) (notes []string) {
	if r.Error == "" {
		notes = append(notes, fmt.Sprintf("working, %d ms behind", r.LagMS))
	} else {
		notes = append(notes, "FAILING: "+r.Error)
	}
	if r.Warning != "" {
		notes = append(notes, "WARNING: "+r.Warning)
	}
	if r.Dropped > 0 {
		notes = append(notes, fmt.Sprintf("%d entries not recorded", r.Dropped))
	}
	for _, file := range r.Damaged {
		notes = append(notes, "damaged and set aside: "+file)
	}
	return notes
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
		if c.Unread > 0 {
			backlog += fmt.Sprintf(", %d in its library", c.Unread)
		}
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
