package daemon

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/store/atomicfile"
)

// besideCheck is how often the files beside the socket are looked for: whatever
// clears out the socket's folder takes them too.
const besideCheck = time.Second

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

// keepBeside replaces a file beside the socket, which a crash may have left, and keeps
// it in place until the gateway stops. It logs the loss if it cannot.
func (g *Gateway) keepBeside(path string, content []byte, loss string) {
	write := func() error { return atomicfile.Write(path, bytes.NewReader(content)) }
	if err := write(); err != nil {
		g.Log.Warn(loss, "err", err)
		return
	}
	g.feeding.parts.Go(func() {
		defer os.Remove(path)
		checks := time.NewTicker(besideCheck)
		defer checks.Stop()
		for {
			select {
			case <-g.feeding.ctx.Done():
				return
			case <-checks.C:
				if exists(string(g.Socket)) && !exists(path) {
					_ = write() // the next check tries again
				}
			}
		}
	})
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
