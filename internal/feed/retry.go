package feed

import (
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Jitter is the usual Options.Jitter. It keeps the gateways that one outage has cut
// from all coming back at the same moment.
const Jitter = 0.2

// The waits after failures in a row.
var (
	redialLadder = backoff.ExponentialBackOff{InitialInterval: time.Second, Multiplier: 2.3, MaxInterval: time.Minute}
	pollLadder   = backoff.ExponentialBackOff{InitialInterval: time.Second, Multiplier: 2, MaxInterval: time.Minute}
	statusLadder = backoff.ExponentialBackOff{InitialInterval: time.Second, Multiplier: 2, MaxInterval: 10 * time.Minute}
)

// retry spaces out tries that fail. The zero value has had no failure.
type retry struct {
	waits  int // so far
	ladder backoff.ExponentialBackOff
	at     time.Time // of the next try
}

// fail puts the next try off by one more step of a ladder.
func (r *retry) fail(now time.Time, ladder backoff.ExponentialBackOff, jitter float64) {
	if r.waits == 0 {
		r.ladder = ladder
		r.ladder.RandomizationFactor = jitter
	}
	r.waits++
	r.at = now.Add(r.ladder.NextBackOff())
}
