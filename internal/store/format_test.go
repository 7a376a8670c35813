package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

var writeFixture = flag.Bool("write-fixture", false, "write the fixture of a new format")

const btc market.Symbol = "GEMINI.BTCUSD"

// sample returns a series that has every kind of value. Fixtures hold it, so it
// must never change.
func sample(symbol market.Symbol, tf market.Timeframe, start market.Time) []series.Entry {
	step, d := market.Time(tf.Duration().Milliseconds()), market.MustDecimal
	at := func(i market.Time, b market.Bar) series.Entry {
		b.Symbol = symbol
		b.Timeframe = tf
		b.Start = start + i*step
		b.End = start + (i+1)*step
		return series.Entry{Bar: b}
	}
	known, unknown := at(2, market.Bar{Volume: d("600000")}), at(3, market.Bar{})
	known.Reason = market.GapUpstream
	unknown.Reason = market.GapRestart
	unknown.VolumeUnknown = true
	return []series.Entry{
		at(0, market.Bar{Open: d("812.5"), High: d("812.65"), Low: d("812.4"), Close: d("812.4"), Volume: d("250"), OpenInterest: market.Some(d("0"))}),
		at(1, market.Bar{
			Open: d("-0.000037"), High: d("9000000000000"), Low: d("-999999999999999999.99999999999999999999"), Close: d("9000000000000.0000000001"),
			Volume: d("0.0000000001"), Flags: 63,
		}),
		known, unknown,
	}
}

var (
	sampleTimeframes = []market.Timeframe{market.Second1, market.Minute1, market.Day1}
	sampleMark       = series.Mark{Symbol: sbin, Through: opening + 5*day + 4000, Total: market.Some(market.Int(1_000_250)), Day: opening, TradeID: 1 << 60}
	sampleQuote      = market.Quote{Symbol: sbin, Time: opening, Last: market.Some(market.MustDecimal("812.6")), AskSize: market.Some(market.Int(12))}
)

func sampleMarkIn(version int) series.Mark {
	m := sampleMark
	if version >= 2 {
		m.Range = &series.DayRange{Open: market.MustDecimal("812.5"), High: market.Int(815), Low: market.MustDecimal("-0.05")}
	}
	return m
}

// sampleBatch has every kind of event but a place. Like sample, it must never change.
func sampleBatch(at market.Time) *feed.Batch {
	quote := sampleQuote
	quote.Volume = market.Some(market.Int(1_000_250))
	quote.UpperCircuit = market.Some(market.MustDecimal("893.85"))
	level := market.Level{Price: market.MustDecimal("812.55"), Size: market.MustDecimal("0.0000000001")}
	return &feed.Batch{
		Venue: "fyers", At: at, QuoteRound: true, Quotes: []market.Quote{quote},
		Trades: []market.Trade{{Symbol: sbin, Time: at - 1, ID: "7", Price: level.Price, Size: level.Size, Side: market.Buy}},
		Books:  []market.Book{{Symbol: sbin, Time: at, Bids: []market.Level{level, level}}},
		Progress: series.Progress{
			Horizon:  at - 2000,
			Waiting:  []series.Wait{{Symbol: sbin, Through: at - 3000}},
			Absences: []series.Absence{{Symbol: sbin, From: at - 9000, Until: at - 5000, Withheld: true}},
		},
	}
}

// expectSampleEvents checks what a fixture has other than entries.
func expectSampleEvents(t *testing.T, dir string, version int) {
	m := openAll(t, dir)
	var want []sent
	var wantAbsences []series.Absence
	if version >= 2 {
		for _, at := range []market.Time{opening, opening + 5*day} {
			want = append(want, flatten(sampleBatch(at), nil)...)
			wantAbsences = append(wantAbsences, sampleBatch(at).Progress.Absences...)
		}
	}
	got, _, err := playTape(t, m, []market.Symbol{sbin}, 0, Forever)
	check(t, err)
	expectSent(t, slices.DeleteFunc(got, func(s sent) bool { _, place := s.what.(Place); return place }), want)
	if absences, err := m.Absences(t.Context(), sbin, 0, Forever); err != nil || !slices.Equal(absences, wantAbsences) {
		t.Errorf("format %d: absences %v, %v", version, absences, err)
	}
}

// writeSample leaves in dir two providers' sealed files, and a log after them.
func writeSample(t *testing.T, dir string) {
	synctest.Test(t, func(t *testing.T) {
		work := t.TempDir()
		s, r := openStore(t, work, Options{Quotes: true})
		for _, start := range []market.Time{opening, opening + 5*day} {
			time.Sleep(2 * sealAge)
			for _, tf := range sampleTimeframes {
				r.append("india", &feed.Batch{At: start - 1, Entries: sample(sbin, tf, start)})
			}
			r.Append(nil, []series.Mark{sampleMarkIn(Version)}, nil)
			r.append("india", sampleBatch(start))
			s.Provider(geminiLive).append("gemini", &feed.Batch{At: start + 1, Entries: sample(btc, market.Second1, opening)})
		}
		time.Sleep(time.Second)
		check(t, os.CopyFS(dir, os.DirFS(work)))
		check(t, s.Close())
	})
}

// A folder of testdata was written by the release that introduced its format.
func TestEveryFormatStillOpens(t *testing.T) {
	if *writeFixture {
		writeSample(t, fmt.Sprint("testdata/format", Version))
	}
	for version := 1; version <= Version; version++ {
		dir := t.TempDir()
		check(t, os.CopyFS(dir, os.DirFS(fmt.Sprint("testdata/format", version))))
		if files(t, dir, ".log") == nil || files(t, dir, ".parquet") == nil {
			t.Fatalf("the fixture of format %d is incomplete", version)
		}
		for range 2 { // as it is, and sealed by this release
			r := readOnly(t, dir, fyersLive)
			for _, tf := range sampleTimeframes {
				expect(t, readAll(t, r, sbin, tf), append(sample(sbin, tf, opening), sample(sbin, tf, opening+5*day)...))
			}
			expect(t, readAll(t, readOnly(t, dir, geminiLive), btc, market.Second1), sample(btc, market.Second1, opening))
			if mark, _ := r.State(sbin); !reflect.DeepEqual(mark, sampleMarkIn(version)) || r.Damage() != nil {
				t.Errorf("format %d: mark %+v, damage %v", version, mark, r.Damage())
			}
			expectSampleEvents(t, dir, version)
			record(t, dir)
		}
		if times := quoteTimes(t, dir+"/quotes/*/*/*"); !slices.Equal(times, []market.Time{opening, opening}) {
			t.Errorf("format %d has quotes at %v", version, times)
		}
	}
}

func TestNewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	dir := t.TempDir()
	record(t, dir, bar(sbin, market.Second1, 0))
	change(t, files(t, dir, "state")[0], func(b []byte) []byte {
		b[3] = Version + 1
		binary.BigEndian.PutUint32(b[12:], checksum(b[:12]))
		return b
	})
	before := contents(t, dir)
	if _, err := Open(dir, Options{}); !errors.Is(err, errVersion) || !maps.Equal(before, contents(t, dir)) {
		t.Errorf("Open returned %v, or changed a file", err)
	}
}

// showRows defines a function that prints the rows of a query.
const showRows = `
import duckdb, pandas
def text(v):
    if pandas.isna(v): return ""
    if isinstance(v, pandas.Timestamp): return str(v.value // 10**6)
    return v if isinstance(v, str) else format(v, "f").rstrip("0").rstrip(".") or "0"
def show(result, columns):
    frame = result if isinstance(result, pandas.DataFrame) else result.to_arrow_table().to_pandas()
    for row in frame[columns.split()].itertuples(index=False): print(*map(text, row), sep=",")
    print("--")
`

// runQueries runs a script in a folder, and returns the sorted rows of each result that it shows.
func runQueries(t *testing.T, dir, script string) (results [][]string) {
	python := os.Getenv("TICKMUX_PYTHON")
	if python == "" {
		t.Skip("TICKMUX_PYTHON does not name a Python with duckdb, pandas and pyarrow")
	}
	cmd := exec.CommandContext(t.Context(), python, "-c", showRows+script)
	cmd.Dir = dir
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	check(t, err)
	for result := range strings.SplitSeq(strings.TrimSuffix(string(out), "--\n"), "--\n") {
		results = append(results, slices.Sorted(strings.FieldsSeq(result)))
	}
	return results
}

func TestDuckDBAndPandasReadExactValues(t *testing.T) {
	dir := t.TempDir()
	writeSample(t, dir)
	record(t, dir)
	results := runQueries(t, dir, `
entry = "symbol timeframe start end open high low close volume oi flags gap"
show(duckdb.sql("SELECT * FROM 'bars/*/*/*.parquet'"), entry)
show(pandas.read_parquet("bars"), entry)
show(duckdb.sql("SELECT * FROM 'timeframes/provider=fyers_live/*/*.parquet' WHERE timeframe = '1m'"), entry)
show(pandas.read_parquet("timeframes/provider=fyers_live", filters=[("timeframe", "=", "1m")]), entry)
show(pandas.read_parquet("quotes"), "symbol time last bid ask_size volume upper_circuit")
`)

	rows := func(entries ...[]series.Entry) (lines []string) {
		for _, e := range slices.Concat(entries...) {
			v := entryValues(&e)
			lines = append(lines, fmt.Sprintf("%s,%s,%d,%d,%s,%s,%s,%s,%s,%s,%s,%s", e.Symbol, e.Timeframe, e.Start, e.End, v[0], v[1], v[2], v[3], v[4], v[5], e.Flags, e.Reason))
		}
		return lines
	}
	seconds := rows(sample(btc, market.Second1, opening), sample(sbin, market.Second1, opening), sample(sbin, market.Second1, opening+5*day))
	minutes := rows(sample(sbin, market.Minute1, opening), sample(sbin, market.Minute1, opening+5*day))
	quote := fmt.Sprintf("NSE.SBIN-EQ,%d,812.6,,12,1000250,893.85", opening)
	for i, want := range [][]string{seconds, seconds, minutes, minutes, {quote, quote}} {
		if got := results[i]; !slices.Equal(got, want) {
			t.Errorf("query %d gave\n%s\nwant\n%s", i+1, strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
}

// Whatever a log holds, reading it does not panic and what it yields can be sealed.
func FuzzLog(f *testing.F) {
	for _, path := range slices.Concat(files(f, "testdata", ".log"), files(f, "testdata", "state")) {
		b, err := os.ReadFile(path)
		check(f, err)
		f.Add(b)
		f.Add(b[batchHeader:])
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		for _, log := range [][]byte{b, append(headerOf(b), b...)} { // the second gets past the checksums
			j := &journal{state: state{}, tail: newTail()}
			if err := salvageLog(bytes.NewReader(log), int64(len(log)), j.apply, j.noteLoss); errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("read past the end: %v", err)
			}
			for s, packed := range j.tail.events {
				for e := range unpackEvents(s, packed) {
					new(Taped).add(&e)
				}
			}
			for id, bodies := range j.tail.entries {
				for e := range unpack(id.Symbol, bodies) {
					again := decoder{rest: appendEntry(nil, &e)}
					if got := again.entry(id.Symbol); again.err != nil || entryValues(&got) != entryValues(&e) || keyOf(&got) != (rowKey{id, e.End}) {
						t.Errorf("%+v became %+v", e, got)
					}
					var volume market.Decimal
					if b, _ := e.Volume.MarshalBinary(); volume.UnmarshalBinary(b) != nil || volume != e.Volume {
						t.Errorf("%v changes in Parquet", e.Volume)
					}
				}
			}
		}
	})
}
