package gemini

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tickmux/tickmux/gemini"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/market"
)

const tradesPage = 500 // the most that the venue gives

var errNoUsableTrade = errors.New("no trade in Gemini's reply has an id and a time")

type restTrade struct {
	ID          int64
	Time        market.Time
	Price, Size market.Decimal
	Taker       market.Side
}

// UnmarshalJSON leaves at zero a value that it cannot read, so that one trade
// does not fail its page.
func (t *restTrade) UnmarshalJSON(text []byte) error {
	var values map[string]jsontext.Value
	if err := json.Unmarshal(text, &values); err != nil {
		return err
	}
	for key, field := range map[string]any{"tid": &t.ID, "timestampms": &t.Time, "price": &t.Price, "amount": &t.Size, "type": &t.Taker} {
		_ = json.Unmarshal(values[key], field)
	}
	return nil
}

// Poll implements feed.Poller, with one page of one symbol's trades.
func (v *Venue) Poll(ctx context.Context, cursors []feed.Cursor, u *feed.Update) error {
	c := cursors[0]
	path := fmt.Sprintf("/v1/trades/%s?limit_trades=%d", pathName(c.Symbol), tradesPage)
	if c.TradeID != 0 {
		// Asking for the last known trade again shows whether the page joins on to it.
		path += fmt.Sprint("&since_tid=", c.TradeID-1)
	} else {
		path += fmt.Sprint("&timestamp=", int64(c.Since))
	}
	var page []restTrade
	err := v.get(ctx, path, &page)
	switch {
	case errors.Is(err, errTooOld):
		u.Skipped = true
		return nil
	case errors.Is(err, errBadRequest):
		return fmt.Errorf("%w: %w", feed.ErrBadBatch, err)
	case err != nil:
		return err
	}
	return appendPage(u, c, page)
}

// appendPage passes on a trade whatever its values: judging them takes the
// trades around it, and refusing the page would stop the polls at it for good.
func appendPage(u *feed.Update, c feed.Cursor, page []restTrade) error {
	if len(page) == 0 {
		return nil
	}
	if !slices.ContainsFunc(page, func(t restTrade) bool { return t.ID != 0 && t.Time != 0 }) {
		return errNoUsableTrade
	}
	page = oldestFirst(page)
	u.More = len(page) >= tradesPage
	known := slices.IndexFunc(page, func(t restTrade) bool { return c.TradeID != 0 && uint64(t.ID) == c.TradeID })
	// The venue has been seen to give the oldest page after a cursor, but its
	// documentation suggests the newest.
	u.Skipped = u.More && c.TradeID != 0 && known < 0 && uint64(page[0].ID) > c.TradeID
	page = page[known+1:]
	for known < 0 && len(page) > 0 && page[0].precedes(c) {
		page = page[1:]
	}
	for _, t := range slices.Compact(page) {
		if t.Taker != market.Buy && t.Taker != market.Sell {
			t.Taker = "" // an auction or a block trade
		}
		u.Trades = append(u.Trades, tradeOf(c.Symbol, gemini.Trade{ID: t.ID, Time: t.Time.UTC(), Price: t.Price, Size: t.Size, Side: t.Taker}))
	}
	return nil
}

func (t restTrade) precedes(c feed.Cursor) bool {
	if c.TradeID == 0 {
		return t.Time <= c.Since
	}
	return uint64(t.ID) <= c.TradeID
}

// oldestFirst orders a page by id. If the times disagree with that, an id or a
// time is wrong, and the venue's own order, newest first, is the better guide.
func oldestFirst(page []restTrade) []restTrade {
	slices.Reverse(page)
	byID := slices.Clone(page)
	slices.SortStableFunc(byID, func(a, b restTrade) int { return cmp.Compare(a.ID, b.ID) })
	if slices.IsSortedFunc(byID, func(a, b restTrade) int { return cmp.Compare(a.Time, b.Time) }) {
		return byID
	}
	return page
}
