package geminitest_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tickmux/tickmux/gemini/geminitest"
	_ "github.com/tickmux/tickmux/internal/testkit/seeded"
	"github.com/tickmux/tickmux/market"
)

// place reads "side type timeInForce quantity [name=value ...]".
func (p *peer) place(symbol, text string) *peer {
	f := strings.Fields(text)
	params := fmt.Sprintf(`{"symbol":%q,"side":%q,"type":%q,"timeInForce":%q,"quantity":%q`, symbol, f[0], f[1], f[2], f[3])
	for _, extra := range f[4:] {
		name, value, _ := strings.Cut(extra, "=")
		params += fmt.Sprintf(",%q:%q", name, value)
	}
	return p.call("order.place", params+"}")
}

const isNew = `"X":"NEW"`

func TestOrderFillsAndBalancesFollow(t *testing.T) {
	withVenue(t, geminitest.Options{}, func(t *testing.T, v venue) {
		v.SetLevels("BTCUSD", nil, levels("100 1 103 1"))
		p := v.trader("", `["orders@account"]`)
		p.call("SUBSCRIBE", `["balances@account"]`).expect(`[{"a":"BTC","f":"5","c":"5"},{"a":"USD","f":"1000","c":"1000"}]`, ack)
		p.place("btcusd", "BUY LIMIT GTC 4 price=101 clientOrderId=a").expect(
			`"s":"BTCUSD","i":73000000000000001,"c":"a","S":"BUY","o":"LIMIT","X":"NEW","p":"101","q":"4","z":"4","T"`,
			`"B":[{"a":"USD","f":"596","c":"1000"}]`,
			`"X":"PARTIALLY_FILLED" "z":"3","Z":"1","L":"100","t":1006,"T"`,
			`"B":[{"a":"BTC","f":"6","c":"6"},{"a":"USD","f":"597","c":"900"}]`,
			`"result":{"orderId":"73000000000000001"}`)
		equal(t, "book", fmt.Sprint(v.Book("BTCUSD")), "[{101 3}] [{103 1}]")

		v.Trade("BTCUSD", market.Sell, dec("102"), dec("1"))
		p.expect()
		v.Trade("BTCUSD", market.Sell, dec("100"), dec("0.5"))
		p.expect(`"z":"2.5","Z":"0.5","L":"101" "m":true`, `"f":"597","c":"849.5"`)
		v.SetLevels("BTCUSD", nil, levels("99 0.5"))
		p.expect(`"z":"2","Z":"0.5","L":"101" "m":true`, `"f":"597","c":"799"`)

		p.call("order.cancel", `{"orderId":73000000000000001}`).expect(`-1013`)
		p.call("order.cancel", `{"orderId":"73000000000000001"}`).expect(`"X":"CANCELED" "Z":"2"`, `"f":"799","c":"799"`, accepted)
		p.call("order.cancel", `{"orderId":"73000000000000001"}`).expect(`-1013`)
		equal(t, "book", fmt.Sprint(v.Book("BTCUSD")), "[] [{103 1}]")
		equal(t, "volume", v.Volume("BTCUSD"), dec("3"))
		equal(t, "orders", fmt.Sprint(v.Orders()), "[{73000000000000001 a BTCUSD buy 101 4 2 CANCELED }]")
	})
}

func TestOrderOutcomes(t *testing.T) {
	const partly, filled, canceled = `"X":"PARTIALLY_FILLED"`, `"X":"FILLED"`, `"X":"CANCELED" `
	rejected := func(reason string) []string { return []string{`"X":"REJECTED" ` + reason, `-2010 ` + reason} }
	for text, want := range map[string][]string{
		"BUY MARKET GTC 2":                       {isNew, partly + ` "L":"100"`, filled + ` "L":"101"`, accepted},
		"SELL MARKET GTC 2":                      {isNew, partly, canceled, accepted},
		"BUY LIMIT IOC 1 price=100":              {isNew, filled, canceled + `"Z":"1"`, accepted},
		"BUY LIMIT IOC 2 price=100":              {isNew, partly, canceled + "ImmediateOrCancelWouldPost", accepted},
		"BUY LIMIT FOK 2 price=100":              {isNew, canceled + "FillOrKillWouldNotFill", accepted},
		"BUY LIMIT FOK 2 price=101":              {isNew, partly, filled, accepted},
		"BUY LIMIT MOC 1 price=100":              {isNew, canceled + "MakerOrCancelWouldTake", accepted},
		"BUY LIMIT MOC 1 price=99.99":            {isNew, accepted},
		"BUY LIMIT GTC 11 price=100":             rejected("InsufficientFunds"),
		"SELL LIMIT GTC 6 price=100":             rejected("InsufficientFunds"),
		"BUY LIMIT GTC 1":                        rejected("InvalidPrice"),
		"BUY LIMIT GTC 0 price=1":                rejected("InvalidQuantity"),
		"BUY LIMIT GTC 1 price=1.001":            rejected("LimitPriceOffTick"),
		"BUY LIMIT GTC 1 price=90 stopPrice=91":  rejected("InvalidStopPrice"),
		"SELL LIMIT GTC 1 price=90 stopPrice=89": rejected("InvalidStopPrice"),
		"SELL MARKET GTC 1 stopPrice=90":         {`-1013`},
		"BUY LIMIT DAY 1 price=1":                {`-1013`},
		"BUY LIMIT GTC 1e3 price=1":              {`-1013`},
	} {
		t.Run(text, func(t *testing.T) {
			withVenue(t, geminitest.Options{}, func(_ *testing.T, v venue) {
				v.SetLevels("BTCUSD", levels("99 1"), levels("100 1 101 1"))
				v.trader("", `["orders@session"]`).place("BTCUSD", text).expect(want...)
			})
		})
	}
}

func TestStopsAndSelfCrosses(t *testing.T) {
	withVenue(t, geminitest.Options{}, func(_ *testing.T, v venue) {
		v.SetLevels("BTCUSD", levels("95 1"), levels("100 1"))
		p := v.trader("", `["orders@session"]`)
		p.place("BTCUSD", "SELL LIMIT GTC 1 price=90 stopPrice=96").expect(`"o":"STOP_LIMIT" "P":"96"`, accepted)
		v.Trade("BTCUSD", market.Sell, dec("96.01"), dec("1"))
		p.expect()
		v.Trade("BTCUSD", market.Sell, dec("96"), dec("1"))
		p.expect(`"X":"FILLED" "L":"95"`)

		p.place("BTCUSD", "SELL LIMIT GTC 1 price=101").expect(isNew, accepted)
		p.place("BTCUSD", "BUY LIMIT GTC 2 price=101").expect(isNew, "SelfCrossPrevented", accepted)
		p.place("BTCUSD", "BUY LIMIT GTC 1 price=101").expect(isNew, `"X":"FILLED"`, accepted)
		p.place("NOPE", "BUY LIMIT GTC 1 price=101").expect("UnknownInstrument", "-2010")
	})
}

func TestSessionsAndCancelOnDisconnect(t *testing.T) {
	withVenue(t, geminitest.Options{}, func(_ *testing.T, v venue) {
		guarded, plain := v.trader("?cancelOnDisconnect=true", `["orders@session"]`), v.trader("", `["orders@session"]`)
		watcher := v.trader("", `["orders@account"]`)
		guarded.place("BTCUSD", "BUY LIMIT GTC 1 price=1 clientOrderId=guarded").expect(isNew, accepted)
		plain.place("BTCUSD", "BUY LIMIT GTC 1 price=1 clientOrderId=plain").expect(isNew, accepted)
		watcher.call("order.cancel_session", "null").expect("guarded", "plain", `"cancelledOrders":[]`)
		_ = guarded.socket.CloseNow()
		_ = plain.socket.CloseNow()
		watcher.expect("guarded CANCELED")
		watcher.call("order.cancel_all", "null").expect("plain CANCELED", `"cancelledOrders":["73000000000000002"]`)
	})
}

func TestContractPositions(t *testing.T) {
	withVenue(t, geminitest.Options{}, func(t *testing.T, v venue) {
		v.SetLevels(contract, levels("0.6 5"), levels("0.7 5"))
		p := v.trader("", `["orders@account","positions@account"]`)
		p.place(contract, "BUY LIMIT GTC 1 price=0.5").expect(`-1013`)
		p.place(contract, "BUY LIMIT GTC 8 price=0.45 eventOutcome=NO").expect(
			isNew, `"O":"NO" "Z":"5","L":"0.4"`, `"e":"positionReport" "s":"GEMI-DEMO-UP" {"t":"position","v":"-5"}`, accepted)
		equal(t, "book in YES prices", fmt.Sprint(v.Book(contract)), "[] [{0.55 3} {0.7 5}]")
		v.SetContractStatus(contract, "Settled")
		p.place(contract, "SELL LIMIT GTC 1 price=0.9 eventOutcome=NO").expect("MarketNotOpen", "-2010")
	})
}

func TestRFQ(t *testing.T) {
	withVenue(t, geminitest.Options{}, func(t *testing.T, v venue) {
		p, public := v.trader("", `["requestForQuote@session","orders@account"]`), v.trader("", `["requestForQuote"]`)
		open := func() (id, both string) {
			id = v.OpenRFQ(contract, dec("10"))
			public.expect(`"S":"OPEN" "q":"10" "w":946684801000 ` + id)
			quote := fmt.Sprintf(`{"rfqId":%q,"price":"0.3","quantity":"10","clientId":"mine"}`, id)
			reply := p.call("rfq.submit_quote", quote).expect(accepted)[0]
			p.call("rfq.submit_quote", quote).expect("-2010")
			return id, fmt.Sprintf(`{"rfqId":%q,"quoteId":%q`, id, decode[struct{ Result struct{ QuoteID string } }](t, reply).Result.QuoteID)
		}

		id, both := open()
		p.call("rfq.confirm_quote", both+`,"confirm":true}`).expect("-2010")
		equal(t, "accepted", v.AcceptRFQ(id), true)
		p.expect(`"x":"CLOSED"`, `"x":"ACCEPTED" "qs":"WON" "sz":"10"`)
		p.call("rfq.withdraw_quote", both+"}").expect("-2010")
		p.call("rfq.confirm_quote", both+"}").expect("-1013")
		p.call("rfq.confirm_quote", both+`,"confirm":true}`).expect(`"x":"CONFIRMED"`, `"c":"mine" "X":"FILLED"`, `"x":"FINALIZED"`, `"confirmed":true`)
		public.expect("PENDING_ACCEPTANCE", "CONFIRMING", "FINALIZING", `FINALIZED "f":"10"`)

		id, both = open()
		v.AcceptRFQ(id)
		p.call("rfq.confirm_quote", both+`,"confirm":false}`).expect("CLOSED", "ACCEPTED", "DECLINED", `"confirmed":false`)
		public.expect("PENDING_ACCEPTANCE", "CONFIRMING", "FAILED")

		id, both = open()
		p.call("rfq.withdraw_quote", both+"}").expect(accepted)
		equal(t, "accepted after withdrawal", v.AcceptRFQ(id), false)
		public.expect("EXPIRED")
		equal(t, "volume", v.Volume(contract), dec("10"))
	})
}

// Whatever is traded, the account is never overdrawn, its balances are the sum
// of its fills, and nothing stays held once its orders are gone.
func TestBalancesAddUp(t *testing.T) {
	order := rapid.Custom(func(t *rapid.T) string {
		pick := func(choices string) string { return rapid.SampledFrom(strings.Fields(choices)).Draw(t, "") + " " }
		return pick("BUY SELL") + pick("LIMIT LIMIT MARKET") + pick("GTC GTC IOC FOK MOC") + pick("0.3 2 4.5") +
			"price=" + pick("99.97 100 100.01 100.05") + "stopPrice=" + pick("0 0 0 100")
	})
	rapid.Check(t, func(r *rapid.T) {
		orders := rapid.SliceOfN(order, 5, 20).Draw(r, "orders")
		withVenue(t, geminitest.Options{Seed: rapid.Uint64().Draw(r, "seed")}, func(t *testing.T, v venue) {
			p := v.trader("", `["orders@account","balances@account"]`)
			var frames []string
			for _, text := range orders {
				v.Step()
				frames = append(frames, p.place("BTCUSD", text).drain()...)
			}
			usd, btc := dec("1000"), dec("5")
			for _, text := range append(frames, p.call("order.cancel_all", "null").drain()...) {
				f := decode[map[string]any](t, text)
				if price, isFill := f["L"].(string); isFill {
					size := dec(f["Z"].(string))
					if f["S"] == "SELL" {
						size = size.Neg()
					}
					cost, _ := size.Mul(dec(price))
					usd, btc = usd.Sub(cost), btc.Add(size)
				}
				if strings.Contains(text, `"f":"-`) {
					t.Fatalf("overdrawn: %s", text)
				}
			}
			p.call("SUBSCRIBE", `["balances@account@1s"]`).expect(
				fmt.Sprintf(`[{"a":"BTC","f":"%[1]s","c":"%[1]s"},{"a":"USD","f":"%[2]s","c":"%[2]s"}]`, btc, usd), ack)
		})
	})
}
