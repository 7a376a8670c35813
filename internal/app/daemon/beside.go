package daemon

import (
	"errors"
	"io/fs"
	"os"

	"github.com/tickmux/tickmux/internal/app/config"
)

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

// keepBeside keeps a file beside the gateway's own socket. It logs the loss if it cannot.
func (g *Gateway) keepBeside(path string, content []byte, loss string) {
	if err := g.ownSocket.KeepBeside(path, content); err != nil {
		g.Log.Warn(loss, "err", err)
	}
}
