package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/drivers"
	"github.com/tickmux/tickmux/internal/venue/login"
)

func init() { commands = append(commands, loginCommand) }

func loginCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "login " + strings.Join(brokersWithLogin(), "|"),
		Short: "Log in to a broker for the day",
		Long: `Logs in and writes the token file. A running gateway picks it up by itself.
Where the login is on a web page and this machine has no browser, open the page
elsewhere and paste here the address that it ends on.`,
		ValidArgs: brokersWithLogin(),
	}
	addDataDirFlag(cmd)
	noBrowser := cmd.Flags().Bool("no-browser", false, "only print the login page's address")
	force := cmd.Flags().Bool("force", false, "replace a token that still works, even if that logs out your other programs")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := settings(cmd)
		if err != nil {
			return err
		}
		broker, ok := c.Venues[strings.ToLower(strings.Join(args, " "))].(venue.Login)
		if !ok {
			var choices []string
			for _, name := range cmd.ValidArgs {
				choices = append(choices, "`tickmux login "+name+"`")
			}
			return usagef("name one broker: run %s", strings.Join(choices, " or "))
		}
		env, err := drivers.Env(c, venue.Env{Log: logger(cmd)})
		if err != nil {
			return err
		}
		terminal := login.Terminal{In: cmd.InOrStdin(), Out: cmd.OutOrStdout(), Err: cmd.ErrOrStderr(), Force: *force}
		if !*noBrowser {
			terminal.Browser = login.OpenBrowser
		}
		return broker.LogIn(cmd.Context(), env, terminal)
	}
	return cmd
}

func brokersWithLogin() (names []string) {
	for _, d := range drivers.All {
		if _, ok := d.Defaults().(venue.Login); ok {
			names = append(names, d.Name)
		}
	}
	return names
}
