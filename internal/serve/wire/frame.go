// Package wire is protocol version 1: frames, and the messages inside them.
// docs/reference/protocol.md is its specification.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The protocol's constants.
const (
	Version = 1

	HeaderSize     = 4
	MaxClientFrame = 1 << 20
	MaxServerFrame = 16<<20 - 1

	MaxSymbols   = 10_000 // in one request
	MaxHistory   = 10_000 // bars of one symbol
	DefaultDepth = 10

	// MaxOrderedHistory is the most bars of history that one request can have in order.
	MaxOrderedHistory = 1_000_000

	PingEvery    = 5 * time.Second
	SilenceLimit = 20 * time.Second
)

// ErrFrameTooLarge reports a header that claims more than the reader's limit.
var ErrFrameTooLarge = errors.New("frame too large")

const firstBuffer = 1 << 10 // bytes that a Reader starts with

// Reader splits a byte stream into frames.
type Reader struct {
	src        io.Reader
	limit      int
	buf        []byte
	start, end int // of what is read and not yet returned
}

// NewReader returns a Reader that refuses frames of over limit bytes.
func NewReader(src io.Reader, limit int) *Reader {
	return &Reader{src: src, limit: limit, buf: make([]byte, firstBuffer)}
}

// Shrink gives back the memory that long frames took, unless some of it is unread.
func (r *Reader) Shrink() {
	if r.start == r.end && len(r.buf) > firstBuffer {
		r.buf = make([]byte, firstBuffer)
		r.start = 0
		r.end = 0
	}
}

// Next returns the JSON of the next frame, valid until the next call. After an
// error from the stream, such as a timeout, it can be called again.
func (r *Reader) Next() ([]byte, error) {
	for {
		if have := r.buf[r.start:r.end]; len(have) >= HeaderSize {
			size := int64(binary.BigEndian.Uint32(have))
			if size > int64(r.limit) {
				return nil, fmt.Errorf("%w: %d bytes, and the limit is %d", ErrFrameTooLarge, size, r.limit)
			}
			if total := HeaderSize + int(size); len(have) >= total {
				r.start += total
				return have[HeaderSize:total:total], nil
			}
		}
		if err := r.fill(); err != nil {
			return nil, err
		}
	}
}

// fill reads once. The buffer grows with the bytes that have really come, never
// with what a header claims.
func (r *Reader) fill() error {
	const readAhead = 256 << 10 // as much as a busy socket gives at once
	pending := r.buf[r.start:r.end]
	grow := r.end == len(r.buf) && (r.start == 0 || len(r.buf) < readAhead)
	if grow {
		r.buf = make([]byte, 2*len(r.buf))
	}
	if grow || r.start > 0 {
		r.start = 0
		r.end = copy(r.buf, pending)
	}
	n, err := r.src.Read(r.buf[r.end:])
	r.end += n
	switch {
	case n > 0:
		return nil
	case errors.Is(err, io.EOF) && r.end > 0:
		return io.ErrUnexpectedEOF
	}
	return err
}

// Frame encodes one of this package's messages as a frame.
func Frame(message Message) []byte {
	// Looking for duplicate names, which a Message cannot have, is costly in a long ack.
	body, err := json.Marshal(message, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.Deterministic(true))
	if err != nil {
		panic("wire: " + err.Error()) // every Message is encodable
	}
	b := begin(make([]byte, 0, len(body)+24), message.Type())
	if len(body) > len("{}") {
		b = append(append(b, ','), body[1:len(body)-1]...)
	}
	return finish(b, 0)
}

// begin opens a frame of the given type, which finish closes.
func begin(b []byte, kind string) []byte {
	b = append(b, "\x00\x00\x00\x00{\"t\":\""...)
	return append(append(b, kind...), '"')
}

func finish(b []byte, start int) []byte {
	b = append(b, '}')
	binary.BigEndian.PutUint32(b[start:], uint32(len(b)-start-HeaderSize))
	return b
}

// Messages yields the JSON of each frame in a run of whole ones that we encoded.
func Messages(frames []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := frames; len(rest) > 0; {
			end := HeaderSize + int(binary.BigEndian.Uint32(rest))
			if !yield(rest[HeaderSize:end]) {
				return
			}
			rest = rest[end:]
		}
	}
}
