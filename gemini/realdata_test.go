package gemini_test

import (
	"crypto/hmac"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tickmux/tickmux/gemini"
	"github.com/tickmux/tickmux/internal/testkit/captures"
	"github.com/tickmux/tickmux/market"
)

// captured returns the content of the captured files that match pattern.
func captured(t *testing.T, pattern string) (contents []string) {
	for _, path := range must(filepath.Glob(captures.Path(t, "gemini/"+pattern))) {
		contents = append(contents, string(must(os.ReadFile(path))))
	}
	if len(contents) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	return contents
}

func parse[T any](text string) (value T) {
	if err := json.Unmarshal([]byte(text), &value, json.MatchCaseInsensitiveNames(true)); err != nil {
		panic(err)
	}
	return value
}

// field returns a value of a JSON object as text, without quotes.
func field(frame, key string) string {
	return strings.Trim(string(parse[map[string]jsontext.Value](frame)[key]), `"`)
}

// through sends a frame to a new stream and returns what comes out.
func through[T any](v *venue, s *gemini.Stream[T], frame string) T {
	v.t.Helper()
	must(drain(s)) // the state that it may have joined at
	for _, p := range v.open() {
		p.send(frame)
	}
	events := slices.DeleteFunc(must(drain(s)), func(e gemini.Event[T]) bool { return e.Kind == gemini.Subscribed })
	equal(v.t, len(events), 1)
	equal(v.t, events[0].Kind, gemini.Data)
	return events[0].Data
}

func TestRealBooksAgreeWithTheirTickers(t *testing.T) {
	frames := slices.Collect(strings.Lines(captured(t, "wire/books_and_trades.jsonl")[0]))
	script(t, func(t *testing.T, v *venue) {
		books, tickers := map[string]*gemini.Book{}, map[string][]gemini.BookTicker{}
		for _, frame := range frames {
			switch symbol := field(frame, "s"); {
			case field(frame, "B") != "":
				tickers[symbol] = append(tickers[symbol], through(v, v.BookTicker(symbol), frame))
			case field(frame, "t") != "":
				got := through(v, v.Trades(symbol), frame)
				equal(t, fmt.Sprint(got.ID), field(frame, "t"))
				equal(t, got.Size, dec(field(frame, "q")))
			}
		}
		agreed := 0
		for _, frame := range frames {
			if field(frame, "e") != "depthUpdate" {
				v.peer().send(frame)
				continue
			}
			symbol := field(frame, "s")
			if books[symbol] == nil {
				books[symbol] = v.OrderBook(symbol)
			}
			v.peer().send(strings.TrimSpace(frame))
			top := must(books[symbol].Top(1))
			equal(t, fmt.Sprint(top.UpdateID), field(frame, "u"))
			var latest gemini.BookTicker
			for _, ticker := range tickers[symbol] {
				if ticker.UpdateID <= top.UpdateID {
					latest = ticker
				}
			}
			equal(t, fmt.Sprint(top.Bids[0].Price, top.Bids[0].Size, top.Asks[0].Price, top.Asks[0].Size),
				fmt.Sprint(latest.Bid, latest.BidSize, latest.Ask, latest.AskSize))
			agreed++
		}
		equal(t, agreed, 30)
		equal(t, v.count("malformed frame"), 0)
	})
}

func TestRealReplies(t *testing.T) {
	replies := captured(t, "wire/control_replies.jsonl")[0]
	script(t, func(t *testing.T, v *venue) {
		for line := range strings.Lines(replies) {
			if field(line, "status") == "" {
				v.peer().send(line) // a stream that we do not offer
				continue
			}
			var info gemini.ConnInfo
			result := start(t, func() (err error) { info, err = v.Public().ConnInfo(v.ctx); return err })
			id := v.peer().expect("conninfo").ID
			v.peer().send(strings.Replace(line, `"id":`+field(line, "id"), fmt.Sprint(`"id":`, id), 1))
			if err := result(); field(line, "error") != "" {
				equal(t, as[*gemini.APIError](t, err).Message, field(field(line, "error"), "msg"))
			} else {
				is(t, err)
				equal(t, len(info.RateLimits), strings.Count(line, "rateLimitType"))
			}
		}
		equal(t, v.count("malformed frame"), 0)
	})
}

func TestRealPredictionAndAccountFrames(t *testing.T) {
	file, sandbox := captured(t, "wire/prediction_ws.json")[0], captured(t, "wire/balance_update_sandbox.json")[0]
	recorded := func(key string) string { return field(field(file, "recorded"), key) }
	documented := func(key string) string { return field(field(file, "documented"), key) }
	script(t, func(t *testing.T, v *venue) {
		frame := recorded("book_ticker")
		symbol := field(frame, "s")
		equal(t, through(v, v.BookTicker(symbol), frame).LastSize.OrZero(), dec(field(frame, "C")))
		v.peer().send(recorded("ack"), recorded("error"))

		book := v.OrderBook(symbol)
		for _, frame := range parse[[]jsontext.Value](recorded("depth")) {
			v.peer().send(string(frame))
			equal(t, fmt.Sprint(must(book.Top(1)).UpdateID), field(string(frame), "u"))
		}

		frame = documented("trade")
		equal(t, through(v, v.Trades(field(frame, "s")), frame).Price, dec(field(frame, "p")))
		frame = documented("contract_status")
		equal(t, fmt.Sprint(through(v, v.ContractStatus(), frame).Time.UnixMilli()), field(frame, "E"))
		for _, frame := range []string{documented("order_new"), documented("order_canceled")} {
			got := through(v, v.Orders(gemini.AccountScope), frame)
			equal(t, fmt.Sprint(got.OrderID, got.Status), field(frame, "i")+field(frame, "X"))
		}
		frame = documented("positions")
		equal(t, fmt.Sprint(through(v, v.Positions(gemini.OnChange), frame).AccountID), field(frame, "A"))
		for _, frame := range []string{documented("balance"), sandbox} {
			equal(t, len(through(v, v.Balances(gemini.OnChange), frame).Balances), strings.Count(frame, `"f"`))
		}
		equal(t, v.count("malformed frame"), 0)
	})
}

// conformance is a case that the exchange publishes for its own SDKs.
type conformance struct {
	ID, Stream, Symbol, Frame string
	Credentials               struct{ APIKey, APISecret string }
	Options                   struct {
		Levels, IntervalMs int
		Scope              gemini.Scope
	}
	Expect struct {
		Method          string
		Params, Headers []string
		Fields          jsontext.Value
	}
}

func TestConformanceSubscriptions(t *testing.T) {
	for _, text := range captured(t, "conformance/websocket/subscriptions/*.json") {
		c := parse[conformance](text)
		speed := map[int]gemini.Speed{100: gemini.Every100ms}[c.Options.IntervalMs]
		script(t, func(_ *testing.T, v *venue) {
			map[string]func(){
				"trades":         func() { v.Trades(c.Symbol) },
				"bookTicker":     func() { v.BookTicker(c.Symbol) },
				"depthUpdates":   func() { v.DepthUpdates(c.Symbol, speed) },
				"partialDepth":   func() { v.Depth(c.Symbol, c.Options.Levels, speed) },
				"contractStatus": func() { v.ContractStatus() },
				"orders":         func() { v.Orders(c.Options.Scope) },
				"balances":       func() { v.Balances(map[int]gemini.Cadence{1000: gemini.Periodic}[c.Options.IntervalMs]) },
			}[c.Stream]()
			v.peer().expect(fmt.Sprintf("%s %q", c.Expect.Method, c.Expect.Params))
		})
	}
}

func TestConformanceEvents(t *testing.T) {
	for _, text := range captured(t, "conformance/websocket/events/*.json") {
		c := parse[conformance](text)
		script(t, func(t *testing.T, v *venue) {
			var got map[string]any
			switch c.Stream {
			case "trades":
				m := through(v, v.Trades(c.Symbol), c.Frame)
				got = map[string]any{"E": m.Time.UnixNano(), "s": m.Symbol, "t": m.ID, "p": m.Price, "q": m.Size, "m": m.Side == "sell"}
			case "depthUpdates":
				m := through(v, v.DepthUpdates(c.Symbol, gemini.EverySecond), c.Frame)
				got = map[string]any{"E": m.Time.UnixNano(), "s": m.Symbol, "U": m.FirstID, "u": m.LastID}
			case "orders":
				m := through(v, v.Orders(gemini.AccountScope), c.Frame)
				got = map[string]any{"E": m.Time.UnixNano(), "s": m.Symbol, "i": m.OrderID, "X": m.Status, "T": m.Updated.UnixNano()}
			case "balances":
				m := through(v, v.Balances(gemini.OnChange), c.Frame)
				got = map[string]any{"E": m.Time.UnixNano(), "u": m.Updated.UnixNano()}
			}
			for key, expect := range parse[map[string]struct{ Text string }](string(c.Expect.Fields)) {
				switch key {
				case "e": // shown by the stream that delivered it
				case "s":
					equal(t, got[key], any(strings.ToLower(expect.Text)))
				case "p", "q":
					equal(t, got[key], any(dec(expect.Text)))
				default:
					equal(t, fmt.Sprint(got[key]), expect.Text)
				}
			}
		})
	}
}

func TestConformanceUpgrade(t *testing.T) {
	c := parse[conformance](captured(t, "conformance/http/hmac-requests/websocket-upgrade-nonce.json")[0])
	header := must(gemini.HMAC(c.Credentials.APIKey, c.Credentials.APISecret)(t.Context()))
	equal(t, len(header), len(c.Expect.Headers))
	for _, name := range c.Expect.Headers {
		equal(t, len(header.Values(name)), 1)
	}
	mac := hmac.New(sha512.New384, []byte(c.Credentials.APISecret))
	mac.Write([]byte(header.Get("X-GEMINI-PAYLOAD")))
	equal(t, header.Get("X-GEMINI-SIGNATURE"), hex.EncodeToString(mac.Sum(nil)))
	equal(t, header.Get("X-GEMINI-APIKEY"), c.Credentials.APIKey)
}

// The capture is in a retired protocol, so its changes are rewritten as diffs.
func TestRealBooksEqualANaiveModel(t *testing.T) {
	capture := captured(t, "v2/ten_books.txt")[0]
	script(t, func(t *testing.T, v *venue) {
		books, last := map[string]*gemini.Book{}, map[string]int{}
		model := map[string]map[market.Decimal]market.Decimal{} // by symbol and side
		for line := range strings.Lines(capture) {
			if !strings.Contains(line, `"l2_updates"`) {
				continue
			}
			update := parse[struct {
				Symbol  string
				Changes [][3]string
			}](strings.TrimLeft(line, "0123456789.: ")) // after the time of arrival
			symbol, levels := strings.ToLower(update.Symbol), map[string]string{}
			if books[symbol] == nil {
				books[symbol], last[symbol] = v.OrderBook(symbol), 1
				model[symbol+"buy"], model[symbol+"sell"] = map[market.Decimal]market.Decimal{}, map[market.Decimal]market.Decimal{}
			}
			for _, change := range update.Changes {
				side, price, size := change[0], change[1], change[2]
				levels[side] += price + ":" + size + " "
				model[symbol+side][dec(price)] = dec(size)
				if dec(size).IsZero() {
					delete(model[symbol+side], dec(price))
				}
			}
			v.peer().send(diff(symbol, last[symbol], last[symbol]+1, levels["buy"], levels["sell"]))
			last[symbol]++
		}
		equal(t, len(books), 10)
		for symbol, book := range books {
			top := must(book.Top(0))
			slices.Reverse(top.Bids)
			for side, got := range map[string][]market.Level{"buy": top.Bids, "sell": top.Asks} {
				var want []market.Level
				for _, price := range slices.SortedFunc(maps.Keys(model[symbol+side]), market.Decimal.Cmp) {
					want = append(want, market.Level{Price: price, Size: model[symbol+side][price]})
				}
				equal(t, fmt.Sprint(got), fmt.Sprint(want))
			}
		}
	})
}
