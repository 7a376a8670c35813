package client_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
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

func TestReplayIsPacedByTheSlowestLoopAndEndsCleanly(t *testing.T) {
	bubble(t, func(r *rig) {
		listener := r.listen()
		defer listener.Close()
		sub := client.Subscription{Symbols: []string{sbin}}
		slow, quick := r.stream(sub), r.stream(sub)
		slow.status(client.Connecting, client.CodeUnreachable)
		quick.status(client.Connecting, client.CodeUnreachable)
		p := r.accept(listener)
		p.Send(`{"t":"welcome","v":1,"replay":true}`)
		for id := range 2 {
			p.Expect(`"t":"sub"`)
			p.Send(`{"t":"ack","id":%d,"at":0,"symbols":[%q]}`, id+1, sbin)
		}
		var frames []byte
		for n := 1; n <= plenty; n++ {
			e := hubtest.Bar(sbin, n)
			frames = wire.AppendEntry(frames, &e)
		}
		go p.Write(append(frames, wire.Frame(wire.Bye{Code: wire.CodeEnd})...)) //nolint:errcheck // the loops would miss bars
		for n := 0; n < plenty; n += 10_000 {
			time.Sleep(time.Minute)
			equal(r, "past bars", quick.bars(sbin, n+1, n+10_000)+slow.bars(sbin, n+1, n+10_000), 0)
		}
		quick.ends()
		slow.ends()
		time.Sleep(time.Minute)
		equal(r, "waits", r.waits(), "[0.5]")
		r.stream(sub).fails(client.CodeEnd)
	})
}

func TestReplayThatFailsDoesNotEndCleanly(t *testing.T) {
	bubble(t, func(r *rig) {
		listener := r.listen()
		defer listener.Close()
		l := r.stream(client.Subscription{Symbols: []string{sbin}})
		l.status(client.Connecting, client.CodeUnreachable)
		p := r.accept(listener)
		p.Send(`{"t":"welcome","v":1,"replay":true}`)
		p.Send(`{"t":"error","id":0,"code":"bad_request","reason":"damaged file"}`)
		p.Send(`{"t":"bye","code":"end"}`)
		l.fails(client.CodeBadRequest)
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
