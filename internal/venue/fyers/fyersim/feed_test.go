package fyersim_test

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/internal/venue/fyers/hsm"
	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

func unhex(text string) []byte { return must(hex.DecodeString(strings.ReplaceAll(text, " ", ""))) }

func TestBytesOfASession(t *testing.T) {
	bubble(t, fyersim.Options{}, three, func(t *testing.T, r *rig) {
		ws := must(r.dial(nil))
		defer func() { _ = ws.CloseNow() }()
		send := func(m []byte) { _ = ws.Write(t.Context(), websocket.MessageBinary, m) }
		expect := func(want string) {
			t.Helper()
			_, got, _ := ws.Read(t.Context())
			if !strings.HasPrefix(string(got), string(unhex(want))) || len(got) != 2+int(got[0])<<8+int(got[1]) {
				t.Fatalf("got %.100x, want %s", got, want)
			}
		}
		r.Push(market.Quote{Symbol: nifty, Last: market.Some(dec("2.56")), PrevClose: market.Some(dec("2.55"))}, 0)
		send(hsm.Auth(feedKey(r.Token()), "test"))
		expect("663e 01 03 01 0001 4b 02 0002 0002 03 6630 7b")
		send(hsm.Subscribe([]string{niftyTopic})[0])
		expect("0006 04 01 01 0001 4b")
		expect(fmt.Sprintf("0054 06 00000001 0001 53 0000 12 %x 06 00000100 000000ff 386d4380 00000000 00000000 00000000"+
			"001c 0001 02 06 %x 08 %x 08 %[3]x", niftyTopic, "nse_cm", "Nifty 50"))

		for i, update := range []string{
			"0023 06 00000002 0001 55 0000 06 00000101 80000000 80000000 80000000 80000000 80000000",
			"000f 06 00000003 0001 55 0000 01 00000102",
			"0023 06 00000004 0001 55 0000 06 00000103 000000ff 386d4380 00000000 00000000 00000000",
		} {
			r.Push(market.Quote{Symbol: nifty, Last: market.Some(market.NewDecimal(int64(257+i), 2))}, 0)
			expect(update)
		}

		// Lite mode, asked for with the length of 0 that the official Python client sends.
		send(unhex("0000 0c 02 01 0008 0000000000000800 02 0001 4c"))
		expect("0006 0c 01 01 0001 4b")
		send(unhex("0000 07 01 01 0008 0000000000000800"))
		expect("0006 07 01 01 0001 4b")
		r.Trade(nifty, dec("9"), 0) // while paused
		send(unhex("0000 08 01 01 0008 0000000000000800"))
		expect("0006 08 01 01 0001 4b")
		r.Trade(nifty, dec("2.6"), 0)
		expect("000e 06 00000005 0001 4c 0000 00000104")
	})
}

func TestClientHoldsTheVenuesStateAfterEveryTick(t *testing.T) {
	topics := map[string]market.Symbol{
		sbinTopic: sbin, niftyTopic: nifty, "if|nse_cm|NIFTY50 EQL WGT": "NSE.NIFTY50 EQL WGT-INDEX",
		"sf|bse_cm|1": "BSE.SBIN-A", "sf|nse_fo|2": "NSE.NIFTY00FEB24000CE", "sf|bse_fo|1": "BSE.ITC00FEB407.5PE",
		"sf|mcx_fo|1": "MCX.CRUDEOIL00FEBFUT", "sf|cde_fo|1": "NSE.USDINR00FEBFUT", "sf|cde_fo|2": "NSE.EURINR00FEBFUT",
	}
	bubble(t, fyersim.Options{Seed: 7}, nil, func(t *testing.T, r *rig) {
		r.List(fyersim.Sample(time.Now())...)
		m := r.NewMarket()
		c := r.connect("dp|nse_cm|1", "sf|nse_cm|999")
		for topic := range topics {
			c.send(hsm.Subscribe([]string{topic})...)
		}
		for step := range 100 {
			ticks := c.seen().ticks[step*len(topics):]
			equal(t, "ticks in a step", len(ticks), len(topics))
			for _, tick := range ticks {
				tick.Symbol = topics[tick.topic]
				equal(t, tick.topic, tick.Quote, r.Quote(tick.Symbol))
				equal(t, "open interest of "+tick.topic, tick.OpenInterest.Known(), strings.Contains(tick.topic, "_fo"))
			}
			book, q := c.seen().books["dp|nse_cm|1"], r.Quote(sbin)
			equal(t, "levels", len(book.Bids)+len(book.Asks), 10)
			equal(t, "best ask", book.Asks[0], market.Level{Price: q.Ask.OrZero(), Size: q.AskSize.OrZero()})
			time.Sleep(time.Second)
			m.Step()
		}
	})
}

func TestPushedBookAndAVolumePast32Bits(t *testing.T) {
	bubble(t, fyersim.Options{}, three, func(t *testing.T, r *rig) {
		c := r.connect(sbinTopic, "dp|nse_cm|1")
		asks := []market.Level{{Price: dec("813"), Size: dec("7")}}
		r.PushBook(market.Book{Symbol: sbin, Asks: asks})
		r.Trade(sbin, dec("813"), 1<<32+5)
		equal(t, "on the wire", c.last().Volume.String(), "5")
		r.expect("/data/quotes?symbols=NSE:SBIN-EQ", 200, `"volume":4294967301`)
		if book := c.seen().books["dp|nse_cm|1"]; len(book.Bids) != 0 || !slices.Equal(book.Asks, asks) {
			t.Errorf("book is %v", book)
		}
	})
}

func TestSubscriptionsAreObserved(t *testing.T) {
	bubble(t, fyersim.Options{}, three, func(t *testing.T, r *rig) {
		c := r.connect(sbinTopic, "dp|nse_cm|1", mmTopic)
		c.send(hsm.Unsubscribe([]string{sbinTopic})...)
		c.send(hsm.Subscribe([]string{niftyTopic, mmTopic})...) // the index takes the released id
		c.send(hsm.Ack(2), hsm.Ping())
		before := len(c.seen().ticks)
		r.Trade(sbin, dec("1"), 1)
		r.Trade(nifty, dec("2"), 0)
		equal(t, "ticks", len(c.seen().ticks), before+1)
		equal(t, "tick", c.last().topic+" "+c.last().Last.String(), niftyTopic+" 2")
		equal(t, "subscribed", fmt.Sprintf("%q", r.Subscribed()), `["NSE.M&M-EQ" "NSE.NIFTY50-INDEX" "NSE.SBIN-EQ depth"]`)
		s := r.Stats()
		equal(t, "counts", [...]int{s.Subscribes[mm], s.Unsubscribes[sbin], s.Acks, s.Pings, s.Open}, [...]int{2, 1, 1, 1, 1})
		r.Drop()
		equal(t, "closed", c.seen().closed, true)
		equal(t, "subscribed", len(r.Subscribed()), 0)
	})
}

func TestSilences(t *testing.T) {
	for name, tc := range map[string]struct {
		before simkit.Faults
		header http.Header
		after  func(*fyersim.Venue)

		replies, ticks int
		pongs          bool
	}{
		"healthy":              {replies: 2, ticks: 2, pongs: true},
		"stall":                {after: (*fyersim.Venue).Stall, replies: 2, ticks: 1, pongs: true},
		"hang":                 {after: (*fyersim.Venue).Hang, replies: 2, ticks: 1},
		"mute":                 {before: simkit.Faults{Mute: true}, replies: 1, pongs: true},
		"authorization header": {header: http.Header{"Authorization": {"x"}}, pongs: true},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, fyersim.Options{}, three, func(t *testing.T, r *rig) {
				r.SetFaults(tc.before)
				c := r.speak(must(r.dial(tc.header)), []string{sbinTopic})
				synctest.Wait()
				if tc.after != nil {
					tc.after(r.Venue)
				}
				r.SetFaults(simkit.Faults{})
				r.Trade(sbin, dec("813"), 1)
				equal(t, "replies", len(c.seen().replies), tc.replies)
				equal(t, "ticks", len(c.seen().ticks), tc.ticks)
				equal(t, "closed", c.seen().closed, false)
				equal(t, "pongs", c.pongs(), tc.pongs)
				equal(t, "a new connection's price", r.connect(sbinTopic).last().Last.String(), "813")
			})
		})
	}
}

func TestRefusalsInEachManner(t *testing.T) {
	for manner, want := range map[simkit.Manner]struct{ explained, closed bool }{
		simkit.Explain: {true, false}, simkit.HangUp: {false, true}, simkit.Ignore: {},
	} {
		plan := fyersim.Standard
		plan.Symbols = 2
		bubble(t, fyersim.Options{Plan: plan}, three, func(t *testing.T, r *rig) {
			r.SetFaults(simkit.Faults{Manner: manner})
			first := r.connect(sbinTopic, mmTopic)
			equal(t, "snapshots within the cap", len(first.seen().snapshot), 2)
			got := r.connect(niftyTopic).seen()
			equal(t, "snapshots over the cap", len(got.snapshot), 0)
			equal(t, "notice", slices.ContainsFunc(got.replies, func(m string) bool {
				return strings.Contains(m, string(unhex("33 02 01 0004 0000c739")))
			}), want.explained)
			equal(t, "closed over the cap", got.closed, want.closed)

			r.ExpireToken()
			equal(t, "closed at expiry", first.seen().closed, true)
			got = r.connect(sbinTopic).seen()
			equal(t, "N", slices.Equal(got.replies, []string{string(unhex("0006 01 01 01 0001 4e"))}), want.explained)
			equal(t, "closed for the token", got.closed, want.closed)
			equal(t, "snapshots without a token", len(got.snapshot), 0)
			r.NewToken()
			equal(t, "snapshots with a new one", len(r.connect(sbinTopic).seen().snapshot), 1)
			equal(t, "counts", [...]int{r.Stats().OverCap, r.Stats().BadTokens}, [...]int{1, 1})
		})
	}
}

func stockTopics(n int) (topics []string) {
	for i := range n {
		topics = append(topics, fmt.Sprint("sf|nse_cm|", i+1))
	}
	return topics
}

func TestRefuseAndShuffle(t *testing.T) {
	bubble(t, fyersim.Options{}, fyersim.Stocks(20), func(t *testing.T, r *rig) {
		r.SetFaults(simkit.Faults{Refuse: true})
		if _, err := r.dial(nil); err == nil || r.Stats().Dials != 1 || r.Stats().Connections != 0 {
			t.Errorf("dial: %v, with %+v", err, r.Stats())
		}
		r.SetFaults(simkit.Faults{Shuffle: true})
		first, second := r.connect(stockTopics(20)...).seen(), r.connect(stockTopics(20)...).seen()
		if len(first.snapshot) != 20 || slices.Equal(first.snapshot, second.snapshot) {
			t.Errorf("snapshots came as %v, then %v", first.snapshot, second.snapshot)
		}
	})
}

func TestClientThatSendsNothingIsCutAfterTwoMinutes(t *testing.T) {
	bubble(t, fyersim.Options{}, three, func(t *testing.T, r *rig) {
		c, start := r.connect(), time.Now()
		time.Sleep(time.Minute)
		c.send(hsm.Ping())
		<-c.done
		equal(t, "lifetime", time.Since(start), 3*time.Minute)
	})
}

func TestClientThatReadsNothingIsDroppedAndCounted(t *testing.T) {
	bubble(t, fyersim.Options{}, fyersim.Stocks(1000), func(t *testing.T, r *rig) {
		ws := must(r.dial(nil))
		defer func() { _ = ws.CloseNow() }()
		for _, m := range append([][]byte{hsm.Auth(feedKey(r.Token()), "test")}, hsm.Subscribe(stockTopics(1000))...) {
			_ = ws.Write(t.Context(), websocket.MessageBinary, m)
		}
		synctest.Wait()
		m := r.NewMarket()
		for range 500 {
			m.Step()
		}
		synctest.Wait()
		equal(t, "overflows and open connections", [...]int{r.Stats().Overflows, r.Stats().Open}, [...]int{1, 0})
	})
}

func FuzzRequest(f *testing.F) {
	for _, seed := range [][]byte{hsm.Ping(), hsm.FullMode(), hsm.Auth("key", "x"), hsm.Subscribe([]string{mmTopic})[0]} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, request []byte) {
		bubble(t, fyersim.Options{}, three, func(t *testing.T, r *rig) {
			c := r.connect()
			c.send(request[:min(len(request), 1<<16)])
			c.send(hsm.Subscribe([]string{sbinTopic})...)
			equal(t, "price after the request", c.last().Last.String(), "812.5")
		})
	})
}

func TestSchemaAgreesWithTheRealOne(t *testing.T) {
	root := os.Getenv("TICKMUX_REAL_DATA")
	if root == "" {
		t.Skip("TICKMUX_REAL_DATA does not name a folder of captures")
	}
	type field struct{ Fid, Fld, DataType string }
	var ours, captured struct {
		Fields              []field
		Scrip, Index, Depth []string
	}
	equal(t, "error", json.Unmarshal(must(os.ReadFile(filepath.Join(root, "fyers", "wire", "auth_schema.json"))), &captured), nil)
	bubble(t, fyersim.Options{}, nil, func(t *testing.T, r *rig) {
		auth := r.connect().seen().replies[0] // the schema follows 16 bytes of header, status and ack interval
		equal(t, "error", json.Unmarshal([]byte(auth[16:]), &ours), nil)
	})
	equal(t, "order", fmt.Sprint(ours.Scrip, ours.Index, ours.Depth), fmt.Sprint(captured.Scrip, captured.Index, captured.Depth))
	for _, f := range ours.Fields {
		equal(t, fmt.Sprint(f, " is real"), slices.Contains(captured.Fields, f), true)
	}
}
