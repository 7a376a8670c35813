package calendar

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// savedDay is a date on which the venue contradicted the lists.
type savedDay struct {
	Market
	Date     string `json:"date"`
	Usual    Hours  `json:"usual,omitzero"`
	Hours    *Hours `json:"hours,omitzero"` // nil if as planned
	SeenOpen int    `json:"seen_open,omitzero"`
}

// Save returns what the venue has reported that the lists do not say, so that those
// days keep their hours after a restart.
func (c *Calendar) Save() ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	days := []savedDay{}
	for _, s := range c.schedules {
		reports := s.reports.Load()
		if reports == nil {
			continue
		}
		for d, r := range *reports {
			day := savedDay{Market: s.market, Date: d.at(0, s.zone).Format(time.DateOnly), SeenOpen: r.seenOpen}
			if !r.usual.closed() && !slices.Equal(r.usual, s.rules.usual(d)) {
				day.Usual = r.usual
			}
			if r.corrected {
				day.Hours = &r.hours
			}
			if day.Usual != nil || day.Hours != nil {
				days = append(days, day)
			}
		}
	}
	slices.SortFunc(days, func(a, b savedDay) int {
		return cmp.Or(cmp.Compare(a.Date, b.Date), cmp.Compare(a.Exchange, b.Exchange), cmp.Compare(a.Segment, b.Segment), cmp.Compare(a.Product, b.Product))
	})
	return json.Marshal(days, jsontext.WithIndent("\t"))
}

// Restore takes in what Save returned, before anything is reported. After an error
// it has taken nothing.
func (c *Calendar) Restore(saved []byte) error {
	if c.rules == nil {
		return nil
	}
	var days []savedDay
	if err := json.Unmarshal(saved, &days); err != nil {
		return err
	}
	markets := map[Market]map[date]report{}
	for _, day := range days {
		d, err := parseDate(day.Date)
		if err != nil {
			return err
		}
		if c.rules[day.Segment] == nil {
			return fmt.Errorf("%.40q is not a segment", day.Segment)
		}
		r := report{usual: day.Usual, seenOpen: day.SeenOpen}
		if day.Hours != nil {
			r.corrected = true
			r.hours = *day.Hours
		}
		if markets[day.Market] == nil {
			markets[day.Market] = map[date]report{}
		}
		markets[day.Market][d] = r
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for m, reports := range markets {
		c.schedule(m).reports.Store(&reports)
	}
	return nil
}
