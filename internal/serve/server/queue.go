package server

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tickmux/tickmux/internal/feed/wake"
)

const (
	// queueBytes bounds the memory that one client's backlog keeps alive,
	// counting the whole of each batch that it has a share in.
	queueBytes = 64 << 20
	pieceBytes = 88 // the memory that a piece itself takes

	// stallLimit is how long a client that is past the limit on frames may read
	// nothing. One that keeps reading is bounded by queueBytes alone.
	stallLimit = time.Second
	stallCheck = 100 * time.Millisecond

	directBytes = 4 << 10   // less than this is written at once to a client with no backlog
	writeBytes  = 256 << 10 // the most that one write takes from the queue, give or take a piece
	pacedBytes  = 128 << 10 // a paced sender waits while the backlog is above this
	sparseShare = 8         // a share under 1/8 of its batch is copied rather than pin the batch
	sparesKept  = 4         // lists of spans that a client keeps for its next shares
)

// piece is a run of whole frames, or the rest of one that was written in part.
type piece struct {
	bytes  []byte
	spans  []span  // if not nil, the parts of bytes that are meant
	from   *frozen // if not nil, what to release once it is written
	size   int     // bytes to write; set by add unless there are spans
	frames int     // that count toward the limit
	pinned int     // bytes freed once it is written
}

// queue is what a client has yet to be sent. Anyone may add to it without
// waiting; drain, on the connection's own goroutine, empties it.
type queue struct {
	transport Transport
	limit     int // frames
	wake      chan struct{}
	overLimit chan struct{} // the backlog has passed the limit

	mu     sync.Mutex
	pieces []piece
	next   int // pieces before this one are written or being written
	// Totals of all that is unwritten, a write in progress included.
	frames, bytes, pinned int
	torn                  bool // pieces[next] finishes a frame that is partly written
	closed                bool
	writingSince          time.Time     // zero between writes
	room                  chan struct{} // closed when paced senders may try again
	spare                 [][]span
}

func newQueue(t Transport, limit int) *queue {
	return &queue{transport: t, limit: limit, wake: make(chan struct{}, 1), overLimit: make(chan struct{}, 1)}
}

func (q *queue) backlog() (frames, bytes int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.frames, q.bytes
}

// full looks at the backlog before an addition, so that the size of the
// addition itself cuts nobody.
func (q *queue) full() bool { return q.pinned+len(q.pieces)*pieceBytes > queueBytes }

// lag reports whether the backlog is past the limit on frames, and for how long
// the client has read nothing.
func (q *queue) lag() (overLimit bool, stalled time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.writingSince.IsZero() {
		stalled = time.Since(q.writingSince)
	}
	if m, ok := q.transport.(meter); ok && m.Advanced() != nil {
		stalled = min(stalled, time.Since(*m.Advanced()))
	}
	return q.frames > q.limit, stalled
}

// push and deliver report false if the client is too far behind.
func (q *queue) push(p piece) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed || q.full() {
		return q.closed
	}
	q.add(p)
	return true
}

func (q *queue) deliver(batch *Batch, share *Share) bool {
	frames := share.frames
	spans := share.spans
	size := share.bytes
	*share = Share{spans: spans[:0]}
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.closed || q.full():
		return q.closed
	case q.bytes == 0 && size < directBytes:
		direct := batch.join(spans)
		if n := q.transport.TryWrite(direct); n < size {
			q.torn = n > 0
			q.add(piece{bytes: slices.Clone(direct[n:]), frames: frames, pinned: size})
		}
	case size*sparseShare < len(batch.Bytes):
		q.add(piece{bytes: gather(make([]byte, 0, size), batch.Bytes, spans), frames: frames, pinned: size})
	case len(spans) == 1:
		f := batch.freeze()
		q.add(piece{from: f, bytes: f.bytes[spans[0].start:spans[0].end], frames: frames, pinned: cap(f.bytes)})
	default:
		f := batch.freeze()
		q.add(piece{from: f, bytes: f.bytes, spans: spans, size: size, frames: frames, pinned: cap(f.bytes) + cap(spans)*spanBytes})
		share.spans = q.spareSpans()
	}
	return true
}

// spareSpans returns an empty list, with the memory of one that was written if there is any.
func (q *queue) spareSpans() (spans []span) {
	if last := len(q.spare) - 1; last >= 0 {
		spans = q.spare[last][:0]
		q.spare = q.spare[:last]
	}
	return spans
}

func (q *queue) pushPaced(ctx context.Context, frames []byte) error {
	for ctx.Err() == nil {
		q.mu.Lock()
		if !q.closed && q.bytes <= pacedBytes {
			if len(frames) > 0 {
				q.add(piece{bytes: frames})
			}
			q.mu.Unlock()
			return nil
		}
		if q.room == nil {
			q.room = make(chan struct{})
		}
		room := q.room
		q.mu.Unlock()
		select {
		case <-room:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// close makes last the final frame. With discard it follows the frame that is
// being written, instead of the whole backlog.
func (q *queue) close(last []byte, discard bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if discard {
		var keep []piece
		if q.torn {
			keep = append(keep, q.pieces[q.next])
		}
		q.pieces = keep
		q.next = 0
	}
	q.add(piece{bytes: last})
	q.closed = true
}

func (q *queue) add(p piece) {
	if p.spans == nil {
		p.size = len(p.bytes)
	}
	q.pieces = append(q.pieces, p)
	q.frames += p.frames
	q.bytes += p.size
	q.pinned += p.pinned
	wake.Up(q.wake)
	if q.frames > q.limit {
		wake.Up(q.overLimit)
	}
}

// drain writes until the last frame is out or the transport fails.
func (q *queue) drain() error {
	w := write{transport: q.transport}
	for {
		if closed := q.take(&w); len(w.pieces) == 0 {
			if closed {
				return nil
			}
			<-q.wake
			continue
		}
		if err := w.send(); err != nil {
			return err
		}
	}
}

// take settles the write just made and fills w with the next.
func (q *queue) take(w *write) (closed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, p := range w.pieces {
		q.frames -= p.frames
		q.bytes -= p.size
		q.pinned -= p.pinned
		p.from.release()
		if p.spans != nil && len(q.spare) < sparesKept {
			q.spare = append(q.spare, p.spans)
		}
	}
	if q.room != nil && q.bytes <= pacedBytes {
		close(q.room)
		q.room = nil
	}
	first := q.next
	for size := 0; q.next < len(q.pieces) && size < writeBytes; q.next++ {
		size += q.pieces[q.next].size
	}
	clear(w.pieces)
	w.pieces = append(w.pieces[:0], q.pieces[first:q.next]...)
	q.torn = false
	q.writingSince = time.Time{}
	if len(w.pieces) > 0 {
		q.writingSince = time.Now()
	}
	clear(q.pieces[first:q.next])
	if rest := q.pieces[q.next:]; len(rest) <= q.next {
		q.pieces = append(q.pieces[:0], rest...)
		q.next = 0
		clear(rest)
	}
	return q.closed
}
