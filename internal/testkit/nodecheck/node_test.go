package nodecheck

import (
	"bufio"
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/internal/venue/fyers/hsm"
	"github.com/tickmux/tickmux/market"
)

const patience = time.Minute

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// node returns a command that can require the client in the folder that a variable
// names, or skips the test.
func node(t *testing.T, variable string, args ...string) *exec.Cmd {
	t.Helper()
	folder := os.Getenv(variable)
	if folder == "" {
		t.Skip(variable, "does not name a folder with the broker's Node client installed")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "node", args...)
	cmd.Env = []string{"TZ=Asia/Kolkata", "NODE_PATH=" + filepath.Join(must(filepath.Abs(folder)), "node_modules")}
	return cmd
}

func TestGuardAllowsOnlyTheSimulator(t *testing.T) {
	for name, connect := range map[string]string{
		"net":       `require('net').connect(port, '127.0.0.1')`,
		"tls":       `require('tls').connect({ port, host: '127.0.0.1' })`,
		"fetch":     `fetch('http://127.0.0.1:' + port)`,
		"axios":     `require('axios').get('https://127.0.0.1:' + port)`,
		"websocket": `new (require('ws'))('ws://127.0.0.1:' + port)`,
	} {
		t.Run(name, func(t *testing.T) {
			allowed, other := must(net.Listen("tcp", "127.0.0.1:0")), must(net.Listen("tcp", "127.0.0.1:0"))
			defer allowed.Close()
			defer other.Close()
			script := fmt.Sprintf(`const port = %d; require('./testdata/guard.js').allowOnly('http://%s');
				require('net').connect(%d, '127.0.0.1', () => { console.log('allowed'); %s; })`,
				other.Addr().(*net.TCPAddr).Port, allowed.Addr(), allowed.Addr().(*net.TCPAddr).Port, connect)
			output, err := node(t, "TICKMUX_FYERS_NODE", "-e", script).CombinedOutput()
			if want := "allowed\nguard: refused " + other.Addr().String() + "\n"; err == nil || string(output) != want {
				t.Errorf("node: %v: %s", err, output)
			}
			// The first connection to arrive must be this one.
			ours := must(net.Dial("tcp", other.Addr().String()))
			defer ours.Close()
			first := must(other.Accept())
			defer first.Close()
			if first.RemoteAddr().String() != ours.LocalAddr().String() {
				t.Error("node reached the other listener")
			}
		})
	}
}

// A view is what one client has read: each value under its ticker and the name
// that the Node client gives it.
type view struct {
	mu     sync.Mutex
	values map[string]string
}

func (v *view) set(ticker, name string, value fmt.Stringer) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.values[ticker+" "+name] = value.String()
}

func (v *view) copy() map[string]string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return maps.Clone(v.values)
}

// The Node client rounds to the topic's precision, so the currency here is the
// one of precision 4, and not the one with a multiplier. It also takes equal tokens
// of different segments for one symbol, so each here has its own.
var listed = []struct {
	fyersim.Instrument
	topics []string
}{
	{fyersim.Instrument{Symbol: "NSE.M&M-EQ", Price: market.MustDecimal("3610.05")}, []string{"sf|nse_cm|1", "dp|nse_cm|1"}},
	{fyersim.Instrument{Symbol: "BSE.SBIN-A", Price: market.MustDecimal("812.45")}, []string{"sf|bse_cm|2", "dp|bse_cm|2"}},
	{fyersim.Instrument{Symbol: "NSE.NIFTY27JANFUT", Price: market.Int(24130), Lot: 65}, []string{"sf|nse_fo|3", "dp|nse_fo|3"}},
	{fyersim.Instrument{Symbol: "NSE.EURINR27JANFUT", Price: market.MustDecimal("112.3025"), Precision: 4}, []string{"sf|cde_fo|4", "dp|cde_fo|4"}},
	{fyersim.Instrument{Symbol: "NSE.NIFTY50-INDEX", Price: market.Int(24050)}, []string{"if|nse_cm|Nifty 50"}},
}

func TestOfficialClientReadsWhatWeRead(t *testing.T) {
	var clock atomic.Int64
	clock.Store(time.Now().Unix())
	venue := fyersim.New(fyersim.Options{Now: func() time.Time { return time.Unix(clock.Load(), 0) }})
	server := httptest.NewServer(venue)
	defer server.Close()
	defer venue.Close()
	args, tickers := []string{"testdata/fyers.js", server.URL, fyersim.AppID + ":" + venue.Token()}, map[string]string{}
	for i, l := range listed {
		l.Underway, l.Token = true, i+1
		venue.List(l.Instrument)
		ticker := strings.Replace(string(l.Symbol), ".", ":", 1)
		args = append(args, ticker)
		for _, topic := range l.topics {
			tickers[topic] = ticker
		}
	}
	synthetic := venue.NewMarket()
	for range 20 { // so that each has traded today
		synthetic.Step()
	}

	theirs := readWithNode(t, node(t, "TICKMUX_FYERS_NODE", args...))
	ours := readWithDecoder(t, server.URL, venue.Token(), tickers)
	const values = 4*(14+20) + 6 // of four quotes with their books, and an index
	for step := range 30 {
		for deadline := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
			got, want := theirs.copy(), ours.copy()
			maps.DeleteFunc(got, func(name, _ string) bool { return want[name] == "" })
			if len(want) == values && maps.Equal(got, want) && current(venue, want) {
				break
			}
			if time.Now().After(deadline) {
				t.Fatalf("after %d steps, Node has\n%v\nand we have\n%v", step, got, want)
			}
		}
		clock.Add(1)
		synthetic.Step()
	}
	if venue.Stats().Acks == 0 {
		t.Error("Node sent no ack, so it misread the auth reply")
	}
}

// current reports whether values hold the venue's latest time and price.
func current(venue *fyersim.Venue, values map[string]string) bool {
	for _, l := range listed {
		q, ticker := venue.Quote(l.Symbol), strings.Replace(string(l.Symbol), ".", ":", 1)
		if values[ticker+" ltp"] != q.Last.String() || values[ticker+" exch_feed_time"] != seconds(q.Time).String() {
			return false
		}
	}
	return true
}

func seconds(t market.Time) market.Decimal { return market.Int(t.UTC().Unix()) }

func readWithNode(t *testing.T, cmd *exec.Cmd) *view {
	v := &view{values: map[string]string{}}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	lines := bufio.NewScanner(must(cmd.StdoutPipe()))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var reader sync.WaitGroup
	reader.Go(func() {
		for lines.Scan() {
			var message map[string]json.RawMessage
			var ticker string
			if json.Unmarshal(lines.Bytes(), &message) != nil || json.Unmarshal(message["symbol"], &ticker) != nil {
				continue
			}
			for name, text := range message {
				if value, err := market.ParseDecimal([]byte(text)); err == nil {
					v.set(ticker, name, value)
				}
			}
		}
	})
	t.Cleanup(func() {
		reader.Wait()
		t.Logf("node: %v\n%s", cmd.Wait(), &stderr)
	})
	return v
}

func readWithDecoder(t *testing.T, origin, token string, tickers map[string]string) *view {
	var claims struct {
		Key string `json:"hsm_key"`
	}
	if err := json.Unmarshal(must(base64.RawURLEncoding.DecodeString(strings.Split(token, ".")[1])), &claims); err != nil {
		t.Fatal(err)
	}
	ws, _, err := websocket.Dial(t.Context(), origin+fyersim.FeedPath, nil) //nolint:bodyclose // Dial closes it
	if err != nil {
		t.Fatal(err)
	}
	requests := [][]byte{hsm.Auth(claims.Key, "test")}
	for topic := range tickers {
		requests = append(requests, hsm.Subscribe([]string{topic})...)
	}
	for _, request := range requests {
		if err := ws.Write(t.Context(), websocket.MessageBinary, request); err != nil {
			t.Fatal(err)
		}
	}

	v, decoder := &view{values: map[string]string{}}, hsm.NewDecoder(2)
	var reader sync.WaitGroup
	t.Cleanup(reader.Wait)
	reader.Go(func() {
		defer func() { _ = ws.CloseNow() }()
		for {
			_, message, err := ws.Read(t.Context())
			if err != nil {
				return
			}
			if hsm.TypeOf(message) != hsm.TypeData {
				continue
			}
			if err := decoder.Decode(message, func(topic *hsm.Topic, _ bool) { v.setTopic(tickers[topic.Name], topic) }); err != nil {
				t.Error(err)
			}
		}
	})
	return v
}

func (v *view) setTopic(ticker string, topic *hsm.Topic) {
	if topic.Kind == hsm.Depth {
		bids, asks := topic.Levels()
		for side, levels := range map[string][]market.Level{"bid": bids, "ask": asks} {
			for i, level := range levels {
				v.set(ticker, fmt.Sprint(side, "_price", i+1), level.Price)
				v.set(ticker, fmt.Sprint(side, "_size", i+1), level.Size)
			}
		}
		return
	}
	var q market.Quote
	topic.Quote(&q)
	for name, value := range map[string]market.Optional{
		"ltp": q.Last, "open_price": q.Open, "high_price": q.High, "low_price": q.Low, "prev_close_price": q.PrevClose,
		"bid_price": q.Bid, "ask_price": q.Ask, "bid_size": q.BidSize, "ask_size": q.AskSize, "vol_traded_today": q.Volume,
		"avg_trade_price": q.AveragePrice,
	} {
		if value.Known() {
			v.set(ticker, name, value)
		}
	}
	v.set(ticker, "exch_feed_time", seconds(q.Time))
	if topic.Kind == hsm.Scrip {
		v.set(ticker, "last_traded_qty", topic.LastSize())
		v.set(ticker, "last_traded_time", seconds(topic.LastTrade()))
	}
}
