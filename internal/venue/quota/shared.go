package quota

import (
	"context"
	"slices"
	"time"

	"github.com/gofrs/flock"
)

// Budgets that have the same file are one, even in several processes: each reads
// the others' calls before it admits one of its own.

const (
	lockSuffix = ".lock" // after Options.File

	// lockWait bounds the wait for another process, which may have been stopped
	// while it held the lock.
	lockWait  = time.Second
	lockRetry = 5 * time.Millisecond

	// arrivalTime is allowed for a call of which only the ledger knows, since
	// that has its beginning and not its return.
	arrivalTime = time.Second
)

// lockFile keeps other processes from admitting a call. It does without a lock
// that it cannot have, since neither they nor a failing disk may stop the feed.
func (b *Budget) lockFile(ctx context.Context) (unlock func()) {
	if b.today.path == "" {
		return func() {}
	}
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	lock := flock.New(b.today.path + lockSuffix)
	_, _ = lock.TryLockContext(ctx, lockRetry)
	return func() { _ = lock.Close() }
}

// readOthers takes in the calls and the pause that others have saved. Only the
// holder of the turn may call it.
func (b *Budget) readOthers() error {
	if b.today.path == "" {
		return nil
	}
	wall := b.now()
	saved, _ := loadPause(b.today.path+pauseSuffix, wall) // Open reports one that cannot be read
	others, err := b.today.readOthers(wall)

	b.mu.Lock()
	defer b.mu.Unlock()
	if saved.until.Sub(b.pause.until) > time.Second { // or it is our own, read back
		b.pause = saved
	}
	if len(others) == 0 {
		return err
	}
	b.today.merge(others)
	for _, began := range others {
		if age := wall.Sub(time.UnixMilli(began)); age < time.Minute+arrivalTime+margin {
			b.returned = append(b.returned, time.Now().Add(arrivalTime-age))
		}
	}
	slices.SortFunc(b.returned, time.Time.Compare)
	return err
}
