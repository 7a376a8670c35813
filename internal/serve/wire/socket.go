package wire

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
)

// DefaultSocket is tickmux/md.sock in the user's runtime folder or, where there
// is none, md.sock in a temporary folder named for the user.
func DefaultSocket() string { return defaultSocket("/run/user") }

func defaultSocket(runtimeFolders string) string {
	if dir := os.Getenv("XDG_RUNTIME_DIR"); dir != "" {
		return filepath.Join(dir, "tickmux", "md.sock")
	}
	dir := filepath.Join(runtimeFolders, strconv.Itoa(os.Getuid())) // under cron, which does not set that variable
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		return filepath.Join(dir, "tickmux", "md.sock")
	}
	return filepath.Join(os.TempDir(), fmt.Sprintf("tickmux-%d", os.Getuid()), "md.sock")
}
