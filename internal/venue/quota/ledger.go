package quota

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/store/atomicfile"
)

const (
	stampSize = 8    // bytes: big-endian Unix milliseconds
	staleMax  = 4096 // stamps older than a day that the file may hold
)

// ledger is when each call of the last day began, on the wall clock. A stamp is
// on the disk before its call is made, so neither a kill nor a power cut loses one.
// Only the holder of the Budget's turn changes it, so save needs no lock.
type ledger struct {
	path    string
	stamps  []int64     // sorted
	written int         // stamps in the file; 0 if it must be written afresh
	file    fs.FileInfo // as it was when last read or written
	failing bool
}

// readOthers returns the last day's stamps that only the file has, in order.
func (l *ledger) readOthers(now time.Time) (others []int64, err error) {
	file, err := os.Stat(l.path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && os.SameFile(file, l.file) && file.Size() == l.file.Size() {
		return nil, nil
	}
	data, err := os.ReadFile(l.path)
	if err != nil {
		return nil, err
	}
	l.file = file
	if l.written > 0 {
		l.written = len(data) / stampSize
	}
	if len(data)%stampSize != 0 { // a torn stamp would shift all later ones
		l.written = 0
	}

	yesterday := now.Add(-day)
	known := map[int64]int{}
	for _, stamp := range l.since(yesterday) {
		known[stamp]++
	}
	for ; len(data) >= stampSize; data = data[stampSize:] {
		stamp := int64(binary.BigEndian.Uint64(data))
		known[stamp]--
		if known[stamp] < 0 && stamp > yesterday.UnixMilli() {
			// A stamp from the future means that the clock was set back.
			others = append(others, min(stamp, now.UnixMilli()))
		}
	}
	slices.Sort(others)
	return others, nil
}

// merge adds the calls of others, in memory.
func (l *ledger) merge(others []int64) {
	l.stamps = append(l.stamps, others...)
	slices.Sort(l.stamps)
}

// since returns the stamps later than t.
func (l *ledger) since(t time.Time) []int64 {
	first, _ := slices.BinarySearch(l.stamps, t.UnixMilli()+1)
	return l.stamps[first:]
}

// note adds a call, in memory.
func (l *ledger) note(now time.Time) {
	stamp := now.UnixMilli()
	if n := len(l.stamps); n > 0 {
		stamp = max(stamp, l.stamps[n-1])
	}
	l.stamps = append(l.since(now.Add(-day)), stamp)
}

// save puts the call just noted on the disk. A failing disk must not stop the feed,
// so it only warns.
func (l *ledger) save() {
	if l.path == "" {
		return
	}
	var err error
	if l.written == 0 || l.written > len(l.stamps)+staleMax {
		err = atomicfile.Write(l.path, bytes.NewReader(encode(l.stamps)))
		l.written = len(l.stamps)
	} else {
		err = appendTo(l.path, encode(l.stamps[len(l.stamps)-1:]))
		l.written++
	}
	if err != nil {
		l.written = 0
		if !l.failing {
			slog.Warn("cannot save the count of REST calls, so a restart would forget some", "err", err)
		}
	}
	l.failing = err != nil
	l.file, _ = os.Stat(l.path) // without it, the file is read again
}

func encode(stamps []int64) []byte {
	data := make([]byte, 0, stampSize*len(stamps))
	for _, stamp := range stamps {
		data = binary.BigEndian.AppendUint64(data, uint64(stamp))
	}
	return data
}

func appendTo(path string, data []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Sync(), f.Close())
}
