// Package cli is the tickmux command, with a file for each subcommand. Data
// goes to stdout and logs to stderr.
package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/app/version"
	"github.com/tickmux/tickmux/internal/venue/drivers"
)

// commands holds the constructor of each subcommand, added by its own file.
var commands []func() *cobra.Command

// Main runs the process's arguments and returns its exit status: 0, 1 for a
// failure, 2 for wrong usage, or that of a program that it ran.
func Main() int {
	ctx := untilSignal()

	root := &cobra.Command{
		Use:           "tickmux",
		Short:         "One venue connection, many strategies, bars you can trust",
		Version:       version.Number,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().String("config", "", "settings `file` (default: tickmux/config.toml in your settings folder, if it exists)")
	for _, command := range commands {
		sub := command()
		offerChoices(sub)
		root.AddCommand(sub)
	}
	markFailures(root)

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if status, passedOn := errors.AsType[exitStatus](err); passedOn {
		return int(status)
	}
	fmt.Fprintln(os.Stderr, "tickmux:", err)
	if _, failed := errors.AsType[failure](err); failed {
		return 1
	}
	fmt.Fprintf(os.Stderr, "See '%s --help'.\n", cmd.CommandPath())
	return 2
}

// failure is an error of a command that was called correctly. All others, which
// are cobra's and those of usagef, are wrong usage.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// exitStatus is that of a program that a command ran, which has said why it failed.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

type usageError struct{ error }

// usagef reports arguments that make no sense.
func usagef(format string, args ...any) error { return usageError{error: fmt.Errorf(format, args...)} }

func markFailures(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		markFailures(sub)
	}
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			err := run(cmd, args)
			if _, usage := errors.AsType[usageError](err); usage || err == nil {
				return err
			}
			return failure{error: err}
		}
	}
}

func addSocketFlag(cmd *cobra.Command) {
	cmd.Flags().String("socket", "", "`path` of the gateway's Unix socket")
}

func addDataDirFlag(cmd *cobra.Command) {
	cmd.Flags().String("data-dir", "", "`folder` of the recording")
}

// settings returns the settings that cmd runs with.
func settings(cmd *cobra.Command) (config.Config, error) {
	c, err := loadSettings(cmd)
	if c.Origin() == config.Sandbox {
		moveSandboxAside(&c)
	}
	applyFlags(cmd, &c)
	return c, err
}

// loadSettings reads the file and the environment.
func loadSettings(cmd *cobra.Command) (config.Config, error) {
	return drivers.Load(cmd.Flag("config").Value.String())
}

// applyFlags applies whichever of --socket and --data-dir cmd was given.
func applyFlags(cmd *cobra.Command, c *config.Config) {
	for name, path := range map[string]*config.Path{"socket": &c.Socket, "data-dir": &c.DataDir} {
		if flag := cmd.Flag(name); flag != nil && flag.Value.String() != "" {
			*path = config.Path(flag.Value.String())
		}
	}
}

func logger(cmd *cobra.Command) *slog.Logger {
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
}
