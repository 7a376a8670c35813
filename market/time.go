package market

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Time is a moment in Unix milliseconds. Zero means unknown.
type Time int64

// TimeOf returns t to the millisecond.
func TimeOf(t time.Time) Time { return Time(t.UnixMilli()) }

// UTC returns t as a time.Time.
func (t Time) UTC() time.Time { return time.UnixMilli(int64(t)).UTC() }

// Add returns t moved by d.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Milliseconds()) }

// Sub returns the time from u to t.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t-u) * time.Millisecond }

// String writes t in RFC 3339, in UTC.
func (t Time) String() string { return t.UTC().Format(time.RFC3339Nano) }

// Timeframe is the length of a bar. The zero value is one second.
type Timeframe uint8

// The timeframes. Their grids are counted from the session's open, and Day1 is
// the exchange's calendar day.
const (
	Second1 Timeframe = iota
	Second5
	Second15
	Second30
	Minute1
	Minute3
	Minute5
	Minute10
	Minute15
	Minute30
	Hour1
	Day1
)

var (
	timeframeNames   = []string{"1s", "5s", "15s", "30s", "1m", "3m", "5m", "10m", "15m", "30m", "1h", "1d"}
	timeframeSeconds = []time.Duration{1, 5, 15, 30, 60, 180, 300, 600, 900, 1800, 3600, 86400}
)

// ParseTimeframe reads a name such as "1m", in either letter case.
func ParseTimeframe(text string) (Timeframe, error) {
	i := slices.Index(timeframeNames, strings.ToLower(strings.TrimSpace(text)))
	if i < 0 {
		return 0, fmt.Errorf("unknown timeframe %.20q: use one of %s", text, strings.Join(timeframeNames, " "))
	}
	return Timeframe(i), nil
}

// Duration returns the full length of a bar, or 0 if tf is not a timeframe. A
// bar that meets the session's close or midnight is shorter.
func (tf Timeframe) Duration() time.Duration {
	if tf > Day1 {
		return 0
	}
	return timeframeSeconds[tf] * time.Second
}

// String returns the name, such as "1m".
func (tf Timeframe) String() string {
	if tf > Day1 {
		return fmt.Sprintf("Timeframe(%d)", uint8(tf))
	}
	return timeframeNames[tf]
}

// MarshalText implements [encoding.TextMarshaler].
func (tf Timeframe) MarshalText() ([]byte, error) { return []byte(tf.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (tf *Timeframe) UnmarshalText(text []byte) (err error) {
	*tf, err = ParseTimeframe(string(text))
	return err
}
