package client_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
	"github.com/tickmux/tickmux/market"
)

const welcome = `{"t":"welcome","v":1,"server":"script"}`

// waits returns the seconds between dials.
func (r *rig) waits() string {
	var waits []float64
	r.locked(func() {
		for i := 1; i < len(r.dials); i++ {
			waits = append(waits, r.dials[i].Sub(r.dials[i-1]).Seconds())
		}
	})
	return fmt.Sprint(waits)
}

func TestOpensWithTheGatewayDownAndBacksOff(t *testing.T) {
	bubble(t, func(r *rig) {
		l := r.stream(client.Subscription{Symbols: []string{sbin}})
		l.status(client.Connecting, client.CodeUnreachable)
		time.Sleep(13 * time.Second)
		r.start()
		l.status(client.Connected, "")
		l.expect(client.KindLive)
		equal(r, "waits", r.waits(), "[0.5 1 2 4 5 5]")
	})
}

func TestWelcomeResetsTheDelayAndRefusalDoesNot(t *testing.T) {
	bubble(t, func(r *rig) {
		listener := r.listen()
		defer listener.Close()
		l := r.stream(client.Subscription{Symbols: []string{sbin}})
		l.status(client.Connecting, client.CodeUnreachable)
		const refused = `{"t":"refused","code":"full","reason":"no room"}`
		for _, answer := range []string{refused, refused, refused, welcome, refused, refused} {
			p := r.accept(listener)
			p.Send("%s", answer)
			p.Close()
		}
		equal(r, "waits", r.waits(), "[0.5 1 2 4 0.5 1]")
		l.status(client.Connecting, wire.CodeFull)
	})
}

func TestSilentGatewayIsLeftAfterTwentySeconds(t *testing.T) {
	bubble(t, func(r *rig) {
		listener := r.listen()
		defer listener.Close()
		p := r.accept(listener)
		p.Send(welcome)
		p.Send(`{"t":"ping"}`)
		equal(r, "answer", p.Raw(), `{"t":"pong"}`)
		start := time.Now()
		equal(r, "heartbeat", p.Raw(), `{"t":"ping"}`)
		equal(r, "first ping after", time.Since(start), 5*time.Second)
		r.accept(listener)
		equal(r, "redial after", time.Since(start), 20500*time.Millisecond)
	})
}

func TestHeartbeatsGoOnWhileTheLoopComputes(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		l := r.live(sbin)
		r.source.Bars(sbin, 1, 3)
		time.Sleep(10 * time.Minute)
		equal(r, "past bars", l.bars(sbin, 1, 3), 0)
		equal(r, "connections", len(r.sentOf("hello")), 1)
	})
}

func TestGateDropsBarsThatDoNotAdvanceAndExtrasAreIgnored(t *testing.T) {
	bubble(t, func(r *rig) {
		listener := r.listen()
		defer listener.Close()
		l := r.stream(client.Subscription{Symbols: []string{sbin}})
		l.status(client.Connecting, client.CodeUnreachable)
		p := r.accept(listener)
		p.Send(welcome)
		p.Expect(`"t":"sub","id":1`)
		p.Send(`{"t":"ack","id":1,"at":500,"symbols":[%q]}`, sbin)
		p.Send(`{"t":"novelty","s":7}`)
		for _, n := range []int{1, 2, 2, 1, 3} {
			e := hubtest.Bar(sbin, n)
			p.Send(`{"new":[],%s`, wire.AppendEntry(nil, &e)[wire.HeaderSize+1:])
		}
		l.bars(sbin, 1, 3)

		p.Send(`{"t":"bar","s":`)
		l.status(client.Connecting, client.CodeMalformed)
		p = r.accept(listener)
		p.Send(welcome)
		p.Expect(`"after":{"NSE.SBIN-EQ":3000}`)
	})
}

// replaying plays a replay's part, up to a sub with a past that is too long for the buffers.
func (r *rig) replaying(listener net.Listener) *loop {
	p := r.accept(listener)
	p.Send(`{"t":"welcome","v":1,"replay":true}`)
	go func() {
		p.Expect(`"t":"sub"`)
		frames := wire.Frame(wire.Ack{ID: 1, Symbols: []market.Symbol{sbin}})
		for n := 1; n <= plenty; n++ {
			frames = wire.AppendPast(frames, new(hubtest.Bar(sbin, n)), 1)
		}
		_, _ = p.Write(append(frames, wire.Frame(wire.Stats{ID: 2})...)) // the loop would miss bars
	}()
	return r.stream(client.Subscription{Symbols: []string{sbin}, After: map[market.Symbol]market.Time{sbin: 0}})
}

func TestReplayedPastIsPacedByTheLoop(t *testing.T) {
	bubble(t, func(r *rig) {
		listener := r.listen()
		defer listener.Close()
		l := r.replaying(listener)
		for n := 0; n < plenty; n += 10_000 {
			l.bars(sbin, n+1, n+10_000)
			time.Sleep(15 * time.Second)
		}
		equal(r, "subs", len(r.sentOf("sub")), 1)
	})
}

func TestRequestFromALoopIsAnsweredBehindItsReplayedPast(t *testing.T) {
	bubble(t, func(r *rig) {
		listener := r.listen()
		defer listener.Close()
		r.replaying(listener).bars(sbin, 1, 1)
		_, err := r.Stats(r.Context())
		equal(r, "error", err, nil)
	})
}

func TestCloseAndCancelEndALoopWithTheirError(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		sub := client.Subscription{Symbols: []string{sbin}}
		last := func(ctx context.Context) (last error) {
			for _, last = range r.Stream(ctx, sub) { //nolint:revive // only the last matters
			}
			return last
		}
		ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
		defer cancel()
		equal(r, "error", last(ctx), context.DeadlineExceeded)

		time.AfterFunc(time.Minute, r.Close)
		equal(r, "error", last(r.Context()), client.ErrClosed)
		equal(r, "error of a later stream", last(r.Context()), client.ErrClosed)
		_, err := r.Stats(r.Context())
		equal(r, "error of a later request", err, client.ErrClosed)
		r.locked(func() { equal(r, "open connections", r.network.Open(), 0) })
	})
}

func TestStatsAndSearch(t *testing.T) {
	bubble(t, func(r *rig) {
		if _, err := r.Stats(r.Context()); codeOf(err) != client.CodeUnreachable {
			t.Errorf("with no gateway: got %v", err)
		}
		cancelled, cancel := context.WithCancel(r.Context())
		cancel()
		if _, err := r.Stats(cancelled); !errors.Is(err, context.Canceled) {
			t.Errorf("cancelled: got %v", err)
		}
		r.start()
		r.live(sbin)
		stats, err := r.Stats(r.Context())
		equal(r, "error", err, nil)
		describe := func(c client.ConnectionStats) string { return fmt.Sprint(c.Name, c.Symbols) }
		equal(r, "client", describe(stats.Clients[0]), "rig[NSE.SBIN-EQ]")
		found, err := r.Search(r.Context(), "tcs")
		equal(r, "error", err, nil)
		equal(r, "match", found.Results[0], client.Match{Symbol: tcs, Description: "tcs"})
		if _, err := r.Search(r.Context(), " "); codeOf(err) != client.CodeBadRequest {
			t.Errorf("an empty query: got %v", err)
		}
	})
}

func TestSimulatedPricesAreLoggedAndSoIsTheWaitForRealOnes(t *testing.T) {
	bubble(t, func(r *rig) {
		listener := r.listen()
		defer listener.Close()
		const simulated = `{"t":"welcome","v":1,"simulated":true}`
		for _, step := range []struct {
			answer   string
			warnings int
		}{{simulated, 1}, {welcome, 1}, {simulated, 2}, {simulated, 2}} {
			p := r.accept(listener)
			p.Send("%s", step.answer)
			p.Close()
			synctest.Wait()
			equal(r, "warnings so far", strings.Count(r.log.String(), "simulated"), step.warnings)
		}
	})
}
