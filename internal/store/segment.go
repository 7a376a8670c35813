package store

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/series"
	"github.com/tickmux/tickmux/market"
)

const (
	// logDelay gathers appends into one batch. It is what a crash can lose.
	logDelay = 500 * time.Millisecond

	// A log is sealed at this age or size, if its tail has not filled first.
	sealAge      = 10 * time.Minute
	sealLogBytes = 64 << 20

	// keptLogBytes is the largest buffer that is used again. An outage grows larger ones.
	keptLogBytes = 2 << 20
)

// segment is a log and its tail: what one seal turns into Parquet.
type segment struct {
	part     // the logs; there are several only after a recovery
	tail     *tail
	unlogged []byte    // records that are not yet on disk
	logBytes int64     // that are
	since    time.Time // of the first of those
	state    []byte    // the state file to write, once it is frozen
}

func newSegment(log int64) *segment {
	return &segment{part: part{first: log, last: log}, tail: newTail()}
}

func (s *segment) memory() int {
	if s == nil {
		return 0
	}
	return s.tail.bytes + len(s.unlogged)
}

func (s *segment) addEntry(e *series.Entry) {
	head := appendHead(s.unlogged, recordEntry, e.Symbol)
	s.unlogged = appendEntry(head, e)
	s.tail.addEntry(idOf(e), s.unlogged[len(head):])
}

func (s *segment) addQuote(q *market.Quote) {
	head := appendHead(s.unlogged, recordQuote, q.Symbol)
	s.unlogged = appendQuote(head, q)
	s.tail.addQuote(q.Symbol, s.unlogged[len(head):])
}

func (s *segment) addMark(m *series.Mark) {
	s.unlogged = appendMark(appendHead(s.unlogged, recordMark, m.Symbol), m)
}

// runLogger writes a batch shortly after each append, and until the disk takes it.
func (r *Recorder) runLogger(ctx context.Context) {
	var aged <-chan time.Time
	for {
		select {
		case <-r.logWake:
		case <-aged:
		case <-ctx.Done():
		}
		select {
		case <-time.After(logDelay):
		case <-ctx.Done():
			return
		}
		err := r.flush()
		r.measureFree()
		if err != nil {
			wake(r.logWake)
			continue
		}
		r.mu.Lock()
		if s := r.active; r.frozen == nil && s.logBytes > 0 {
			if left := sealAge - time.Since(s.since); left <= 0 || s.tail.bytes >= r.opts.sealBytes() || s.logBytes >= sealLogBytes {
				r.freeze()
			} else {
				aged = time.After(left)
			}
		}
		r.mu.Unlock()
	}
}

// freeze hands the active segment over to be sealed. Reader.mu is held.
func (r *Recorder) freeze() {
	r.closeHoles()
	r.frozen = r.active
	r.active = newSegment(r.frozen.last + 1)
	r.frozen.state = r.state.encode(r.frozen.last)
	r.tails = []*tail{r.frozen.tail, r.active.tail}
	wake(r.logWake)
	wake(r.keepWake)
}

// flush writes the records that are waiting. What fails stays in memory, and is
// written again over whatever part of it reached the file.
func (r *Recorder) flush() (err error) {
	r.logLock <- struct{}{}
	defer func() { <-r.logLock }()
	r.lock()
	began, frozen, active := time.Now(), r.frozen, r.active
	r.mu.Unlock()
	if frozen != nil {
		err = r.writeLog(frozen)
		if err == nil {
			wake(r.keepWake)
		}
	}
	if err == nil {
		err = r.writeLog(active)
	}

	r.mu.Lock()
	failedBefore := r.logErr != nil
	r.logErr = err
	if err == nil {
		r.waiting = began
		if len(active.unlogged) == 0 {
			r.waiting = time.Time{}
		}
		if len(r.holes)+len(r.unmarked) > 0 {
			wake(r.logWake)
		}
	}
	r.mu.Unlock()
	if err != nil && !failedBefore {
		r.opts.Log.Error("cannot record; holding bars in memory and trying again", "err", err)
	} else if err == nil && failedBefore {
		r.opts.Log.Info("recording again", "provider", r.folder.provider)
	}
	return err
}

func (r *Recorder) writeLog(s *segment) error {
	r.mu.Lock()
	records, offset := s.unlogged, s.logBytes
	r.mu.Unlock()
	if len(records) == 0 {
		return nil
	}
	if err := r.folder.writeAt(r.folder.logPath(s.last), offset, writeAll(headerOf(records), records)); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if offset == 0 {
		s.since = time.Now()
	}
	s.logBytes += batchHeader + int64(len(records))
	s.unlogged = slices.Delete(s.unlogged, 0, len(records))
	if cap(s.unlogged) > keptLogBytes {
		s.unlogged = append([]byte(nil), s.unlogged...)
	}
	return nil
}

func writeAll(pieces ...[]byte) func(io.Writer) error {
	return func(w io.Writer) error {
		for _, piece := range pieces {
			if _, err := w.Write(piece); err != nil {
				return err
			}
		}
		return nil
	}
}
