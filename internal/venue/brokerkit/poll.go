package brokerkit

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/bars"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// Quote is an entry of a reply for quotes, in the keys that Kite and Dhan have in common.
type Quote struct {
	Last         market.Optional `json:"last_price"`
	LastSize     market.Optional `json:"last_quantity"`
	Time         string          `json:"timestamp"`
	TradeTime    string          `json:"last_trade_time"`
	Volume       market.Optional `json:"volume"`
	OpenInterest market.Optional `json:"oi"`
	Average      market.Optional `json:"average_price"`
	LowerCircuit market.Optional `json:"lower_circuit_limit"`
	UpperCircuit market.Optional `json:"upper_circuit_limit"`
	Day          struct {
		Open      market.Optional `json:"open"`
		High      market.Optional `json:"high"`
		Low       market.Optional `json:"low"`
		PrevClose market.Optional `json:"close"`
	} `json:"ohlc"`
	Depth struct {
		Bids []offer `json:"buy"`
		Asks []offer `json:"sell"`
	} `json:"depth"`
}

type offer struct {
	Price market.Optional `json:"price"`
	Size  market.Optional `json:"quantity"`
}

// Tick returns the quote of in. Its time is in India's zone, in the given layout.
func (q *Quote) Tick(in *Instrument, layout string) feed.Tick {
	var t feed.Tick
	t.Last = in.price(q.Last)
	t.LastSize = q.LastSize.OrZero()
	t.Open = in.price(q.Day.Open)
	t.High = in.price(q.Day.High)
	t.Low = in.price(q.Day.Low)
	t.PrevClose = in.price(q.Day.PrevClose)
	t.AveragePrice = in.price(q.Average)
	t.LowerCircuit = in.price(q.LowerCircuit)
	t.UpperCircuit = in.price(q.UpperCircuit)
	t.Bid, t.BidSize = in.best(q.Depth.Bids)
	t.Ask, t.AskSize = in.best(q.Depth.Asks)
	t.TradeTime = parseTime(layout, q.TradeTime)
	if in.IsIndex() { // it has no trades to show that its value is old
		t.Time = cmp.Or(parseTime(layout, q.Time), t.TradeTime)
	}
	// A volume of 0 is a blank if the day has a high, or if the whole entry is zeros. As a
	// baseline it would put the whole day into the next bar.
	if !q.Volume.OrZero().IsZero() || t.Last.Known() && !t.High.Known() {
		t.Volume = q.Volume
	}
	if t.Last.Known() {
		t.OpenInterest = q.OpenInterest
	}
	in.label(&t)
	return t
}

// parseTime returns 0 for text that is no time, or stands for none.
func parseTime(layout, text string) market.Time {
	parsed, err := time.ParseInLocation(layout, text, calendar.IST())
	if err != nil {
		return 0
	}
	return bars.KnownTradeTime(market.TimeOf(parsed))
}

func (in *Instrument) best(side []offer) (price, size market.Optional) {
	if len(side) == 0 || !in.price(side[0].Price).Known() {
		return market.Optional{}, market.Optional{}
	}
	return in.price(side[0].Price), side[0].Size
}

// PollWith implements feed.Poller's Poll. fetch makes the call, and leaves out the
// instruments that the reply does.
func (a *Account) PollWith(ctx context.Context, cursors []feed.Cursor, u *feed.Update, fetch func([]*Instrument) (map[Key]feed.Tick, error)) error {
	var asked []*Instrument
	for _, cursor := range cursors {
		in, refusal := a.instrument(cursor.Symbol)
		if refusal != nil {
			u.Losses = append(u.Losses, feed.Loss{Symbol: cursor.Symbol, Why: *refusal})
		} else {
			asked = append(asked, in)
		}
	}
	if len(asked) == 0 {
		return nil
	}
	var ticks map[Key]feed.Tick
	err := a.polls.Do(ctx, func() (err error) {
		ticks, err = fetch(asked)
		return err
	})
	if err != nil {
		return err
	}
	if len(ticks) == 0 {
		return fmt.Errorf("%s answered with no quotes", a.options.Name)
	}
	for _, in := range asked {
		tick, ok := ticks[in.Key]
		if ok {
			tick.Symbol = in.Symbol
			u.Ticks = append(u.Ticks, tick)
		} else {
			why := feed.Refusal{Code: feed.Unavailable, Reason: fmt.Sprintf("%s has no quote for %s", a.options.Name, in.Symbol)}
			u.Losses = append(u.Losses, feed.Loss{Symbol: in.Symbol, Why: why})
		}
	}
	return nil
}
