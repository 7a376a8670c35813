package importer_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// table is a tick file, cell by cell.
type table struct {
	header []string
	rows   [][]string
}

func parseTable(text string) (f table) {
	for line := range strings.Lines(text) {
		f.rows = append(f.rows, strings.Split(strings.TrimSpace(line), ","))
	}
	return table{header: f.rows[0], rows: f.rows[1:]}
}

func (f table) column(name string) int { return slices.Index(f.header, name) }

func (f table) cell(row int, name string) string { return f.rows[row][f.column(name)] }

func (f table) slice(from, to int) table { return table{header: f.header, rows: f.rows[from:to]} }

func (f table) only(keep func(row int) bool) table {
	kept := table{header: f.header}
	for i, row := range f.rows {
		if keep(i) {
			kept.rows = append(kept.rows, row)
		}
	}
	return kept
}

// with returns a copy in which one cell differs.
func (f table) with(row int, name, value string) table {
	f.rows = slices.Clone(f.rows)
	f.rows[row] = slices.Clone(f.rows[row])
	f.rows[row][f.column(name)] = value
	return f
}

// shifted returns a copy in which one number is greater by the given amount.
func (f table) shifted(row int, name string, by int64) table {
	return f.with(row, name, strconv.FormatInt(f.number(row, name)+by, 10))
}

func (f table) number(row int, name string) int64 {
	n, _ := strconv.ParseInt(f.cell(row, name), 10, 64)
	return n
}

func (f table) write(t *testing.T) string {
	var text strings.Builder
	for _, row := range append([][]string{f.header}, f.rows...) {
		text.WriteString(strings.Join(row, ",") + "\n")
	}
	return write(t, text.String())
}

func ist(text string) market.Time {
	at, err := time.ParseInLocation(time.DateTime, text, calendar.IST())
	if err != nil {
		panic(err)
	}
	return market.TimeOf(at)
}

// spell is a time in which the recorder was running.
type spell struct {
	from    string
	seconds int
}

// madeUp returns the ticks of a busy stock, a thin one and an index.
func madeUp(random *rand.Rand, spells ...spell) table {
	type instrument struct {
		name                   string
		chance                 float64 // of a tick, three times a second
		price, open, high, low int     // in paise
		total                  int64
	}
	instruments := []*instrument{
		{name: "NSE:BUSY-EQ", chance: 0.6, price: 80_000},
		{name: "NSE:THIN-EQ", chance: 0.05, price: 4_000},
		{name: "NSE:MADE50-INDEX", chance: 0.5, price: 2_400_000},
	}
	var text strings.Builder
	text.WriteString("symbol,exch_feed_time,last_traded_time,ltp,vol_traded_today,open_price,high_price,low_price\n")
	rupees := func(paise int) string { return market.NewDecimal(int64(paise), 2).String() }
	for n, s := range spells {
		start := ist(s.from).UTC().Unix()
		for _, in := range instruments {
			if n == 0 || spells[n-1].from[:10] != s.from[:10] {
				in.total = 0
				in.open = 0
			}
			if !strings.HasSuffix(s.from, "09:15:00") {
				in.total += 1_000_000
			}
		}
		for step := range 3 * s.seconds {
			for _, in := range instruments {
				if random.Float64() > in.chance {
					continue
				}
				stamp := start + int64(step/3)
				in.price += 5 * (1 + random.IntN(50)) * (1 - 2*random.IntN(2)) * in.price / 200_000
				in.total += 1 + random.Int64N(500)
				if in.open == 0 {
					in.open = in.price
					in.high = in.price
					in.low = in.price
				}
				in.high = max(in.high, in.price)
				in.low = min(in.low, in.price)
				trade := fmt.Sprintf("%d,%s,%d", stamp, rupees(in.price), in.total)
				if strings.HasSuffix(in.name, "-INDEX") {
					trade = "," + rupees(in.price) + ","
				}
				fmt.Fprintf(&text, "%s,%d,%s,%s,%s,%s\n", in.name, stamp, trade, rupees(in.open), rupees(in.high), rupees(in.low))
			}
		}
	}
	return parseTable(text.String())
}

// everything returns each symbol's entries, of one timeframe after another.
func everything(t *testing.T, r *store.Reader) map[market.Symbol][]series.Entry {
	t.Helper()
	all := map[market.Symbol][]series.Entry{}
	for _, symbol := range r.Symbols() {
		for tf := range series.Timeframes {
			all[symbol] = append(all[symbol], read(t, r, symbol, tf)...)
		}
	}
	return all
}

func expectSame(t *testing.T, what string, got, want []series.Entry) {
	t.Helper()
	for i := range max(len(got), len(want)) {
		if i == len(got) || i == len(want) || got[i] != want[i] {
			t.Errorf("%s, entry %d:\n got %v\nwant %v", what, i, got[i:min(i+1, len(got))], want[i:min(i+1, len(want))])
			return
		}
	}
}

func expectSameStore(t *testing.T, what string, got, want *store.Reader) {
	t.Helper()
	if !slices.Equal(got.Symbols(), want.Symbols()) {
		t.Errorf("%s: symbols %v, want %v", what, got.Symbols(), want.Symbols())
	}
	gotEntries := everything(t, got)
	for symbol, entries := range everything(t, want) {
		expectSame(t, what, gotEntries[symbol], entries)
		_, gotEnds := got.State(symbol)
		if _, wantEnds := want.State(symbol); gotEnds != wantEnds {
			t.Errorf("%s: %s ends at %v, want %v", what, symbol, gotEnds, wantEnds)
		}
	}
}
