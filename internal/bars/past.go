package bars

import (
	"iter"
	"slices"

	"github.com/tickmux/tickmux/internal/calendar"
	"github.com/tickmux/tickmux/internal/series"
	"github.com/tickmux/tickmux/market"
)

// Past is where an earlier run left a symbol. Its series go on with a "restart"
// or an "unsubscribed" gap.
type Past struct {
	Mark series.Mark
	Ends series.Ends

	longer  intervals
	lacking [series.Timeframes]bool // the recording lost part of what the open bar held
	missed  market.Time             // as in symbol
}

// Recall returns a symbol's Past, with the longer bars that were open at its
// mark rebuilt from the recording. read yields the symbol's recorded entries
// that end in (after, until], oldest first; it is asked for at most 150 bars.
func Recall(cal *calendar.Calendar, mark series.Mark, ends series.Ends,
	read func(tf market.Timeframe, after, until market.Time) iter.Seq2[series.Entry, error],
) (Past, error) {
	past := Past{Mark: mark, Ends: ends}
	if mark.Through == 0 {
		return past, nil
	}
	day := cal.For(mark.Symbol).Day(past.reached())
	// A series that began during the session has no gap to show what it missed.
	early, broken := 0 < ends[market.Day1] && ends[market.Day1] <= day.Open, false
	for e, err := range read(market.Day1, day.Open, day.End) {
		if err != nil {
			return Past{}, err
		}
		broken = broken || e.Start < day.Close
	}
	after := day.Start
	for _, part := range []market.Timeframe{market.Hour1, market.Minute1, market.Second1} {
		until, _ := day.Interval(part, past.reached())
		if until == after {
			continue
		}
		// A gap that took some of these bars may end after the last of them.
		for e, err := range read(part, after, max(until, ends[part])) {
			if err != nil {
				return Past{}, err
			}
			early = early || e.End <= until && e.Start <= day.Open
			if e.End <= until || e.IsGap() && e.Start < until {
				past.add(&day, &e)
			}
		}
		after = until
	}
	if day.Open < mark.Through && (broken || !early) {
		past.missed = day.Start
	}
	return past, nil
}

// PastOf returns where Close has left a symbol, for another Builder to go on from.
func (b *Builder) PastOf(name market.Symbol) Past {
	s := b.symbols[name]
	return Past{Mark: b.mark(s), Ends: s.ends, longer: s.longer, missed: s.missed}
}

// reached returns the end of what was published of the 1-second series.
func (p *Past) reached() market.Time { return max(p.Mark.Through, p.Ends[market.Second1]) }

// add adds a recorded entry to each open bar that it is part of.
func (p *Past) add(day *calendar.Day, e *series.Entry) {
	part := candle{e.Start, e.End, e.Open, e.High, e.Low, e.Close, e.Volume, e.OpenInterest, e.Flags}
	for tf := e.Timeframe + 1; tf < series.Timeframes; tf++ {
		switch start, end := day.Interval(tf, p.reached()); {
		case e.End <= start || end <= p.Ends[tf]:
		case !e.IsGap():
			p.longer.add(tf, day, &part)
		case e.Reason == market.GapStore || e.Reason == market.GapOverflow:
			p.lacking[tf] = true
		}
	}
}

func (s *symbol) restore(p *Past) {
	start := p.reached()
	if start == 0 {
		return
	}
	if p.Mark.Through != 0 && p.Mark.Through < floor(start) {
		start = p.Mark.Through // the later bars are the flat ones of a stall
	}
	s.link, s.outage = lost, outage{lostAt: start, start: start, reason: market.GapRestart, lacking: p.lacking}
	if p.Mark.Released {
		s.outage.reason = market.GapUnsubscribed
	}
	s.ends, s.settled, s.closed = p.Ends, start, floor(max(start, slices.Max(p.Ends[:])))
	s.longer, s.longerDue, s.missed = p.longer, s.closed, p.missed
	s.total, s.observed = total{p.Mark.Total, p.Mark.Day}, p.Mark.Total.Known()
	s.ids = tradeIDs{p.Mark.TradeID, p.Mark.TradeID, p.Mark.TradeID}
}

// mark says where the symbol stands, leaving out what is not yet published.
func (b *Builder) mark(s *symbol) series.Mark {
	m := series.Mark{Symbol: s.name, Through: s.closed, Day: s.total.day, TradeID: s.ids.published, Released: s.forgetAt != 0}
	if s.link == lost {
		m.Through = min(m.Through, floor(s.outage.start))
	} else { // flat bars since the last sign of life may yet prove to be a stall
		m.Through = min(m.Through, floor(max(s.settled, b.lastSeen(s))))
	}
	if sum, known := s.total.value.Get(); known {
		sum = sum.Sub(s.outage.volume)
		for i := range s.open {
			if s.open[i].start >= s.total.day {
				sum = sum.Sub(s.open[i].volume)
			}
		}
		if sum.Sign() < 0 { // some of it traded the day before
			sum = market.Decimal{}
		}
		m.Total = market.Some(sum)
	}
	if stale := s.last.volume; s.total.value == market.Some(market.Decimal{}) && !stale.OrZero().IsZero() {
		// The venue still sends an earlier day's total. A REST sample has no time
		// to show that, so the next run must be able to recognise the number.
		m.Total, m.Day = stale, s.hours.schedule.Day(s.total.day-1).Start
	}
	return m
}
