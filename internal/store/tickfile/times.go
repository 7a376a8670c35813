package tickfile

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/india/moment"
	"github.com/tickmux/tickmux/market"
)

// Times are believed from 2000 to 2100, and daily candles from 1990. In Unix seconds:
const dayMin, timeMin, timeMax = 631_152_000, 946_684_800, 4_102_444_800

// Why a time does not do.
var (
	ErrTime      = errors.New("not a time: use Unix seconds, or a date and a time, as in 2026-12-23 09:15:00")
	ErrDayMonth  = errors.New("cannot tell the day from the month: add --date-order dmy or --date-order mdy")
	ErrNoDate    = errors.New("a time of day with no date: add one, as in --date 2026-12-23")
	ErrNoSeconds = errors.New("a tick's time needs seconds: export it again from the original")
	ErrNoClock   = errors.New("a date with no time of day: for daily candles, add --tf 1d")
)

// precision is how much of a time must be written.
type precision uint8

const (
	toTheDay precision = iota
	toTheMinute
	toTheSecond
)

// times reads a file's times, to the second.
type times struct {
	opts    *Options
	numbers *numbers
	zone    *time.Location
	minutes map[minuteText]int64 // the latest that were read, in Unix seconds

	last     lastTime
	zoneless bool // some time named no zone
}

// lastTime is the latest that was read. Many rows in a row have the same.
type lastTime struct {
	date, text string
	at         market.Time
}

// minuteText is a time less its seconds.
type minuteText struct {
	date   string // from a column of its own
	before string // up to the minutes
	after  string // AM or PM, and the zone
}

// minutesMax bounds times.minutes.
const minutesMax = 64

func newTimes(opts *Options, n *numbers) times {
	return times{opts: opts, numbers: n, zone: cmp.Or(opts.Zone, calendar.IST()), minutes: map[minuteText]int64{}}
}

// parse reads Unix time in seconds or finer units, or a date and time. It returns
// 0 for none, and for one that no tick can have, such as the 1970 or 1980 with
// which venues say "unknown".
func (t *times) parse(date, text string, least precision) (market.Time, error) {
	if text == "" {
		return 0, nil
	}
	if text == t.last.text && date == t.last.date {
		return t.last.at, nil
	}
	unix, err := t.parseSeconds(date, text, least)
	earliest := int64(timeMin)
	if least == toTheDay {
		earliest = dayMin
	}
	if err != nil || unix < earliest || unix >= timeMax {
		return 0, err
	}
	t.last = lastTime{date: date, text: text, at: market.Time(1000 * unix).Add(t.opts.Shift)}
	return t.last.at, nil
}

func (t *times) parseSeconds(date, text string, least precision) (int64, error) {
	if unix, places, ok := t.numbers.simple(text); ok && places == 0 && len(text) == len("1797998400") {
		return unix, nil
	}
	if strings.Contains(text, ":") {
		return t.parseClock(date, text, least)
	}
	unix, unixErr := t.parseUnix(text)
	if unixErr == nil && len(text) != len("20261223") || errors.Is(unixErr, ErrRounded) {
		return unix, unixErr
	}
	day, err := ParseDate(text, *t.opts)
	switch {
	case err != nil && unixErr == nil:
		return unix, nil
	case err != nil:
		return 0, err
	case least > toTheDay:
		return 0, ErrNoClock
	}
	return time.Date(day.Year(), day.Month(), day.Day(), 12, 0, 0, 0, calendar.IST()).Unix(), nil
}

func (t *times) parseUnix(text string) (int64, error) {
	d, err := t.numbers.exact(text)
	if errors.Is(err, ErrRange) {
		nanoseconds, _ := strconv.ParseInt(text, 10, 64) // if not, it is out of range
		return nanoseconds / 1e9, nil
	}
	if err != nil {
		return 0, err
	}
	seconds, _, fraction := strings.Cut(d.String(), ".")
	if fraction && d.Less(market.Int(timeMin)) { // a spreadsheet's count of days
		return 0, ErrTime
	}
	for len(seconds) > len("4102444800") { // milliseconds or microseconds
		seconds = seconds[:len(seconds)-3]
	}
	return strconv.ParseInt(seconds, 10, 64)
}

// parseClock reads a text with a time of day in it.
func (t *times) parseClock(date, text string, least precision) (int64, error) {
	cut := min(strings.IndexByte(text, ':')+len(":04"), len(text))
	key := minuteText{date: date, before: text[:cut], after: text[cut:]}
	var seconds int64
	if s := key.after; len(s) >= len(":05") && s[0] == ':' && '0' <= s[1] && s[1] <= '5' && isDigit(s[2]) {
		seconds = int64(10*(s[1]-'0') + s[2] - '0')
		key.after = withoutFraction(s[len(":05"):])
	} else if least == toTheSecond {
		return 0, ErrNoSeconds
	}
	if minute, known := t.minutes[key]; known {
		return minute + seconds, nil
	}
	minute, err := t.parseMinute(key)
	if err != nil {
		return 0, err
	}
	if len(t.minutes) == minutesMax {
		clear(t.minutes)
	}
	t.minutes[key] = minute
	return minute + seconds, nil
}

func withoutFraction(text string) string {
	if text == "" || text[0] != '.' && text[0] != ',' {
		return text
	}
	end := 1
	for end < len(text) && isDigit(text[end]) {
		end++
	}
	return text[end:]
}

// afterClock matches what may follow a time of day, as far as JavaScript's
// "GMT+0530 (India Standard Time)".
var afterClock = regexp.MustCompile(`^[\s\x{202f}]*([AP]M)?\s*(\S*)\s*(?:\(.*\))?$`)

func (t *times) parseMinute(text minuteText) (int64, error) {
	cut := strings.LastIndexAny(text.before, " T") + 1
	day, err := t.dayOf(cmp.Or(text.before[:max(cut-1, 0)], text.date))
	if err != nil {
		return 0, err
	}
	after := afterClock.FindStringSubmatch(strings.ToUpper(text.after))
	if after == nil {
		return 0, ErrTime
	}
	halfDay, zoneName := after[1], after[2]
	zone := moment.FixedZone(zoneName)
	if zoneName == "" {
		zone = t.zone
		t.zoneless = true
	}
	if zone == nil {
		return 0, ErrTime
	}
	minute, ok := moment.On(day, text.before[cut:]+halfDay, zone)
	if !ok {
		return 0, ErrTime
	}
	return minute.Unix(), nil
}

// dayOf returns the day of a time, which may have come with no date.
func (t *times) dayOf(date string) (time.Time, error) {
	switch {
	case date != "":
		return ParseDate(strings.TrimSuffix(date, " 00:00:00"), *t.opts)
	case t.opts.Date.IsZero():
		return time.Time{}, ErrNoDate
	}
	return t.opts.Date, nil
}

// ParseDate reads a date. If the day and the month could swap, the options decide.
func ParseDate(text string, opts Options) (time.Time, error) {
	dates := moment.Dates(text, opts.DateOrder)
	switch {
	case len(dates) == 0:
		return time.Time{}, ErrTime
	case len(dates) == 1:
		return dates[0], nil
	case slices.ContainsFunc(dates, opts.Date.Equal):
		return opts.Date, nil
	}
	return time.Time{}, ErrDayMonth
}

// Zoneless reports whether any time so far has named no zone.
func (r *rows) Zoneless() bool { return r.times.zoneless }
