// Package wiretest speaks the protocol frame by frame, as text, so that tests
// see exactly what any client would.
package wiretest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/internal/serve/wire"
)

// patience is how long a test waits for a frame before it fails.
const patience = 2 * time.Minute

// Peer is a client that reads only when told to. It answers pings as it meets
// them, and otherwise hides heartbeats and status.
type Peer struct {
	net.Conn
	t      testing.TB
	frames *wire.Reader
}

// New takes over a connection on which nothing was sent yet.
func New(t testing.TB, nc net.Conn) *Peer {
	t.Cleanup(func() { nc.Close() })
	return &Peer{nc, t, wire.NewReader(nc, wire.MaxServerFrame)}
}

// Hello does the handshake.
func (p *Peer) Hello(name string) *Peer {
	p.t.Helper()
	p.Send(`{"t":"hello","v":1,"name":%q}`, name)
	p.Expect(`"t":"welcome"`)
	return p
}

// Frame puts the length before a message.
func Frame(text string) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(text))), text...)
}

// Send writes one frame.
func (p *Peer) Send(format string, args ...any) {
	p.t.Helper()
	if _, err := p.Write(Frame(fmt.Sprintf(format, args...))); err != nil {
		p.t.Fatalf("sending: %v", err)
	}
}

// Raw returns the next frame of any type, or "" at the end of the stream.
func (p *Peer) Raw() string {
	p.t.Helper()
	_ = p.SetReadDeadline(time.Now().Add(patience)) // the read reports a closed connection
	frame, err := p.frames.Next()
	if err != nil && !errors.Is(err, io.EOF) {
		p.t.Fatalf("reading: %v", err)
	}
	return string(frame)
}

// Next is Raw, less heartbeats and status.
func (p *Peer) Next() string {
	p.t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		switch frame := p.Raw(); {
		case frame == `{"t":"ping"}`:
			_, _ = p.Write(wire.Frame(wire.Pong{})) // a gateway that has said bye may be gone
		case frame != `{"t":"pong"}` && !strings.HasPrefix(frame, `{"t":"status"`):
			return frame
		}
	}
	p.t.Fatalf("no message in %v", patience)
	return ""
}

// Expect fails the test unless the next frame contains each of parts.
func (p *Peer) Expect(parts ...string) string {
	p.t.Helper()
	frame := p.Next()
	for _, part := range parts {
		if !strings.Contains(frame, part) {
			p.t.Fatalf("got %.500s\nwant a frame with %s", frame, part)
		}
	}
	return frame
}

// Sub sends a sub with the given JSON members, and returns its ack after
// reading the snapshot too.
func (p *Peer) Sub(format string, args ...any) wire.Ack {
	p.t.Helper()
	p.Send(`{"t":"sub","id":1,`+format+`}`, args...)
	ack := Decode[wire.Ack](p.t, p.Expect(`"t":"ack"`))
	p.Expect(`"t":"snapshot"`)
	return ack
}

// Stats asks for the stats, which must be the next frame: so it also shows that
// nothing else was waiting.
func (p *Peer) Stats() wire.Stats {
	p.t.Helper()
	p.Send(`{"t":"stats","id":9}`)
	return Decode[wire.Stats](p.t, p.Expect(`"t":"stats"`))
}

// Decode reads a frame into a T.
func Decode[T any](t testing.TB, frame string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(frame), &v); err != nil {
		t.Fatalf("decoding %.500s: %v", frame, err)
	}
	return v
}

// SocketPath returns a new path for a Unix socket. One under t.TempDir can be
// over the system's limit.
func SocketPath(t testing.TB) string {
	dir, err := os.MkdirTemp("", "tickmux")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return filepath.Join(dir, "md.sock")
}
