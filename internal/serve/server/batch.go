package server

import (
	"math/bits"
	"sync"
	"sync/atomic"
)

// Batch holds frames that are encoded once and delivered to many clients. Its
// owner appends to Bytes, gives each client a Share of them, and resets it.
type Batch struct {
	Bytes  []byte
	frozen *frozen
	joined []byte // scratch
}

// Run is neighbouring frames of a Batch, at Bytes[Start:End].
type Run struct{ Start, End, Frames int }

// Grow takes Bytes with one more frame appended, and returns that frame.
func (b *Batch) Grow(grown []byte) Run {
	frame := Run{Start: len(b.Bytes), End: len(grown), Frames: 1}
	b.Bytes = grown
	return frame
}

// Reset empties the batch for reuse.
func (b *Batch) Reset() {
	b.frozen.release()
	b.Bytes = b.Bytes[:0]
	b.frozen = nil
}

// join returns the spans as one run, which is valid until the next call.
func (b *Batch) join(spans []span) []byte {
	if len(spans) == 1 {
		return b.Bytes[spans[0].start:spans[0].end]
	}
	b.joined = gather(b.joined[:0], b.Bytes, spans)
	return b.joined
}

// freeze returns a copy for the caller to release. It is made once, and only if
// some client has to queue.
func (b *Batch) freeze() *frozen {
	if b.frozen == nil {
		b.frozen = newFrozen(b.Bytes)
	}
	b.frozen.users.Add(1)
	return b.frozen
}

// frozen is a copy of a batch that does not change while it has users. One that
// is never released is left to the garbage collector.
type frozen struct {
	bytes []byte
	users atomic.Int32
}

// thawed keeps unused copies by the power of two that is their capacity. They
// would otherwise be most of a busy gateway's garbage.
var thawed [bits.UintSize]sync.Pool

func sizeClass(bytes int) int { return bits.Len(uint(bytes - 1)) }

func newFrozen(batch []byte) *frozen {
	class := sizeClass(len(batch))
	f, ok := thawed[class].Get().(*frozen)
	if !ok {
		f = &frozen{bytes: make([]byte, 0, 1<<class)}
	}
	f.bytes = append(f.bytes[:0], batch...)
	f.users.Store(1)
	return f
}

func (f *frozen) release() {
	if f != nil && f.users.Add(-1) == 0 {
		thawed[sizeClass(len(f.bytes))].Put(f)
	}
}

// Share is one client's part of a Batch.
type Share struct {
	spans         []span
	last          span // a copy, which is nearer to hand than the list
	frames, bytes int
}

type span struct{ start, end int32 }

const spanBytes = 8 // the memory that one takes

// Add includes a run, after those before it.
func (s *Share) Add(r Run) {
	s.frames += r.Frames
	s.bytes += r.End - r.Start
	// Whether a run adjoins the last is a toss-up, so this is written to compile without a branch.
	last, start, kept := s.last, int32(r.Start), len(s.spans)
	if last.end == start {
		start = last.start
		kept--
	}
	s.last = span{start: start, end: int32(r.End)}
	s.spans = append(s.spans[:max(kept, 0)], s.last)
}

// Empty reports whether nothing was added.
func (s *Share) Empty() bool { return s.frames == 0 }

// gather appends the spans of batch to dst.
func gather(dst, batch []byte, spans []span) []byte {
	for _, span := range spans {
		dst = append(dst, batch[span.start:span.end]...)
	}
	return dst
}
