package store

import (
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/market"
)

func TestWarnsBeforeTheDiskIsFull(t *testing.T) {
	for _, c := range []struct {
		name           string
		dayBytes, free uint64
		want           string
	}{
		{"room to spare", 2e9, 15e9, ""},
		{"less than a week", 2e9, 9e9, "9000 MB free, enough for about 4.5 days"},
		{"little, however little is recorded", 0, 900e6, "900 MB free: make room"},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir := t.TempDir()
				record(t, dir, bar(sbin, market.Second1, 0))
				sparse := files(t, dir, ".parquet")[0] + ".padding"
				check(t, os.WriteFile(sparse, nil, 0o600))
				check(t, os.Truncate(sparse, int64(c.dayBytes)))
				var free atomic.Uint64
				free.Store(1e12)
				s, r := openStore(t, dir, Options{Now: (opening + 3*day).UTC, FreeBytes: func(string) (uint64, error) { return free.Load(), nil }})
				defer s.Close()
				synctest.Wait()
				free.Store(c.free)
				appendSecond(r, 1)
				time.Sleep(time.Second)
				if got := s.Health().Warning; !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
					t.Errorf("the warning is %q, want %q", got, c.want)
				}
			})
		})
	}
}
