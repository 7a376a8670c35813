package fyers

import (
	"context"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/calendar"
)

var _ feed.HoursVenue = (*Venue)(nil)

// FYERS's codes, and the statuses that are plainly open or shut. Those of the
// pre-open are neither.
var (
	exchangeCodes = map[int]string{10: "NSE", 11: "MCX", 12: "BSE"}
	segmentCodes  = map[int]calendar.Segment{10: calendar.Cash, 11: calendar.Derivatives, 12: calendar.Currency, 20: calendar.Commodity}
	statusIsOpen  = map[string]bool{"OPEN": true, "CLOSE": false, "CLOSED": false, "POSTCLOSE_START": false, "POSTCLOSE_CLOSED": false}
)

// MarketStatus implements feed.HoursVenue.
func (v *Venue) MarketStatus(ctx context.Context) (map[feed.ExchangeSegment]bool, error) {
	var reply struct {
		Rows []jsontext.Value `json:"marketStatus"` // decoded apart, so that an odd one does not spoil the rest
	}
	if err := v.get(ctx, "marketStatus", nil, &reply); err != nil {
		return nil, err
	}
	status := map[feed.ExchangeSegment]bool{}
	for _, text := range reply.Rows {
		var row struct {
			Exchange int    `json:"exchange"`
			Segment  int    `json:"segment"`
			Type     string `json:"market_type"`
			Status   string `json:"status"`
		}
		if err := json.Unmarshal(text, &row); err != nil || row.Type != "NORMAL" {
			continue
		}
		if open, plain := statusIsOpen[row.Status]; plain {
			segment := feed.ExchangeSegment{Exchange: exchangeCodes[row.Exchange], Segment: segmentCodes[row.Segment]}
			status[segment] = status[segment] || open
		}
	}
	return status, nil
}
