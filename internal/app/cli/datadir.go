package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/internal/store/atomicfile"
)

// originFile, in a data folder, names the config.Origin of the first gateway that
// used it. It keeps made-up bars, candles, masters and quotas from real ones.
const originFile = "origin"

// claimDataDir marks the data folder as that of the settings' origin, or refuses
// it if it is another's.
func claimDataDir(c config.Config) error {
	const remedy = "choose another folder with --data-dir or data_dir"
	if isDemoFolder(c.DataDir) {
		return fmt.Errorf("%s holds a demo's made-up prices: %s", c.DataDir, remedy)
	}
	if c.IsEdge() {
		return nil
	}
	ours := c.Origin()
	theirs, err := readOrigin(c.DataDir)
	if err != nil {
		return err
	}
	if theirs == ours {
		return nil
	}
	if theirs != "" {
		return fmt.Errorf("%s is for %s prices, and these settings give %s prices: %s", c.DataDir, theirs, ours, remedy)
	}

	// An unmarked recording is taken for real, unless the simulator was pointed at it by name.
	mark := filepath.Join(string(c.DataDir), originFile)
	wouldSpoil := ours == config.Sandbox || ours == config.Simulator && isDefaultDataDir(c.DataDir)
	if wouldSpoil && holdsRecording(c.DataDir) {
		return fmt.Errorf("%s may hold real prices, and these settings give %s prices: %s. If it has only %[2]s prices, run: echo %[2]s > %[4]s",
			c.DataDir, ours, remedy, shellWord(mark))
	}
	if err := atomicfile.Write(mark, strings.NewReader(string(ours)+"\n")); err != nil {
		return fmt.Errorf("marking the data folder: %w", err)
	}
	return nil
}

// readOrigin returns "" for a folder that has no mark.
func readOrigin(dir config.Path) (config.Origin, error) {
	text, err := os.ReadFile(filepath.Join(string(dir), originFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("reading the data folder: %w", err)
	}
	return config.Origin(strings.TrimSpace(string(text))), nil
}

// holdsRecording also says yes if it cannot tell.
func holdsRecording(dir config.Path) bool {
	if _, err := os.Stat(string(dir)); errors.Is(err, fs.ErrNotExist) {
		return false
	}
	providers, err := store.OpenAll(string(dir))
	return err != nil || len(providers.Symbols()) > 0
}

func isDefaultDataDir(dir config.Path) bool {
	absolute, err := filepath.Abs(string(dir))
	return err == nil && config.Path(absolute) == config.Default().DataDir
}

// folderBeside returns the name of dir with suffix added.
func folderBeside(dir config.Path, suffix string) config.Path {
	return config.Path(filepath.Clean(string(dir)) + suffix)
}

func isSameFolder(a, b config.Path) bool {
	first, errFirst := os.Stat(string(a))
	second, errSecond := os.Stat(string(b))
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
