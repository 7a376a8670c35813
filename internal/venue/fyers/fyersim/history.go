package fyersim

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/tickmux/tickmux/internal/venue/simkit"
)

// resolutions gives the seconds in a candle. Weeks and months are not simulated.
var resolutions = map[string]int64{
	"5S": 5, "10S": 10, "15S": 15, "30S": 30, "45S": 45,
	"1": 60, "2": 120, "3": 180, "5": 300, "10": 600, "15": 900, "20": 1200, "30": 1800, "45": 2700,
	"60": 3600, "120": 7200, "180": 10800, "240": 14400, "D": daySeconds, "1D": daySeconds,
}

// A span asks for the candles of one length that start from from to to, inclusive.
type span struct{ length, from, to int64 }

func (v *Venue) history(r *http.Request) response {
	s, parameter, reason := v.parseSpan(r)
	if reason != "" {
		return badInput(parameter, reason)
	}
	v.mu.Lock()
	in := v.byTicker(r.FormValue("symbol"))
	if in == nil || slices.Contains(v.faults.BadCalls, in.Symbol) {
		v.mu.Unlock()
		return badSymbol()
	}
	v.mu.Unlock()
	rows := [][]any{}
	for _, c := range v.candlesOf(in, s) {
		row := []any{c.start, in.decimal(c.open), in.decimal(c.high), in.decimal(c.low), in.decimal(c.close), c.volume}
		if r.FormValue("oi_flag") == "1" {
			row = append(row, c.openInterest)
		}
		rows = append(rows, row)
	}
	reply := success(object{"candles": rows})
	if len(rows) == 0 {
		reply.body["s"] = "no_data"
	}
	return reply
}

func (v *Venue) candlesOf(in *instrument, s span) (merged []candle) {
	v.mu.Lock()
	played := slices.Clone(in.candles)
	v.mu.Unlock()
	add := func(c candle) {
		c.start = v.opts.Hours.candleStart(c.start, s.length)
		if c.start < s.from || c.start > s.to {
			return
		}
		if n := len(merged); n > 0 && merged[n-1].start == c.start {
			merged[n-1].merge(c)
		} else {
			merged = append(merged, c)
		}
	}
	for c := range in.past.candles(s.from-istOffset, s.to+s.length) {
		add(c)
	}
	for _, c := range played {
		add(c)
	}
	return merged
}

// candleStart counts candles from the open, and stamps a day at 00:00 UTC.
func (h Hours) candleStart(unix, length int64) int64 {
	if length == daySeconds {
		return midnight(unix) + istOffset
	}
	opening := midnight(unix) + int64(h.Open/time.Second)
	return opening + floor(unix-opening, length)
}

// parseSpan returns what a history call asks for, or the parameter at fault and why.
func (v *Venue) parseSpan(r *http.Request) (s span, parameter, reason string) {
	s.length = resolutions[r.FormValue("resolution")]
	if s.length == 0 {
		return s, "resolution", "not a resolution"
	}
	dates := r.FormValue("date_format") == "1"
	var err error
	s.from, err = parseTime(r.FormValue("range_from"), dates)
	if err != nil {
		return s, "range_from", "does not match date_format"
	}
	s.to, err = parseTime(r.FormValue("range_to"), dates)
	if err != nil || s.to < s.from {
		return s, "range_to", "does not match date_format, or is before range_from"
	}
	longest, oldest := int64(100), int64(365) // days
	switch {
	case s.length == daySeconds:
		longest = 366
		oldest = 5 * 365
	case s.length < 60:
		longest = 42 // 30 trading days
	}
	switch short := v.opts.Plan.ShortHistory; {
	case s.to-s.from > longest*daySeconds:
		return s, "range_to", fmt.Sprintf("range_to cannot be %d days greater than range_from for this resolution", longest)
	case short && s.length < 60:
		return s, "resolution", "the plan has no history in seconds"
	case short && s.from < v.opts.Now().Unix()-oldest*daySeconds:
		return s, "range_from", "the start date is outside the plan's historical data limit"
	}
	if dates {
		s.to += daySeconds - 1
	}
	return s, "", ""
}

func parseTime(text string, date bool) (int64, error) {
	if date {
		t, err := time.ParseInLocation(time.DateOnly, text, simkit.IST)
		return t.Unix(), err
	}
	unix, err := strconv.ParseUint(text, 10, 32)
	return int64(unix), err
}
