package store

import (
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

func TestWhatIsAppendedAheadOutlivesAKillAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, killed := t.TempDir(), t.TempDir()
		s, r := openIndia(t, dir, Options{})
		second, minute := bar(sbin, market.Second1, 0), bar(sbin, market.Minute1, 0)
		r.Append(&feed.Batch{Entries: []series.Entry{minute}})
		r.Append(&feed.Batch{Entries: []series.Entry{second}})
		check(t, os.CopyFS(killed, os.DirFS(dir)))
		check(t, s.Close())
		after := readOnly(t, killed, "north_live")
		expect(t, readAll(t, after, sbin, market.Second1), []series.Entry{second})
		expect(t, readAll(t, after, sbin, market.Minute1), []series.Entry{minute})
	})
}

func TestAStuckDiskHoldsUpTheFeedOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		unstuck := make(chan struct{})
		s, r := openIndia(t, t.TempDir(), Options{Fault: func(op, _ string) error {
			if op == "write" {
				<-unstuck
			}
			return nil
		}})
		began := time.Now()
		for i := range 5 {
			r.Append(&feed.Batch{Entries: []series.Entry{bar(sbin, market.Minute1, i)}})
		}
		if waited := time.Since(began); waited != aheadWaitMax {
			t.Errorf("the feed waited for %v", waited)
		}
		close(unstuck)
		check(t, s.Close())
	})
}
