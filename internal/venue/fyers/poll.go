package fyers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/catalog"
	"github.com/tickmux/tickmux/market"
)

const pollBatch = 50 // symbols in one call for quotes

// quoteEntry is the answer for one symbol. Its values are decoded apart, so that
// one odd entry does not spoil the others.
type quoteEntry struct {
	Ticker string         `json:"n"`
	Status string         `json:"s"`
	Values jsontext.Value `json:"v"`
}

// quoteValues has no usable time, sizes or open interest. Any price may be
// missing or 0.
type quoteValues struct {
	Status  string `json:"s"`
	Code    int    `json:"code"`
	Message string `json:"errmsg"`

	Last      market.Optional `json:"lp"`
	Bid       market.Optional `json:"bid"`
	Ask       market.Optional `json:"ask"`
	Open      market.Optional `json:"open_price"`
	High      market.Optional `json:"high_price"`
	Low       market.Optional `json:"low_price"`
	PrevClose market.Optional `json:"prev_close_price"`
	Average   market.Optional `json:"atp"`
	Volume    market.Optional `json:"volume"`
}

// Poll implements feed.Poller.
func (v *Venue) Poll(ctx context.Context, cursors []feed.Cursor, u *feed.Update) error {
	tickers := make([]string, len(cursors))
	for i, cursor := range cursors {
		tickers[i] = ticker(cursor.Symbol)
	}
	var reply struct {
		Entries []quoteEntry `json:"d"`
	}
	if err := v.get(ctx, "quotes", url.Values{"symbols": {strings.Join(tickers, ",")}}, &reply); err != nil {
		return err
	}
	if len(reply.Entries) == 0 {
		return errors.New("FYERS answered with no quotes")
	}
	for _, entry := range reply.Entries {
		i := slices.Index(tickers, entry.Ticker)
		if i < 0 {
			continue
		}
		if q, refusal := entry.quote(cursors[i].Symbol); refusal != nil {
			u.Losses = append(u.Losses, feed.Loss{Symbol: cursors[i].Symbol, Why: *refusal})
		} else {
			u.Ticks = append(u.Ticks, feed.Tick{Quote: q})
		}
	}
	return nil
}

func (e quoteEntry) quote(symbol market.Symbol) (market.Quote, *feed.Refusal) {
	var values quoteValues
	if err := json.Unmarshal(e.Values, &values); err != nil || e.Status == "error" || values.Status == "error" {
		refusal := &feed.Refusal{Code: feed.Unavailable, Reason: fmt.Sprintf("FYERS has no quote for %s: %.200q", symbol, cmp.Or(values.Message, "unreadable entry"))}
		if values.Code == codeBadSymbol {
			refusal.Code = feed.Unknown
		}
		return market.Quote{}, refusal
	}
	q := market.Quote{
		Symbol: symbol, Last: nonZero(values.Last), Bid: nonZero(values.Bid), Ask: nonZero(values.Ask),
		Open: nonZero(values.Open), High: nonZero(values.High), Low: nonZero(values.Low), PrevClose: nonZero(values.PrevClose),
		AveragePrice: nonZero(values.Average),
	}
	switch {
	case catalog.IsIndex(symbol):
	case q.High.Known():
		// It has traded, so a volume of 0 is a blank. As a baseline it would put the
		// whole day into the next bar.
		q.Volume = nonZero(values.Volume)
	default:
		q.Volume = values.Volume
	}
	return q, nil
}

func nonZero(o market.Optional) market.Optional {
	if o.OrZero().IsZero() {
		return market.Optional{}
	}
	return o
}
