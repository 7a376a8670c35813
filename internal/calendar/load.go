package calendar

import (
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/tickmux/tickmux/internal/tomlfile"
)

//go:embed india.toml
var builtIn []byte

// Default returns the built-in calendar of NSE, BSE and MCX.
func Default() *Calendar { return defaultCalendar() }

var defaultCalendar = sync.OnceValue(func() *Calendar {
	c, err := parse("", nil)
	if err != nil {
		panic(err) // only the built-in text was read
	}
	return c
})

// Load returns the built-in calendar with the given file, if any, laid over it.
// The file's holidays replace the built-in ones of the years that it mentions,
// and its hours and days those of the same date.
func Load(file string) (*Calendar, error) {
	if file == "" {
		return Default(), nil
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("reading the calendar: %w", err)
	}
	return parse(file, text)
}

// document is the form of a calendar file.
type document struct {
	AlwaysOpen                             bool `toml:"always_open"` // for simulated venues
	Holidays                               []toml.LocalDate
	Cash, Derivatives, Currency, Commodity segment
}

type segment struct{ Hours, Days map[string]sessionText }

func parse(file string, text []byte) (*Calendar, error) {
	base, err := decode("india.toml", builtIn)
	if err != nil {
		return nil, err
	}
	user, err := decode(file, text)
	if err != nil {
		return nil, err
	}
	if user.AlwaysOpen {
		return AlwaysOpen(IST()), nil
	}
	holidays, years := map[date]bool{}, map[int]bool{}
	for _, list := range [][]toml.LocalDate{user.Holidays, base.Holidays} {
		overridden := maps.Clone(years)
		for _, day := range list {
			if !overridden[day.Year] {
				holidays[dateOf(day.Year, time.Month(day.Month), day.Day)], years[day.Year] = true, true
			}
		}
	}
	schedule := func(base, user segment) *Schedule {
		hours, hoursErr := byDate(base.Hours, user.Hours)
		days, daysErr := byDate(base.Days, user.Days)
		err = errors.Join(err, hoursErr, daysErr)
		s := &Schedule{zone: IST(), days: days, holidays: holidays, years: years}
		for _, from := range slices.Sorted(maps.Keys(hours)) {
			if hours[from] == (session{}) {
				err = errors.New(`the usual hours cannot be "closed": list single days under days`)
			}
			s.usual = append(s.usual, period{from, hours[from]})
		}
		return s
	}
	c := &Calendar{
		cash:        schedule(base.Cash, user.Cash),
		derivatives: schedule(base.Derivatives, user.Derivatives),
		currency:    schedule(base.Currency, user.Currency),
		commodity:   schedule(base.Commodity, user.Commodity),
		other:       alwaysOpen(time.UTC),
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return c, nil
}

func decode(file string, text []byte) (doc document, err error) {
	hint := func([]string) string {
		return ": a calendar has holidays at the top, then the hours and days of cash, derivatives, currency or commodity, as in [cash.days]"
	}
	err = tomlfile.Decode(file, text, &doc, hint, `a calendar is UTF-8 TOML, with dates such as 2027-01-26 and hours such as "09:15-15:30"`)
	return doc, err
}

// byDate merges tables of sessions, later ones over earlier ones.
func byDate(tables ...map[string]sessionText) (map[date]session, error) {
	merged := map[date]session{}
	for _, table := range tables {
		for key, hours := range table {
			day, err := time.Parse("2006-1-2", key)
			if err != nil {
				return nil, fmt.Errorf("%.40q is not a date: write the year first, as in 2027-01-26", key)
			}
			merged[dateOf(day.Date())] = hours.session
		}
	}
	return merged, nil
}

// sessionText reads "09:15-15:30" or "closed".
type sessionText struct{ session session }

var sessionForm = regexp.MustCompile(`^(\d\d?)[:.]?([0-5]\d) *(?:-|–|to) *(\d\d?)[:.]?([0-5]\d)$`)

func (s *sessionText) UnmarshalText(text []byte) error {
	spelt := strings.ToLower(strings.TrimSpace(string(text)))
	if spelt == "closed" {
		return nil
	}
	if parts := sessionForm.FindStringSubmatch(spelt); parts != nil {
		number := func(i int) int { n, _ := strconv.Atoi(parts[i]); return n } // the pattern admits only digits
		s.session = session{60*number(1) + number(2), 60*number(3) + number(4)}
	}
	if s.session.open >= s.session.close || s.session.close > minutesPerDay {
		return fmt.Errorf(`%.40q is not a session: write its open and close on the 24-hour clock, or "closed"`, text)
	}
	return nil
}
