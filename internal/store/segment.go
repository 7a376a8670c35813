package store

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/feed/wake"
)

const (
	// logDelay gathers appends into one batch. It is what a power cut can lose.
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
	unlogged []byte    // records that are in no batch yet
	unsynced []byte    // batches that are not yet safe on disk
	written  int       // how much of unsynced the file has
	logBytes int64     // that are safe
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
	return s.tail.bytes + len(s.unlogged) + len(s.unsynced)
}

// logged reports whether all of the segment is safe on disk.
func (s *segment) logged() bool { return len(s.unlogged)+len(s.unsynced) == 0 }

func (s *segment) addEntry(e *series.Entry) {
	head := appendHead(s.unlogged, recordEntry, e.Symbol)
	s.unlogged = appendEntry(head, e)
	s.tail.addEntry(idOf(e), s.unlogged[len(head):])
}

func (s *segment) addEvent(key eventKey, body []byte) {
	head := append(appendHead(s.unlogged, recordEvent, key.Symbol), byte(key.Kind))
	s.unlogged = appendEvent(head, key.Position, body)
	s.tail.addEvent(key.stream, s.unlogged[len(head):])
}

func (s *segment) addAbsence(a *series.Absence) {
	key := eventKey{stream: stream{Kind: absenceEvent, Symbol: a.Symbol}, Position: positionAt(a.Until)}
	s.addEvent(key, appendAbsence(nil, a))
}

func (s *segment) addMark(m *series.Mark) {
	s.unlogged = appendMark(s.unlogged, m)
}

func (s *segment) addHandover(h *handover) {
	s.unlogged = appendHandover(s.unlogged, h)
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
			wake.Up(r.logWake)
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
	r.frozen.state = r.tape.appendTo(r.state.encode(r.frozen.last))
	r.tails = []*tail{r.frozen.tail, r.active.tail}
	wake.Up(r.logWake)
	wake.Up(r.keepWake)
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
		err = r.syncLog(frozen)
		if err == nil {
			wake.Up(r.keepWake)
		}
	}
	if err == nil {
		err = r.syncLog(active)
	}

	r.mu.Lock()
	failedBefore := r.logErr != nil
	r.logErr = err
	if err == nil {
		r.waiting = began
		if active.logged() {
			r.waiting = time.Time{}
		}
		if r.hasHoles() {
			wake.Up(r.logWake)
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

// writeLog makes a batch of the segment's new records, and hands the system every
// batch that it lacks. It returns how much of unsynced that makes.
func (r *Recorder) writeLog(s *segment) (written int, err error) {
	r.writeLock <- struct{}{}
	defer func() { <-r.writeLock }()
	r.mu.Lock()
	if len(s.unlogged) > 0 {
		s.unsynced = append(append(s.unsynced, headerOf(s.unlogged)...), s.unlogged...)
		s.unlogged = drained(s.unlogged, len(s.unlogged))
	}
	written = len(s.unsynced)
	batches, offset := s.unsynced[s.written:], s.logBytes+int64(s.written)
	r.mu.Unlock()
	if len(batches) == 0 {
		return written, nil
	}
	if err := r.folder.write(r.folder.logPath(s.last), offset, writeAll(batches)); err != nil {
		return 0, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	s.written = written
	return written, nil
}

// syncLog makes the segment's records safe. More may be written meanwhile.
func (r *Recorder) syncLog(s *segment) error {
	written, err := r.writeLog(s)
	if err != nil || written == 0 {
		return err
	}
	err = r.folder.sync(r.folder.logPath(s.last), s.logBytes == 0)

	r.writeLock <- struct{}{}
	defer func() { <-r.writeLock }()
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		s.written = 0 // the system may have dropped what it could not sync
		return err
	}
	if s.logBytes == 0 {
		s.since = time.Now()
	}
	s.logBytes += int64(written)
	s.written -= written
	s.unsynced = drained(s.unsynced, written)
	return nil
}

// drained returns a buffer without its first n bytes.
func drained(buffer []byte, n int) []byte {
	buffer = slices.Delete(buffer, 0, n)
	if cap(buffer) > keptLogBytes {
		return append([]byte(nil), buffer...)
	}
	return buffer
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
