package fyers

import (
	"cmp"
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/venue/quota"
	"github.com/tickmux/tickmux/market"
)

// plan is what FYERS allows an account.
type plan struct {
	topics int // streamed at once, over all of the user's connections
	calls  quota.Limits

	// How many days back there are candles; 0 if there are none.
	secondDays, minuteDays, dailyDays int
}

// Depths stop a day short of FYERS's, since a call that reaches past them fails whole.
var plans = map[string]plan{
	"standard": {
		topics: 100, calls: quota.Limits{PerSecond: 5, PerMinute: 50, PerDay: 5_000},
		minuteDays: 364, dailyDays: 5*365 - 1,
	},
	"prime": {
		topics: 5_000, calls: quota.Limits{PerSecond: 10, PerMinute: 500, PerDay: 500_000},
		secondDays: 39, minuteDays: 100 * 365, dailyDays: 100 * 365, // seconds: 30 trading days
	},
}

var firstCandle = time.Date(2017, time.July, 3, 0, 0, 0, 0, calendar.IST())

// planOf returns the plan that checked settings name, with their overrides.
func planOf(settings Settings) plan {
	p := plans[settings.Plan]
	p.topics = cmp.Or(settings.MaxSymbols, p.topics)
	p.calls = settings.Calls(p.calls)
	return p
}

// oldestCandle returns how far back the plan has candles of tf, if it has any.
func (p plan) oldestCandle(tf market.Timeframe, now time.Time) (market.Time, bool) {
	days := p.minuteDays
	switch {
	case tf == market.Second1:
		days = 0
	case tf < market.Minute1:
		days = p.secondDays
	case tf == market.Day1:
		days = p.dailyDays
	}
	return max(market.TimeOf(now.AddDate(0, 0, -days)), market.TimeOf(firstCandle)), days > 0
}
