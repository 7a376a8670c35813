package store

import (
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
)

// footerGroupsMax bounds the footers that a Reader remembers, by the row groups
// that they describe. Each takes up to 4 KB.
const footerGroupsMax = 1024

// footers remembers opened files by their paths. It is safe for concurrent use.
type footers struct {
	*lru.Cache[string, *sealedFile]
	groups atomic.Int64
}

func newFooters() *footers {
	c := &footers{}
	c.Cache, _ = lru.NewWithEvict(footerGroupsMax, func(_ string, file *sealedFile) { // only a size of 0 fails
		c.groups.Add(-int64(len(file.groups)))
	})
	return c
}

func (c *footers) open(path string, open func(path string) (*sealedFile, error)) (*sealedFile, error) {
	file, known := c.Get(path)
	if known && !file.replaced.Load() {
		return file, nil
	}
	c.Remove(path)
	file, err := open(path)
	if err != nil {
		return nil, err
	}
	if known, _ := c.ContainsOrAdd(path, file); !known {
		c.groups.Add(int64(len(file.groups)))
	}
	for c.groups.Load() > footerGroupsMax && c.Len() > 1 {
		c.RemoveOldest()
	}
	return file, nil
}
