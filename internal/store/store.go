// Package store records bars, gaps and quotes, and reads them back. New entries
// go to memory and to a synced log, which is regularly sealed into Parquet files
// that are later merged. docs/reference/storage.md describes the files.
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
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickmux/tickmux/internal/serve/wire"
)

const defaultMemoryMax = 32 << 20

// Options are the settings of a store. The zero value is ready to use.
type Options struct {
	Quotes    bool          // record the tape too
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

// Store is a data folder opened for recording.
type Store struct {
	dir  string
	opts Options
	free atomic.Uint64 // bytes on the disk, as of the last write

	positionMu sync.Mutex // taken last
	position   Position   // the last that was reserved

	mu        sync.Mutex
	recorders []*Recorder // in the order of FindProviders; replaced, never changed
	closed    bool
	added     map[string]addedReader // by provider

	*InstrumentLists
}

// addedReader is an import or a download, and the state file that it was opened with.
type addedReader struct {
	*Reader
	stateFile fs.FileInfo
}

// Open recovers the live and candle providers in dir and starts recording. The
// caller makes sure that no other Store has dir open. A full disk does not stop it.
func Open(dir string, opts Options) (*Store, error) {
	s := &Store{dir: filepath.Clean(dir), opts: opts.withDefaults(), added: map[string]addedReader{}}
	s.InstrumentLists = InstrumentsIn(dir, opts)
	s.free.Store(math.MaxUint64)
	if err := s.recover(); err != nil {
		return nil, fmt.Errorf("open the recording: %w", err)
	}
	return s, nil
}

// recover changes no file until every provider has been read.
func (s *Store) recover() error {
	readers, journals, err := loadProviders(s.dir, s.opts.Fault, Live, Candles)
	if err != nil {
		return err
	}
	for i, reader := range readers {
		r := s.newRecorder(reader)
		r.setAsides, err = r.folder.setAsides()
		if err != nil {
			return err
		}
		r.recover(journals[i])
		s.recorders = append(s.recorders, r)
	}
	s.resumeTape()
	for _, r := range s.recorders {
		r.start()
	}
	return nil
}

// Provider returns the recorder of a live or candle provider, or else nil. One
// that is new has no files until something is appended to it.
func (s *Store) Provider(name string) *Recorder {
	if kind := KindOf(name); kind != Live && kind != Candles {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.recorders {
		if r.Provider() == name {
			return r
		}
	}
	r := s.newRecorder(newReader(folder{root: s.dir, provider: name, fault: s.opts.Fault}, newJournal()))
	if s.closed {
		r.cancel()
		r.closed = true
	} else {
		r.start()
	}
	s.recorders = append(slices.Clone(s.recorders), r)
	slices.SortFunc(s.recorders, func(a, b *Recorder) int { return compareProviders(a.Provider(), b.Provider()) })
	return r
}

func (s *Store) all() []*Recorder {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.recorders
}

// Readers returns the live and candle providers that there are now.
func (s *Store) Readers() (m Merged) {
	for _, r := range s.all() {
		m = append(m, r.Reader)
	}
	return m
}

// Added returns the imports and downloads as they are now. Another process may add to them.
func (s *Store) Added() (m Merged, err error) {
	providers, err := FindProviders(s.dir)
	if err != nil {
		return nil, err
	}
	for _, provider := range providers {
		if kind := KindOf(provider); kind != Imported && kind != Downloaded {
			continue
		}
		r, err := s.openAdded(provider)
		if err != nil {
			return nil, err
		}
		m = append(m, r)
	}
	return m, nil
}

func (s *Store) openAdded(provider string) (*Reader, error) {
	now, _ := os.Stat(folder{root: s.dir, provider: provider}.statePath()) // OpenReadOnly does without it
	s.mu.Lock()
	known := s.added[provider]
	s.mu.Unlock()
	if os.SameFile(now, known.stateFile) && now.ModTime().Equal(known.stateFile.ModTime()) {
		return known.Reader, nil
	}
	r, err := OpenReadOnly(s.dir, provider)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.added[provider] = addedReader{Reader: r, stateFile: now}
	return r, nil
}

// Health describes the recording. It does not touch the disk.
func (s *Store) Health() (all wire.RecorderStats) {
	var dayBytes uint64
	for _, r := range s.all() {
		dayBytes += r.dayBytes.Load()
		one := r.health()
		all.Error = cmp.Or(all.Error, one.Error)
		all.LagMS = max(all.LagMS, one.LagMS)
		all.Dropped += one.Dropped
		all.Damaged = append(all.Damaged, one.Damaged...)
	}
	all.Warning = spaceWarning(s.dir, s.free.Load(), dayBytes)
	return all
}

// Close writes and seals everything that was appended. Reading goes on working,
// but what is appended after it is not recorded, and Put fails.
func (s *Store) Close() (err error) {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	for _, r := range s.all() {
		r.stop() // every log is on disk before the slower sealing starts
	}
	for _, r := range s.all() {
		err = errors.Join(err, r.finish())
	}
	return err
}
