package fyersim

import "github.com/tickmux/tickmux/internal/venue/simkit"

// Faults are every broker's.
type Faults = simkit.Faults

// Manner is how the feed refuses a bad token or a topic over the plan's cap, neither of
// which FYERS documents. Explain is status N, or notice 51001.
type Manner = simkit.Manner

// The manners.
const (
	Explain = simkit.Explain
	HangUp  = simkit.HangUp
	Ignore  = simkit.Ignore
)

// SetFaults replaces the lasting faults. The zero value ends them all.
func (v *Venue) SetFaults(f Faults) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.faults = f
}

// Faults returns the lasting faults.
func (v *Venue) Faults() Faults {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.faults
}
