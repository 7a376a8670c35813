package bars

import (
	"iter"
	"math"
	"slices"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// Retired stands for a stream of an earlier run that this one does not have.
const Retired Stream = math.MaxUint8

// Past is where an earlier run left a symbol. Its series go on with a "restart"
// or an "unsubscribed" gap.
type Past struct {
	Mark series.Mark
	Ends series.Ends

	// Feeder is the stream whose total is in the Mark, or Retired.
	Feeder Stream

	// PowerCut, if not 0, is about when the run ended with some of what it had sent unrecorded.
	PowerCut market.Time

	gapEnd  market.Time // of the last gap in the open bars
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
		var entries []series.Entry
		// A gap that took some of these bars may end after the last of them.
		for e, err := range read(part, after, max(until, ends[part])) {
			if err != nil {
				return Past{}, err
			}
			early = early || e.End <= until && e.Start <= day.Open
			if e.End <= until || e.IsGap() && e.Start < until {
				takeBack(entries, &e)
				entries = append(entries, e)
			}
		}
		for i := range entries {
			past.add(&day, &entries[i])
		}
		after = until
	}
	if day.Open < mark.Through && (broken || !early) {
		past.missed = day.Start
	}
	return past, nil
}

// takeBack clears the volume of the bars that a later entry shows to be false.
func takeBack(entries []series.Entry, later *series.Entry) {
	for i := range entries {
		if later.Disproves(&entries[i]) {
			entries[i].Volume = market.Decimal{}
		}
	}
}

// reached returns the end of what was published of the 1-second series.
func (p *Past) reached() market.Time { return max(p.Mark.Through, p.Ends[market.Second1]) }

// add adds a recorded entry to each open bar that it is part of.
func (p *Past) add(day *calendar.Day, e *series.Entry) {
	if e.IsGap() {
		p.gapEnd = max(p.gapEnd, e.End)
	}
	part := candle{
		start: e.Start, end: e.End, flags: e.Flags,
		open: e.Open, high: e.High, low: e.Low, close: e.Close, volume: e.Volume, openInterest: e.OpenInterest,
	}
	for tf := e.Timeframe + 1; tf < series.Timeframes; tf++ {
		switch start, end := day.Interval(tf, p.reached()); {
		case e.End <= start || end <= p.Ends[tf]:
		case !e.IsGap():
			p.longer.add(tf, day, &part)
			if tf == market.Second5 {
				return // it passes the second up
			}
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
	s.feed = lost
	s.outage = outage{lostAt: start, start: start, reason: market.GapRestart, lacking: p.lacking}
	if p.Mark.Released {
		s.outage.reason = market.GapUnsubscribed
	} else if p.PowerCut != 0 {
		s.outage.powerCut = &powerCut{at: p.PowerCut, gapEnd: p.gapEnd}
	}
	if p.Feeder == Retired {
		s.outage.unitInDoubt = s.countsLots()
	} else {
		s.stream = p.Feeder // so that to carry on with another is a Switch
	}
	s.ends = p.Ends
	s.settled = start
	s.closed = floor(max(start, slices.Max(p.Ends[:])))
	*s.longer = p.longer
	for i := range s.longer {
		if end := s.longer[i].end; end != 0 {
			s.longerDue = min(s.longerDue, end)
		}
		if s.longer[i].flags.Has(market.Unconfirmed) {
			s.unconfirmed.latest = p.reached() - 1
		}
	}
	s.missed = p.missed
	s.publishedID = p.Mark.TradeID
	if marked := p.Mark.Range; marked != nil {
		s.ranges.restore(marked, s.hours.schedule.Day(p.Mark.Through).Start)
	}
	s.front.restore(&p.Mark)
}

// mark fills a blank Mark with where the symbol stands, leaving out what is not yet published.
func (b *Builder) mark(s *symbol, m *series.Mark) {
	m.Symbol = s.name
	m.Released = s.forgetAt != 0
	if s.feed == lost {
		m.Through = min(s.closed, floor(s.outage.start))
	} else { // flat bars since the last sign of life may yet prove to be a stall
		m.Through = min(s.closed, floor(max(s.settled, b.lastSeen(s))))
	}
	if day, known := s.ranges.of(s.hours.dayOf(m.Through).Start); known {
		if now := (series.DayRange{Open: day.open, High: day.high, Low: day.low}); s.markedRange == nil || *s.markedRange != now {
			s.markedRange = new(now)
		}
		m.Range = s.markedRange
	}
	s.front.save(s, m)
}
