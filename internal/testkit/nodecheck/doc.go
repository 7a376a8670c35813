// Package nodecheck holds a test that points FYERS's own Node client at the
// simulator, as a check of the simulator and the decoder that we did not write.
// docs/simulator.md says how to run it.
package nodecheck
