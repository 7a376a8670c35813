package store

import "sync"

// footerGroupsMax bounds the footers that a Reader remembers, by the row groups
// that they describe. Each takes about 15 KB.
const footerGroupsMax = 1024

// footers remembers opened files. It is safe for concurrent use.
type footers struct {
	mu    sync.Mutex
	files map[string]*sealedFile
}

func newFooters() *footers { return &footers{files: map[string]*sealedFile{}} }

func (c *footers) open(path string) (*sealedFile, error) {
	c.mu.Lock()
	file := c.files[path]
	c.mu.Unlock()
	if file != nil && file.fault.Load() == nil {
		return file, nil
	}
	file, err := openSealed(path)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	groups := len(file.file.RowGroups())
	for other, known := range c.files { // in random order, which suits a scan
		groups += len(known.file.RowGroups())
		if groups > footerGroupsMax {
			delete(c.files, other)
		}
	}
	c.files[path] = file
	return file, nil
}

func (c *footers) forget(path string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.files, path)
}

func (c *footers) forgetAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.files)
}
