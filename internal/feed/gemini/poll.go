package gemini

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tickmux/tickmux/gemini"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/market"
)

const tradesPage = 500 // the most that the venue gives

type restTrade struct {
	ID    int64          `json:"tid"`
	Time  market.Time    `json:"timestampms"`
	Price market.Decimal `json:"price"`
	Size  market.Decimal `json:"amount"`
	Taker market.Side    `json:"type"`
}

// Poll implements feed.Venue, with one page of one symbol's trades.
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
	if errors.Is(err, errBadRequest) {
		return fmt.Errorf("%w: %w", feed.ErrBadBatch, err)
	}
	if err != nil {
		return err
	}
	return appendPage(u, c, page)
}

func appendPage(u *feed.Update, c feed.Cursor, page []restTrade) error {
	if slices.ContainsFunc(page, func(t restTrade) bool {
		return t.ID <= 0 || t.Time <= 0 || t.Price.Sign() <= 0 || t.Size.Sign() <= 0
	}) {
		return errors.New("a trade in Gemini's reply lacks its id, time, price or size")
	}
	slices.SortFunc(page, func(a, b restTrade) int { return cmp.Compare(a.ID, b.ID) })
	u.More = len(page) >= tradesPage
	// The venue has been seen to give the oldest page after a cursor, but its
	// documentation suggests the newest.
	u.Skipped = u.More && c.TradeID != 0 && uint64(page[0].ID) > c.TradeID
	for _, t := range page {
		if uint64(t.ID) <= c.TradeID || c.TradeID == 0 && t.Time <= c.Since {
			continue
		}
		c.TradeID = uint64(t.ID)
		if t.Taker != market.Buy && t.Taker != market.Sell {
			t.Taker = "" // an auction or a block trade
		}
		u.Trades = append(u.Trades, tradeOf(c.Symbol, gemini.Trade{ID: t.ID, Time: t.Time.UTC(), Price: t.Price, Size: t.Size, Side: t.Taker}))
	}
	return nil
}
