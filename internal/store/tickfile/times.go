package tickfile

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// Times are believed from 2000 to 2100, in Unix seconds.
const timeMin, timeMax = 946_684_800, 4_102_444_800

var (
	errTime     = errors.New("not a time: use Unix seconds, or a date and a time with seconds, as in 2026-12-23 09:15:00")
	errDayMonth = errors.New("cannot tell the day from the month: write the year first, as in 2026-12-23 09:15:00")
)

// parseTime reads Unix time in seconds or finer units, or a date and time, to
// the second. It returns 0 for none, and for one that no tick can have, such as
// the 1970 or 1980 with which venues say "unknown".
func (n *numbers) parseTime(text string) (market.Time, error) {
	if text == "" {
		return 0, nil
	}
	parse := n.parseUnix
	if strings.Contains(text, ":") {
		parse = parseDateTime
	}
	unix, err := parse(text)
	if err != nil || unix < timeMin || unix >= timeMax {
		return 0, err
	}
	return market.TimeOf(time.Unix(unix, 0)), nil
}

func (n *numbers) parseUnix(text string) (int64, error) {
	d, err := n.decimal(text, true)
	if errors.Is(err, errNumber) {
		return 0, errTime
	}
	if errors.Is(err, errRange) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	seconds, _, fraction := strings.Cut(d.String(), ".")
	if fraction && d.Less(market.Int(timeMin)) { // a spreadsheet's count of days
		return 0, errTime
	}
	for len(seconds) > len("4102444800") { // milliseconds or microseconds
		seconds = seconds[:len(seconds)-3]
	}
	return strconv.ParseInt(seconds, 10, 64)
}

var (
	dateLayouts  = []string{"2006-1-2", "2-1-2006", "1-2-2006", "2-Jan-2006", "2-Jan-06"}
	clockLayouts = []string{"15:04:05", "15:04:05Z07:00", "15:04:05Z0700", "15:04:05 Z07:00", "15:04:05 Z0700", "3:04:05 PM"}
	dateBreaks   = strings.NewReplacer("/", "-", ".", "-", " ", "-")
)

// parseDateTime takes a time that names no zone as Indian.
func parseDateTime(text string) (unix int64, err error) {
	toHour, _, _ := strings.Cut(text, ":")
	cut := strings.LastIndexAny(toHour, " T")
	if cut < 0 {
		return 0, errTime
	}
	var day time.Time
	for _, layout := range dateLayouts {
		reading, err := time.Parse(layout, dateBreaks.Replace(strings.TrimSpace(text[:cut])))
		if err == nil && !day.IsZero() && !day.Equal(reading) {
			return 0, errDayMonth
		}
		if err == nil {
			day = reading
		}
	}
	if day.IsZero() {
		return 0, errTime
	}
	for _, layout := range clockLayouts {
		if t, err := time.ParseInLocation(time.DateOnly+layout, day.Format(time.DateOnly)+strings.ToUpper(text[cut+1:]), calendar.IST()); err == nil {
			return t.Unix(), nil
		}
	}
	return 0, errTime
}
