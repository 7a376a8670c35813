package alerts

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
)

// A trouble that flaps must not flood the phone. Its "over" is delayed rather than its
// return, so that the latest alert never says that all is well while it is not.
const (
	firstCalm  = 3 * time.Second  // without the trouble, before it is over
	repeatCalm = 10 * time.Minute // the same for one that came back within memory
	memory     = time.Hour

	// remindAfter puts the one reminder of a morning's login half an hour before the open.
	remindAfter = 90 * time.Minute

	lineMax = 450 // characters
)

// trouble is something that needs a person, as one look at the stats shows it.
type trouble struct {
	key      string // the same for as long as it lasts
	text     string // "" keeps an episode from ending, and begins none
	over     string
	patience time.Duration // how long it must last to be worth telling
}

type stage int

const (
	untold stage = iota
	told
	reminded
	over
)

// episode is one trouble from its first sight until it is forgotten.
type episode struct {
	trouble
	stage       stage
	first, last time.Time // when it was seen
	calm        time.Duration
}

// episodes are by their troubles' keys.
type episodes map[string]*episode

// update takes the troubles of the moment, and returns what to tell.
func (all episodes) update(now time.Time, troubles []trouble) (lines []string) {
	for _, t := range troubles {
		all.note(now, t)
	}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		e := all[key]
		if text := e.advance(now); text != "" {
			lines = append(lines, fmt.Sprintf("%s %.*s", now.In(calendar.IST()).Format("15:04 MST"), lineMax, text))
		}
		absent := now.Sub(e.last)
		if e.stage == untold && absent > 0 || e.stage == over && absent > memory {
			delete(all, key)
		}
	}
	return lines
}

func (all episodes) note(now time.Time, t trouble) {
	e := all[t.key]
	if t.text == "" {
		if e != nil && (e.stage == told || e.stage == reminded) {
			e.last = now
		}
		return
	}
	switch {
	case e == nil:
		e = &episode{first: now, calm: firstCalm}
	case e.stage == over:
		e = &episode{first: now, calm: repeatCalm}
	}
	e.trouble = t
	e.last = now
	all[t.key] = e
}

// advance moves to the next stage if it is due, and returns what to tell of that.
func (e *episode) advance(now time.Time) string {
	lasted := e.last.Sub(e.first)
	switch {
	case e.stage == untold && lasted >= e.patience:
		e.stage = told
		return e.text
	case e.stage == told && lasted >= remindAfter:
		e.stage = reminded
		return "Still: " + e.text
	case (e.stage == told || e.stage == reminded) && now.Sub(e.last) >= e.calm:
		e.stage = over
		return "Over: " + e.over
	}
	return ""
}
