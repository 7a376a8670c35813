package catalog

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"os"

	"github.com/tickmux/tickmux/internal/store/atomicfile"
)

// A cached table is its lines in gzip, which brings a checksum and a header for the
// time of the download.
const cacheFormat = "tickmux master 1"

func (t *table) save(path string) error {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	w.Comment = cacheFormat
	w.ModTime = t.fetched
	for _, b := range t.blocks {
		if _, err := w.Write(b.unpack(nil)); err != nil {
			return err
		}
	}
	if err := w.Close(); err != nil {
		return err
	}
	return atomicfile.Write(path, &packed)
}

// load returns nil if the file is missing, damaged or of another format.
func load(path string) *table {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	r, err := gzip.NewReader(f)
	if err != nil || r.Comment != cacheFormat {
		return nil
	}
	var b builder
	lines := bufio.NewScanner(r)
	for lines.Scan() {
		b.add(parseRow(lines.Text()))
	}
	if lines.Err() != nil {
		return nil
	}
	return b.table(r.ModTime)
}
