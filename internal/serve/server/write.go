package server

import (
	"net"
	"sync"
)

const (
	copyBytes = 2 << 10    // runs shorter than this are cheaper to copy than to writev
	joinBytes = writeBytes // of such runs in one call to the transport
)

// joinBuffers lends a write the room to join its short runs in, so that idle
// connections hold none. Each grows to what the writes need.
var joinBuffers = sync.Pool{New: func() any { return new([]byte) }}

// write is some pieces on their way to a transport, and the memory reused between them.
type write struct {
	transport Transport
	pieces    []piece

	buffers net.Buffers
	room    *[]byte // borrowed when first needed
	joined  []byte  // the short runs, starting in room
	listed  int     // how much of joined is in buffers
	err     error
}

func (w *write) send() error {
	for _, p := range w.pieces {
		if p.spans == nil {
			w.add(p.bytes)
		}
		for _, span := range p.spans {
			w.add(p.bytes[span.start:span.end])
		}
	}
	w.flush()
	return w.err
}

// add takes a run of whole frames.
func (w *write) add(run []byte) {
	if len(run) >= copyBytes {
		w.endJoin()
		w.buffers = append(w.buffers, run)
		return
	}
	if len(w.joined)+len(run) > joinBytes {
		w.flush()
	}
	if w.room == nil {
		w.room = joinBuffers.Get().(*[]byte)
		w.joined = *w.room
	}
	w.joined = append(w.joined, run...)
}

func (w *write) endJoin() {
	if len(w.joined) > w.listed {
		w.buffers = append(w.buffers, w.joined[w.listed:])
		w.listed = len(w.joined)
	}
}

// flush writes nothing after an error.
func (w *write) flush() {
	w.endJoin()
	if w.err == nil {
		w.err = w.transport.Write(w.buffers)
	}
	if w.room != nil {
		*w.room = w.joined[:0]
		joinBuffers.Put(w.room)
	}
	clear(w.buffers)
	w.buffers = w.buffers[:0]
	w.room = nil
	w.joined = nil
	w.listed = 0
}
