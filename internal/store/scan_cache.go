package store

import (
	"errors"
	"io/fs"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// scanBlocks are kept decoded, at about 300 KB each. A scan reads its series in
// the order of the files' rows, so it needs one for each file of a date.
const scanBlocks = 16

// scanDates is how many listings are kept: two of each shelf.
const scanDates = 6

// scanCache lets the series of a scan share the listing of their files and the
// decoding of their blocks. With no scan running it holds nothing.
type scanCache struct {
	running atomic.Int32
	listed  *lru.Cache[listingID, []string]

	mu      sync.Mutex // held while a block is in use
	decoded *lru.Cache[blockID, *block]
}

type listingID struct {
	partition
	sealed int64
}

type blockID struct {
	file  *sealedFile
	block int
}

// newScanCache forgets a date's footers along with its listing, as a scan does not come back.
func newScanCache(footers *footers) *scanCache {
	decoded, _ := lru.NewWithEvict(scanBlocks, func(_ blockID, b *block) { b.release() }) // only a size of 0 fails
	listed, _ := lru.NewWithEvict(scanDates, func(_ listingID, paths []string) {
		for _, path := range paths {
			footers.Remove(path)
		}
	})
	return &scanCache{decoded: decoded, listed: listed}
}

func (c *scanCache) share() (stop func()) {
	c.running.Add(1)
	return func() {
		if c.running.Add(-1) == 0 {
			c.mu.Lock()
			c.decoded.Purge()
			c.mu.Unlock()
			c.listed.Purge()
		}
	}
}

// withFiles is folder.withFiles.
func (c *scanCache) withFiles(f folder, p partition, sealed int64, read func(paths []string) error) error {
	if c.running.Load() == 0 {
		return f.withFiles(p, sealed, read)
	}
	key := listingID{partition: p, sealed: sealed}
	if paths, known := c.listed.Get(key); known {
		if err := read(paths); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return f.withFiles(p, sealed, func(paths []string) error {
		c.listed.Add(key, paths)
		return read(paths)
	})
}

// nextInto is sealedFile.nextInto.
func (c *scanCache) nextInto(buffer []series.Entry, file *sealedFile, id seriesID, after, until market.Time) ([]series.Entry, error) {
	key := blockID{file: file, block: file.blockAfter(id, after)}
	if c.running.Load() == 0 || key.block == len(file.Blocks) {
		return file.nextInto(buffer, id, after, until)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	b, known := c.decoded.Get(key)
	if !known {
		b = file.block(key.block)
		c.decoded.Add(key, b)
	}
	return b.entriesOf(buffer, id, after, until)
}
