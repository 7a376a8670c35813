package daemon

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/pelletier/go-toml/v2"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/venue/drivers"
)

// venuesFile tells commands which accounts and data folder the gateway has, so that
// they spend from its REST budgets. A demo's are in no settings file.
func venuesFile(socket config.Path) string { return string(socket) + ".venues" }

type sharedVenues struct {
	Dir      string `json:"dir"`      // where relative paths start
	Settings string `json:"settings"` // as in a settings file; empty from an edge
}

func (g *Gateway) shareVenues() {
	const loss = "`tickmux download` and `tickmux verify` cannot be told the gateway's venues"
	content, err := g.describeVenues()
	if err != nil {
		g.Log.Warn(loss, "err", err)
		return
	}
	g.keepBeside(venuesFile(g.Socket), content, loss)
}

func (g *Gateway) describeVenues() ([]byte, error) {
	if g.IsEdge() {
		return json.Marshal(sharedVenues{})
	}
	file := map[string]any{"simulated": g.Simulated, "prefer": g.Prefer, "data_dir": g.DataDir}
	for name, table := range g.Venues {
		file[name] = table
	}
	settings, err := toml.Marshal(file)
	if err != nil {
		return nil, err
	}
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	return json.Marshal(sharedVenues{Dir: dir, Settings: string(settings)})
}

// ReadVenues returns the venues and the data folder of the gateway on socket, or nil
// if none with venues is running there.
func ReadVenues(socket config.Path) (*config.Config, error) {
	content, err := os.ReadFile(venuesFile(socket))
	if errors.Is(err, fs.ErrNotExist) || !isServed(socket) {
		return nil, nil
	}
	var shared sharedVenues
	if err == nil {
		err = json.Unmarshal(content, &shared)
	}
	c := drivers.Default()
	if err == nil {
		_, err = c.Decode(venuesFile(socket), []byte(shared.Settings), shared.Dir)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the venues of the running gateway: %w", err)
	}
	if shared.Settings == "" {
		return nil, nil
	}
	return &c, nil
}

func isServed(socket config.Path) bool {
	conn, err := net.Dial("unix", string(socket))
	if err == nil {
		conn.Close()
	}
	return err == nil
}
