package store

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/feed/wake"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

var (
	errBehind = errors.New("the disk is not keeping up with the recording")
	errClosed = errors.New("the recording is closed")
)

// Recorder writes one provider, and reads it. It is safe for concurrent use.
type Recorder struct {
	*Reader
	store *Store
	opts  Options

	powerCut market.Time // that ended the last run, or 0

	inboxMu sync.Mutex // taken after Reader.mu
	inbox   inbox
	through market.Time // of the last batch

	// Guarded by Reader.mu.
	spare        inbox
	active       *segment
	frozen       *segment                     // waiting to be sealed, or nil
	unmarked     map[market.Symbol]bool       // their marks wait for the holes to close
	heldAbsences map[absenceID]series.Absence // likewise
	tapeHole     Loss                         // what is being dropped of the tape
	waiting      time.Time                    // since when something is not on disk
	logErr       error
	sealErr      error
	dropped      uint64
	closed       bool
	suspects     map[string]suspect
	setAsides    []string

	// Locks that are held while the disk works: on the Parquet and state files,
	// and on the logs. They are channels so that a wait for one can be given up.
	filesLock, logLock chan struct{}

	writeLock  chan struct{}      // held, after logLock, to write a log or move its offset
	writeAhead chan chan struct{} // each is closed once what was appended before it is written
	stalled    atomic.Bool        // a write ahead is overdue

	// Guarded by filesLock: the partitions that may have files to merge now (nil
	// until it has listed them), and those that may once their day is over.
	untidy, unfinished map[partition]bool

	losses   atomic.Uint64
	dayBytes atomic.Uint64 // of the largest recent day

	logWake, keepWake chan struct{}
	cancel            context.CancelFunc
	life              context.Context
	running           sync.WaitGroup
}

// Append records entries with the marks that describe them, all or none in a
// crash. It copies them and never waits for the disk, and a Read that begins
// after it sees them. An entry that does not end after the last of its series is
// dropped and counted.
func (r *Recorder) Append(entries []series.Entry, marks []series.Mark, quotes []market.Quote) {
	r.append("", &feed.Batch{Entries: entries, Marks: marks, Quotes: quotes})
}

// Put records entries in any order of time, leaving out those that overlap one
// already there. It is for the venue's candles, and may read the disk.
func (r *Recorder) Put(ctx context.Context, entries []series.Entry) error {
	bySeries := map[seriesID][]series.Entry{}
	for _, e := range entries {
		bySeries[idOf(&e)] = append(bySeries[idOf(&e)], e)
	}
	for _, run := range bySeries {
		run, err := r.unseen(ctx, inOrder(run))
		if err != nil {
			return err
		}
		if err := r.put(run); err != nil {
			return err
		}
	}
	return nil
}

func (r *Recorder) put(entries []series.Entry) error {
	r.lock()
	defer r.mu.Unlock()
	if r.closed {
		return errClosed
	}
	if r.full() {
		return errBehind
	}
	for i := range entries {
		r.state.of(entries[i].Symbol).note(&entries[i])
		r.active.addEntry(&entries[i])
		r.startWaiting()
	}
	wake.Up(r.logWake)
	return nil
}

// Losses grows whenever the retention or damage takes entries away.
func (r *Recorder) Losses() uint64 { return r.losses.Load() }

// unseen returns those of a series' entries, which are in order, that overlap
// none that is stored. What a damaged file held counts as unseen.
func (r *Reader) unseen(ctx context.Context, entries []series.Entry) (fresh []series.Entry, err error) {
	first := entries[0]
	for old, err := range r.Read(ctx, first.Symbol, first.Timeframe, first.Start, Forever) {
		if unlessDamage(err) != nil {
			return nil, err
		}
		if err != nil || old.Reason == market.GapStore {
			continue
		}
		for ; len(entries) > 0 && entries[0].Start < old.End && entries[0].End <= old.End; entries = entries[1:] {
			if entries[0].End <= old.Start {
				fresh = append(fresh, entries[0])
			}
		}
		if len(entries) > 0 && entries[0].Start < old.End {
			entries = entries[1:]
		}
		if len(entries) == 0 {
			break
		}
	}
	return append(fresh, entries...), nil
}

func (r *Recorder) startWaiting() {
	if r.waiting.IsZero() {
		r.waiting = time.Now()
	}
}

func (r *Recorder) health() wire.RecorderStats {
	r.lock()
	defer r.mu.Unlock()
	stats := wire.RecorderStats{Dropped: r.dropped, Damaged: slices.Clone(r.setAsides)}
	for path := range r.suspects {
		stats.Damaged = append(stats.Damaged, path)
	}
	if err := cmp.Or(r.logErr, r.sealErr); err != nil {
		stats.Error = err.Error()
	} else if r.hasHoles() {
		stats.Error = errBehind.Error()
	}
	if !r.waiting.IsZero() {
		stats.LagMS = time.Since(r.waiting).Milliseconds()
	}
	return stats
}
