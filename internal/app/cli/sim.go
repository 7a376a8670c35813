package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tickmux/tickmux/internal/app/sim"
)

func init() { commands = append(commands, simCommand) }

func simCommand() *cobra.Command {
	var opts sim.Options
	cmd := &cobra.Command{
		Use:   "sim",
		Short: "Run simulated venues and print the settings that point a gateway at them",
		Example: `  tickmux sim > sim.toml
  tickmux serve --config sim.toml    # in another terminal`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("speed") && opts.Ticks == "" {
				return usagef("--speed is the pace of a tick file: add --ticks FILE")
			}
			if !(opts.Speed >= 0) { // NaN too
				return usagef("--speed must be a multiple of real time, such as 60, or 0 for no pauses")
			}
			if len(opts.Brokers) == 0 {
				return usagef("--brokers is empty: choose from %s", strings.Join(sim.Brokers(), ", "))
			}
			return runSim(cmd, opts)
		},
	}
	cmd.Flags().StringVar(&opts.Listen, "listen", "127.0.0.1:0", "`address` to serve on; port 0 takes a free one")
	cmd.Flags().StringVar(&opts.Ticks, "ticks", "", "tick `file` to play in place of the synthetic Indian market")
	cmd.Flags().StringSliceVar(&opts.Brokers, "brokers", sim.Brokers()[:1], "`names` of those to have an account with, the preferred first: "+strings.Join(sim.Brokers(), ", "))
	cmd.Flags().Float64Var(&opts.Speed, "speed", 1, "play the file at `N` times its own pace; 0 is as fast as the gateway reads")
	return cmd
}

func runSim(cmd *cobra.Command, opts sim.Options) error {
	// The folder outlives a simulator that started, since a gateway records into it.
	dir, err := os.MkdirTemp("", "tickmux-sim-")
	if err != nil {
		return err
	}
	opts.Dir = dir
	s, err := sim.Start(opts)
	if err != nil {
		_ = os.RemoveAll(opts.Dir)
		return err
	}
	defer s.Close()
	text, err := s.Settings()
	if err != nil {
		return err
	}
	if _, err := cmd.OutOrStdout().Write(text); err != nil {
		return err
	}

	for _, note := range s.India.Notes() {
		fmt.Fprintln(cmd.ErrOrStderr(), note)
	}
	hints := `Simulating the venues at %[1]s until Ctrl-C. Save the settings on stdout as sim.toml, then:
  tickmux serve --config sim.toml
  tickmux watch --config sim.toml %[2]q
  TICKMUX_SOCKET=%[3]s python strategy.py
Cause a fault, end the lasting ones, or list them all:
  curl -X POST %[1]s/sim/%[4]s/drop
  curl -X POST %[1]s/sim/heal
  curl %[1]s/sim/
`
	if opts.Ticks != "" {
		hints += "Once your clients have subscribed, play the file:\n  curl -X POST %[1]s/sim/play\n"
	}
	fmt.Fprintf(cmd.ErrOrStderr(), hints, s.URL(), s.Suggested[0], shellWord(string(s.Socket())), opts.Brokers[0])
	<-cmd.Context().Done()
	return nil
}
