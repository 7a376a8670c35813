package e2e

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/app/sim"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/testkit/wiretest"
)

// expectContracts asks a gateway for one of each thing that is made of contracts.
func expectContracts(t *testing.T, m *machine) {
	conn, err := new(net.Dialer).DialContext(context.Background(), "unix", m.socket)
	check(t, err)
	p := wiretest.New(t, conn).Hello("options")
	await := func(parts ...string) string {
		t.Helper()
		for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
			frame := p.Next()
			if strings.Contains(frame, `"code":`) {
				t.Fatalf("waiting for %q, got %s", parts, frame)
			}
			if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(frame, part) }) {
				return frame
			}
		}
		t.Fatalf("no frame has %q", parts)
		return ""
	}
	p.Send(`{"t":"instruments","id":1,"symbol":"NSE.NIFTY50-INDEX","kind":"future"}`)
	nearest := wiretest.Decode[wire.Instruments](t, await(`"t":"instruments"`)).Instruments[0].Symbol
	p.Send(`{"t":"sub","id":2,"symbols":["NSE.NIFTY-FUT1"],"ch":["bar"]}`)
	await(`"s":"NSE.NIFTY-FUT1"`, fmt.Sprintf(`"contract":%q`, nearest))
	p.Send(`{"t":"sub","id":3,"symbols":["NSE.NIFTY50-INDEX"],"ch":["chain"],"expiry":2,"strikes":2}`)
	await(`"t":"chain","id":3`, `"forward":`, `"iv":`)
	p.Send(`{"t":"quotes","id":4,"symbols":["NSE.TCS-EQ"]}`)
	await(`"t":"quotes"`, `"last":`)
	p.Send(`{"t":"history","id":5,"symbols":["NSE.NIFTY-FUT1"],"tf":"1s","from":%d}`, time.Now().Add(-time.Minute).UnixMilli())
	await(`"contract":`, `"id":5`)
}

func TestEachBrokerAloneServesChainsAndRollingFutures(t *testing.T) {
	t.Parallel()
	for _, broker := range sim.Brokers() {
		t.Run(broker, func(t *testing.T) {
			m := newMachine(t, startVenues(t, sim.Options{Brokers: []string{broker}}), "TICKMUX_LIMITS_QUOTE_INTERVAL=100ms")
			m.serve()
			expectContracts(t, m)
		})
	}
}

func TestAnEdgeServesChainsAndRollingFutures(t *testing.T) {
	t.Parallel()
	venues := startVenues(t, sim.Options{})
	_, urls := startNATS(t)
	host := func(role string) *machine {
		return newMachine(t, venues, "TICKMUX_NATS_URL="+urls, "TICKMUX_NATS_ROLE="+role, "TICKMUX_LIMITS_QUOTE_INTERVAL=100ms")
	}
	host("source").serve()
	edge := host("edge")
	edge.serve()
	expectContracts(t, edge)
}
