package calendar

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const minutesPerDay = 24 * 60

// session is [open, close), in minutes after midnight.
type session struct{ open, close int }

func (s session) holds(minute int) bool { return s.open <= minute && minute < s.close }

// Hours is the sessions of one day: none, one or two, in order. The zero value is
// a closed day.
type Hours []session

// sessionsMax is as many as a Day can hold.
const sessionsMax = 2

func (h Hours) closed() bool { return len(h) == 0 }

func (h Hours) holds(minute int) bool { return h.sessionAt(minute) != session{} }

// sessionAt returns the session that holds minute, or the zero value.
func (h Hours) sessionAt(minute int) session {
	for _, s := range h {
		if s.holds(minute) {
			return s
		}
	}
	return session{}
}

// without returns h less a span, which must not lie strictly inside a session.
func (h Hours) without(span session) Hours {
	return append(h.within(0, span.open), h.within(span.close, minutesPerDay)...)
}

// with returns h and a span. If that makes too many sessions, the last two are joined.
func (h Hours) with(span session) Hours {
	all := slices.Concat(h.within(0, span.open), Hours{span}, h.within(span.close, minutesPerDay))
	joined := all[:1]
	for _, s := range all[1:] {
		last := &joined[len(joined)-1]
		if last.close == s.open || len(joined) == sessionsMax {
			last.close = s.close
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

// within returns the part of h that lies in [from, to).
func (h Hours) within(from, to int) (part Hours) {
	for _, s := range h {
		s = session{open: max(s.open, from), close: min(s.close, to)}
		if s.open < s.close {
			part = append(part, s)
		}
	}
	return part
}

// String returns the form that ParseHours reads.
func (h Hours) String() string {
	var parts []string
	for _, s := range h {
		parts = append(parts, fmt.Sprintf("%02d:%02d-%02d:%02d", s.open/60, s.open%60, s.close/60, s.close%60))
	}
	return cmp.Or(strings.Join(parts, ", "), "closed")
}

const clockForm = `(\d\d?)[:.]?([0-5]\d)(?::00)?(?: ?([ap]m))?`

var (
	sessionForm   = regexp.MustCompile(clockForm + ` ?(?:\p{Pd}|−|to) ?` + clockForm)
	separatorForm = regexp.MustCompile(`^(?:[ ,;|&/+]|and)*$`)
)

// ParseHours reads "09:15-15:30", "09:15-10:00, 11:30-12:30" or "closed".
func ParseHours(text string) (Hours, error) {
	spelt := strings.ToLower(strings.Join(strings.Fields(text), " "))
	if spelt == "closed" {
		return nil, nil
	}
	var sessions []session
	for _, parts := range sessionForm.FindAllStringSubmatch(spelt, -1) {
		sessions = append(sessions, session{open: minuteOf(parts[1:4]), close: minuteOf(parts[4:7])})
	}
	impossible := func(s session) bool { return s.open >= s.close || s.close > minutesPerDay }
	rest := sessionForm.ReplaceAllString(spelt, "")
	if sessions == nil || !separatorForm.MatchString(rest) || slices.ContainsFunc(sessions, impossible) {
		return nil, fmt.Errorf(`%.60q is not a session: write its open and close on the 24-hour clock, or "closed"`, text)
	}
	return hoursOf(sessions)
}

// minuteOf takes the three groups of clockForm.
func minuteOf(groups []string) int {
	hour, _ := strconv.Atoi(groups[0]) // the pattern admits only digits
	minute, _ := strconv.Atoi(groups[1])
	switch {
	case groups[2] == "pm" && hour < 12:
		hour += 12
	case groups[2] == "am" && hour == 12:
		hour = 0
	}
	return 60*hour + minute
}

// hoursOf puts sessions in order, and joins those with no break between them.
func hoursOf(sessions []session) (Hours, error) {
	slices.SortFunc(sessions, func(a, b session) int { return a.open - b.open })
	var h Hours
	for _, s := range sessions {
		last := len(h) - 1
		switch {
		case last < 0 || h[last].close < s.open:
			h = append(h, s)
		case h[last].close == s.open:
			h[last].close = s.close
		default:
			return nil, fmt.Errorf("the sessions %s overlap", Hours(sessions))
		}
	}
	if len(h) > sessionsMax {
		return nil, fmt.Errorf("a day has at most %d sessions, so join some of %s", sessionsMax, h)
	}
	return h, nil
}

// MarshalText implements encoding.TextMarshaler.
func (h Hours) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Hours) UnmarshalText(text []byte) (err error) {
	*h, err = ParseHours(string(text))
	return err
}
