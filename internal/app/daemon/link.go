package daemon

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/store/atomicfile"
)

// linkCheck is how often the link's file is looked for: whatever clears out the
// socket's folder takes the file too.
const linkCheck = time.Second

// linkFile holds Gateway.Link for `tickmux status`. The settings cannot give it,
// since the port that they name may be another program's, which must not be
// sent the token. The stats cannot, since they are shown and logged freely.
func linkFile(socket config.Path) string { return string(socket) + ".link" }

// ReadLink returns the Link of the gateway on socket, or "" if it has none.
func ReadLink(socket config.Path) (string, error) {
	link, err := os.ReadFile(linkFile(socket))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(link), err
}

// publishLink replaces the file that a crash may have left, and keeps it in place
// until the gateway stops.
func (g *Gateway) publishLink() {
	if err := g.writeLink(); err != nil {
		g.Log.Warn("`tickmux status` cannot be given the dashboard's link", "err", err)
		return
	}
	g.feeding.parts.Go(func() { g.keepLink(g.feeding.ctx) })
}

func (g *Gateway) writeLink() error {
	return atomicfile.Write(linkFile(g.Socket), strings.NewReader(g.Link))
}

func (g *Gateway) keepLink(ctx context.Context) {
	defer os.Remove(linkFile(g.Socket))
	checks := time.NewTicker(linkCheck)
	defer checks.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-checks.C:
			if exists(string(g.Socket)) && !exists(linkFile(g.Socket)) {
				_ = g.writeLink() // the next check tries again
			}
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
