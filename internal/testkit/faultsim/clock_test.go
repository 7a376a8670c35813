package faultsim

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// A calendar file squeezes an open, a close, India's midnight and the next open
// into a few minutes. These are counted from dayStart.
const (
	firstOpen  = 30 * time.Second
	firstClose = firstOpen + 3*time.Minute
	midnight   = firstClose + time.Minute
	secondOpen = midnight + time.Minute
	faultsEnd  = secondOpen + 3*time.Minute
	calmEnd    = faultsEnd + 100*time.Second // time for the slowest retry, and the linger
	dayEnd     = calmEnd + 10*time.Second

	// night is slept through on some days, which puts the midnight of Gemini and
	// of the store's files two minutes into the second session.
	night = 5*time.Hour + 27*time.Minute

	skewMax = 40 * time.Second // of the machine's wall clock
)

var (
	dayStart   = time.Date(2026, time.December, 23, 0, 0, 0, 0, calendar.IST()).Add(-midnight)
	lastEnd    = market.TimeOf(dayStart.Add(dayEnd))            // of trading, on a day with no night
	afterwards = dayStart.AddDate(0, 0, 5).Add(-12 * time.Hour) // noon on a Sunday
)

// clock is the time beyond the bubble's, which serves as the machine's monotonic
// clock and so stands still while the machine sleeps.
type clock struct {
	slept   atomic.Int64
	skipped atomic.Int64 // sleep that the script does not count
	skew    atomic.Int64
}

func (c *clock) elapsed() time.Duration { return time.Since(dayStart) + time.Duration(c.slept.Load()) }

// venue is the true time.
func (c *clock) venue() time.Time {
	return dayStart.Add(c.elapsed() + time.Duration(c.skipped.Load()))
}

func (c *clock) now() market.Time { return market.TimeOf(c.venue()) }

// wall is what the gateway's machine believes.
func (c *clock) wall() time.Time { return c.venue().Add(time.Duration(c.skew.Load())) }

// sessions returns the open and the close of India's two sessions.
func (s *script) sessions() [2][2]time.Time {
	second := dayStart.Add(secondOpen + s.night)
	return [2][2]time.Time{{dayStart.Add(firstOpen), dayStart.Add(firstClose)}, {second, second.Add(time.Hour)}}
}

func (s *script) inSession(t time.Time) bool {
	for _, session := range s.sessions() {
		if !t.Before(session[0]) && t.Before(session[1]) {
			return true
		}
	}
	return false
}

func (s *script) calendar() []byte {
	text := []byte("[cash.days]\n")
	for _, session := range s.sessions() {
		text = fmt.Appendf(text, "%s-%s\"\n", session[0].Format(`2006-01-02 = "15:04`), session[1].Format("15:04"))
	}
	return text
}

// span is [start, end).
type span struct{ start, end market.Time }

func spanOf(e *series.Entry) span { return span{e.Start, e.End} }

func (s span) widened(by time.Duration) span { return span{s.start.Add(-by), s.end.Add(by)} }

func (s span) overlapsAny(others []span) bool {
	return slices.ContainsFunc(others, func(o span) bool { return s.start < o.end && o.start < s.end })
}

// stamp writes a time as the script and the log do.
func stamp(t market.Time) string { return t.UTC().In(calendar.IST()).Format("15:04:05.000") }
