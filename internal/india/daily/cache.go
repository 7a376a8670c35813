package daily

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"time"

	"github.com/tickmux/tickmux/internal/store/atomicfile"
)

// cacheWriter collects a cache file: the rows as lines in gzip, which brings a
// checksum and a header for the format and the time of the download.
type cacheWriter struct {
	packed bytes.Buffer
	lines  *gzip.Writer
}

func newCacheWriter(format string, fetched time.Time) *cacheWriter {
	w := &cacheWriter{}
	w.lines = gzip.NewWriter(&w.packed)
	w.lines.Comment = format
	w.lines.ModTime = fetched
	return w
}

func (w *cacheWriter) add(row Row) {
	_, _ = io.WriteString(w.lines, string(row)+"\n") // Close reports any error
}

func (w *cacheWriter) save(path string) error {
	if err := w.lines.Close(); err != nil {
		return err
	}
	return atomicfile.Write(path, &w.packed)
}

// readCache returns the rows whose keys start with prefix, or nil if the file is
// missing or damaged.
func readCache(path, format, prefix string) *Table {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	r, err := gzip.NewReader(f)
	if err != nil {
		return nil
	}
	rows := builder{prefix: prefix}
	lines := bufio.NewScanner(r)
	for lines.Scan() {
		rows.add(Row(lines.Text()))
	}
	if lines.Err() != nil {
		return nil
	}
	t := rows.table(r.ModTime)
	t.Outdated = r.Comment != format
	return t
}
