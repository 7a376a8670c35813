package server_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
	"github.com/tickmux/tickmux/internal/testkit/memnet"
	"github.com/tickmux/tickmux/internal/testkit/wiretest"
)

func inFakeTime(t *testing.T, test func(t *testing.T, dial func() *wiretest.Peer)) {
	synctest.Test(t, func(t *testing.T) {
		network := memnet.New()
		l, err := network.Listen("gateway:1")
		if err != nil {
			t.Fatal(err)
		}
		defer new(hubtest.Source).Serve(l, config.Limits{}).Stop()
		test(t, func() *wiretest.Peer {
			nc, err := network.Dial(t.Context(), "tcp", "gateway:1")
			if err != nil {
				t.Fatal(err)
			}
			return wiretest.New(t, nc)
		})
	})
}

func TestPingsEveryFiveSecondsAndByeAfterTwentyOfSilence(t *testing.T) {
	inFakeTime(t, func(t *testing.T, dial func() *wiretest.Peer) {
		p, start := dial().Hello("quiet"), time.Now()
		time.Sleep(2 * time.Second)
		p.Send(`{"t":"ping"}`)
		var got []string
		for frame := p.Raw(); frame != ""; frame = p.Raw() {
			got = append(got, strings.Split(frame, `"`)[3]+" "+time.Since(start).String())
		}
		if want := []string{"status 2s", "pong 2s", "ping 5s", "ping 10s", "ping 15s", "ping 20s", "bye 22s"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestAFrameSentAByteASecondIsSilence(t *testing.T) {
	inFakeTime(t, func(t *testing.T, dial func() *wiretest.Peer) {
		p, start := dial(), time.Now()
		for _, b := range wiretest.Frame(`{"t":"hello","v":1,"name":"drip"}`)[:19] {
			if _, err := p.Write([]byte{b}); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Second)
		}
		expectLast(t, p, `"t":"bye","code":"silent"`)
		if time.Since(start) != 20*time.Second {
			t.Errorf("cut after %v", time.Since(start))
		}
	})
}

func TestConnectionsWithoutHelloCrowdOutNobody(t *testing.T) {
	inFakeTime(t, func(t *testing.T, dial func() *wiretest.Peer) {
		start := time.Now()
		for range 500 {
			dial()
		}
		synctest.Wait()
		if stats := dial().Hello("real").Stats(); stats.Cuts["full"] != 500+1-128 || time.Since(start) > 0 {
			t.Errorf("cuts %v after %v", stats.Cuts, time.Since(start))
		}
	})
}

func TestStatsSayWhichClientIsBehind(t *testing.T) {
	const pong = `"t":"pong"`
	backlog := func(n int) string { return fmt.Sprintf(`"t":"ping","backlog":%d`, n) }
	for name, test := range map[string]struct {
		everyFiveSeconds []string
		behind           bool
	}{
		"bursts":            {[]string{backlog(500), backlog(0), backlog(700), backlog(300)}, false},
		"a loop that slept": {[]string{backlog(2), backlog(12), backlog(22)}, true},
		"and woke":          {[]string{backlog(2), backlog(12), backlog(22), backlog(0)}, false},
		"far behind":        {[]string{backlog(5000)}, true},
		"drops":             {[]string{`"t":"ping","dropped":34000`, pong}, true},
		"old drops":         {slices.Repeat([]string{`"t":"ping","dropped":34000`}, 14), false},
		"stopped":           {[]string{pong, "", ""}, true},
	} {
		inFakeTime(t, func(t *testing.T, dial func() *wiretest.Peer) {
			p := dial().Hello(name)
			for _, message := range test.everyFiveSeconds {
				if message != "" {
					p.Send("{%s}", message)
				}
				time.Sleep(5 * time.Second)
			}
			if got := dial().Hello("monitor").Stats().Clients[0]; (got.Behind != "") != test.behind {
				t.Errorf("%s: got %+v", name, got)
			}
		})
	}
}
