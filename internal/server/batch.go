package server

import "bytes"

// Batch holds frames that are encoded once and delivered to many clients. Its
// owner appends to Bytes, gives each client a Share of them, and resets it.
type Batch struct {
	Bytes  []byte
	frozen []byte
}

// Reset empties the batch for reuse.
func (b *Batch) Reset() { b.Bytes, b.frozen = b.Bytes[:0], nil }

// freeze returns a copy that never changes, made once and only if some client
// has to queue.
func (b *Batch) freeze() []byte {
	if b.frozen == nil {
		b.frozen = bytes.Clone(b.Bytes)
	}
	return b.frozen
}

// Share is one client's part of a Batch.
type Share struct {
	spans []span
}

// span is a run of neighbouring frames.
type span struct{ start, end, frames int32 }

// Add includes the frame at Bytes[start:end].
func (s *Share) Add(start, end int) {
	if n := len(s.spans) - 1; n >= 0 && s.spans[n].end == int32(start) {
		s.spans[n].end = int32(end)
		s.spans[n].frames++
		return
	}
	s.spans = append(s.spans, span{int32(start), int32(end), 1})
}

// Empty reports whether nothing was added.
func (s *Share) Empty() bool { return len(s.spans) == 0 }

// Reset empties the share for reuse.
func (s *Share) Reset() { s.spans = s.spans[:0] }

func (s *Share) size() (frames, bytes int) {
	for _, span := range s.spans {
		frames += int(span.frames)
		bytes += int(span.end - span.start)
	}
	return frames, bytes
}

// gather appends the share's frames to dst.
func (s *Share) gather(dst, batch []byte) []byte {
	for _, span := range s.spans {
		dst = append(dst, batch[span.start:span.end]...)
	}
	return dst
}
