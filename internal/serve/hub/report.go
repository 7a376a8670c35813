package hub

import (
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// absenceRepeated is how long after its end an absence is still reported, in case a report is lost.
const absenceRepeated = time.Minute

// Report tells edges how far the leased symbols of a market are complete.
type Report struct {
	Market  string
	Horizon market.Time // 0 if it has only the symbols that have just got ahead of it
	Symbols []Standing

	// Days has the day of the horizon and its neighbours, for each of the symbols' Hours.
	Days map[calendar.Market][]calendar.Day
}

// Standing is one symbol of a Report.
type Standing struct {
	Symbol   market.Symbol    `json:"Symbol"`
	Complete market.Time      `json:"Complete"`
	Absences []series.Absence `json:"Absences,omitempty"`

	// Checksum is that of its series' ends. An edge with another has lost an
	// entry, so Complete does not hold for it.
	Checksum int64 `json:"Checksum"`
}

// Checksum sums up how far a symbol's series have been published.
func Checksum(ends series.Ends) (sum int64) {
	for _, end := range ends {
		sum += int64(end)
	}
	return sum
}

// reportProgress passes a source's progress on to the edges, if any leases a symbol of it.
func (h *Hub) reportProgress(v *upstream, p *series.Progress) {
	if h.opts.Edges == nil {
		return
	}
	r := Report{Market: v.Name, Horizon: p.Horizon}
	if p.Horizon == 0 {
		for _, ahead := range p.Ahead {
			r.add(v.symbols[ahead.Symbol])
		}
	} else {
		r.Days = map[calendar.Market][]calendar.Day{}
		for _, s := range v.symbols {
			r.add(s)
		}
	}
	if len(r.Symbols) > 0 {
		h.opts.Edges.Report(r)
	}
}

func (r *Report) add(s *symbol) {
	if s == nil || len(s.leases) == 0 {
		return
	}
	horizon, complete := s.progress()
	old := func(a series.Absence) bool { return a.Until < horizon.Add(-absenceRepeated) }
	recent := slices.DeleteFunc(slices.Clone(s.absences), old)
	r.Symbols = append(r.Symbols, Standing{Symbol: s.name, Complete: complete, Absences: recent, Checksum: Checksum(s.ends)})
	if r.Horizon != 0 && s.hours != nil && r.Days[s.hours.Market()] == nil {
		today := s.hours.Day(r.Horizon)
		r.Days[s.hours.Market()] = []calendar.Day{s.hours.Day(today.Start - 1), today, s.hours.Day(today.End)}
	}
}
