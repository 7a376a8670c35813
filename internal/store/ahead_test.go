package store

import (
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

func TestWhatIsAppendedAheadOutlivesAKillAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, killed := t.TempDir(), t.TempDir()
		s, r := openStore(t, dir, Options{})
		second, minute := bar(sbin, market.Second1, 0), bar(sbin, market.Minute1, 0)
		r.AppendAhead([]series.Entry{second}, nil, nil)
		r.AppendAhead([]series.Entry{minute}, nil, nil)
		check(t, os.CopyFS(killed, os.DirFS(dir)))
		check(t, s.Close())
		after := readOnly(t, killed, fyersLive)
		expect(t, readAll(t, after, sbin, market.Second1), []series.Entry{second})
		expect(t, readAll(t, after, sbin, market.Minute1), []series.Entry{minute})
	})
}

func TestAStuckDiskHoldsUpTheFeedOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		unstuck := make(chan struct{})
		s, r := openStore(t, t.TempDir(), Options{Fault: func(op, path string) error {
			if op == "write" {
				<-unstuck
			}
			return nil
		}})
		began := time.Now()
		for i := range 5 {
			r.AppendAhead([]series.Entry{bar(sbin, market.Minute1, i)}, nil, nil)
		}
		if waited := time.Since(began); waited != aheadWaitMax {
			t.Errorf("the feed waited for %v", waited)
		}
		close(unstuck)
		check(t, s.Close())
	})
}
