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
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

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
		b.Symbol, b.Timeframe, b.Start, b.End = symbol, tf, start+i*step, start+(i+1)*step
		return series.Entry{Bar: b}
	}
	known, unknown := at(2, market.Bar{Volume: d("600000")}), at(3, market.Bar{})
	known.Reason, unknown.Reason, unknown.VolumeUnknown = market.GapUpstream, market.GapRestart, true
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
		m.Open, m.High, m.Low = market.MustDecimal("812.5"), market.Int(815), market.MustDecimal("-0.05")
	}
	return m
}

// writeSample leaves in dir two providers' sealed files, and a log after them.
func writeSample(t *testing.T, dir string) {
	synctest.Test(t, func(t *testing.T) {
		work := t.TempDir()
		s, r := openStore(t, work, Options{Quotes: true})
		for _, start := range []market.Time{opening, opening + 5*day} {
			time.Sleep(2 * sealAge)
			for _, tf := range sampleTimeframes {
				r.Append(sample(sbin, tf, start), nil, nil)
			}
			r.Append(nil, []series.Mark{sampleMarkIn(Version)}, []market.Quote{sampleQuote})
			s.Provider(geminiLive).Append(sample(btc, market.Second1, opening), nil, nil)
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
			if mark, _ := r.State(sbin); mark != sampleMarkIn(version) || r.Damage() != nil {
				t.Errorf("format %d: mark %+v, damage %v", version, mark, r.Damage())
			}
			record(t, dir)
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

func TestDuckDBAndPandasReadExactValuesAsTheManualShows(t *testing.T) {
	python := os.Getenv("TICKMUX_PYTHON")
	if python == "" {
		t.Skip("TICKMUX_PYTHON does not name a Python with duckdb, pandas and pyarrow")
	}
	dir := t.TempDir()
	writeSample(t, dir)
	record(t, dir)
	manual, err := os.ReadFile("../../docs/storage.md")
	check(t, err)
	script := showRows
	for _, line := range regexp.MustCompile(`(?m)^(duckdb|pandas)\..*`).FindAllString(string(manual), -1) {
		script += "show(" + line + `, "symbol timeframe start end open high low close volume oi flags gap")` + "\n"
	}
	script += `show(pandas.read_parquet("quotes"), "symbol time last bid ask_size")`
	cmd := exec.CommandContext(t.Context(), python, "-c", script)
	cmd.Dir, cmd.Stderr = dir, t.Output()
	out, err := cmd.Output()
	check(t, err)

	rows := func(entries ...[]series.Entry) (lines []string) {
		for _, e := range slices.Concat(entries...) {
			v := entryValues(&e)
			lines = append(lines, fmt.Sprintf("%s,%s,%d,%d,%s,%s,%s,%s,%s,%s,%s,%s", e.Symbol, e.Timeframe, e.Start, e.End, v[0], v[1], v[2], v[3], v[4], v[5], e.Flags, e.Reason))
		}
		return lines
	}
	seconds := rows(sample(btc, market.Second1, opening), sample(sbin, market.Second1, opening), sample(sbin, market.Second1, opening+5*day))
	minutes := rows(sample(sbin, market.Minute1, opening), sample(sbin, market.Minute1, opening+5*day))
	quote := fmt.Sprintf("NSE.SBIN-EQ,%d,812.6,,12", opening)
	results := strings.Split(string(out), "--\n")
	for i, want := range [][]string{seconds, seconds, minutes, minutes, {quote, quote}} {
		if got := slices.Sorted(slices.Values(strings.Fields(results[i]))); !slices.Equal(got, want) {
			t.Errorf("query %d gave\n%s\nwant\n%s", i+1, strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
}

// Whatever a log holds, reading it does not panic and what it yields can be sealed.
func FuzzLog(f *testing.F) {
	for _, path := range slices.Concat(files(f, "testdata/format1", ".log"), files(f, "testdata/format1", "state")) {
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
			for id, bodies := range j.tail.entries {
				for e := range unpack(id.Symbol, bodies) {
					again := decoder{rest: appendEntry(nil, &e)}
					if got := again.entry(id.Symbol); again.err != nil || entryValues(&got) != entryValues(&e) || keyOf(&got) != (rowKey{id, e.End}) {
						t.Errorf("%+v became %+v", e, got)
					}
					if parseUnits(appendUnits(nil, e.Volume)) != e.Volume {
						t.Errorf("%v changes in Parquet", e.Volume)
					}
				}
			}
		}
	})
}
