package kite

import (
	"context"
	"errors"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/venue/brokerkit"
	"github.com/tickmux/tickmux/market"
)

const candleTimeLayout = "2006-01-02T15:04:05-0700"

// intervals has Kite's name for a timeframe, the most days in one call, and a year
// before which it has no such candles.
var intervals = map[market.Timeframe]struct {
	name        string
	days, since int
}{
	market.Minute1:  {"minute", 60, 2015},
	market.Minute3:  {"3minute", 100, 2015},
	market.Minute5:  {"5minute", 100, 2015},
	market.Minute10: {"10minute", 100, 2015},
	market.Minute15: {"15minute", 200, 2015},
	market.Minute30: {"30minute", 200, 2015},
	market.Hour1:    {"60minute", 400, 2015},
	market.Day1:     {"day", 2000, 1990},
}

// Candles implements feed.CandleVenue.
func (v *Venue) Candles(ctx context.Context, symbol market.Symbol, tf market.Timeframe, from, to market.Time) ([]market.Bar, error) {
	interval, ok := intervals[tf]
	if !ok {
		return nil, feed.ErrNoCandles
	}
	fetch := func(in *brokerkit.Instrument, first, last time.Time) ([]feed.CandleRow, error) {
		query := url.Values{"from": {first.Format(time.DateOnly) + " 00:00:00"}, "to": {last.Format(time.DateOnly) + " 23:59:59"}}
		if in.IsContract() {
			query.Set("oi", "1")
		}
		var data candles
		if err := v.get(ctx, "/instruments/historical/"+in.Key.String()+"/"+interval.name, query, &data); err != nil {
			return nil, err
		}
		return data.rows()
	}
	oldest := time.Date(interval.since, time.January, 1, 0, 0, 0, 0, calendar.IST())
	return v.CandlesFrom(brokerkit.Chart{Timeframe: tf, Days: interval.days, Oldest: oldest, Fetch: fetch}, symbol, tf, from, to)
}

type candles struct {
	Rows []jsontext.Value `json:"candles"`
}

// rows leaves unknown whatever it cannot read in a row, for the feed to judge.
func (c candles) rows() ([]feed.CandleRow, error) {
	if c.Rows == nil {
		return nil, errors.New("reading Kite's reply: it has no list of candles")
	}
	rows := make([]feed.CandleRow, len(c.Rows))
	for i, text := range c.Rows {
		_ = rows[i].UnmarshalJSON(text) // it never fails
		rows[i].Time = startOf(text)
	}
	return rows, nil
}

func startOf(row jsontext.Value) market.Optional {
	var values []any
	if err := json.Unmarshal(row, &values); err != nil || len(values) == 0 {
		return market.Optional{}
	}
	text, _ := values[0].(string)
	start, err := time.Parse(candleTimeLayout, text)
	if err != nil {
		return market.Optional{}
	}
	return market.Some(market.Int(start.Unix()))
}
