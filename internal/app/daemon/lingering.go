package daemon

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/internal/serve/hub"
	"github.com/tickmux/tickmux/internal/store/atomicfile"
)

// lingeringCheck is how long a change may wait to be saved, and so how much a crash can forget.
const lingeringCheck = 5 * time.Second

// lingeringFile keeps across a restart the symbols that are recorded for clients that have gone.
func (g *Gateway) lingeringFile() string { return filepath.Join(string(g.DataDir), "lingering.json") }

// readAbsentees carries on without a file that it cannot read: each strategy asks again when it returns.
func (g *Gateway) readAbsentees() (absentees []hub.Absentee) {
	text, err := os.ReadFile(g.lingeringFile())
	if err == nil {
		err = json.Unmarshal(text, &absentees)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		g.Log.Warn("symbols of strategies that had left are not recorded until they return", "file", g.lingeringFile(), "err", err)
		return nil
	}
	return absentees
}

// keepAbsentees saves each change until ctx ends, and once more then.
func (g *Gateway) keepAbsentees(ctx context.Context, h *hub.Hub) {
	var saved hub.Revision
	var lastErr error
	checks := time.Tick(lingeringCheck)
	for last := false; !last; {
		select {
		case <-checks:
		case <-ctx.Done():
			last = true
		}
		revision := h.Revision()
		if revision == saved {
			continue
		}
		text, _ := json.Marshal(h.Absentees()) // these always encode
		err := atomicfile.Write(g.lingeringFile(), bytes.NewReader(text))
		if err == nil {
			saved = revision
		} else if lastErr == nil {
			g.Log.Warn("a restart will forget the symbols of strategies that have left", "err", err)
		}
		lastErr = err
	}
}
