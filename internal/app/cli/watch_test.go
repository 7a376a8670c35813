package cli

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
	"github.com/tickmux/tickmux/internal/testkit/wiretest"
	"github.com/tickmux/tickmux/market"
)

// scriptedGateway serves source on a socket, which it makes the default.
func scriptedGateway(t *testing.T, source *hubtest.Source) (socket string) {
	dir, err := os.MkdirTemp("", "tickmux") // t.TempDir can be too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	socket = filepath.Join(dir, "md.sock")
	l, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(source.Serve(l, config.Limits{}).Stop)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("TICKMUX_SOCKET", socket)
	return socket
}

func runClientCommand(t *testing.T, command func() *cobra.Command, args ...string) (stdout, stderr string, err error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var out, errOut strings.Builder
	cmd := command()
	cmd.Flags().String("config", "", "")
	cmd.SilenceErrors = true
	cmd.SilenceUsage = true
	cmd.SetArgs(append([]string{}, args...))
	cmd.SetOut(&out)
	cmd.SetErr(&errOut)
	err = cmd.ExecuteContext(ctx)
	return out.String(), errOut.String(), err
}

func TestWatchPrintsHistoryAndFailsOnARejection(t *testing.T) {
	var source hubtest.Source
	source.Bars("NSE.M&M-EQ", 1, 2)
	scriptedGateway(t, &source)
	stdout, stderr, err := runClientCommand(t, watchCommand, "nse:m&m-eq", "NSE.NOPE", "\x1b[2J", "--history=5", "--count=2", "--json")
	const want = `{"t":"bar","s":"NSE.M&M-EQ","start":0,"end":1000,"o":812.51,"h":812.51,"l":812.51,"c":812.51,"v":1,"past":true}
{"t":"bar","s":"NSE.M&M-EQ","start":1000,"end":2000,"o":812.52,"h":812.52,"l":812.52,"c":812.52,"v":2,"past":true}
`
	if stdout != want || err == nil {
		t.Errorf("got %v and\n%s", err, stdout)
	}
	if !strings.Contains(stderr, "NSE.NOPE is rejected (unknown): no such symbol") || !strings.Contains(stderr, `\x1b[2J is rejected`) {
		t.Errorf("stderr is\n%s", stderr)
	}
}

func TestWatchSaysWhichSymbolWasMeantAndWhyHistoryFailed(t *testing.T) {
	scriptedGateway(t, new(hubtest.Source))
	_, stderr, err := runClientCommand(t, watchCommand, "sbin")
	if err == nil || !strings.Contains(stderr, "SBIN is rejected (unknown): a symbol begins with its exchange") {
		t.Errorf("got %v and\n%s", err, stderr)
	}
	note := eventNote(client.Event{Short: []market.Symbol{"NSE.A", "NSE.B"}, Failed: map[market.Symbol]string{"NSE.B": "no login"}})
	if !strings.HasSuffix(note, "NSE.B failed: no login") {
		t.Errorf("the note is %q", note)
	}
}

func TestWatchTakesSeveralTimeframesAndPrintsMarkers(t *testing.T) {
	const symbol = "NSE.SBIN-EQ"
	var source hubtest.Source
	long := hubtest.Bar(symbol, 5)
	long.Timeframe = market.Second5
	long.Start = 0
	source.Bars(symbol, 5, 5)
	source.Publish(&feed.Batch{Entries: []series.Entry{long}})
	scriptedGateway(t, &source)
	var reporter sync.WaitGroup
	t.Cleanup(reporter.Wait)
	reporter.Go(func() { // markers wait for a report that follows the subscription
		for t.Context().Err() == nil {
			source.Progress(5)
			time.Sleep(10 * time.Millisecond)
		}
	})
	stdout, _, err := runClientCommand(t, watchCommand, symbol, "--ch=bar", "--tf=5s, 1s", "--history=1", "--closed", "--count=4", "--json")
	const want = `{"t":"bar","s":"NSE.SBIN-EQ","start":4000,"end":5000,"o":812.55,"h":812.55,"l":812.55,"c":812.55,"v":5,"past":true}
{"t":"bar","s":"NSE.SBIN-EQ","tf":"5s","start":0,"end":5000,"o":812.55,"h":812.55,"l":812.55,"c":812.55,"v":5,"past":true}
{"t":"closed","tf":"1s","end":5000,"past":true}
{"t":"closed","tf":"5s","end":5000,"past":true}
`
	if stdout != want || err != nil {
		t.Errorf("got %v and\n%s", err, stdout)
	}
}

func TestWatchLinesAreInTheExchangesTime(t *testing.T) {
	const symbol = "NSE.SBIN-EQ"
	one := market.Int(1)
	two := market.Int(2)
	bar := hubtest.Bar(symbol, 2).Bar
	bar.Flags = market.Flat | market.Late
	gap := series.Entry{Bar: bar, Reason: market.GapRestart}
	rolling := hubtest.Bar("NSE.M-FUT1", 2).Bar
	rolling.Contract = "NSE.M27FEBFUT"
	tick := market.Quote{Symbol: symbol, Time: 1000, Last: market.Some(one), Bid: market.Some(two), BidSize: market.Some(one)}
	events := []client.Event{
		{Kind: client.KindBar, Past: true, Bar: bar},
		{Kind: client.KindGap, Gap: new(gap.Gap())},
		{Kind: client.KindTick, Quote: &tick},
		{Kind: client.KindTrade, Trade: &market.Trade{Symbol: "GEMINI.BTCUSD", Time: 1000, Price: two, Size: one, Side: market.Buy}},
		{Kind: client.KindBook, Book: &market.Book{Symbol: symbol, Time: 1000, Bids: []market.Level{{Price: two, Size: one}}}},
		{Kind: client.KindBook, Book: &market.Book{Symbol: symbol, Stale: true}},
		{Kind: client.KindRoll, Roll: &client.Roll{Symbol: rolling.Symbol, At: 1000, From: "NSE.M27JANFUT", To: rolling.Contract}},
		{Kind: client.KindBar, Bar: rolling},
		{Kind: client.KindClosed, Closed: &client.Closed{Timeframe: market.Minute1, End: 60_000, Missing: []market.Symbol{symbol}}},
		{Kind: client.KindUnrecorded, Unrecorded: &client.Span{Start: 1000, End: 9000}},
	}
	const want = `
1970-01-01 05:30:01 IST  NSE.SBIN-EQ    bar 1s   o 812.52  h 812.52  l 812.52  c 812.52  v 2  flat|late  (past)
1970-01-01 05:30:01 IST  NSE.SBIN-EQ    gap 1s   until 1970-01-01 05:30:02 IST  v 2  restart
1970-01-01 05:30:01 IST  NSE.SBIN-EQ    tick     last 1  bid 2 x 1
1970-01-01 00:00:01 UTC  GEMINI.BTCUSD  trade    2 x 1  buy
1970-01-01 05:30:01 IST  NSE.SBIN-EQ    book     bids 2 x 1  asks none
-                        NSE.SBIN-EQ    book     stale
1970-01-01 05:30:01 IST  NSE.M-FUT1     roll     from NSE.M27JANFUT to NSE.M27FEBFUT
1970-01-01 05:30:01 IST  NSE.M-FUT1     bar 1s   o 812.52  h 812.52  l 812.52  c 812.52  v 2  NSE.M27FEBFUT
1970-01-01 05:31:00 IST                 closed 1m  missing NSE.SBIN-EQ
1970-01-01 05:30:01 IST                 unrecorded  until 1970-01-01 05:30:09 IST  some quotes, ticks, trades or books are missing`
	text := newEventText([]string{"nse:sbin-eq", "GEMINI.BTCUSD"})
	var got strings.Builder
	for _, e := range events {
		line := text.line(e)
		got.WriteString("\n" + line)
		kind, err := wire.TypeOf([]byte(eventJSON(e)))
		if err != nil || !strings.Contains(line, "  "+kind+" ") {
			t.Errorf("%s: %v", eventJSON(e), err)
		}
	}
	if got.String() != want {
		t.Errorf("got%s\nwant%s", &got, want)
	}
}

func TestStatusShowsAnyClientNameAsText(t *testing.T) {
	var source hubtest.Source
	conn, err := net.Dial("unix", scriptedGateway(t, &source))
	if err != nil {
		t.Fatal(err)
	}
	source.Tell(func(s feed.Sink) { s.SetStatus(feed.Status{Venue: "test", State: feed.LoginNeeded, Detail: "log in"}) })
	p := wiretest.New(t, conn)
	p.Send(`{"t":"hello","v":1,"name":"a\u001b[2J\n\t\u202e\u00e9"}`)
	p.Expect("welcome")
	p.Sub(`"symbols":["NSE.A","NSE.B","NSE.C","NSE.D","NSE.E"]`)

	stdout, _, err := runClientCommand(t, statusCommand)
	for _, want := range []string{`a\x1b[2J\n\t\u202eé  `, "NSE.A, NSE.B, NSE.C, NSE.D and 1 more", "test   login_needed  5", "test: log in"} {
		if err != nil || !strings.Contains(stdout, want) {
			t.Errorf("want %s in\n%s%v", want, stdout, err)
		}
	}
	stdout, _, _ = runClientCommand(t, statusCommand, "--json")
	if stats := wiretest.Decode[wire.Stats](t, stdout); len(stats.Clients) != 1 || len(stats.Disconnects) != 0 {
		t.Errorf("status shows itself: %s", stdout)
	}
}

func TestStatusTables(t *testing.T) {
	var out strings.Builder
	err := printStatus(&out, wire.Stats{
		Server: "tickmux 1.0", Now: 100_000, Started: 10_000, QueueLimit: 20_000, Cuts: map[string]uint64{"too_slow": 1},
		Venues: []wire.VenueStats{{
			Status: wire.Status{Venue: "fyers", State: "live"}, Symbols: []market.Symbol{"NSE.A", "NSE.B"}, Lingering: 1, Topics: 2, Capacity: 200,
			Ticks: 900, LastTick: 99_000, Gaps: map[string]uint64{"upstream": 2, "restart": 1}, Quota: []wire.Quota{{Per: "day", Limit: 100, Left: 98}},
		}},
		Clients:     []wire.ClientStats{{Name: "momentum", Since: 40_000, SymbolCount: 1, Symbols: []market.Symbol{"NSE.A"}, Backlog: 12}},
		Disconnects: []wire.Disconnect{{At: 70_000, Reason: "too slow"}},
		Recorder:    &wire.RecorderStats{Error: "disk full", Dropped: 3, Damaged: []string{"a.parquet"}},
	})
	const want = `tickmux 1.0, up 1m30s

VENUE  STATE  SYMBOLS          CAPACITY  TICKS  LATE  RECONNECTS  LAST TICK
fyers  live   2 (1 lingering)  2/200     900    0     0           1s ago

fyers: REST calls left: 98 of 100 a day
fyers: gaps: 1 restart, 2 upstream
recorder: FAILING: disk full
recorder: 3 entries not recorded
recorder: damaged and set aside: a.parquet
connections cut or refused: 1 too_slow

CLIENT    CONNECTED  BACKLOG   SYMBOLS
momentum  1m0s       12/20000  NSE.A

DISCONNECTED  WHEN     WHY
unnamed       30s ago  too slow
`
	if err != nil || out.String() != want {
		t.Errorf("got %v and\n%s", err, &out)
	}
}

func TestSymbolsListsMatchesOrSaysWhyNot(t *testing.T) {
	scriptedGateway(t, new(hubtest.Source))
	if stdout, _, err := runClientCommand(t, symbolsCommand, "state", "bank"); err != nil || stdout != "NSE.STATE BANK-EQ  state bank\n" {
		t.Errorf("got %q, %v", stdout, err)
	}
	_, stderr, err := runClientCommand(t, symbolsCommand, "é")
	if !errors.Is(err, errNoMatch) || !strings.Contains(stderr, "not searched: test:") {
		t.Errorf("got %q, %v", stderr, err)
	}
}
