package fyersim

import "github.com/tickmux/tickmux/internal/venue/simkit"

// SetFaults replaces the lasting faults. The zero value ends them all. The Manner is
// for a bad token or a topic over the plan's cap, neither of which FYERS documents: to
// explain is to send status N, or notice 51001.
func (v *Venue) SetFaults(f simkit.Faults) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.faults = f
}

// Faults returns the lasting faults.
func (v *Venue) Faults() simkit.Faults {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.faults
}
