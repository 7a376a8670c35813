package geminitest

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tickmux/tickmux/market"
)

// Any message gets well-formed frames that end in a reply, or closes the connection.
func FuzzRequest(f *testing.F) {
	f.Add(`{"id":1,"method":"SUBSCRIBE","params":["btcusd@depth","balances@account@1s"]}`)
	f.Add(`{"id":"a","method":"depth","params":{"symbol":"btcusd","limit":3}}`)
	f.Add(`{"method":"order.place","params":{"symbol":"btcusd","side":"BUY","type":"LIMIT","timeInForce":"IOC","quantity":"1","price":"70000"}}`)
	f.Add(`{"method":"rfq.confirm_quote","params":{"rfqId":"1","quoteId":"2","confirm":false}}`)
	f.Add(`[`)
	f.Fuzz(func(t *testing.T, text string) {
		e := New(Options{Tokens: []string{"token"}, Markets: []Market{{Symbol: "BTCUSD", Price: market.Int(64000)}}})
		e.Step()
		upgrade := httptest.NewRequest(http.MethodGet, "/?snapshot=-1", nil)
		upgrade.Header.Set("Authorization", "Bearer token")
		c, _ := e.admit(upgrade)
		c.handle([]byte(text))
		if len(c.backlog) == 0 {
			t.Fatal("no answer")
		}
		for _, m := range c.backlog {
			if m.code == 0 && !jsontext.Value(m.data).IsValid() {
				t.Fatalf("sent %q", m.data)
			}
		}
	})
}
