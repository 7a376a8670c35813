package store

import (
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tickmux/tickmux/market"
)

// PowerCut implements feed.Recording.
func (rec *Recording) PowerCut() (at market.Time) {
	for _, r := range rec.recorders {
		at = max(at, r.powerCut)
	}
	return at
}

// powerCut returns how far the marks reach if the last log outlived its machine's run, or else 0.
// After a mere kill the system still has what was written, and no batch is lost.
func (j *journal) powerCut(f folder) (at market.Time) {
	log, err := os.Stat(f.logPath(j.last))
	if j.last == j.sealed || err != nil || log.ModTime().After(bootTime()) {
		return 0
	}
	for _, known := range j.state {
		at = max(at, known.mark.Through)
	}
	return at
}

// bootTime is by the clock that dates files. It is too late by any time that the machine has slept.
func bootTime() time.Time {
	var now, uptime unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME, &now) // every system has both clocks
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &uptime)
	return time.Unix(0, now.Nano()-uptime.Nano())
}
