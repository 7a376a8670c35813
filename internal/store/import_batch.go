package store

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
)

// Batch is some bytes of ticks that an import has on disk. What they mean is the
// importer's business.
type Batch struct {
	path         string
	offset, size int64
}

// Read returns the bytes, in buffer if they fit.
func (b Batch) Read(buffer []byte) ([]byte, error) {
	file, err := os.Open(b.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	buffer = slices.Grow(buffer[:0], int(b.size))[:b.size]
	_, err = file.ReadAt(buffer, b.offset)
	return buffer, err
}

// Spool puts some bytes on disk until the import ends.
func (m *Import) Spool(bytes []byte) (Batch, error) {
	b := Batch{path: filepath.Join(m.staging.folder.root, "spool"), offset: m.spooled, size: int64(len(bytes))}
	m.spooled += b.size
	return b, m.folder.write(b.path, b.offset, writeAll(bytes))
}

// writeBatches writes a log whose last batch is empty, so that a file that was cut
// short is known for one.
func writeBatches(ctx context.Context, w io.Writer, batches []Batch) (err error) {
	var bytes []byte
	for _, b := range batches {
		bytes, err = b.Read(bytes)
		if err != nil {
			return err
		}
		if err := cmp.Or(writeAll(headerOf(bytes), bytes)(w), context.Cause(ctx)); err != nil {
			return err
		}
	}
	return writeAll(headerOf(nil))(w)
}

// checkBatches checks a file that writeBatches wrote, and lists its batches.
func checkBatches(path string) (batches []Batch, err error) {
	last := Batch{path: path}
	err = readLog(path, func(bytes []byte) error {
		last.offset += last.size + batchHeader
		last.size = int64(len(bytes))
		batches = append(batches, last)
		return nil
	}, stopAtLoss)
	if err != nil {
		return nil, err
	}
	if last.size > 0 {
		return nil, blame(path, errTorn)
	}
	return batches[:len(batches)-1], nil
}
