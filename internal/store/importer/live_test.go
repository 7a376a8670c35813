package importer_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed/bars"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

const grace = 2 * time.Second

// sent returns a row as a driver would give it to a gateway.
func (f table) sent(row int) *bars.Tick {
	value := func(name string) (v market.Optional) {
		if f.column(name) >= 0 && f.cell(row, name) != "" {
			v = market.Some(market.MustDecimal(f.cell(row, name)))
		}
		return v
	}
	stamp := func(name string) market.Time {
		if strings.Contains(f.cell(row, name), ":") {
			return ist(f.cell(row, name))
		}
		return market.Time(1000 * f.number(row, name))
	}
	return &bars.Tick{
		Quote: market.Quote{
			Symbol: market.Symbol(strings.Replace(f.cell(row, "symbol"), ":", ".", 1)), Time: stamp("exch_feed_time"),
			Last: value("ltp"), Volume: value("vol_traded_today"), Open: value("open_price"), High: value("high_price"), Low: value("low_price"),
		},
		TradeTime: stamp("last_traded_time"), LastSize: value("last_traded_qty").OrZero(),
	}
}

// live returns the entries that a gateway makes of a file's rows, if they arrive in
// the order written, each at its stamp or straight after the row before.
func live(f table) map[market.Symbol][]series.Entry {
	return liveAt(f, func(row int) market.Time { return f.sent(row).Time })
}

func liveAt(f table, arrival func(row int) market.Time) map[market.Symbol][]series.Entry {
	builder := bars.New(bars.Options{Calendar: calendar.Default(), Grace: grace})
	instant := func(at market.Time) bars.Instant { return bars.Instant{Wall: at, Mono: at.Sub(0)} }
	now := instant(arrival(0))
	var newest market.Time // stamp
	subscribed, connected := map[market.Symbol]bool{}, map[market.Symbol]bool{}
	for row := range f.rows {
		tick := f.sent(row)
		arrives := max(now.Wall, arrival(row))
		if row > len(subscribed) && tick.Time.Sub(newest) > 30*time.Second && calendar.Default().For(tick.Symbol).InSession(newest) {
			builder.Down(now)
			clear(connected)
		}
		for wait, due := builder.Next(now); due && now.Wall.Add(wait) < arrives; wait, due = builder.Next(now) {
			now = instant(now.Wall.Add(max(wait, time.Millisecond)))
			builder.Advance(now)
		}
		now = instant(arrives)
		newest = max(newest, tick.Time)
		tick.Snapshot = !connected[tick.Symbol]
		subscribed[tick.Symbol] = true
		connected[tick.Symbol] = true
		builder.Add(tick.Symbol, bars.Past{})
		builder.Tick(now, tick)
	}
	builder.Finish(now)
	entries := builder.Take().Entries
	slices.SortStableFunc(entries, func(a, b series.Entry) int { return cmp.Compare(a.Timeframe, b.Timeframe) })
	bySymbol := map[market.Symbol][]series.Entry{}
	for _, e := range entries {
		bySymbol[e.Symbol] = append(bySymbol[e.Symbol], e)
	}
	return bySymbol
}

func expectLikeLive(t *testing.T, what string, f table) {
	t.Helper()
	got, want := everything(t, imported(t, f.write(t))), live(f)
	if len(got) != len(want) {
		t.Errorf("%s: %d symbols, want %d", what, len(got), len(want))
	}
	for symbol := range want {
		expectSame(t, what, got[symbol], want[symbol])
	}
}

// withDelays returns the file as it would be if each symbol's ticks were now and then
// held up for some seconds, and a few of them overtaken by their symbol's next.
func (f table) withDelays(random *rand.Rand) table {
	type delayed struct {
		row     []string
		arrives int64
	}
	var rows []delayed
	heldUntil := map[string]int64{}
	for i, row := range f.rows {
		stamp, symbol := f.number(i, "exch_feed_time"), f.cell(i, "symbol")
		if random.IntN(15) == 0 {
			heldUntil[symbol] = stamp + random.Int64N(6)
		}
		rows = append(rows, delayed{row: row, arrives: max(stamp+int64(random.IntN(20)/18*random.IntN(3)), heldUntil[symbol])})
	}
	slices.SortStableFunc(rows, func(a, b delayed) int { return cmp.Compare(a.arrives, b.arrives) })
	f.rows = nil
	for _, r := range rows {
		f.rows = append(f.rows, r.row)
	}
	return f
}

func TestLiveAndImportGiveTheSameBars(t *testing.T) {
	text, err := os.ReadFile("testdata/overtaken-tick.csv")
	if err != nil {
		t.Fatal(err)
	}
	expectLikeLive(t, "an overtaken tick", parseTable(string(text)))
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		f := madeUp(random, spell{from: "2026-12-23 09:15:00", seconds: 90}, spell{from: "2026-12-23 15:29:00", seconds: 90})
		expectLikeLive(t, "in order", f)
		delayed := f.withDelays(random)
		expectLikeLive(t, "with delays", delayed)
		if !slices.ContainsFunc(live(delayed)["NSE.BUSY-EQ"], func(e series.Entry) bool { return e.Flags.Has(market.Late) }) {
			t.Error("no tick came after its bar had closed")
		}
	})
}

func TestLiveAndImportAgreeOnOldStampsAndBlockTrades(t *testing.T) {
	// A row is a symbol, its stamp's and its trade's second, its total and its last size.
	for name, rows := range map[string]string{
		"an old snapshot":        "A 100 100 1000 1, B 20 20 500 1, A 101 101 1100 1, B 102 102 510 1, A 103 103 1200 1",
		"and after a reconnect":  "A 0 0 1000 1, B 0 0 500 1, A 1 1 1100 1, B 2 2 510 1, A 200 200 1900 1, B 90 90 600 1, A 201 201 1910 1, B 203 203 610 1",
		"a stamp that lags":      "A 0 0 1000 1, A 10 10 1100 1, A 20 20 1200 1, A 21 21 1300 1, A 12 12 1400 1, A 23 23 1500 1, A 24 24 1600 1",
		"a block trade, and end": "A 0 0 1000 1, B 0 0 500 1, A 1 1 1100 1, A 2 2 501100 500000, B 3 3 510 1, B 9 9 520 1, A 10 10 1200 1, A 11 11 1300 1",
	} {
		f := table{header: strings.Fields("symbol exch_feed_time last_traded_time vol_traded_today last_traded_qty ltp")}
		for row := range strings.SplitSeq(rows, ", ") {
			var symbol string
			var stamp, traded, total, size int64
			if _, err := fmt.Sscan(row, &symbol, &stamp, &traded, &total, &size); err != nil {
				t.Fatal(err)
			}
			const origin = 1797998400
			f.rows = append(f.rows, strings.Fields(fmt.Sprint("NSE:"+symbol+"-EQ ", origin+stamp, origin+traded, total, size, 100+stamp%3)))
		}
		expectLikeLive(t, name, f)
	}
}

func TestLiveAndImportAgreeOnRealFiles(t *testing.T) {
	for _, name := range []string{"tcs_nse.csv", "tcs_bse.csv", "pre_open.csv", "open_burst.csv"} {
		expectLikeLive(t, name, realTable(t, name))
	}
}

// Two captures have each tick's time of arrival. It changes a bar only where a
// trade came more than the grace after the end of its second.
func TestRealTimesOfArrivalMatterOnlyPastTheGrace(t *testing.T) {
	for _, name := range []string{"tcs_nse.csv", "tcs_bse.csv"} {
		f := realTable(t, name)
		arrival := func(row int) market.Time {
			seconds, _ := strconv.ParseFloat(f.cell(row, "time"), 64)
			return market.Time(1000 * (seconds - 19_800))
		}
		wasHeldUp := func(e series.Entry) bool {
			for row := 1; row < len(f.rows); row++ {
				tick := f.sent(row)
				missed := tick.Volume != f.sent(row-1).Volume && arrival(row).Sub(tick.TradeTime) > time.Second+grace
				if missed && tick.TradeTime <= e.Start && e.Start <= arrival(row) {
					return true
				}
			}
			return false
		}
		isTraded := func(e series.Entry) bool {
			return e.Timeframe == market.Second1 && !e.IsGap() && !e.Flags.Has(market.Flat)
		}
		r := imported(t, f.write(t))
		for symbol, sent := range liveAt(f, arrival) {
			sides := map[series.Entry]int{}
			for _, e := range slices.Concat(read(t, r, symbol, market.Second1), sent) {
				sides[e]++
			}
			for e, n := range sides {
				if n == 1 && isTraded(e) && !wasHeldUp(e) {
					t.Errorf("%s: only one of live and the import has %v", name, e)
				}
			}
		}
	}
}

func TestATrueStampLongAfterItsTradeStands(t *testing.T) {
	for _, stamp := range []string{"2026-12-21 15:40:00", "2026-12-22 09:00:05"} {
		f := parseTable(`symbol,exch_feed_time,last_traded_time,ltp,vol_traded_today
NSE:A-EQ,2026-12-21 15:29:48,2026-12-21 15:29:48,100,1000
NSE:A-EQ,2026-12-21 15:29:49,2026-12-21 15:29:49,101,1010
NSE:A-EQ,` + stamp + `,2026-12-21 15:29:58,101,1600
NSE:A-EQ,2026-12-22 09:15:00,2026-12-22 09:15:00,103,70
NSE:A-EQ,2026-12-22 09:15:01,2026-12-22 09:15:01,104,80`)
		if said := report(t, t.TempDir(), f.write(t)); strings.Contains(said, "played where they stand") {
			t.Errorf("at %s: reported %q", stamp, said)
		}
	}
}
