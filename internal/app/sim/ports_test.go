package sim_test

import (
	"net"
	"testing"

	"github.com/tickmux/tickmux/internal/app/sim"
)

func TestAReservedPortGoesOnlyToAProgramThatNamesIt(t *testing.T) {
	var ports sim.Ports
	defer ports.Release()
	reserved := map[string]bool{}
	for range 400 { // of some 7,000 that Linux picks from, so that ports merely free would come up twice
		address := must(ports.Reserve())
		if reserved[address] {
			t.Fatalf("%s was handed out twice", address)
		}
		reserved[address] = true
	}
	for address := range reserved {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		listener.Close()
	}
}
