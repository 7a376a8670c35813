package main

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
	"github.com/tickmux/tickmux/internal/testkit/memnet"
)

// The scripted price climbs a paisa a second, and falls back every 100 seconds.
func TestSignalsOnTheFirstLiveBarThanksToHistory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, source := memnet.New(), new(hubtest.Source)
		l, err := network.Listen("md.sock")
		if err != nil {
			t.Fatal(err)
		}
		source.Bars("NSE.SBIN-EQ", 1, 199)
		defer source.Serve(l, config.Limits{}).Stop()
		c := client.Open(client.Options{Socket: "md.sock", Dial: network.Dial})
		defer c.Close()

		time.AfterFunc(time.Second, func() { source.Bars("NSE.SBIN-EQ", 200, 250) })
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var out strings.Builder
		err = run(ctx, c, []string{"NSE.SBIN-EQ"}, &out)
		const want = "1970-01-01T00:03:20Z sell NSE.SBIN-EQ at 812.5\n1970-01-01T00:03:38Z buy NSE.SBIN-EQ at 812.68\n"
		if !errors.Is(err, context.DeadlineExceeded) || out.String() != want {
			t.Errorf("got %v and\n%s", err, &out)
		}
	})
}
