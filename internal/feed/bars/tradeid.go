package bars

const (
	// idStepMax is the furthest that an id is believed to move on its own. Ids
	// skip, since symbols share them, so a longer step may be real.
	idStepMax = 1 << 30

	// firstIDMax is the highest first id that is believed on its own. Gemini's
	// are under a tenth of it.
	firstIDMax = 1 << 55
)

// TradeFilter tells a symbol's new trades from repeats by their rising ids. The
// zero value has seen none.
type TradeFilter struct {
	last     Trade  // the latest whose id is believed
	previous uint64 // the id that was believed before that one
	suspect  Trade  // a later one, if its id does not follow last's; its Time is 0 otherwise
}

// Verdict is what a TradeFilter makes of a trade.
type Verdict uint8

// The verdicts.
const (
	Repeat    Verdict = iota
	NewTrade          // and its id is believed
	SuspectID         // it is new, but its id waits for the next to carry on from it
)

// Judge takes in the next trade. They must come oldest first.
func (f *TradeFilter) Judge(t *Trade) Verdict {
	if suspect := f.suspect; suspect.Time != 0 {
		switch {
		case t.ID == suspect.ID:
			return Repeat
		case t.Polled && t.isSameAs(&suspect) && f.follows(t.ID):
			f.believe(t) // REST has the same trade under its true id
			return Repeat
		case t.ID > suspect.ID && (suspect.ID > f.last.ID || t.ID-suspect.ID <= idStepMax && t.ID < f.last.ID):
			f.believe(&suspect)
		}
	}
	switch {
	case f.follows(t.ID):
		f.believe(t)
		return NewTrade
	case t.Polled && t.isSameAs(&f.last) && f.previous < t.ID && t.ID < f.last.ID:
		f.last.ID = t.ID // REST has the last trade under its true id
		return Repeat
	case t.ID <= f.last.ID && f.hasSeen(t):
		return Repeat
	case t.Polled && t.ID < f.suspect.ID && t.Time < f.suspect.Time:
		return Repeat
	}
	f.suspect = *t
	f.suspect.Time = max(t.Time, 1)
	return SuspectID
}

func (t *Trade) isSameAs(other *Trade) bool {
	return t.Time == other.Time && t.Price == other.Price && t.Size == other.Size
}

// follows reports whether an id is a plausible next one.
func (f *TradeFilter) follows(id uint64) bool {
	if f.last.ID == 0 {
		return 0 < id && id <= firstIDMax
	}
	return id > f.last.ID && id-f.last.ID <= idStepMax
}

// hasSeen reports whether a trade whose id has been passed is an old one. If its
// stamp is new, then its id is wrong or the last one was.
func (f *TradeFilter) hasSeen(t *Trade) bool {
	switch {
	case t.ID == f.last.ID:
		return t.Time <= f.last.Time || t.Price == f.last.Price && t.Size == f.last.Size
	case t.Time == f.last.Time:
		return t.ID <= f.previous
	}
	return t.Time < f.last.Time
}

func (f *TradeFilter) believe(t *Trade) {
	latest := max(t.Time, f.last.Time)
	*f = TradeFilter{last: *t, previous: min(f.last.ID, t.ID)}
	f.last.Time = latest
}

// givenUpSince returns the id that the last trade has shown to be wild, if any.
func (f *TradeFilter) givenUpSince(before *TradeFilter) (id uint64, wild bool) {
	if f.last.ID < before.last.ID {
		return before.last.ID, true
	}
	id = before.suspect.ID
	settled := before.suspect.Time != 0 && f.suspect.Time == 0
	return id, settled && id != f.previous
}
