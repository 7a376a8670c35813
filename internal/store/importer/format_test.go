package importer_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/tickmux/tickmux/internal/store"
)

// Each folder testdata/formatN is what a release left of `tickmux import /dev/stdin <
// ends-misdated.csv`, so it must never change. Format 1 kept no ticks.
func TestTheTicksThatEveryFormatKeptAreJoinedToNewOnes(t *testing.T) {
	const first, second = "testdata/ends-misdated.csv", "testdata/ends-misdated-sequel.csv"
	for version := 2; version <= store.Version; version++ {
		synctest.Test(t, func(t *testing.T) {
			dir, format := t.TempDir(), fmt.Sprint("format", version)
			if err := os.CopyFS(dir, os.DirFS(filepath.Join("testdata", format))); err != nil {
				t.Fatal(err)
			}
			mustRun(t, dir, second)
			expectSameStore(t, format, open(t, dir), imported(t, first, second))
			if _, to := open(t, dir).Span("NSE.A-EQ"); to > ist("2026-12-22 00:00:00") {
				t.Errorf("%s: the misdated row still reaches to %v", format, to)
			}
		})
	}
}
