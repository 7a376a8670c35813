// Package faultsim has only tests. They run the whole gateway, with simulated
// venues and Go clients, through seeded days of faults in fake time.
//
//	go test ./internal/testkit/faultsim -seeds 2000   # a long batch, from seed 1
//	go test ./internal/testkit/faultsim -seed 17 -v   # one day again, with the gateway's log
//
// A seed fixes the settings, the market and the faults. It does not fix the
// order of goroutines that wake together, so add -count to chase a race.
package faultsim
