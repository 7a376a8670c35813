package store

import (
	"fmt"
	"os"
	"syscall"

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

// measureDays notes the size of the provider's largest recent day.
func (r *Recorder) measureDays(now market.Time) {
	var largest uint64
	for days := range market.Time(spaceDays) {
		var size uint64
		for _, s := range []shelf{barShelf, timeframeShelf, quoteShelf, tapeShelf} {
			files, _ := os.ReadDir(r.folder.partitionPath(s.partitionAt(now - days*lengthOf(market.Day1)))) // a date may have none
			for _, file := range files {
				if info, err := file.Info(); err == nil {
					size += uint64(info.Size())
				}
			}
		}
		largest = max(largest, size)
	}
	r.dayBytes.Store(largest)
}

// spaceWarning returns "" while the disk has room to spare.
func (s *Store) spaceWarning() string {
	var dayBytes uint64
	for _, r := range s.all() {
		dayBytes += r.dayBytes.Load()
	}
	free := s.free.Load()
	if free >= max(spaceFloor, spaceDays*dayBytes) {
		return ""
	}
	room := fmt.Sprintf("%d MB free", free/1e6)
	if free < spaceDays*dayBytes {
		room += fmt.Sprintf(", enough for about %.1f days of recording", float64(free)/float64(dayBytes))
	}
	return fmt.Sprintf("the disk of %s has %s: make room, or set store.retention", s.dir, room)
}
