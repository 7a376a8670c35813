package store

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/tickmux/tickmux/market"
)

// The recorder warns when the disk has less than spaceFloor free, or less than
// spaceDays of recording would take, going by the largest of the last spaceDays.
const (
	spaceFloor = 1 << 30
	spaceDays  = 7
)

func freeBytes(dir string) (uint64, error) {
	var disk syscall.Statfs_t
	err := syscall.Statfs(dir, &disk)
	return disk.Bavail * uint64(disk.Bsize), err
}

// measureFree notes the free space. If the system cannot say, the last answer stands.
func (r *Recorder) measureFree() {
	if free, err := r.opts.FreeBytes(r.folder.root); err == nil {
		r.store.free.Store(free)
	}
}

// largestDay returns the bytes of the provider's largest recent day.
func (f folder) largestDay(now market.Time) (largest uint64) {
	for days := range market.Time(spaceDays) {
		var size uint64
		for _, s := range []shelf{barShelf, timeframeShelf, quoteShelf, tapeShelf} {
			files, _ := os.ReadDir(f.partitionPath(s.partitionAt(now - days*dayMillis))) // a date may have none
			for _, file := range files {
				if info, err := file.Info(); err == nil {
					size += uint64(info.Size())
				}
			}
		}
		largest = max(largest, size)
	}
	return largest
}

// Space returns the room on the disk of a data folder, and the warning that a
// gateway would give of it, if any.
func Space(dir string, now time.Time) (free uint64, warning string, err error) {
	free, err = freeBytes(dir)
	if err != nil {
		return 0, "", fmt.Errorf("measure the disk of %s: %w", dir, err)
	}
	providers, err := FindProviders(dir)
	var dayBytes uint64
	for _, provider := range providers {
		if kind := KindOf(provider); kind == Live || kind == Candles {
			dayBytes += folder{root: dir, provider: provider}.largestDay(market.TimeOf(now))
		}
	}
	return free, spaceWarning(dir, free, dayBytes), err
}

// spaceWarning returns "" while the disk has room to spare.
func spaceWarning(dir string, free, dayBytes uint64) string {
	if free >= max(spaceFloor, spaceDays*dayBytes) {
		return ""
	}
	room := fmt.Sprintf("%d MB free", free/1e6)
	if free < spaceDays*dayBytes {
		room += fmt.Sprintf(", enough for about %.1f days of recording", float64(free)/float64(dayBytes))
	}
	return fmt.Sprintf("the disk of %s has %s: make room, or set store.retention", dir, room)
}
