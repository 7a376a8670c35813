package server

import (
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tickmux/tickmux/internal/serve/wire"
)

// Transport carries one connection's frames. One goroutine reads and one
// writes at a time.
type Transport interface {
	// ReadFrame returns the JSON of the next frame, valid until the next call.
	// One over wire.MaxClientFrame gives wire.ErrFrameTooLarge.
	ReadFrame() ([]byte, error)

	// Discard reads and drops whatever comes, until the connection closes.
	Discard()

	// Write sends buffers of whole frames, headers included. It may alter the list.
	Write(frames net.Buffers) error

	// TryWrite sends what it can without waiting, which may be nothing, and
	// returns how many bytes that was. Write is then given the rest.
	TryWrite(frames []byte) int

	// CloseWrite shows the peer the end of the stream, if that can be done
	// while still reading.
	CloseWrite() bool

	// Close ends the connection and any call in progress.
	Close() error
}

// meter is a Transport that sees a client read during a Write. With any other,
// a client shows that it reads only by letting a Write end.
type meter interface {
	// Advanced returns when a Write was last seen to have sent a part, or nil.
	Advanced() *time.Time
}

// stream is the Transport of a Unix or TCP socket.
type stream struct {
	net.Conn
	frames   *wire.Reader
	unsent   net.Buffers // Write's argument, kept here so that it does not allocate
	advanced atomic.Pointer[time.Time]

	// TryWrite's system call and its argument and result, kept here so that
	// the call does not allocate.
	raw     syscall.RawConn
	attempt func(fd uintptr) bool
	pending []byte
	wrote   int
}

// NewStream returns the Transport of length-prefixed frames over nc.
func NewStream(nc net.Conn) Transport {
	s := &stream{Conn: nc, frames: wire.NewReader(nc, wire.MaxClientFrame)}
	if socket, ok := nc.(syscall.Conn); ok {
		s.raw, _ = socket.SyscallConn() // without it, every write is queued
	}
	s.attempt = func(fd uintptr) bool {
		s.wrote, _ = syscall.Write(int(fd), s.pending) // Write meets any lasting error again
		return true
	}
	return s
}

func (s *stream) ReadFrame() ([]byte, error) {
	s.frames.Shrink() // a client sends one long request, and then only pongs
	return s.frames.Next()
}

func (s *stream) Discard() {
	s.frames = nil
	_, _ = io.Copy(io.Discard, s.Conn)
}

// Write tries again at intervals, because the system wakes a blocked writer only
// when most of the socket's buffer is free, which hides a slow reader's progress.
func (s *stream) Write(frames net.Buffers) error {
	if len(frames) == 1 { // it usually fits, and then needs no timer
		frames[0] = frames[0][s.TryWrite(frames[0]):]
		if len(frames[0]) == 0 {
			return nil
		}
	}
	s.unsent = frames
	for {
		_ = s.SetWriteDeadline(time.Now().Add(stallCheck)) // if it fails, so does the write
		sent, err := s.unsent.WriteTo(s.Conn)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			_ = s.SetWriteDeadline(time.Time{}) // for TryWrite
			return err
		}
		if sent > 0 {
			s.advanced.Store(new(time.Now()))
		}
	}
}

func (s *stream) Advanced() *time.Time { return s.advanced.Load() }

func (s *stream) TryWrite(frames []byte) int {
	s.pending = frames
	defer func() { s.pending = nil }() // or an idle connection would keep a whole batch alive
	if s.raw == nil || s.raw.Write(s.attempt) != nil {
		return 0
	}
	return max(s.wrote, 0)
}

func (s *stream) CloseWrite() bool {
	half, ok := s.Conn.(interface{ CloseWrite() error })
	return ok && half.CloseWrite() == nil
}
