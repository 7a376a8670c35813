package quota

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	stampSize = 8    // bytes: big-endian Unix milliseconds
	staleMax  = 4096 // stamps older than a day that the file may hold
)

// ledger is when each call of the last day began, on the wall clock. A stamp is
// in the file before its call is made, so killing the process loses none.
type ledger struct {
	path    string
	stamps  []int64 // sorted
	written int     // stamps in the file; 0 if it must be written afresh
	failing bool
}

func (l *ledger) load(now time.Time) error {
	if l.path == "" {
		return nil
	}
	data, err := os.ReadFile(l.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for ; len(data) >= stampSize; data = data[stampSize:] {
		// A stamp from the future means that the clock was set back.
		l.stamps = append(l.stamps, min(int64(binary.BigEndian.Uint64(data)), now.UnixMilli()))
	}
	slices.Sort(l.stamps)
	return nil
}

// since returns the stamps later than t.
func (l *ledger) since(t time.Time) []int64 {
	first, _ := slices.BinarySearch(l.stamps, t.UnixMilli()+1)
	return l.stamps[first:]
}

// note adds a call. A failing disk must not stop the feed, so it only warns.
func (l *ledger) note(now time.Time) {
	stamp := now.UnixMilli()
	if n := len(l.stamps); n > 0 {
		stamp = max(stamp, l.stamps[n-1])
	}
	l.stamps = append(l.since(now.Add(-day)), stamp)
	if l.path == "" {
		return
	}
	err := l.save()
	if err != nil {
		l.written = 0
		if !l.failing {
			slog.Warn("cannot save the count of REST calls, so a restart would forget some", "err", err)
		}
	}
	l.failing = err != nil
}

func (l *ledger) save() error {
	if l.written == 0 || l.written > len(l.stamps)+staleMax {
		l.written = len(l.stamps)
		return l.rewrite()
	}
	l.written++
	return write(l.path, os.O_APPEND, l.stamps[len(l.stamps)-1:])
}

func (l *ledger) rewrite() error {
	if err := os.MkdirAll(filepath.Dir(l.path), 0o700); err != nil {
		return err
	}
	if err := write(l.path+".tmp", os.O_CREATE|os.O_TRUNC, l.stamps); err != nil {
		return err
	}
	return os.Rename(l.path+".tmp", l.path)
}

func write(path string, flags int, stamps []int64) error {
	f, err := os.OpenFile(path, os.O_WRONLY|flags, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(binary.Write(f, binary.BigEndian, stamps), f.Close())
}
