package brokertest

import (
	"bytes"
	"encoding/csv"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/bars"
	"github.com/tickmux/tickmux/internal/india"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/india/catalog"
	"github.com/tickmux/tickmux/internal/testkit/captures"
	"github.com/tickmux/tickmux/market"
)

// CapturedLines returns a capture that has a JSON value on each line.
func CapturedLines[T any](t *testing.T, name string) (values []T) {
	t.Helper()
	for line := range bytes.Lines(captures.Read(t, name)) {
		var value T
		check(t, json.Unmarshal(line, &value))
		values = append(values, value)
	}
	return values
}

// CapturedRows returns a capture that is CSV, each row keyed by the header.
func CapturedRows(t *testing.T, name string) (rows []map[string]string) {
	t.Helper()
	records, err := csv.NewReader(bytes.NewReader(bytes.TrimPrefix(captures.Read(t, name), []byte("\ufeff")))).ReadAll()
	check(t, err)
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, column := range records[0] {
			row[column] = record[i]
		}
		rows = append(rows, row)
	}
	return rows
}

// MatchRate joins a broker's list to a captured master, logs the share of the master that
// is served, and returns how many instruments that is.
func MatchRate(t *testing.T, options india.ListOptions, list []byte, segment catalog.Segment, master string) int {
	t.Helper()
	files := map[string][]byte{"list": list, strings.TrimSuffix(master, "_cut") + ".csv": captures.Read(t, "fyers/masters/"+master+".csv.gz")}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if file, ok := files[path.Base(r.URL.Path)]; ok {
			_, _ = w.Write(file)
		} else {
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	m, err := india.Open(india.Options{DataDir: t.TempDir(), MastersURL: server.URL, Client: server.Client(), Now: time.Now, Log: slog.New(slog.DiscardHandler)})
	check(t, err)
	options.Broker = "broker"
	options.URLs = map[catalog.Segment]string{segment: server.URL + "/list"}
	options.Client = nil
	joined := m.NewList(options)
	instruments, err := m.Catalog.Instruments(t.Context(), segment)
	check(t, err)
	var matched, listed, indicesMatched, indices int
	for in := range instruments {
		_, err := joined.Match(t.Context(), in)
		served := 0
		if err == nil {
			served = 1
		}
		if catalog.IsIndex(in.Symbol) {
			indices++
			indicesMatched += served
		} else {
			listed++
			matched += served
		}
	}
	t.Logf("%s: %d of %d instruments, and %d of %d indices", master, matched, listed, indicesMatched, indices)
	return matched + indicesMatched
}

// Arrival is a tick, and when it came.
type Arrival struct {
	feed.Tick
	At time.Time
}

// MinuteVolume builds bars of one symbol's ticks, the first of which is the snapshot, and
// returns the sum of the 1-minute ones. A gap fails the test.
func MinuteVolume(t *testing.T, ticks []Arrival) (sum market.Decimal) {
	t.Helper()
	builder := bars.New(bars.Options{Calendar: calendar.Default()})
	builder.Add(ticks[0].Symbol, bars.Past{})
	instant := func(at time.Time) bars.Instant {
		return bars.Instant{Wall: market.TimeOf(at), Mono: at.Sub(ticks[0].At)}
	}
	for i, tick := range ticks {
		builder.Tick(instant(tick.At), &bars.Tick{Quote: tick.Quote, TradeTime: tick.TradeTime, Snapshot: i == 0})
	}
	builder.Advance(instant(ticks[len(ticks)-1].At.Add(90 * time.Second)))
	for _, e := range builder.Take().Entries {
		if e.IsGap() {
			t.Errorf("there is a gap: %v", e.Gap())
		} else if e.Timeframe == market.Minute1 {
			sum = sum.Add(e.Volume)
		}
	}
	return sum
}
