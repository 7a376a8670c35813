package fyersim

import (
	"slices"
	"strconv"
	"time"
)

// Plan is what an account may use.
type Plan struct {
	Name                         string
	Symbols                      int  // topics over all connections
	PerSecond, PerMinute, PerDay int  // REST data calls
	ShortHistory                 bool // a year of minutes, five of days and no seconds
}

// FYERS's plans since October 2026.
var (
	Standard = Plan{Name: "Standard", Symbols: 100, PerSecond: 5, PerMinute: 50, PerDay: 5000, ShortHistory: true}
	Prime    = Plan{Name: "Prime", Symbols: 5000, PerSecond: 10, PerMinute: 500, PerDay: 500_000}
)

// maxStrikes is how often a day the minute's limit may be broken before the
// account is blocked until the next.
const maxStrikes = 3

// quota counts calls over sliding windows, the strictest reading of the limits.
type quota struct {
	recent         []time.Time // the last minute's calls
	day            int64       // the midnight that the counts below started at
	today, strikes int
}

// spend counts a call, or returns the limit that it breaks.
func (q *quota) spend(now time.Time, plan Plan) (broken string) {
	if today := midnight(now.Unix()); today != q.day {
		q.day = today
		q.today = 0
		q.strikes = 0
	}
	q.recent = slices.DeleteFunc(q.recent, func(t time.Time) bool { return now.Sub(t) >= time.Minute })
	n := len(q.recent)
	switch {
	case q.today >= plan.PerDay:
		return perUnit(plan.PerDay, "day")
	case q.strikes > maxStrikes || n >= plan.PerMinute:
		q.strikes++
		return perUnit(plan.PerMinute, "minute")
	case n >= plan.PerSecond && now.Sub(q.recent[n-plan.PerSecond]) < time.Second:
		return perUnit(plan.PerSecond, "second")
	}
	q.recent = append(q.recent, now)
	q.today++
	return ""
}

// perUnit writes a limit as FYERS does: "5,000 requests/day".
func perUnit(limit int, unit string) string {
	digits := strconv.Itoa(limit)
	if n := len(digits) - 3; n > 0 {
		digits = digits[:n] + "," + digits[n:]
	}
	return digits + " requests/" + unit
}
