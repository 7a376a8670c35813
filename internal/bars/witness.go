package bars

import (
	"time"

	"github.com/tickmux/tickmux/market"
)

const (
	agreeWithin = time.Minute      // a stamp this near the local clock agrees with it
	wildAhead   = 10 * time.Minute // of a stamp that agreed
	wildFor     = time.Minute      // with no other stamps for this long, wild ones are believed
)

// witness is the newest stamp of a connection, snapshots included. If the local
// clock agreed with it, the two outweigh stamps that only confirm each other. A
// bar in the future cannot be taken back, and all ticks until then would be late.
type witness struct {
	stamp   market.Time
	arrived time.Duration
	agreed  bool
	yieldAt time.Duration // 0 unless the latest stamp was wild
}

// refutes takes in a stamp, and reports whether it is wild.
func (w *witness) refutes(now Instant, stamp market.Time) bool {
	if w.agreed && stamp > w.stamp.Add(now.Mono-w.arrived+wildAhead) {
		if w.yieldAt == 0 {
			w.yieldAt = now.Mono + wildFor
		}
		if now.Mono < w.yieldAt {
			return true
		}
	}
	if w.yieldAt = 0; stamp > w.stamp {
		*w = witness{stamp: stamp, arrived: now.Mono, agreed: stamp.Sub(now.Wall).Abs() < agreeWithin}
	}
	return false
}
