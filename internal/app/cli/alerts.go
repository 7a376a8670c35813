package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tickmux/tickmux/internal/app/alerts"
)

func init() { commands = append(commands, alertsCommand) }

func alertsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "alerts",
		Short: "Try the alerts that the gateway posts to alerts.url",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return usagef("run `tickmux alerts test`") },
	}
	cmd.AddCommand(&cobra.Command{Use: "test", Short: "Send one alert", Args: cobra.NoArgs, RunE: sendTestAlert})
	return cmd
}

func sendTestAlert(cmd *cobra.Command, _ []string) error {
	c, err := settings(cmd)
	if err != nil {
		return err
	}
	endpoint, err := alerts.NewEndpoint(c, nil)
	if err != nil {
		return err
	}
	if err := endpoint.Post(cmd.Context(), "This is a test. Alerts will reach you here."); err != nil {
		return fmt.Errorf("%w: check the address in alerts.url or alerts.url_file", err)
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), "Sent. Look at your phone.")
	return err
}
