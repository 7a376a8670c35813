// Package store records bars, gaps and quotes, and reads them back. New entries
// go to memory and to a synced log, which is regularly sealed into Parquet files
// that are later merged. docs/storage.md describes the files.
package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickmux/tickmux/internal/serve/wire"
)

// The providers say where bars came from. They never overwrite each other.
const (
	FyersLive     = "fyers_live"
	GeminiLive    = "gemini_live"
	FyersImport   = "fyers_import"
	FyersCandles  = "fyers_candles"
	GeminiCandles = "gemini_candles"
)

// Providers lists every provider.
var Providers = []string{FyersLive, GeminiLive, FyersImport, FyersCandles, GeminiCandles}

const defaultMemoryMax = 32 << 20

// Options are the settings of a store. The zero value is ready to use.
type Options struct {
	Quotes    bool          // record quotes too
	Retention time.Duration // how long to keep what a gateway recorded; 0 is for ever
	Log       *slog.Logger
	Now       func() time.Time

	// MemoryMax bounds, in bytes, what each provider holds while it waits for the
	// disk. Past it, entries are dropped and recorded as a gap.
	MemoryMax int

	// FreeBytes returns the room on a folder's disk. By default it asks the system.
	FreeBytes func(dir string) (uint64, error)

	// Fault lets tests fail the disk. It is called before each "write", "sync",
	// "rename" and "remove", which fails with the error that it returns.
	Fault func(op, path string) error
}

func (o Options) withDefaults() Options {
	o.MemoryMax = cmp.Or(o.MemoryMax, defaultMemoryMax)
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.FreeBytes == nil {
		o.FreeBytes = freeBytes
	}
	return o
}

// sealBytes is the size at which a tail is sealed. It leaves room for the next
// to grow meanwhile.
func (o Options) sealBytes() int { return o.MemoryMax / 4 }

func folderOf(dir, provider string, fault func(op, path string) error) (folder, error) {
	if !slices.Contains(Providers, provider) {
		return folder{}, fmt.Errorf("unknown provider %.40q: use one of %s", provider, strings.Join(Providers, " "))
	}
	return folder{root: filepath.Clean(dir), provider: provider, fault: fault}, nil
}

// Store is a data folder opened for recording.
type Store struct {
	dir       string
	recorders []*Recorder
	free      atomic.Uint64 // bytes on the disk, as of the last write

	mu          sync.Mutex
	imported    *Reader
	importState fs.FileInfo // the state file that imported was opened with
}

// Open recovers the store in dir and starts recording. The caller makes sure
// that no other Store has dir open. A full disk does not stop it.
func Open(dir string, opts Options) (*Store, error) {
	opts = opts.withDefaults()
	s := &Store{dir: filepath.Clean(dir)}
	s.free.Store(math.MaxUint64)
	for _, provider := range []string{FyersLive, GeminiLive, FyersCandles, GeminiCandles} {
		r, err := openRecorder(folder{root: s.dir, provider: provider, fault: opts.Fault}, opts, &s.free)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("open the recording: %w", err), s.Close())
		}
		s.recorders = append(s.recorders, r)
	}
	return s, nil
}

// Provider returns the recorder of a live or candle provider, or else nil.
func (s *Store) Provider(name string) *Recorder {
	for _, r := range s.recorders {
		if r.folder.provider == name {
			return r
		}
	}
	return nil
}

// Imported returns the imported bars as they are now. Another process may add to them.
func (s *Store) Imported() (r *Reader, err error) {
	info, _ := os.Stat(folder{root: s.dir, provider: FyersImport}.statePath()) // there may be no import
	s.mu.Lock()
	r, was := s.imported, s.importState
	s.mu.Unlock()
	if r != nil && info != nil && was != nil && os.SameFile(info, was) && info.ModTime().Equal(was.ModTime()) {
		return r, nil
	}
	r, err = OpenReadOnly(s.dir, FyersImport)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.imported = r
	s.importState = info
	return r, err
}

// Health describes the recording. It does not touch the disk.
func (s *Store) Health() (all wire.RecorderStats) {
	for _, r := range s.recorders {
		one := r.health()
		all.Error = cmp.Or(all.Error, one.Error)
		all.LagMS = max(all.LagMS, one.LagMS)
		all.Dropped += one.Dropped
		all.Damaged = append(all.Damaged, one.Damaged...)
	}
	all.Warning = s.spaceWarning()
	return all
}

// Close writes and seals everything that was appended. Reading goes on working,
// but what is appended after it is not recorded, and Put fails.
func (s *Store) Close() (err error) {
	for _, r := range s.recorders {
		r.stop() // every log is on disk before the slower sealing starts
	}
	for _, r := range s.recorders {
		err = errors.Join(err, r.finish())
	}
	return err
}
