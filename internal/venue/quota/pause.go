package quota

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/internal/store/atomicfile"
)

const (
	// A refusal means that another program shares the limits. The first pause
	// outlasts the minute, and each refusal within pauseMax of the last pause
	// multiplies it, since a venue may lock out a user who keeps trying.
	pauseMin    = time.Minute + time.Second
	pauseFactor = 4
	pauseMax    = time.Hour

	// FYERS locks a user out at the day's fourth breach, so the third stops all
	// calls for the rest of the session.
	breachesMax = 3
	restOfDay   = 12 * time.Hour
)

// pause is the latest time for which refusals held calls back. It is kept in a
// file, or a gateway that restarts in a loop would be refused at every start.
type pause struct {
	until    time.Time // on the monotonic clock
	step     time.Duration
	breaches int
}

type savedPause struct {
	Until    time.Time `json:"until"`
	Seconds  int64     `json:"step_seconds"`
	Breaches int       `json:"breaches"`
}

// begin starts the pause that a refusal calls for.
func (p *pause) begin(refusal *Exceeded) {
	if time.Since(p.until) > pauseMax {
		p.step = 0
	}
	if time.Since(p.until) > restOfDay {
		p.breaches = 0
	}
	p.step = min(cmp.Or(p.step*pauseFactor, pauseMin), pauseMax)
	length := max(p.step, min(refusal.RetryAfter, day))
	if refusal.Breach {
		p.breaches++
	}
	if p.breaches >= breachesMax {
		p.breaches = 0
		length = max(length, restOfDay)
	}
	p.until = time.Now().Add(length)
}

func loadPause(path string, wall time.Time) (pause, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return pause{}, nil
	}
	var saved savedPause
	if err == nil {
		err = json.Unmarshal(data, &saved)
	}
	left := min(saved.Until.Sub(wall), day) // the clock may have been set back
	return pause{until: time.Now().Add(left), step: time.Duration(saved.Seconds) * time.Second, breaches: saved.Breaches}, err
}

// save only warns, since a failing disk must not stop the feed.
func (p *pause) save(path string, wall time.Time) {
	data, err := json.Marshal(savedPause{Until: wall.Add(time.Until(p.until)), Seconds: int64(p.step / time.Second), Breaches: p.breaches})
	if err == nil {
		err = atomicfile.Write(path, bytes.NewReader(data))
	}
	if err != nil {
		slog.Warn("cannot save the pause of REST calls, so a restart would end it", "err", err)
	}
}
