package gemini_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/gemini"
	"github.com/tickmux/tickmux/market"
)

var bid = gemini.Order{Symbol: "BTCUSD", Side: market.Buy, Size: dec("0.0000000001"), Price: dec("100.50")}

// dialogue is a call, what it sends, a reply and what it makes of that.
type dialogue struct {
	call                  func(*venue) (any, error)
	method, params, reply string
	want                  string
}

func errorOnly(err error) (any, error) { return "", err }

var queries = []dialogue{
	{func(v *venue) (any, error) { return errorOnly(v.Public().Ping(v.ctx)) }, "ping", "", "", ""},
	{
		func(v *venue) (any, error) { return v.Public().Time(v.ctx) },
		"time", "", `,"result":{"serverTime":1000000000007}`, "2001-09-09 01:46:40.007 +0000 UTC",
	},
	{
		func(v *venue) (any, error) { return v.Public().Subscriptions(v.ctx) },
		"LIST_SUBSCRIPTIONS", "", `,"result":["a@trade"]`, "[a@trade]",
	},
	{
		func(v *venue) (any, error) { return v.Public().ConnInfo(v.ctx) },
		"conninfo", "", `,"rateLimits":[{"rateLimitType":"ORDERS","interval":"DAY","intervalNum":1,"limit":9,"count":2}]`, "{[{ORDERS DAY 1 9 2}]}",
	},
	{
		func(v *venue) (any, error) { d, err := v.DepthSnapshot(v.ctx, "A", 2); return show(d), err },
		"depth", `{"limit":2,"symbol":"a"}`, `,"result":{"lastUpdateId":5,"bids":[["1.0","2"]],"asks":[]}`, "a 5 [{1 2}] []",
	},
}

var mutations = []dialogue{
	{
		func(v *venue) (any, error) { return v.PlaceOrder(v.ctx, bid) },
		"order.place", `{"price":"100.5","quantity":"0.0000000001","side":"BUY","symbol":"BTCUSD","timeInForce":"GTC","type":"LIMIT"}`,
		`,"result":{"orderId":"73000000000000003"}`, "73000000000000003",
	},
	{
		func(v *venue) (any, error) {
			return v.PlaceOrder(v.ctx, gemini.Order{
				Symbol: "X", Side: market.Sell, Type: gemini.Market, TimeInForce: gemini.FillOrKill,
				Size: dec("1"), Outcome: gemini.No, ClientOrderID: `"quoted"`,
			})
		},
		"order.place", `{"clientOrderId":"\"quoted\"","eventOutcome":"NO","quantity":"1","side":"SELL","symbol":"X","timeInForce":"FOK","type":"MARKET"}`,
		`,"result":["unforeseen"]`, "0",
	},
	{
		func(v *venue) (any, error) {
			return v.PlaceOrder(v.ctx, gemini.Order{Symbol: "X", Side: market.Sell, Size: dec("1"), Price: dec("2"), StopPrice: dec("3")})
		},
		"order.place", `{"price":"2","quantity":"1","side":"SELL","stopPrice":"3","symbol":"X","timeInForce":"GTC","type":"LIMIT"}`,
		`,"result":{"orderId":7}`, "7",
	},
	{func(v *venue) (any, error) { return errorOnly(v.CancelOrder(v.ctx, 7)) }, "order.cancel", `{"orderId":"7"}`, "", ""},
	{func(v *venue) (any, error) { return errorOnly(v.CancelAllOrders(v.ctx)) }, "order.cancel_all", "", "", ""},
	{func(v *venue) (any, error) { return errorOnly(v.CancelSessionOrders(v.ctx)) }, "order.cancel_session", "", "", ""},
	{
		func(v *venue) (any, error) {
			return v.SubmitQuote(v.ctx, gemini.Quote{RFQID: "r", Price: dec("0.4"), Size: dec("3"), ValidUntil: time.UnixMilli(99), ClientID: "c"})
		},
		"rfq.submit_quote", `{"clientId":"c","price":"0.4","quantity":"3","rfqId":"r","validUntil":99}`, `,"result":{"rfqId":"r","quoteId":"q"}`, "q",
	},
	{func(v *venue) (any, error) { return errorOnly(v.WithdrawQuote(v.ctx, "r", "q")) }, "rfq.withdraw_quote", `{"quoteId":"q","rfqId":"r"}`, "", ""},
	{
		func(v *venue) (any, error) { return errorOnly(v.ConfirmQuote(v.ctx, "r", "q", false)) },
		"rfq.confirm_quote", `{"confirm":false,"quoteId":"q","rfqId":"r"}`, "", "",
	},
}

// begin starts the call and checks what it sent, whatever the order of the keys.
func (d dialogue) begin(t *testing.T, v *venue) (message, func() error) {
	t.Helper()
	result := start(t, func() error {
		got, err := d.call(v)
		if err == nil && fmt.Sprint(got) != d.want {
			return fmt.Errorf("got %v, want %v", got, d.want)
		}
		return err
	})
	m := <-v.peer().inbox
	if len(m.Params) > 0 {
		var params map[string]any
		is(t, json.Unmarshal(m.Params, &params))
		m.Params = must(json.Marshal(params))
	}
	equal(t, m.Method, d.method)
	equal(t, string(m.Params), d.params)
	return m, result
}

func TestRequests(t *testing.T) {
	for i, d := range slices.Concat(queries, mutations) {
		mutation := i >= len(queries)
		t.Run(d.method, func(t *testing.T) {
			script(t, func(t *testing.T, v *venue) {
				m, result := d.begin(t, v)
				equal(t, v.peer().upgrade.Header.Get("X-GEMINI-APIKEY") != "", mutation)
				v.peer().reply(m, d.reply)
				is(t, result())

				// In flight at a drop.
				_, result = d.begin(t, v)
				v.refuse(http.StatusBadGateway)
				v.peer().drop()
				err := result()
				is(t, err, gemini.ErrDisconnected)
				equal(t, errors.Is(err, gemini.ErrOutcomeUnknown), mutation)
				equal(t, errors.Is(err, gemini.ErrNotSent), false)

				// During the reconnect.
				err = start(t, func() error { _, err := d.call(v); return err })()
				is(t, err, gemini.ErrDisconnected)
				equal(t, errors.Is(err, gemini.ErrNotSent), mutation)
				equal(t, errors.Is(err, gemini.ErrOutcomeUnknown), false)

				v.refuse(0)
				time.Sleep(time.Minute)
				v.peer().expectNothing()
			})
		})
	}
}

func TestPrivateSessionAnswersForItself(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		v.trades("a")
		d := dialogue{func(v *venue) (any, error) { return v.Private().Subscriptions(v.ctx) }, "LIST_SUBSCRIPTIONS", "", `,"result":[]`, "[]"}
		m, result := d.begin(t, v)
		equal(t, len(v.open()), 2)
		v.peer().reply(m, d.reply)
		is(t, result())
	})
}

func TestMutationOutcomes(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		place := mutations[0]
		m, result := place.begin(t, v)
		v.peer().reject(m, 400, -2010)
		err := result()
		equal(t, as[*gemini.APIError](t, err).Code, -2010)
		equal(t, errors.Is(err, gemini.ErrOutcomeUnknown) || errors.Is(err, gemini.ErrNotSent), false)

		m, result = place.begin(t, v)
		v.peer().reject(m, 500, -1000)
		is(t, result(), gemini.ErrOutcomeUnknown)

		_, result = place.begin(t, v)
		time.Sleep(30 * time.Second)
		is(t, result(), gemini.ErrOutcomeUnknown, gemini.ErrTimeout)

		var cancel context.CancelFunc
		v.ctx, cancel = context.WithCancel(v.ctx)
		_, result = place.begin(t, v)
		cancel()
		is(t, result(), gemini.ErrOutcomeUnknown, context.Canceled)
		_, err = place.call(v)
		is(t, err, gemini.ErrNotSent, context.Canceled)
		v.peer().expectNothing()
	})
}

func TestInvalidRequestsAreNotSent(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		for _, spoil := range []func(*gemini.Order){
			func(o *gemini.Order) { o.Symbol = "" },
			func(o *gemini.Order) { o.Side = "" },
			func(o *gemini.Order) { o.Size = dec("0") },
			func(o *gemini.Order) { o.Price = dec("0") },
			func(o *gemini.Order) { o.StopPrice = dec("-1") },
			func(o *gemini.Order) { o.Type = gemini.StopLimit },
			func(o *gemini.Order) { o.Type = gemini.Market }, // its price would be no limit
			func(o *gemini.Order) {
				*o = gemini.Order{Symbol: "X", Side: market.Sell, Type: gemini.Market, Size: dec("1"), StopPrice: dec("2")}
			},
			func(o *gemini.Order) { o.TimeInForce = "DAY" },
			func(o *gemini.Order) { o.Outcome = "MAYBE" },
			func(o *gemini.Order) { o.ClientOrderID = strings.Repeat("x", 2048) },
			func(o *gemini.Order) { o.ClientOrderID = "\xff" },
		} {
			order := bid
			spoil(&order)
			_, err := v.PlaceOrder(v.ctx, order)
			is(t, err, gemini.ErrInvalid, gemini.ErrNotSent)
		}
		for _, quote := range []gemini.Quote{{RFQID: "r"}, {RFQID: "r", Price: dec("1"), Size: dec("1"), ClientID: "\n"}} {
			_, err := v.SubmitQuote(v.ctx, quote)
			is(t, err, gemini.ErrInvalid, gemini.ErrNotSent)
		}
		_, err := v.DepthSnapshot(v.ctx, "a", 5001)
		is(t, err, gemini.ErrInvalid)
		equal(t, len(v.dialled()), 0)
	})
}

func TestOnlyItsOwnReplyCompletesARequest(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		first, firstResult := queries[0].begin(t, v)
		second, secondResult := queries[0].begin(t, v)
		equal(t, first.ID == second.ID, false)
		p := v.peer()
		p.send(fmt.Sprintf(`{"id":%d,%s`, first.ID, trade("a", 1)[1:]), fmt.Sprintf(`{"id":"%d","status":200}`, first.ID),
			`{"id":null,"status":200}`, `{"id":999,"status":200}`)
		p.ack(second)
		p.reject(first, 429, -1003)
		is(t, secondResult())
		equal(t, as[*gemini.APIError](t, firstResult()).Status, 429)
	})
}

func TestInvalidJSONFailsRequestsAndKeepsTheSocket(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		s, p := v.trades("a"), v.peer()
		_, result := queries[0].begin(t, v)
		p.send(`{"id":`, trade("a", 1))
		is(t, result(), gemini.ErrMalformed)
		wantEvents(t, s, "lost:1 1")
		equal(t, v.peer(), p)
	})
}

func TestOrdersBehindABlockedSocketAreBoundedAndNeverSentLate(t *testing.T) {
	const limit = 10_000
	script(t, func(t *testing.T, v *venue) {
		deaf := make(chan struct{})
		v.settled(func() { v.deaf = deaf })
		ctx, cancel := context.WithCancel(v.ctx)
		outcomes := make(chan error, limit)
		for range limit {
			go func() { outcomes <- v.CancelAllOrders(ctx) }()
		}
		p := v.peer()
		is(t, v.CancelAllOrders(ctx), gemini.ErrOverflow, gemini.ErrNotSent)

		cancel()
		unknown := 0
		for range limit {
			if err := <-outcomes; !errors.Is(err, gemini.ErrNotSent) {
				is(t, err, gemini.ErrOutcomeUnknown)
				unknown++
			}
		}
		close(deaf)
		synctest.Wait()
		equal(t, len(p.inbox), unknown)
		equal(t, 0 < unknown && unknown < limit, true)
	}, func(o *gemini.Options) { o.OnDiagnostic = nil })
}
