package moment

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
)

// ErrZone reports a text that names no zone.
var ErrZone = errors.New("not a zone: use a name such as UTC or Asia/Kolkata, or an offset such as +05:30")

// DateOrder says whether the day or the month comes first in a date of numbers.
type DateOrder uint8

// The orders.
const (
	EitherOrder DateOrder = iota
	DayFirst
	MonthFirst
)

var (
	plainDates = []string{
		"2006 1 2", "20060102", "2 Jan 2006", "2 Jan 06", "2Jan2006", "2 January 2006",
		"Jan 2 2006", "January 2 2006", "Mon Jan 2 2006", "Mon 2 Jan 2006",
	}
	orderedDates = [...][]string{EitherOrder: {"2 1 2006", "1 2 2006"}, DayFirst: {"2 1 2006"}, MonthFirst: {"1 2 2006"}}

	clockLayouts  = []string{"15:04:05", "15:04", "3:04:05PM", "3:04PM", "3PM"}
	offsetLayouts = []string{"", "Z07:00", "Z0700", "Z07"}
)

// Dates returns the midnights, in UTC, of the dates that text can mean: none if it
// is no date, and two if its day and month could swap.
func Dates(text string, order DateOrder) (dates []time.Time) {
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" -/.,", r) }), " ")
	for _, layout := range plainDates {
		if date, err := time.Parse(layout, text); err == nil {
			return []time.Time{date}
		}
	}
	for _, layout := range orderedDates[order] {
		if date, err := time.Parse(layout, text); err == nil {
			dates = append(dates, date)
		}
	}
	return slices.CompactFunc(dates, time.Time.Equal)
}

// On returns the time of day that clock names, as in 15:04 or 3:04:05PM, on a date.
func On(date time.Time, clock string, zone *time.Location) (at time.Time, ok bool) {
	for _, layout := range clockLayouts {
		if t, err := time.Parse(layout, clock); err == nil {
			return time.Date(date.Year(), date.Month(), date.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone), true
		}
	}
	return time.Time{}, false
}

// FixedZone reads what may follow a time, such as Z, IST, +05 or GMT+0530. It returns
// nil for anything else.
func FixedZone(text string) *time.Location {
	if text == "IST" {
		return calendar.IST()
	}
	offset := strings.TrimPrefix(strings.TrimPrefix(text, "GMT"), "UTC")
	for _, layout := range offsetLayouts {
		if at, err := time.Parse(layout, offset); err == nil {
			_, seconds := at.Zone()
			return time.FixedZone(text, seconds)
		}
	}
	return nil
}

// ParseZone reads a zone's name or offset.
func ParseZone(text string) (*time.Location, error) {
	if zone := FixedZone(strings.ToUpper(text)); zone != nil {
		return zone, nil
	}
	zone, err := time.LoadLocation(text)
	if err != nil {
		return nil, fmt.Errorf("%.40q is %w", text, ErrZone)
	}
	return zone, nil
}
