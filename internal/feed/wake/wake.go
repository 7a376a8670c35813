// Package wake tells a goroutine that it has work, without waiting for it.
package wake

// Up leaves a signal in c, which has room for one. Signals that are not yet taken count as one.
func Up(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
