package web

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/coder/websocket"

	"github.com/tickmux/tickmux/internal/serve/wire"
)

// closeWait is how long a client has to answer the WebSocket's close frame.
const closeWait = time.Second

// socket is the server.Transport of a WebSocket: a text message for each frame.
// The server ends its calls with Close, so they take no context.
type socket struct {
	ws      *websocket.Conn
	out     *outlet
	message bytes.Buffer
	unread  io.Reader // the rest of a message that was too large
}

// upgrade has answered the request if it fails.
func upgrade(w http.ResponseWriter, r *http.Request) (*socket, error) {
	out := &outlet{}
	ws, err := websocket.Accept(hijacker{ResponseWriter: w, out: out}, r, nil)
	if err != nil {
		return nil, err
	}
	ws.SetReadLimit(-1) // its own limit would close the connection before our bye
	return &socket{ws: ws, out: out}, nil
}

func (s *socket) ReadFrame() ([]byte, error) {
	_, r, err := s.ws.Reader(context.Background())
	if err != nil {
		return nil, err
	}
	s.message.Reset()
	if n, err := s.message.ReadFrom(io.LimitReader(r, wire.MaxClientFrame+1)); n <= wire.MaxClientFrame {
		return s.message.Bytes(), err
	}
	s.unread = r
	return nil, fmt.Errorf("%w: the limit is %d bytes", wire.ErrFrameTooLarge, wire.MaxClientFrame)
}

func (s *socket) Discard() {
	s.message = bytes.Buffer{}
	if s.unread != nil {
		_, _ = io.Copy(io.Discard, s.unread) // if it fails, so does the next Reader
	}
	for {
		_, message, err := s.ws.Reader(context.Background())
		if err != nil {
			return
		}
		_, _ = io.Copy(io.Discard, message)
	}
}

func (s *socket) Write(buffers net.Buffers) error { return s.out.writeMessages(buffers) }

func (s *socket) TryWrite([]byte) int { return 0 }

func (s *socket) CloseWrite() bool {
	_ = s.out.conn.SetDeadline(time.Now().Add(closeWait))
	_ = s.ws.Close(websocket.StatusNormalClosure, "") // the bye has said why
	return false
}

func (s *socket) Close() error {
	sever(s.out.conn)
	return s.ws.CloseNow()
}
