// Package moment reads dates and times as people type them.
package moment

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// Zone returns that of a symbol's exchange.
func Zone(symbol market.Symbol) *time.Location { return calendar.Default().For(symbol).Zone() }

var (
	errMoment = errors.New(`write a date or a time, such as 2026-12-23, "2026-12-23 09:15" or 2026-12-23T03:45:00Z`)

	unixTime = regexp.MustCompile(`^(?:\d{10}|\d{13})$`)

	// A date, then a time of day with its offset, then a zone's name.
	momentParts = regexp.MustCompile(`^(.*?)(?:(?:^|[ T,]+)(\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[AP]M)?|\d\d? ?[AP]M) ?([+-]\d\d(?::?\d\d)?)?)? ?(Z|UTC|GMT|IST)?$`)

	dateLayouts  = []string{"2006 1 2", "20060102", "2 1 2006", "1 2 2006", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "2Jan2006"}
	clockLayouts = []string{"15:04:05", "15:04", "3:04:05PM", "3:04PM", "3PM"}
)

// Parse returns the start and end of the day that text names, or twice the
// time that it names. The default zone, and day, are those of now.
func Parse(text string, now time.Time) (start, end market.Time, err error) {
	text = strings.ToUpper(strings.Join(strings.Fields(text), " "))
	if unixTime.MatchString(text) {
		ms, err := strconv.ParseInt((text + "000")[:13], 10, 64)
		return market.Time(ms), market.Time(ms), err
	}
	parts := momentParts.FindStringSubmatch(text)
	date := parts[1]
	clock := strings.ReplaceAll(parts[2], " ", "")
	offset := strings.ReplaceAll(parts[3], ":", "")
	name := parts[4]
	switch {
	case date == "" && clock == "":
		return 0, 0, errMoment
	case offset != "":
		zoned, err := time.Parse("-0700", (offset + "00")[:5])
		if err != nil {
			return 0, 0, errMoment
		}
		_, seconds := zoned.Zone()
		now = now.In(time.FixedZone("", seconds))
	case name == "IST":
		now = now.In(calendar.IST())
	case name != "":
		now = now.UTC()
	}
	day, err := parseDate(date, now)
	if err != nil {
		return 0, 0, err
	}
	midnight := market.TimeOf(time.Date(day.Year(), day.Month(), day.Day(), 0, 0, 0, 0, now.Location()))
	if clock == "" {
		return midnight, midnight.Add(24 * time.Hour), nil
	}
	for _, layout := range clockLayouts {
		if t, err := time.Parse(layout, clock); err == nil {
			start = midnight.Add(t.Sub(t.Truncate(24 * time.Hour)))
			return start, start, nil
		}
	}
	return 0, 0, errMoment
}

func parseDate(text string, now time.Time) (day time.Time, err error) {
	switch text {
	case "", "TODAY":
		return now, nil
	case "YESTERDAY":
		return now.AddDate(0, 0, -1), nil
	}
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" -/.,", r) }), " ")
	for _, layout := range dateLayouts {
		t, err := time.Parse(layout, text)
		if err != nil {
			continue
		}
		if !day.IsZero() && !day.Equal(t) {
			return day, fmt.Errorf("the day and month could be either way round: write %s or %s", day.Format(time.DateOnly), t.Format(time.DateOnly))
		}
		day = t
	}
	if day.IsZero() {
		return day, errMoment
	}
	return day, nil
}
