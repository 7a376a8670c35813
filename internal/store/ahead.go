package store

import (
	"context"
	"time"
)

// aheadWaitMax is the longest that a disk can hold up the live feed, and only
// once until it has caught up. A sound one takes under a millisecond.
const aheadWaitMax = 100 * time.Millisecond

// awaitWrite returns once what has been appended is with the system, unless the disk stalls.
func (r *Recorder) awaitWrite() {
	written := make(chan struct{})
	select {
	case r.writeAhead <- written:
	default:
		return // the request that is waiting covers these too
	}
	if r.stalled.Load() {
		return
	}
	select {
	case <-written:
	case <-r.life.Done():
	case <-time.After(aheadWaitMax):
		r.stalled.Store(true)
	}
}

// runWriter writes ahead of the logger, which may be waiting for a sync. The
// logger tries again, and reports, what fails here.
func (r *Recorder) runWriter(ctx context.Context) {
	for {
		select {
		case written := <-r.writeAhead:
			began := time.Now()
			r.lock()
			frozen, active := r.frozen, r.active
			r.mu.Unlock()
			for _, s := range []*segment{frozen, active} {
				if s == nil {
					continue
				}
				if _, err := r.writeLog(s); err != nil {
					break
				}
			}
			r.stalled.Store(time.Since(began) >= aheadWaitMax)
			close(written)
		case <-ctx.Done():
			return
		}
	}
}
