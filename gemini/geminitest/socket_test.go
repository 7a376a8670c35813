package geminitest_test

import (
	"crypto/hmac"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/tickmux/tickmux/gemini/geminitest"
	"github.com/tickmux/tickmux/market"
)

func TestRequests(t *testing.T) {
	withVenue(t, geminitest.Options{}, func(t *testing.T, v venue) {
		v.SetLevels("btcusd", levels("99 1 98 2"), nil)
		p := v.dial("")
		p.send(`{"id":"a","method":"ping"}`).expect(`{"id":"a","status":200}`)
		p.send(`{"method":"time"}`).expect(`{"id":null,"status":200,"result":{"serverTime":946684800000}}`)
		p.send(`{"id":1,"method":"conninfo"}`).expect(`"status":200,"rateLimits":[{`)
		p.send(`{"id":1,"method":"PING"}`).expect(`"status":400 -1020`)
		p.call("depth", `{"symbol":"BTCUSD","limit":1}`).expect(`{"lastUpdateId":1003,"bids":[["99.00000","1.0000000000"]],"asks":[]}`)
		p.call("depth", `{"symbol":"BTCUSD","limit":5001}`).expect(`-1013`)
		p.call("SUBSCRIBE", `{"a":1}`).expect(`-1013`)
		p.call("SUBSCRIBE", `["btcusd@trade","Nope@trade"]`).expect(`-1013 Nope@trade`)
		p.call("SUBSCRIBE", `["btcusd@bookticker"]`).expect(`-1013`)
		p.call("SUBSCRIBE", `["orders@account"]`).expect(`"status":401 -1002`)
		p.call("order.cancel_all", `null`).expect(`"status":401 -1002`)
		p.call("LIST_SUBSCRIPTIONS", `null`).expect(`"result":[]`)
		p.call("subscribe", `["BTCUSD@trade","btcusd@trade","contractStatus"]`).expect(ack)
		p.call("UNSUBSCRIBE", `["contractStatus","btcusd@depth"]`).expect(ack)
		p.call("LIST_SUBSCRIPTIONS", `null`).expect(`"result":["btcusd@trade"]`)
		equal(t, "subscriptions", fmt.Sprint(v.Conns()[0].Subscriptions()), "[btcusd@trade]")
		first := v.Requests()[0]
		equal(t, "first request", first, geminitest.Request{Time: first.Time, Conn: v.Conns()[0], ID: `"a"`, Method: "ping"})

		equal(t, "not JSON", p.send("hello").closeCode(), 1003)
		equal(t, "too long", v.dial("").send(`"`+strings.Repeat("x", 4096)+`"`).closeCode(), 1009)
	})
}

func TestPublicFrames(t *testing.T) {
	withVenue(t, geminitest.Options{}, func(_ *testing.T, v venue) {
		v.SetLevels("BTCUSD", levels("99 1 98 2"), nil)
		time.Sleep(time.Second)
		p := v.dial("?snapshot=-1")
		p.call("SUBSCRIBE", `["btcusd@trade","btcusd@bookTicker","btcusd@depth@100ms","contractStatus"]`).expect(
			`{"u":1003,"E":946684800000000000,"s":"btcusd","b":"99.00000","B":"1.0000000000","a":"","A":""}`,
			`{"e":"depthUpdate","E":946684801000000000,"s":"btcusd","U":1003,"u":1003,"b":[["99.00000","1.0000000000"],["98.00000","2.0000000000"]],"a":[]}`,
			ack)
		p.call("SUBSCRIBE", `["btcusd@depth@100ms"]`).expect(ack)

		v.SetLevels("BTCUSD", levels("98 0"), levels("9000000000000 0.0000000001"))
		p.expect(`"u":1006 "a":"9000000000000.00000","A":"0.0000000001"}`, `"U":1003,"u":1006,"b":[["98.00000","0.0000000000"]]`)
		v.Trade("BTCUSD", market.Sell, dec("99"), dec("0.5"))
		p.expect(`{"E":946684801000000000,"s":"btcusd","t":1009,"p":"99.00000","q":"0.5000000000","m":true}`, `"c":"99.00000","C":"0.5000000000"}`)
		v.SetContractStatus(contract, "Settled")
		p.expect(`"e":"contractStatus" "E":946684801000, "s":"gemi-demo-up" "o":"Active" "n":"Settled"`)

		v.SkipDepth("BTCUSD")
		v.SetLevels("BTCUSD", levels("97 1"), nil)
		v.SetLevels("BTCUSD", levels("96 1"), nil)
		p.expect(`"U":1012,"u":1015,"b":[["96.00000","1.0000000000"]]`)

		v.dial("").call("SUBSCRIBE", `["btcusd@depth"]`).expect(ack)
		v.dial("?snapshot=1").call("SUBSCRIBE", `["btcusd@depth"]`).expect(`"b":[["99.00000","1.0000000000"]]`, ack)
		top := v.dial("").call("SUBSCRIBE", `["btcusd@depth5"]`)
		top.expect(`{"lastUpdateId":1015,"symbol":"btcusd","bids":[["99.00000"`, ack)
		v.SetLevels("BTCUSD", levels("95 1 94 1 93 1"), nil)
		top.expect(`["94.00000","1.0000000000"]],"asks"`)
	})
}

func signed(key, secret, nonce string) http.Header {
	payload := base64.StdEncoding.EncodeToString([]byte(nonce))
	mac := hmac.New(sha512.New384, []byte(secret))
	mac.Write([]byte(payload))
	return http.Header{
		"X-Gemini-Apikey": {key}, "X-Gemini-Nonce": {nonce},
		"X-Gemini-Payload": {payload}, "X-Gemini-Signature": {hex.EncodeToString(mac.Sum(nil))},
	}
}

func TestCredentials(t *testing.T) {
	opts := geminitest.Options{Keys: map[string]string{"account-a": "s", "master-a": "s"}}
	withVenue(t, opts, func(t *testing.T, v venue) {
		otherNonce, both := signed("account-a", "s", "946684800"), signed("account-a", "s", "946684800")
		otherNonce.Set("X-Gemini-Nonce", "946684801")
		both.Set("Authorization", "Bearer token")
		for _, c := range []struct {
			name   string
			header http.Header
			want   int
		}{
			{"wrong secret", signed("account-a", "x", "946684800"), 401},
			{"unknown key", signed("account-b", "", "946684800"), 401},
			{"master key", signed("master-a", "s", "946684800"), 401},
			{"old nonce", signed("account-a", "s", "946684769"), 401},
			{"early nonce", signed("account-a", "s", "946684831"), 401},
			{"nanoseconds", signed("account-a", "s", "946684800000000000"), 401},
			{"payload of another nonce", otherNonce, 401},
			{"two kinds", both, 401},
			{"good", signed("account-a", "s", "946684800"), 101},
			{"nonce again", signed("account-a", "s", "946684800"), 401},
			{"milliseconds", signed("account-a", "s", "946684800001"), 101},
			{"wrong token", http.Header{"Authorization": {"Bearer x"}}, 401},
			{"token", http.Header{"Authorization": {"Bearer token"}}, 101},
		} {
			p, status := v.tryDial("", c.header)
			equal(t, c.name, status, c.want)
			if p != nil {
				p.call("SUBSCRIBE", `["orders@session"]`).expect(ack)
			}
		}
		equal(t, "dials", v.Dials(), 13)
		equal(t, "first key seen", v.Conns()[0].Header.Get("X-GEMINI-APIKEY"), "account-a")
	})
}

func TestFaults(t *testing.T) {
	withVenue(t, geminitest.Options{}, func(t *testing.T, v venue) {
		v.SetFaults(geminitest.Faults{ConnectStatus: 503})
		_, status := v.tryDial("", nil)
		equal(t, "refused", status, 503)

		v.SetFaults(geminitest.Faults{ReplyDelay: time.Minute})
		p := v.dial("")
		p.call("SUBSCRIBE", `["btcusd@trade"]`).expect()
		v.Trade("BTCUSD", market.Buy, dec("1"), dec("1"))
		p.expect(`"t":1003`)
		time.Sleep(time.Minute)
		p.expect(ack)

		v.SetFaults(geminitest.Faults{Reject: func(r geminitest.Request) int {
			return -1003 * len(r.Conn.Subscriptions())
		}})
		p.call("ping", "null").expect(`"status":429 -1003`)
		v.SetFaults(geminitest.Faults{})

		conn := v.Conns()[0]
		conn.Send(strings.Repeat("x", 2<<20))
		conn.SendBinary([]byte("y"))
		conn.Close(4001)
		equal(t, "size", len(p.expect("x", "y")[0]), 2<<20)
		equal(t, "close code", p.closeCode(), 4001)

		p = v.dial("")
		p.call("SUBSCRIBE", `["btcusd@trade"]`).expect(ack)
		v.Conns()[0].Stall()
		v.Trade("BTCUSD", market.Buy, dec("1"), dec("1"))
		p.call("ping", "null")
		time.Sleep(time.Hour)
		p.expect()
		v.Conns()[0].Drop()
		equal(t, "drop", p.closeCode(), -1)
		equal(t, "open", len(v.Conns()), 0)
	})
}

func TestCloseDoesNotWaitForAClientThatNeverReads(t *testing.T) {
	withVenue(t, geminitest.Options{}, func(t *testing.T, v venue) {
		//nolint:bodyclose // Dial owns the body
		socket, _, err := websocket.Dial(t.Context(), "ws://gemini", &websocket.DialOptions{HTTPClient: v.client})
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = socket.CloseNow() }()
		conn := v.Conns()[0]
		conn.Send(strings.Repeat("x", 2<<20))
		conn.Close(1000)
		start := time.Now()
		v.Close()
		equal(t, "waited", time.Since(start), 0)
		_, status := v.tryDial("", nil)
		equal(t, "a dial after Close", status, 503)
	})
}

func TestSyntheticMarketIsSeededAndNeverCrossed(t *testing.T) {
	play := func(seed uint64) string {
		e := geminitest.New(geminitest.Options{Seed: seed, Now: func() time.Time { return time.Unix(1, 0) }, Markets: []geminitest.Market{
			{Symbol: "BTCUSD", Price: dec("64000")}, {Symbol: contract, Price: dec("0.97")}, {Symbol: "PENNYUSD", Price: dec("0.02")},
		}})
		defer e.Close()
		for range 300 {
			e.Step()
			for _, symbol := range []string{"BTCUSD", contract, "PENNYUSD"} {
				bids, asks := e.Book(symbol)
				if !bids[0].Price.Less(asks[0].Price) || bids[len(bids)-1].Price.Sign() <= 0 || symbol == contract && !asks[len(asks)-1].Price.Less(dec("1")) {
					t.Fatalf("%s: bids %v, asks %v", symbol, bids, asks)
				}
			}
		}
		var sum market.Decimal
		for _, trade := range e.Trades("BTCUSD") {
			sum = sum.Add(trade.Size)
		}
		equal(t, "volume", e.Volume("BTCUSD"), sum)
		return fmt.Sprint(e.Trades("BTCUSD"))
	}
	if first := play(1); first != play(1) || first == play(2) {
		t.Error("the seed does not decide the market")
	}
}
