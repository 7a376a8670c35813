// Package faultsim has only tests. They run the whole gateway, with simulated
// venues and Go clients, through seeded days of faults in fake time.
//
//	go test ./internal/testkit/faultsim -seeds 500 -timeout 1h     # a long batch, from seed 1
//	go test ./internal/testkit/faultsim -run Failover -seed 17 -v  # one day again, with the gateway's log
//
// A seed fixes the settings, the market, the faults and the network's delays, so
// it gives the same bars and gaps each time.
package faultsim
