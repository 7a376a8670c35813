package calendar

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/tickmux/tickmux/internal/app/tomlfile"
)

//go:embed india.toml
var builtInText []byte

var builtIn = sync.OnceValue(func() document {
	doc, err := decode("india.toml", builtInText)
	if err != nil {
		panic(err) // only the built-in text was read
	}
	return doc
})

var defaultRules = sync.OnceValue(func() map[Segment]*rules {
	rules, err := rulesOf(document{})
	if err != nil {
		panic(err) // only the built-in text was read
	}
	return rules
})

// Default returns a new copy of the built-in calendar of NSE, BSE and MCX.
func Default() *Calendar { return newCalendar(defaultRules()) }

// Load returns the built-in calendar with the given file, if any, laid over it.
// The file's holidays replace the built-in lists of the years that it mentions,
// and its hours and days those of the same date.
func Load(file string) (*Calendar, error) {
	if file == "" {
		return Default(), nil
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("reading the calendar: %w", err)
	}
	user, err := decode(file, text)
	if err != nil {
		return nil, err
	}
	if user.AlwaysOpen {
		return AlwaysOpen(IST()), nil
	}
	rules, err := rulesOf(user)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return newCalendar(rules), nil
}

// document is the form of a calendar file.
type document struct {
	AlwaysOpen                             bool `toml:"always_open"` // for simulated venues
	Holidays                               []toml.LocalDate
	Cash, Derivatives, Currency, Commodity tables
}

type tables struct{ Hours, Days map[string]hoursList }

// hoursList is a day's hours as one text, or as a list of texts.
type hoursList []Hours

func (l *hoursList) UnmarshalText(text []byte) error {
	hours, err := ParseHours(string(text))
	*l = hoursList{hours}
	return err
}

func decode(file string, text []byte) (doc document, err error) {
	hint := func([]string) string {
		return ": a calendar has holidays at the top, then the hours and days of cash, derivatives, currency or commodity, as in [cash.days]"
	}
	err = tomlfile.Decode(file, text, &doc, hint, `a calendar is UTF-8 TOML, with dates such as 2027-01-26 and hours such as "09:15-15:30"`)
	return doc, err
}

func (d document) segments() map[Segment]tables {
	return map[Segment]tables{Cash: d.Cash, Derivatives: d.Derivatives, Currency: d.Currency, Commodity: d.Commodity}
}

func (d document) holidaysByYear() map[int][]date {
	years := map[int][]date{}
	for _, day := range d.Holidays {
		years[day.Year] = append(years[day.Year], dateOf(day.Year, time.Month(day.Month), day.Day))
	}
	return years
}

// rulesOf lays the user's document over the built-in one.
func rulesOf(user document) (map[Segment]*rules, error) {
	holidays := holidays{user: user.holidaysByYear(), builtIn: builtIn().holidaysByYear()}
	all := map[Segment]*rules{}
	for segment, base := range builtIn().segments() {
		over := user.segments()[segment]
		days, err := merge(base.Days, over.Days)
		if err != nil {
			return nil, err
		}
		usual, err := merge(base.Hours, over.Hours)
		if err != nil {
			return nil, err
		}
		periods := slices.SortedFunc(maps.Values(usual), func(a, b entry) int { return cmp.Compare(a.date, b.date) })
		if slices.ContainsFunc(periods, func(p entry) bool { return p.hours.closed() }) {
			return nil, errors.New(`the usual hours cannot be "closed": list single days under days`)
		}
		all[segment] = &rules{segment: segment, periods: periods, days: days, holidays: holidays}
	}
	return all, nil
}

// merge lays the user's table over the built-in one.
func merge(base, user map[string]hoursList) (map[date]entry, error) {
	merged, err := entriesOf(base)
	if err != nil {
		return nil, err
	}
	over, err := entriesOf(user)
	for d, e := range over {
		e.byUser = true
		merged[d] = e
	}
	return merged, err
}

func entriesOf(table map[string]hoursList) (map[date]entry, error) {
	entries := map[date]entry{}
	for key, list := range table {
		d, err := parseDate(key)
		if err != nil {
			return nil, err
		}
		if _, twice := entries[d]; twice {
			return nil, fmt.Errorf("%s is given twice", d.at(0, time.UTC).Format(time.DateOnly))
		}
		hours, err := hoursOf(slices.Concat(list...))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
		entries[d] = entry{date: d, hours: hours}
	}
	return entries, nil
}

func parseDate(text string) (date, error) {
	day, err := time.Parse("2006-1-2", text)
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a date: write the year first, as in 2027-01-26", text)
	}
	return dateOf(day.Date()), nil
}
