package india

import (
	"time"

	"github.com/tickmux/tickmux/market"
)

// PageCandles returns the candles that overlap [from, to) and had ended by now. It
// calls fetch for consecutive spans of at most days each, oldest first.
//
// fetch must return the candles that start in its span. It may return their
// neighbours too: what an earlier page had is dropped. An unreadable candle, which
// has no Start, and a repeat within one page are passed on for the feed to judge.
func PageCandles(from, to, now market.Time, days int, fetch func(from, to market.Time) ([]market.Bar, error)) ([]market.Bar, error) {
	to = min(to, now)
	span := time.Duration(days) * 24 * time.Hour
	var bars []market.Bar
	pageOf := map[market.Time]market.Time{} // by a candle's start, that of the first page to have it
	for start := from; start < to; start = start.Add(span) {
		page, err := fetch(start, min(start.Add(span), to))
		if err != nil {
			return nil, err
		}
		for _, b := range page {
			if _, seen := pageOf[b.Start]; !seen {
				pageOf[b.Start] = start
			}
			wanted := from < b.End && b.Start < to && b.End <= now
			if b.Start == 0 || wanted && pageOf[b.Start] == start {
				bars = append(bars, b)
			}
		}
	}
	return bars, nil
}
