package gemini_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/gemini"
	"github.com/tickmux/tickmux/gemini/geminitest"
	"github.com/tickmux/tickmux/internal/testkit/memnet"
	"github.com/tickmux/tickmux/market"
)

// inFakeTime runs test against the simulated exchange.
func inFakeTime(t *testing.T, opts geminitest.Options, auth gemini.Auth, test func(*testing.T, *geminitest.Exchange, *gemini.Client)) {
	synctest.Test(t, func(t *testing.T) {
		opts.Keys = map[string]string{"account-key": "secret"}
		opts.Tokens = []string{"token"}
		exchange := geminitest.New(opts)
		defer exchange.Close()
		network := memnet.New()
		server := &http.Server{Handler: exchange}
		go server.Serve(must(network.Listen("venue:80"))) //nolint:errcheck // ends with Close
		defer server.Close()
		if auth == nil {
			auth = gemini.HMAC("account-key", "secret")
		}
		c := must(gemini.New(gemini.Options{URL: "ws://venue/", HTTPClient: network.HTTPClient(), Auth: auth}))
		defer c.Close()
		test(t, exchange, c)
	})
}

// canned answers HTTP calls without a network.
type canned func(http.ResponseWriter, *http.Request)

func (c canned) RoundTrip(r *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	c(reply, r)
	return reply.Result(), r.Context().Err()
}

func cannedClient(t *testing.T, url string, answer canned) *gemini.Client {
	c := must(gemini.New(gemini.Options{URL: url, HTTPClient: &http.Client{Transport: answer}, Auth: gemini.HMAC("account-key", "secret")}))
	t.Cleanup(func() { c.Close() })
	return c
}

func answering(t *testing.T, status int, body string) *gemini.Client {
	return cannedClient(t, "ws://venue/", func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	})
}

func TestOrdersAreFoundAfterAnUnknownOutcome(t *testing.T) {
	bearer := gemini.Bearer(func(context.Context) (string, error) { return "token", nil })
	for _, auth := range []gemini.Auth{nil, bearer} {
		inFakeTime(t, geminitest.Options{}, auth, func(t *testing.T, exchange *geminitest.Exchange, c *gemini.Client) {
			exchange.SetLevels("BTCUSD", nil, level("100", "3"))
			exchange.SetFaults(geminitest.Faults{ReplyDelay: time.Hour})
			for _, id := range []string{"filled", "resting"} {
				_, err := c.PlaceOrder(t.Context(), gemini.Order{Symbol: "BTCUSD", Side: market.Buy, Price: dec("101"), Size: dec("2"), ClientOrderID: id})
				is(t, err, gemini.ErrOutcomeUnknown)
			}
			open := must(c.OpenOrders(t.Context()))
			equal(t, len(open), 1)
			equal(t, open[0], gemini.OrderState{
				Symbol: "btcusd", OrderID: exchange.Orders()[1].ID, ClientOrderID: "resting", Status: gemini.OrderPartiallyFilled, Side: market.Buy,
				Price: dec("101"), Size: dec("2"), Executed: dec("1"), Remaining: dec("1"), AveragePrice: dec("100"),
			})
			equal(t, must(c.FindOrders(t.Context(), "filled"))[0].Status, gemini.OrderFilled)
			equal(t, len(must(c.FindOrders(t.Context(), "never sent"))), 0)
		})
	}
}

func TestContractOrdersAreListedAcrossPages(t *testing.T) {
	opts := geminitest.Options{Markets: []geminitest.Market{{Symbol: "GEMI-DEMO-UP"}}}
	inFakeTime(t, opts, nil, func(t *testing.T, _ *geminitest.Exchange, c *gemini.Client) {
		var last int64
		for range 101 {
			last = must(c.PlaceOrder(t.Context(), gemini.Order{Symbol: "GEMI-DEMO-UP", Side: market.Buy, Outcome: gemini.No, Price: dec("0.4"), Size: dec("2")}))
		}
		open := must(c.OpenContractOrders(t.Context()))
		equal(t, len(open), 101)
		equal(t, open[100], gemini.OrderState{
			Symbol: "gemi-demo-up", OrderID: last, Status: gemini.OrderOpen, Side: market.Buy, Outcome: gemini.No,
			Price: dec("0.4"), Size: dec("2"), Remaining: dec("2"),
		})
	})
}

func TestHeartbeatsKeepOrdersAlive(t *testing.T) {
	inFakeTime(t, geminitest.Options{HeartbeatKeys: []string{"account-key"}}, nil, func(t *testing.T, exchange *geminitest.Exchange, c *gemini.Client) {
		must(c.PlaceOrder(t.Context(), bid))
		for range 8 {
			time.Sleep(15 * time.Second)
			is(t, c.Heartbeat(t.Context()))
		}
		equal(t, exchange.Orders()[0].Status, "NEW")
		time.Sleep(31 * time.Second)
		equal(t, exchange.Orders()[0].Status, "CANCELED")
	})
}

func TestCallsAndDialsOnOneKeyNeverOvertakeEachOther(t *testing.T) {
	inFakeTime(t, geminitest.Options{}, nil, func(t *testing.T, _ *geminitest.Exchange, c *gemini.Client) {
		var calls sync.WaitGroup
		for i := range 20 {
			calls.Go(func() {
				call := c.Heartbeat
				if i == 3 {
					call = c.Private().Ping
				}
				if err := call(t.Context()); err != nil {
					t.Error(err)
				}
			})
		}
		calls.Wait()
	})
}

func TestRESTGoesToTheHostOfTheSameExchange(t *testing.T) {
	for url, want := range map[string]string{
		gemini.Production: "https://api.gemini.com/v1/heartbeat",
		gemini.Sandbox:    "https://api.sandbox.gemini.com/v1/heartbeat",
		"ws://venue:81/":  "http://venue:81/v1/heartbeat",
	} {
		c := cannedClient(t, url, func(w http.ResponseWriter, r *http.Request) {
			equal(t, r.URL.String(), want)
			fmt.Fprint(w, `{"result":"ok"}`)
		})
		is(t, c.Heartbeat(t.Context()))
	}
}

func TestAFailedCallIsNeverAnEmptyList(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		want   error
	}{
		{status: 200, body: "null", want: gemini.ErrMalformed},
		{status: 200, body: "<html>", want: gemini.ErrMalformed},
		{status: 200, body: `[{"symbol":"btcusd"}]`, want: gemini.ErrMalformed},
		{status: 400, body: `{"reason":"InvalidNonce"}`, want: gemini.ErrCredentials},
		{status: 403, want: gemini.ErrCredentials},
	} {
		client := answering(t, c.status, c.body)
		_, err := client.OpenOrders(t.Context())
		is(t, err, c.want)
		_, err = client.FindOrders(t.Context(), "a")
		is(t, err, c.want)
		_, err = client.OpenContractOrders(t.Context())
		is(t, err, c.want)
	}
	_, err := answering(t, 404, "").FindOrders(t.Context(), "a")
	equal(t, as[*gemini.RESTError](t, err).Status, 404)
}

func TestRESTEndsWithItsTimeoutOrTheClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := cannedClient(t, "ws://venue/", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		is(t, c.Heartbeat(t.Context()), gemini.ErrTimeout)
		time.AfterFunc(time.Second, func() { c.Close() })
		is(t, c.Heartbeat(t.Context()), gemini.ErrClosed)
	})
}

func TestRoundedOrdersAreAccepted(t *testing.T) {
	opts := geminitest.Options{Markets: []geminitest.Market{{Symbol: "BTCUSD", Tick: dec("0.05"), SizeStep: dec("0.001"), MinSize: dec("0.01")}}}
	inFakeTime(t, opts, nil, func(t *testing.T, _ *geminitest.Exchange, c *gemini.Client) {
		details := must(c.SymbolDetails(t.Context(), "BTCUSD"))
		equal(t, details.RoundPrice(market.Buy, dec("100.099")), dec("100.05"))
		equal(t, details.RoundPrice(market.Sell, dec("100.051")), dec("100.1"))
		equal(t, details.RoundPrice(market.Sell, dec("100.05")), dec("100.05"))
		equal(t, details.RoundSize(dec("0.0099")), dec("0"))

		order := gemini.Order{Symbol: "BTCUSD", Side: market.Buy, Price: dec("100.05"), Size: dec("0.0129")}
		_, err := c.PlaceOrder(t.Context(), order)
		equal(t, as[*gemini.APIError](t, err).Message, "InvalidQuantity")
		order.Size = details.RoundSize(order.Size)
		equal(t, order.Size, dec("0.012"))
		_, err = c.PlaceOrder(t.Context(), order)
		is(t, err)

		_, err = c.SymbolDetails(t.Context(), "NOPE")
		equal(t, as[*gemini.RESTError](t, err).Reason, "InvalidSymbol")
	})
}

func TestStepsMayComeWithAnExponent(t *testing.T) {
	c := answering(t, 200, `{"tick_size":1e-8,"quote_increment":1E-11,"min_order_size":"0.00001"}`)
	details := must(c.SymbolDetails(t.Context(), "X"))
	equal(t, details.RoundSize(dec("90000000000000.123456789")), dec("90000000000000.12345678"))
	equal(t, details.PriceStep, dec("0.00000000001"))
}
