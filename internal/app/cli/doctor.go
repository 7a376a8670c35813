package cli

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tickmux/tickmux/internal/app/doctor"
)

func init() { commands = append(commands, doctorCommand) }

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that this machine is ready for the open",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return printFindings(cmd, examine(cmd)) },
	}
	addSocketFlag(cmd)
	addDataDirFlag(cmd)
	return cmd
}

func examine(cmd *cobra.Command) []doctor.Finding {
	c, err := settings(cmd)
	if err == nil {
		err = claimDataDir(c)
	}
	if err != nil {
		return []doctor.Finding{{Verdict: doctor.Fail, Check: "settings", Text: strings.ReplaceAll(err.Error(), "\n", "; ")}}
	}
	valid := doctor.Finding{Verdict: doctor.Pass, Check: "settings", Text: fmt.Sprintf("valid, for %s prices", c.Origin())}
	return append([]doctor.Finding{valid}, doctor.Examine(cmd.Context(), c, http.DefaultClient, time.Now)...)
}

func printFindings(cmd *cobra.Command, findings []doctor.Finding) error {
	var rows [][]any
	failed := 0
	for _, f := range findings {
		rows = append(rows, []any{f.Verdict, f.Check, f.Text})
		if f.Verdict == doctor.Fail {
			failed++
		}
	}
	if err := printTable(cmd.OutOrStdout(), rows); err != nil {
		return err
	}
	if failed > 0 {
		return fmt.Errorf("not ready: %d of %d checks failed", failed, len(findings))
	}
	return nil
}
