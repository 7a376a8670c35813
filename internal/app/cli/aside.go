package cli

import (
	"path/filepath"
	"slices"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/venue/drivers"
)

// machineTrades reports whether strategies may be waiting for real prices: there
// is a broker in the settings, or behind NATS, or a real recording.
func machineTrades(c config.Config) bool {
	if slices.ContainsFunc(drivers.Accounts(c), drivers.Account.IsBroker) || c.NATS.URL != "" {
		return true
	}
	return holdsRealRecording(c.DataDir) || holdsRealRecording(config.Default().DataDir)
}

// holdsRealRecording also says yes if it cannot tell.
func holdsRealRecording(dir config.Path) bool {
	origin, _ := readOrigin(dir)
	return origin != config.Sandbox && !isDemoFolder(dir) && holdsRecording(dir)
}

// moveSandboxAside keeps a sandbox's prices out of the default data folder and,
// on a machine that trades, off the default socket.
func moveSandboxAside(c *config.Config) {
	if machineTrades(*c) && c.Socket == config.Default().Socket {
		c.Socket = socketBeside(c.Socket, "sandbox.sock")
	}
	if isDefaultDataDir(c.DataDir) {
		c.DataDir = folderBeside(c.DataDir, "-sandbox")
	}
}

func socketBeside(socket config.Path, name string) config.Path {
	return config.Path(filepath.Join(filepath.Dir(string(socket)), name))
}
