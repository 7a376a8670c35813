package series

import "github.com/tickmux/tickmux/market"

// Progress says how far the series of a market are complete. The zero value
// says nothing new.
type Progress struct {
	// Horizon is the time through which every wanted symbol's entries have been
	// published, but for gaps and for the symbols that are listed below.
	Horizon market.Time `json:"Horizon"`

	// Waiting are symbols whose entries are a few seconds behind the horizon.
	// A marker waits for them, until they catch up or become absent.
	Waiting []Wait `json:"Waiting,omitzero"`

	// Ahead are symbols whose own later trades have just completed their series
	// beyond the horizon. It may be the only field that is set.
	Ahead []Wait `json:"Ahead,omitzero"`

	// Absences are those that last until the horizon, or have ended since the
	// last Progress.
	Absences []Absence `json:"Absences,omitzero"`
}

// Wait is a symbol whose series are complete through the given time.
type Wait struct {
	Symbol  market.Symbol `json:"Symbol"`
	Through market.Time   `json:"Through"`
}

// Absence is a span in which no venue fed a symbol. A marker with
// From < end <= Until does not wait for it, and lists it as missing.
type Absence struct {
	Symbol market.Symbol `json:"Symbol"`
	From   market.Time   `json:"From"`
	Until  market.Time   `json:"Until"`

	// Withheld says that the bars which end in the span were published only
	// after it, and so after their markers. Otherwise they came before them.
	Withheld bool `json:"Withheld"`
}
