package dhan

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/venue/brokerkit"
	"github.com/tickmux/tickmux/market"
)

const (
	intradayDays  = 90   // the most in one call
	dailyDays     = 3650 // Dhan states no limit
	intradayYears = 5
)

// parts gives the timeframe that Dhan is asked for. It has no 3, 10 or 30 minutes, and
// does not say where its hours start.
var parts = map[market.Timeframe]market.Timeframe{
	market.Minute1: market.Minute1, market.Minute3: market.Minute1,
	market.Minute5: market.Minute5, market.Minute10: market.Minute5,
	market.Minute15: market.Minute15, market.Minute30: market.Minute15, market.Hour1: market.Minute15,
	market.Day1: market.Day1,
}

type candleRequest struct {
	ID           string `json:"securityId"`
	Segment      string `json:"exchangeSegment"`
	Class        string `json:"instrument"`
	Interval     string `json:"interval,omitempty"`
	From         string `json:"fromDate"`
	To           string `json:"toDate"`
	OpenInterest bool   `json:"oi"`
	ExpiryCode   int    `json:"expiryCode"`
}

// Candles implements feed.CandleVenue.
func (v *Venue) Candles(ctx context.Context, symbol market.Symbol, tf market.Timeframe, from, to market.Time) ([]market.Bar, error) {
	part, ok := parts[tf]
	if !ok {
		return nil, feed.ErrNoCandles
	}
	chart := brokerkit.Chart{Timeframe: part, Days: intradayDays, Oldest: v.api.env.Now().AddDate(-intradayYears, 0, 1)}
	if part == market.Day1 {
		chart.Days = dailyDays
		chart.Oldest = time.Date(1990, time.January, 1, 0, 0, 0, 0, calendar.IST())
	}
	chart.Fetch = func(in *brokerkit.Instrument, first, last time.Time) ([]feed.CandleRow, error) {
		return v.fetchCandles(ctx, in, part, first, last)
	}
	return v.CandlesFrom(chart, symbol, tf, from, to)
}

func (v *Venue) fetchCandles(ctx context.Context, in *brokerkit.Instrument, tf market.Timeframe, first, last time.Time) ([]feed.CandleRow, error) {
	request := candleRequest{
		ID: fmt.Sprint(idOf(in)), Segment: segmentOf(in), Class: in.Class, OpenInterest: in.IsContract(),
		From: first.Format(time.DateOnly), To: last.Format(time.DateOnly),
	}
	path := "/v2/charts/intraday"
	if tf == market.Day1 {
		path = "/v2/charts/historical"
		request.To = last.AddDate(0, 0, 1).Format(time.DateOnly) // this call leaves its last date out
	} else {
		request.Interval = fmt.Sprint(tf.Duration().Minutes())
	}
	var reply candles
	err := v.call(ctx, path, request, &reply)
	if errors.Is(err, errNoData) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return reply.rows()
}

// candles is a column for each field.
type candles struct {
	Time         []jsontext.Value `json:"timestamp"`
	Open         []jsontext.Value `json:"open"`
	High         []jsontext.Value `json:"high"`
	Low          []jsontext.Value `json:"low"`
	Close        []jsontext.Value `json:"close"`
	Volume       []jsontext.Value `json:"volume"`
	OpenInterest []jsontext.Value `json:"open_interest"`
}

// rows leaves unknown whatever it cannot read in a row, for the feed to judge.
func (c candles) rows() ([]feed.CandleRow, error) {
	n := len(c.Time)
	if len(c.Open) != n || len(c.High) != n || len(c.Low) != n || len(c.Close) != n {
		return nil, errors.New("reading Dhan's reply: its columns differ in length")
	}
	rows := make([]feed.CandleRow, n)
	cell := func(column []jsontext.Value, i int) (value market.Optional) {
		if len(column) != n || json.Unmarshal(column[i], &value) != nil {
			return market.Optional{}
		}
		return value
	}
	for i := range rows {
		rows[i] = feed.CandleRow{
			Time: cell(c.Time, i), Open: cell(c.Open, i), High: cell(c.High, i), Low: cell(c.Low, i), Close: cell(c.Close, i),
			Volume: cell(c.Volume, i), OpenInterest: cell(c.OpenInterest, i),
		}
	}
	return rows, nil
}
