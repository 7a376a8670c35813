package quota

import (
	"context"
	"fmt"
	"os"
	"time"
)

const (
	// wantedSuffix, after Options.File, names a file whose time is that at which a
	// caller that is not bulk last wanted a call.
	wantedSuffix = ".wanted"

	// seenFor is how long a call counts against another process's second.
	seenFor = arrivalTime + time.Second + margin
)

// ErrShareSpent refuses a bulk call, so that a whole session can still be polled.
var ErrShareSpent = fmt.Errorf("%w as far as downloads may, which is half: the rest is kept for live prices", ErrSpent)

type bulkKey struct{}

// ForBulk marks the calls made with the returned context as those of a long job.
// They leave room for all others, in any process.
func ForBulk(ctx context.Context) context.Context { return context.WithValue(ctx, bulkKey{}, true) }

func isBulk(ctx context.Context) bool { return ctx.Value(bulkKey{}) != nil }

// bulkWait returns how long a bulk call is to hold back. They are spread evenly, so
// that polls which begin at any moment find calls coming free at the full rate.
func (b *Budget) bulkWait(othersWant bool) (time.Duration, error) {
	if b.limits.PerDay > 0 && b.leftToday() <= b.limits.PerDay/2 {
		return 0, ErrShareSpent
	}
	var wait, spacing time.Duration
	if b.limits.PerMinute > 0 {
		wait = b.wait(time.Minute, max(1, b.limits.PerMinute-pollRoom))
		spacing = time.Minute / time.Duration(b.limits.PerMinute)
	}
	if b.limits.PerSecond > 0 && othersWant {
		spacing = max(spacing, 2*seenFor/time.Duration(max(1, b.limits.PerSecond-1))) // leaves the others about half of each second's calls
	}
	return max(wait, time.Until(b.bulkAt.Add(spacing))), nil
}

// noteWanted tells bulk callers to slow down. A failing disk only leaves them at full speed.
func (b *Budget) noteWanted() {
	if b.today.path != "" {
		path := b.today.path + wantedSuffix
		_ = os.WriteFile(path, nil, 0o600)
		_ = os.Chtimes(path, time.Time{}, b.now())
	}
}

func (b *Budget) wantedLately() bool {
	file, err := os.Stat(b.today.path + wantedSuffix)
	return err == nil && b.now().Sub(file.ModTime()).Abs() < time.Minute
}
