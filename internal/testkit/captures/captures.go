// Package captures reads captures of the real venues. They are not ours to publish, so
// a test that needs one is skipped unless TICKMUX_REAL_DATA names their folder.
package captures

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Path returns that of a capture, such as "fyers/expected_volume.csv".
func Path(t testing.TB, name string) string {
	t.Helper()
	root := os.Getenv("TICKMUX_REAL_DATA")
	if root == "" {
		t.Skip("TICKMUX_REAL_DATA does not name a folder of captures")
	}
	return filepath.Join(root, name)
}

// Read returns a capture, unzipped if its name ends in .gz.
func Read(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(Path(t, name))
	if err == nil && strings.HasSuffix(name, ".gz") {
		data, err = gunzip(data)
	}
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func gunzip(data []byte) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}
