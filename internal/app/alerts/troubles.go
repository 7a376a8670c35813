package alerts

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

const (
	// redialPatience is longer than an ordinary reconnect takes.
	redialPatience = 15 * time.Second

	// awayMax bounds the cut strategies that are followed by name.
	awayMax = 100

	dashboard = "dashboard" // the one client that raises no alert, since it is cut whenever a laptop sleeps
)

// cutCodes end a connection that a strategy needs.
var cutCodes = []string{wire.CodeTooSlow, wire.CodeSilent, wire.CodeMalformed, wire.CodeFull}

// observer finds troubles in successive stats. It remembers what may come and go
// between two looks.
type observer struct {
	failovers map[string]uint64          // by venue
	away      map[string]wire.Disconnect // strategies that were cut and are not back
	cutsSeen  market.Time
}

func (o *observer) troubles(stats wire.Stats) (found []trouble) {
	if o.away == nil {
		o.failovers = map[string]uint64{}
		o.away = map[string]wire.Disconnect{}
	}
	for _, v := range stats.Venues {
		found = slices.Concat(found, loginTroubles(v), feedTroubles(v), o.failoverTroubles(v))
	}
	return slices.Concat(found, recorderTroubles(stats.Recorder), o.cutTroubles(stats))
}

func loginTroubles(v wire.VenueStats) []trouble {
	if v.LoginDue == "" {
		return nil
	}
	return []trouble{{
		key: "login " + v.Venue, text: v.Venue + " needs a login: " + v.LoginDue, over: v.Venue + " needs no further login today",
	}}
}

func feedTroubles(v wire.VenueStats) []trouble {
	t := trouble{key: "feed " + v.Venue, over: fmt.Sprintf("the feed of %s is back, or no longer wanted", v.Venue)}
	switch feed.State(v.State) {
	case feed.Idle, feed.Live:
		return nil
	case feed.LoginNeeded: // has an alert of its own
	case feed.Degraded:
		t.text = fmt.Sprintf("the feed of %s is down, and its prices are polled: %s", v.Venue, v.Detail)
	case feed.Connecting:
		t.patience = redialPatience
		fallthrough
	default:
		t.text = fmt.Sprintf("the feed of %s is down: %s", v.Venue, cmp.Or(v.Detail, v.State))
	}
	return []trouble{t}
}

func (o *observer) failoverTroubles(v wire.VenueStats) []trouble {
	failedSinceLastLook := v.Failovers > o.failovers[v.Venue]
	o.failovers[v.Venue] = v.Failovers
	if v.Displaced == 0 && !failedSinceLastLook {
		return nil
	}
	return []trouble{{
		key: "failover " + v.Venue, text: v.Venue + " failed over: another broker feeds its symbols", over: v.Venue + " has recovered from its failover",
	}}
}

func recorderTroubles(r *wire.RecorderStats) (found []trouble) {
	if r != nil && r.Error != "" {
		found = append(found, trouble{key: "recorder", text: "the recorder is failing: " + r.Error, over: "the recorder works again"})
	}
	if r != nil && r.Warning != "" {
		found = append(found, trouble{key: "disk", text: r.Warning, over: "the disk has room again"})
	}
	return found
}

func (o *observer) cutTroubles(stats wire.Stats) (found []trouble) {
	seen := o.cutsSeen
	for _, d := range slices.Backward(stats.Disconnects) {
		o.cutsSeen = max(o.cutsSeen, d.At)
		if d.At <= seen || d.Name == dashboard || !slices.Contains(cutCodes, d.Code) {
			continue
		}
		if len(o.away) >= awayMax {
			d.Name = ""
		}
		o.away[d.Name] = d
	}
	for name, cut := range o.away {
		strategy := fmt.Sprintf("the strategy %q", cmp.Or(name, "unnamed"))
		found = append(found, trouble{key: "cut " + name, text: strategy + " was cut: " + cut.Reason, over: strategy + " is connected again"})
		isBack := func(c wire.ClientStats) bool { return c.Name == name && c.Since >= cut.At }
		if slices.ContainsFunc(stats.Clients, isBack) {
			delete(o.away, name)
		}
	}
	return found
}
