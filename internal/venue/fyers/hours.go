package fyers

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/india/catalog"
	"github.com/tickmux/tickmux/internal/store/atomicfile"
	"github.com/tickmux/tickmux/market"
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
		if json.Unmarshal(text, &row) != nil || row.Type != "NORMAL" {
			continue
		}
		if open, plain := statusIsOpen[row.Status]; plain {
			segment := feed.ExchangeSegment{Exchange: exchangeCodes[row.Exchange], Segment: segmentCodes[row.Segment]}
			status[segment] = status[segment] || open
		}
	}
	return status, nil
}

// LearnHours implements feed.HoursVenue.
func (v *Venue) LearnHours(ctx context.Context, symbol market.Symbol) error {
	in, err := v.catalog.FindPublished(ctx, symbol)
	if err == nil {
		v.noteHours(in)
	}
	return err
}

// noteHours gives the calendar what a master says of an instrument's market. That
// is for the day of the download, so an old copy says nothing of today.
func (v *Venue) noteHours(in catalog.Instrument) {
	if in.Kind() == calendar.Commodity {
		v.options.Calendar.AddCommodity(in.Symbol)
	}
	schedule := v.options.Calendar.For(in.Symbol)
	hours, err := calendar.ParseHours(in.Hours)
	if err != nil || schedule.Market().Segment != in.Kind() {
		return
	}
	if schedule.ReportHours(market.TimeOf(in.Fetched), hours) {
		v.options.Log.Info("FYERS lists other hours than the calendar, and they are used", "market", schedule.Market(), "hours", hours)
		v.SaveHours()
	}
}

// SaveHours implements feed.HoursVenue. A failing disk must not stop the feed, so it
// only warns.
func (v *Venue) SaveHours() {
	v.saving.Lock()
	defer v.saving.Unlock()
	saved, err := v.options.Calendar.Save()
	if err == nil {
		err = atomicfile.Write(v.hoursFile, bytes.NewReader(saved))
	}
	if err != nil {
		v.options.Log.Warn("cannot save the hours learnt from FYERS, so a restart would forget them", "error", err)
	}
}

func (v *Venue) restoreHours() {
	saved, err := os.ReadFile(v.hoursFile)
	if err == nil {
		err = v.options.Calendar.Restore(saved)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		v.options.Log.Warn("cannot read the hours learnt from FYERS, so past days have the calendar's", "file", v.hoursFile, "error", err)
	}
}
