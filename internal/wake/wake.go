// Package wake tells a goroutine that it has work, without waiting for it.
package wake

// Signal wakes the goroutine that receives from it. Sends that it has not seen yet merge.
type Signal chan struct{}

// New returns a signal that has not been sent.
func New() Signal { return make(Signal, 1) }

// Send never blocks.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}
