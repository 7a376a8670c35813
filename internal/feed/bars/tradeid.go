package bars

import "github.com/tickmux/tickmux/market"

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
	highest uint64      // of the ids that are believed
	latest  market.Time // the stamp of the trade that has it
	doubted Trade       // the last trade, if its id was far from highest
}

// Verdict is what a TradeFilter makes of a trade.
type Verdict uint8

// The verdicts.
const (
	Repeat    Verdict = iota
	NewTrade          // and its id is believed
	DoubtedID         // it is new, but its id waits for the next to carry on from it
)

// Judge takes in the next trade. They must come oldest first.
func (f *TradeFilter) Judge(t *Trade) Verdict {
	doubted := f.doubted
	hasDoubt := doubted.Time != 0
	switch {
	case hasDoubt && t.ID == doubted.ID:
		return Repeat
	case hasDoubt && t.Polled && t.Time == doubted.Time && t.Price == doubted.Price && t.Size == doubted.Size && f.isNear(t.ID):
		f.believe(t) // REST has the same trade under its true id
		return Repeat
	case hasDoubt && t.ID > doubted.ID && (doubted.ID > f.highest || t.ID-doubted.ID <= idStepMax && t.ID < f.highest):
		f.believe(&doubted)
	}
	switch {
	case f.isNear(t.ID):
		f.believe(t)
		return NewTrade
	case t.ID <= f.highest && (f.highest-t.ID <= idStepMax || t.Time <= f.latest):
		return Repeat
	case hasDoubt && t.ID < doubted.ID && t.Time < doubted.Time && t.Polled:
		return Repeat
	}
	f.doubted = *t
	f.doubted.Time = max(t.Time, 1)
	return DoubtedID
}

// isNear reports whether an id is a plausible next one.
func (f *TradeFilter) isNear(id uint64) bool {
	if f.highest == 0 {
		return 0 < id && id <= firstIDMax
	}
	return id > f.highest && id-f.highest <= idStepMax
}

func (f *TradeFilter) believe(t *Trade) { *f = TradeFilter{highest: t.ID, latest: t.Time} }
