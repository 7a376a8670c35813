// Package series is the vocabulary shared by everything that makes, routes or
// stores bars. A series is all the bars and gaps of one symbol in one
// timeframe, in order of End, and no two of them share an End.
package series

import "github.com/tickmux/tickmux/market"

// Timeframes is the number of timeframes; every market.Timeframe is below it.
const Timeframes = market.Day1 + 1

// Entry is one element of a series: a bar, or a gap if Reason is set. A gap
// uses only Symbol, Timeframe, Start, End and Volume of the embedded Bar.
type Entry struct {
	market.Bar
	Reason        market.GapReason `json:"Reason"`
	VolumeUnknown bool             `json:"VolumeUnknown"` // gaps only

	// Overdue says that an edge got it too late to be traded on. It is not stored.
	Overdue bool `json:"-"`
}

// OfGap returns g as an Entry.
func OfGap(g market.Gap) Entry {
	return Entry{
		Bar:           market.Bar{Symbol: g.Symbol, Timeframe: g.Timeframe, Start: g.Start, End: g.End, Volume: g.Volume.OrZero()},
		Reason:        g.Reason,
		VolumeUnknown: !g.Volume.Known(),
	}
}

// IsGap reports whether e is a gap rather than a bar.
func (e *Entry) IsGap() bool { return e.Reason != "" }

// Gap returns the gap that e is.
func (e *Entry) Gap() market.Gap {
	g := market.Gap{Symbol: e.Symbol, Timeframe: e.Timeframe, Start: e.Start, End: e.End, Reason: e.Reason}
	if !e.VolumeUnknown {
		g.Volume = market.Some(e.Volume)
	}
	return g
}

// InSession reports whether a strategy that wants only session bars gets e. It
// gets every gap, since a gap may reach into a session.
func (e *Entry) InSession() bool { return !e.Flags.Has(market.OffSession) }

// Disproves reports whether e is a gap that shows an earlier bar to be false: a flat
// one of a stalled socket, or one whose volume came from a wild total.
func (e *Entry) Disproves(bar *Entry) bool {
	if !e.IsGap() || bar.Start < e.Start || bar.End > e.End {
		return false
	}
	takesBackVolume := e.Reason == market.GapUpstream && e.VolumeUnknown
	return bar.Flags.Has(market.Flat) || takesBackVolume && !bar.Volume.IsZero()
}

// Recent asks for the last bars of a series, and the gaps among and after them.
type Recent struct {
	Symbol      market.Symbol
	Timeframe   market.Timeframe
	Bars        int
	SessionOnly bool // bars flagged off_session are left out, and do not count

	// Until, if not 0, leaves out what ends after it.
	Until market.Time

	// Also lists the timeframes that are being asked for together, so that one
	// fetch of candles can serve them all.
	Also []market.Timeframe
}

// keptEntries is room for the bars that 5,000 symbols close in most seconds.
const keptEntries = 12_000

// Emptied returns a buffer for reuse. It gives up the memory of a rare large
// one, such as that of an hour's end, when every timeframe closes at once.
func Emptied(entries []Entry) []Entry {
	if cap(entries) > keptEntries {
		return nil
	}
	return entries[:0]
}

// Ends holds the End of a symbol's latest entry in each timeframe, or 0.
type Ends [Timeframes]market.Time

// Mark says how far a symbol's series have been published. It is stored with
// the entries that it describes, so that a restart knows what it missed.
type Mark struct {
	Symbol market.Symbol

	// Through is the moment up to which the 1-second series accounts for
	// everything. The next gap starts here.
	Through market.Time

	// Total is the venue's running volume as of Through, where it sends one,
	// and Day is the start of the exchange day that it belongs to.
	Total market.Optional
	Day   market.Time

	// Range is that of the day that holds Through, or nil. It seldom changes, so
	// marks share it, and nobody may write to it.
	Range *DayRange

	// TradeID is the highest trade counted, where trades have ids.
	TradeID uint64

	// Released says that the symbol was given up on purpose, so the next gap
	// is "unsubscribed" rather than "restart".
	Released bool
}

// DayRange is a day's open, high and low, as the venue gives them. An unknown open is 0.
type DayRange struct{ Open, High, Low market.Decimal }
