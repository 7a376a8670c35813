package web

import (
	"bufio"
	"encoding/binary"
	"math"
	"net"
	"net/http"
	"sync"

	"github.com/tickmux/tickmux/internal/serve/wire"
)

// The parts of a WebSocket frame's header, from RFC 6455, section 5.2.
const (
	wholeText  = 0x81 // first byte: a text message in one frame
	closeFrame = 0x88

	length16 = 126 // second byte: the length follows, in 16 bits. A smaller byte is the length itself
	length64 = 127

	longestHeader = 10
)

// writeBytes is the most that is framed for one system call, unless a message is longer.
const writeBytes = 256 << 10

// writeBuffers lends the room for that, so that idle connections hold none.
var writeBuffers = sync.Pool{New: func() any { return new([writeBytes]byte) }}

// outlet is the sending side of a WebSocket. It frames messages itself, many to a
// write, because the library makes a system call for each. The library's own
// pongs and close frame pass through it too, and so fall between messages.
type outlet struct {
	conn net.Conn

	mu        sync.Mutex // held during a write
	saidClose bool
}

// Write sends whole WebSocket frames, unless a close frame has gone before.
func (o *outlet) Write(frames []byte) (int, error) {
	if len(frames) == 0 {
		return 0, nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.saidClose {
		return 0, net.ErrClosed
	}
	o.saidClose = frames[0] == closeFrame
	return o.conn.Write(frames)
}

// writeMessages sends each of the protocol's frames as one text message.
func (o *outlet) writeMessages(buffers net.Buffers) error {
	room := writeBuffers.Get().(*[writeBytes]byte)
	defer writeBuffers.Put(room)
	framed := room[:0]
	for _, frames := range buffers {
		for message := range wire.Messages(frames) {
			if len(framed)+longestHeader+len(message) > writeBytes {
				if _, err := o.Write(framed); err != nil {
					return err
				}
				framed = room[:0]
			}
			framed = append(appendHeader(framed, len(message)), message...)
		}
	}
	_, err := o.Write(framed)
	return err
}

// appendHeader uses the shortest form of the length, as browsers insist.
func appendHeader(b []byte, length int) []byte {
	switch {
	case length < length16:
		return append(b, wholeText, byte(length))
	case length <= math.MaxUint16:
		return append(b, wholeText, length16, byte(length>>8), byte(length))
	}
	return binary.BigEndian.AppendUint64(append(b, wholeText, length64), uint64(length))
}

// hijacker gives the library a connection whose writes go through an outlet.
type hijacker struct {
	http.ResponseWriter
	out *outlet
}

func (h hijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(h.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	h.out.conn = conn
	buffered.Writer.Reset(h.out)
	return conn, buffered, nil
}
