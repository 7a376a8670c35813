package bars_test

import (
	"cmp"
	"encoding/csv"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed/bars"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

const grace = 2 * time.Second

// realRows reads a capture, each row by the names of its columns.
func realRows(t testing.TB, name string) (rows []map[string]string) {
	dir := os.Getenv("TICKMUX_REAL_DATA")
	if dir == "" {
		t.Skip("TICKMUX_REAL_DATA is not set")
	}
	file, err := os.Open(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	records, err := csv.NewReader(file).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, column := range records[0] {
			row[column] = record[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func number(text string) market.Optional {
	value, _ := strconv.ParseFloat(text, 64)
	return market.Some(market.MustDecimal(strconv.FormatFloat(value, 'f', 2, 64)))
}

func unixTime(seconds string) market.Time {
	value, _ := strconv.ParseFloat(seconds, 64)
	return market.Time(value * 1000)
}

// realTicks returns the ticks of two hours of one stock on two exchanges, as they arrived.
func realTicks(t testing.TB, files ...string) (messages []message) {
	for _, file := range files {
		for _, row := range realRows(t, "fyers/ticks/"+file) {
			messages = append(messages, message{
				arrives: unixTime(row["time"]).Add(-19_800 * time.Second),
				tick: bars.Tick{TradeTime: unixTime(row["last_traded_time"]), Quote: market.Quote{
					Symbol: market.Symbol(strings.Replace(row["symbol"], ":", ".", 1)), Time: unixTime(row["exch_feed_time"]),
					Last: number(row["ltp"]), Volume: number(row["vol_traded_today"]),
					Open: number(row["open_price"]), High: number(row["high_price"]), Low: number(row["low_price"]),
				}},
			})
		}
	}
	slices.SortStableFunc(messages, func(a, b message) int { return cmp.Compare(a.arrives, b.arrives) })
	return messages
}

// played is what came of some messages. Only bars with trades count.
type played struct {
	bars   []market.Bar
	waited []time.Duration // from each bar's end until it was published, by the venue's clock; sorted
	late   uint64
}

// playAsArrived plays messages at their times of arrival.
func playAsArrived(messages []message, tf market.Timeframe) (p played) {
	b := bars.New(bars.Options{Calendar: calendar.Default(), Grace: grace})
	now := instantAt(messages[0].arrives)
	collect := func() {
		for _, e := range b.Take().Entries {
			if e.Timeframe == tf && !e.IsGap() && !e.Flags.Has(market.Flat) {
				p.bars = append(p.bars, e.Bar)
				p.waited = append(p.waited, b.Clock(now).Sub(e.End))
			}
		}
	}
	seen := map[market.Symbol]bool{}
	heard := messages[0].arrives
	for _, m := range messages {
		for wait, due := b.Next(now); due && now.Wall.Add(wait) < m.arrives; wait, due = b.Next(now) {
			now = instantAt(now.Wall.Add(max(wait, time.Millisecond)))
			b.Advance(now)
			collect()
		}
		now = instantAt(m.arrives)
		if m.arrives.Sub(heard) > 2*time.Minute { // the recorder was away
			b.Down(now)
		}
		heard = m.arrives
		m.tick.Snapshot = !seen[m.tick.Symbol]
		if m.tick.Snapshot {
			b.Add(m.tick.Symbol, bars.Past{})
		}
		seen[m.tick.Symbol] = true
		b.Tick(now, &m.tick)
		collect()
	}
	slices.Sort(p.waited)
	p.late = b.LateTicks(0)
	return p
}

func instantAt(t market.Time) bars.Instant { return bars.Instant{Wall: t, Mono: t.Sub(0)} }

func medianShare(waited []time.Duration) float64 {
	return waited[len(waited)/2].Seconds() / grace.Seconds()
}

// busyTicks returns ten minutes of a symbol that trades at the start of each second and a few times more.
func busyTicks() (messages []message) {
	for n := range int64(3 * 600) {
		second := at("11:00:00") + market.Time(n/3*1000)
		quote := market.Quote{Symbol: sbin, Time: second, Last: some(100 + n%5), Volume: some(n)}
		messages = append(messages, message{arrives: second + market.Time(n%3*310+n/3%40), tick: bars.Tick{Quote: quote, TradeTime: second}})
	}
	return messages
}

func TestRealBarsWaitHalfTheGraceAndNoMoreTicksAreLate(t *testing.T) {
	const lateWithTheWholeGrace = 39
	for _, tf := range []market.Timeframe{market.Second1, market.Minute1} {
		p := playAsArrived(realTicks(t, "tcs_nse.csv"), tf)
		if share := medianShare(p.waited); share > 0.5 || p.late > lateWithTheWholeGrace {
			t.Errorf("%s: the median wait is %.2f of the grace, and %d ticks were late", tf, share, p.late)
		}
	}
}

// An import plays each tick at its stamp. A tick that comes in time must give the same bar.
func TestRealBarsDoNotDependOnWhenInItsSecondATickArrives(t *testing.T) {
	imported := realTicks(t, "tcs_nse.csv")
	slices.SortStableFunc(imported, func(a, b message) int { return cmp.Compare(a.tick.Time, b.tick.Time) })
	live := slices.Clone(imported)
	for i := range imported {
		imported[i].arrives = imported[i].tick.Time
		live[i].arrives = live[i].tick.Time
		if i > 0 && live[i].tick.Time == live[i-1].tick.Time {
			live[i].arrives += 950
		}
	}
	got, want := playAsArrived(live, market.Second1), playAsArrived(imported, market.Second1)
	if !slices.Equal(got.bars, want.bars) {
		t.Errorf("%d live bars differ from %d imported ones", len(got.bars), len(want.bars))
	}
}

// BenchmarkBarWait reports waits as shares of the grace. They are in simulated
// time, so they are the same on any machine.
func BenchmarkBarWait(b *testing.B) {
	for name, read := range map[string]func(testing.TB) []message{
		"busy":      func(testing.TB) []message { return busyTicks() },
		"real/nse":  func(t testing.TB) []message { return realTicks(t, "tcs_nse.csv") },
		"real/bse":  func(t testing.TB) []message { return realTicks(t, "tcs_bse.csv") },
		"real/both": func(t testing.TB) []message { return realTicks(t, "tcs_nse.csv", "tcs_bse.csv") },
	} {
		b.Run(name, func(b *testing.B) {
			messages := read(b)
			for b.Loop() {
				seconds := playAsArrived(messages, market.Second1)
				minutes := playAsArrived(messages, market.Minute1)
				b.ReportMetric(medianShare(seconds.waited), "1s-median/grace")
				b.ReportMetric(medianShare(minutes.waited), "1m-median/grace")
				b.ReportMetric(float64(seconds.late), "late-ticks")
			}
		})
	}
}

// Two brokers' captures of one future. The second has only times of arrival, by a
// clock that was about 1.3 s slow.
func TestRealBrokersAgreeAndCanTakeOverAtAnyMoment(t *testing.T) {
	const symbol market.Symbol = "NSE.NIFTY25DECFUT"
	parse := func(layout, text string) market.Time {
		parsed, err := time.ParseInLocation(layout, text, calendar.IST())
		if err != nil {
			t.Fatal(err)
		}
		return market.TimeOf(parsed)
	}
	var messages []message
	add := func(stream bars.Stream, arrives, stamp, tradeTime market.Time, price, total string) {
		quote := market.Quote{Symbol: symbol, Time: stamp, Last: number(price), Volume: number(total)}
		messages = append(messages, message{arrives: arrives, tick: bars.Tick{Quote: quote, TradeTime: tradeTime, Stream: stream}})
	}
	for _, row := range realRows(t, "dhan/ticks/nifty_fut_kite.csv") {
		stamp := parse(time.DateTime+"Z07:00", row["time"])
		add(0, stamp.Add(time.Second/2), stamp, parse(time.DateTime+"Z07:00", row["last_trade_time"]), row["last_price"], row["volume_traded"])
	}
	var total string
	var tradeTime market.Time
	for _, row := range realRows(t, "dhan/ticks/nifty_fut_dhan.csv") {
		arrives := parse(time.DateTime, row["time"]).Add(1300 * time.Millisecond)
		if row["type"] != "full" {
			continue
		}
		if row["volume"] != total {
			total = row["volume"]
			tradeTime = arrives - arrives%1000 - 1000
		}
		add(1, arrives, 0, tradeTime, row["ltp"], total)
	}
	slices.SortStableFunc(messages, func(a, b message) int { return cmp.Compare(a.arrives, b.arrives) })

	for switchAt := 20; switchAt < len(messages)-20; switchAt += 7 {
		b := bars.New(bars.Options{Calendar: calendar.Default(), Grace: grace, Streams: 2})
		b.Add(symbol, bars.Past{})
		var feeder bars.Stream
		for i, m := range messages[:switchAt+20] {
			now := instantAt(m.arrives)
			if i == switchAt {
				feeder = 1
				if handover := b.Switch(now, symbol, feeder); handover != bars.Seamless {
					t.Errorf("the switch at message %d has a break", i)
				}
			}
			if m.tick.Stream == feeder {
				b.Tick(now, &m.tick)
			} else {
				b.Standby(now, &m.tick)
			}
			if stalled := b.Take().Stalled; len(stalled) > 0 {
				t.Fatalf("a stall is seen at message %d", i)
			}
		}
	}
}
