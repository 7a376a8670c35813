package e2e

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/drivers"
	"github.com/tickmux/tickmux/internal/venue/fyers"
	geminivenue "github.com/tickmux/tickmux/internal/venue/gemini"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/app/daemon"
	"github.com/tickmux/tickmux/internal/testkit/memnet"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/market"
)

var india = time.FixedZone("IST", 19800)

// bubble is a whole gateway and a simulated FYERS in fake time, for what depends
// on the date or the hour. Only the test makes trades.
type bubble struct {
	*fyersim.Venue
	t       *testing.T
	network *memnet.Network
	gateway *daemon.Gateway
	dataDir string
	log     output
}

// inBubble runs test from a time in India, such as "2026-12-23 09:15:00". Such a
// test is not parallel: it never waits, so it would starve the others' simulators.
func inBubble(t *testing.T, start string, plan fyersim.Plan, test func(*bubble)) {
	inBubbleWith(t, start, plan, func(*bubble, *config.Config) {}, test)
}

// inBubbleWith lets prepare change the settings before the gateway starts.
func inBubbleWith(t *testing.T, start string, plan fyersim.Plan, prepare func(*bubble, *config.Config), test func(*bubble)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bubble{t: t, network: memnet.New(), dataDir: t.TempDir()}
		b.sleepUntil(start)
		b.Venue = fyersim.New(fyersim.Options{Plan: plan, Hours: fyersim.CashHours})
		b.List(fyersim.Sample(time.Now())...)
		t.Cleanup(b.Close)
		b.host("fyers:80", b.Venue)

		c := drivers.Default()
		c.DataDir, c.HTTP.Listen = config.Path(b.dataDir), ""
		c.Venues["gemini"] = &geminivenue.Settings{WSURL: "ws://nowhere/", RESTURL: "http://nowhere"}
		broker := &fyers.Settings{
			AppID: fyersim.AppID, Plan: "prime", PublicURL: "http://fyers",
			Broker: venue.Broker{
				MaxSymbols: plan.Symbols, TokenFile: config.Path(filepath.Join(t.TempDir(), "token")), FeedURL: "ws://fyers" + fyersim.FeedPath, APIURL: "http://fyers",
			},
		}
		c.Venues["fyers"] = broker
		check(t, os.WriteFile(string(broker.TokenFile), []byte(b.Token()), 0o600))
		prepare(b, &c)
		listener, err := b.network.Listen("md.sock")
		check(t, err)
		b.gateway, err = daemon.Start(c, daemon.Options{Log: slog.New(slog.NewTextHandler(&b.log, nil)), Listener: listener, Client: b.network.HTTPClient(), ExactWaits: true})
		check(t, err)
		t.Cleanup(func() { check(t, b.gateway.Stop()) })
		test(b)
	})
}

// host serves handler at addr until the test ends.
func (b *bubble) host(addr string, handler http.Handler) *http.Server {
	listener, err := b.network.Listen(addr)
	check(b.t, err)
	server := &http.Server{Handler: handler}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // ends with Close
	b.t.Cleanup(func() {
		server.Close()
		serving.Wait()
	})
	return server
}

func (b *bubble) time(text string) market.Time {
	at, err := time.ParseInLocation(time.DateTime, text, india)
	check(b.t, err)
	return market.TimeOf(at)
}

func (b *bubble) sleepUntil(text string) { time.Sleep(time.Until(b.time(text).UTC())) }

// tradeFor trades 10 of each symbol, in the middle of each of some seconds.
func (b *bubble) tradeFor(seconds int, price string, symbols ...market.Symbol) {
	for range seconds {
		time.Sleep(500 * time.Millisecond)
		for _, symbol := range symbols {
			b.Trade(symbol, market.MustDecimal(price), 10)
		}
		time.Sleep(500 * time.Millisecond)
	}
}

// stopped stops the gateway, and returns a machine for commands to read its recording.
func (b *bubble) stopped() *machine {
	check(b.t, b.gateway.Stop())
	return &machine{t: b.t, dataDir: b.dataDir}
}

func (b *bubble) client() *client.Client {
	c := client.Open(client.Options{Socket: "md.sock", Dial: b.network.Dial})
	b.t.Cleanup(c.Close)
	return c
}

// tape is all that a stream has yielded.
type tape struct {
	stop func()

	mu       sync.Mutex
	events   []client.Event
	rejected []client.RejectedError
}

// stream opens one and lets the gateway answer it, with no time passing.
func (b *bubble) stream(c *client.Client, sub client.Subscription) *tape {
	ctx, cancel := context.WithCancel(b.t.Context())
	tp := &tape{stop: cancel}
	go func() {
		for e, err := range c.Stream(ctx, sub) {
			tp.mu.Lock()
			if rejected, ok := errors.AsType[*client.RejectedError](err); ok {
				tp.rejected = append(tp.rejected, *rejected)
			} else if err == nil {
				tp.events = append(tp.events, e)
			} else if ctx.Err() == nil {
				b.t.Errorf("a stream got %v", err)
			}
			tp.mu.Unlock()
		}
	}()
	synctest.Wait()
	return tp
}

func (tp *tape) of(kind client.Kind) []client.Event {
	tp.mu.Lock()
	defer tp.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(tp.events), func(e client.Event) bool { return e.Kind != kind })
}

func (tp *tape) bars(symbol market.Symbol) (bars []market.Bar) {
	for _, e := range tp.of(client.KindBar) {
		if e.Bar.Symbol == symbol {
			bars = append(bars, e.Bar)
		}
	}
	return bars
}

// rejections returns each as "symbol channel code".
func (tp *tape) rejections() (texts []string) {
	tp.mu.Lock()
	defer tp.mu.Unlock()
	for _, r := range tp.rejected {
		texts = append(texts, r.Symbol+" "+r.Channel+" "+r.Code)
	}
	return texts
}
