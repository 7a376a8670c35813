package gemini_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/gemini"
)

func TestConnectionCounts(t *testing.T) {
	threePublic := func(v *venue) { v.Trades("a"); v.BookTicker("b"); v.RFQs() }
	for name, c := range map[string]struct {
		use  func(*venue)
		want int
	}{
		"unused":       {func(*venue) {}, 0},
		"three public": {threePublic, 1},
		"with private": {func(v *venue) { threePublic(v); v.Orders(gemini.AccountScope); v.Balances(gemini.OnChange) }, 2},
		"two books":    {func(v *venue) { v.OrderBook("a"); v.OrderBook("b") }, 1},
		"two depths":   {func(v *venue) { v.Depth("a", 5, gemini.EverySecond); v.Depth("a", 5, gemini.EverySecond) }, 2},
		"one of each":  {func(v *venue) { v.Trades("a"); v.Depth("a", 5, gemini.Every100ms); v.OrderBook("a") }, 3},
	} {
		t.Run(name, func(t *testing.T) {
			script(t, func(t *testing.T, v *venue) {
				c.use(v)
				equal(t, len(v.dialled()), c.want)
				equal(t, len(v.open()), c.want)
			})
		})
	}
}

func TestOnlyThePrivateConnectionIsSigned(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		check := func(query string, signed bool) {
			t.Helper()
			upgrade := v.peer().upgrade
			equal(t, upgrade.URL.RawQuery, query)
			equal(t, strings.Contains(fmt.Sprint(upgrade.Header), "X-Gemini"), signed)
		}
		v.Trades("a")
		check("", false)
		v.Depth("a", 10, gemini.EverySecond)
		check("", false)
		v.OrderBook("a")
		check("snapshot=-1", false)
		v.Orders(gemini.SessionScope)
		check("cancelOnDisconnect=true", true)
	}, func(o *gemini.Options) { o.CancelOnDisconnect = true })
}

func TestPrivateCallsWithoutCredentialsStayLocal(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		is(t, v.Orders(gemini.AccountScope).Ready(v.ctx), gemini.ErrCredentials)
		is(t, v.Private().Ping(v.ctx), gemini.ErrCredentials)
		is(t, v.CancelAllOrders(v.ctx), gemini.ErrCredentials, gemini.ErrNotSent)
		equal(t, len(v.dialled()), 0)
	}, func(o *gemini.Options) { o.Auth = nil })
}

func TestBadOptionsAreRefused(t *testing.T) {
	const local = "ws://127.0.0.1:1/"
	for _, opts := range []gemini.Options{
		{}, {URL: "venue"}, {URL: "ftp://venue"}, {URL: "ws://me:hunter2@venue"},
		{URL: local, RequestTimeout: -1},
		{URL: local, Buffer: gemini.Buffer{Events: -1}},
		{URL: local, Reconnect: gemini.Reconnect{Factor: 0.5}},
		{URL: local, Reconnect: gemini.Reconnect{Attempts: -2}},
	} {
		_, err := gemini.New(opts)
		is(t, err, gemini.ErrInvalid)
		equal(t, strings.Contains(err.Error(), "hunter2"), false)
	}
}

func TestHMACSignature(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Unix(1790000000, 0)))
		header := must(gemini.HMAC("account-key", "example-secret-not-real")(t.Context()))
		equal(t, header.Get("X-GEMINI-APIKEY"), "account-key")
		equal(t, header.Get("X-GEMINI-NONCE"), "1790000000")
		equal(t, header.Get("X-GEMINI-PAYLOAD"), "MTc5MDAwMDAwMA==")
		equal(t, header.Get("X-GEMINI-SIGNATURE"), "50b0d38386c6e41ab916ac58f11cca66873bb43ae305e1cc19ae6c0f7654f8926537c9a57776fd9b877cc9e56d55d4a0")
	})
}

func TestNoncesRiseAndStayNearTheClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		auth, first := gemini.HMAC("account-key", "secret"), time.Now().Unix()
		for i := range int64(60) {
			equal(t, must(auth(t.Context())).Get("X-GEMINI-NONCE"), fmt.Sprint(first+i))
			equal(t, first+i-time.Now().Unix(), min(i, 5))
		}
	})
}

func TestBearerTokenIsFetchedForEachAttempt(t *testing.T) {
	tokens := 0
	script(t, func(t *testing.T, v *venue) {
		v.Orders(gemini.AccountScope)
		equal(t, v.peer().upgrade.Header.Get("Authorization"), "Bearer t1")
		v.peer().drop()
		equal(t, v.peer().upgrade.Header.Get("Authorization"), "Bearer t2")
		equal(t, v.peer().upgrade.Header.Get("X-GEMINI-APIKEY"), "")
	}, func(o *gemini.Options) {
		o.Auth = gemini.Bearer(func(context.Context) (string, error) { tokens++; return fmt.Sprint("t", tokens), nil })
	})
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		v.refuse(http.StatusFound)
		equal(t, as[*gemini.HandshakeError](t, v.Private().Ping(v.ctx)).Status, http.StatusFound)
		equal(t, len(v.dialled()), 1)
	}, neverRetry)
}

func neverRetry(o *gemini.Options) { o.Reconnect.Retry = func(error) bool { return false } }

func TestClosingTheClientEndsEverythingAtOnce(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		trades := v.trades("a")
		depth, book := v.Depth("a", 5, gemini.EverySecond), v.OrderBook("a")
		ping := start(t, func() error { return v.Public().Ping(v.ctx) })
		cancel := start(t, func() error { return v.CancelAllOrders(v.ctx) })
		reading := start(t, func() error {
			for range trades.Events(v.ctx) {
				return errors.New("an event after the close")
			}
			return nil
		})
		equal(t, len(v.open()), 4)

		is(t, start(t, v.Close)())
		is(t, ping(), gemini.ErrClosed)
		is(t, cancel(), gemini.ErrClosed, gemini.ErrOutcomeUnknown)
		is(t, reading())
		for _, state := range []gemini.State{trades.State(), depth.State(), book.State()} {
			equal(t, state, gemini.Closed)
		}
		is(t, v.Trades("b").Ready(v.ctx), gemini.ErrClosed)
		is(t, v.Depth("b", 5, gemini.EverySecond).Ready(v.ctx), gemini.ErrClosed)
		is(t, v.CancelAllOrders(v.ctx), gemini.ErrClosed, gemini.ErrNotSent)
		is(t, trades.Close(v.ctx))
		time.Sleep(time.Hour)
		equal(t, len(v.open()), 0)
		equal(t, len(v.dialled()), 4)
	})
}

func TestDiagnosticsAreClassedAndCorrelated(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		s := v.trades("a")
		v.peer().send(trade("a", 1), `{"s":"a","t":2}`)
		v.peer().drop()
		v.peer().accept("a@trade")
		cancel := start(t, func() error { return v.CancelAllOrders(v.ctx) })
		v.peer().reject(v.peer().expect("order.cancel_all"), 400, -2010)
		equal(t, as[*gemini.APIError](t, cancel()).Code, -2010)

		var got []string
		notes := v.diagnostics()
		names := map[string]string{s.CorrelationID(): " #stream", notes[len(notes)-1].CorrelationID: " #order"}
		for _, d := range notes {
			got = append(got, fmt.Sprintf("%s %s %s%s", d.Session, d.Traffic, d.Message, names[d.CorrelationID]))
		}
		equal(t, strings.Join(got, "\n"), `public control connected
public control subscribing #stream
public control subscribed #stream
public stream frame #stream
public stream malformed frame #stream
public reconnect disconnected
public reconnect reconnect scheduled
public control connected
public control subscribing #stream
public control resubscribed #stream
private mutation request #order
private control connected
private mutation request failed #order`)
	})
}

func TestLogsHoldNoFramesSecretsOrQueries(t *testing.T) {
	var log bytes.Buffer
	logTo := func(o *gemini.Options) {
		o.URL += "?token=hidden"
		o.Auth = gemini.HMAC("account-hidden", "hidden")
		o.OnDiagnostic = gemini.LogTo(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})))
	}
	var signature, id string
	script(t, func(_ *testing.T, v *venue) {
		id = v.Balances(gemini.OnChange).CorrelationID()
		signature = v.peer().upgrade.Header.Get("X-GEMINI-SIGNATURE")
		v.peer().send(`hidden`, `{"e":"balanceUpdate","E":1,"u":1,"B":[{"a":"USD","f":"hidden","c":"1"}]}`)
	}, logTo)
	script(t, func(t *testing.T, v *venue) {
		equal(t, strings.Contains(v.Public().Ping(v.ctx).Error(), "hidden"), false)
	}, logTo, neverRetry, func(o *gemini.Options) { o.URL = "ws://nobody/?token=hidden" })

	holds := func(text string) bool { return strings.Contains(log.String(), text) }
	wanted := []string{"traffic=stream session=private subject=balances@account correlation_id=" + id + " error=", "connect failed"}
	if holds("hidden") || holds(signature) || slices.ContainsFunc(wanted, func(text string) bool { return !holds(text) }) {
		t.Fatalf("log:\n%s", &log)
	}
}
