// Package nodecheck holds tests that point the brokers' own Node clients at the
// simulators, as a check of each simulator and decoder that we did not write.
// docs/reference/simulator.md says how to run them.
package nodecheck
