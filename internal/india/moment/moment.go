// Package moment reads dates and times as people type them and files hold them.
package moment

import (
	"cmp"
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
	clock := strings.ReplaceAll(parts[2], " ", "")
	zone := now.Location()
	if name := cmp.Or(parts[3], parts[4]); name != "" {
		zone = FixedZone(name)
	}
	if zone == nil || parts[1] == "" && clock == "" {
		return 0, 0, errMoment
	}
	date, err := parseDate(parts[1], now.In(zone))
	if err != nil {
		return 0, 0, err
	}
	at, ok := On(date, cmp.Or(clock, "00:00"), zone)
	switch {
	case !ok:
		return 0, 0, errMoment
	case clock == "":
		return market.TimeOf(at), market.TimeOf(at.AddDate(0, 0, 1)), nil
	}
	return market.TimeOf(at), market.TimeOf(at), nil
}

func parseDate(text string, now time.Time) (time.Time, error) {
	switch text {
	case "", "TODAY":
		return now, nil
	case "YESTERDAY":
		return now.AddDate(0, 0, -1), nil
	}
	dates := Dates(text, EitherOrder)
	switch len(dates) {
	case 0:
		return time.Time{}, errMoment
	case 1:
		return dates[0], nil
	}
	return time.Time{}, fmt.Errorf("the day and month could be either way round: write %s or %s", dates[0].Format(time.DateOnly), dates[1].Format(time.DateOnly))
}
