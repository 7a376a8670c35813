package india

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/catalog"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/internal/venue/fuzzy"
	"github.com/tickmux/tickmux/market"
)

// Instruments returns a symbol's own instrument and its contracts, as instrument.List.Of
// does. The symbol may be a Family, such as NSE.NIFTY or MCX.GOLD. Contracts stay until
// the end of their last day. A symbol that is not listed is a *feed.Refusal.
func (m *Market) Instruments(ctx context.Context, symbol market.Symbol) (instrument.List, error) {
	related, err := m.Catalog.Related(ctx, symbol)
	if err != nil {
		return nil, refuseUnlisted(err)
	}
	now := m.options.Now()
	var list instrument.List
	for _, in := range related {
		if in.Expired(now) {
			continue
		}
		m.Calendar.SetSegment(in.Symbol, in.Segment.Class())
		in.Expiry = m.expiryOf(in)
		list = append(list, in.Spec)
	}
	if len(list) == 0 {
		return nil, ExpiredRefusal(symbol)
	}
	return list.Of(symbol), nil
}

// expiryOf returns the calendar's close on a contract's last day, since masters lag
// changes of hours: they have said 15:30 for 15:40, and 23:30 for 23:55. A stamp well
// before the close stands, as currency contracts do end at 12:30.
func (m *Market) expiryOf(in catalog.Instrument) market.Time {
	const mostLag = 30 * time.Minute
	if in.Expiry == 0 {
		return 0
	}
	day := m.Calendar.For(in.Symbol).Day(in.Expiry)
	neverCloses := day.Close == day.End
	if neverCloses || day.Close.Sub(in.Expiry) > mostLag {
		return in.Expiry
	}
	return day.Close
}

// Derivatives is Instruments for a symbol that must have contracts of one of the given
// kinds. If it has none, the *feed.Refusal names the families that have.
func (m *Market) Derivatives(ctx context.Context, symbol market.Symbol, kinds ...instrument.Kind) (instrument.List, error) {
	code := feed.Unsupported
	list, err := m.Instruments(ctx, symbol)
	if refusal, ok := errors.AsType[*feed.Refusal](err); ok {
		code = refusal.Code
	} else if err != nil {
		return nil, err
	}
	_, err = list.Choose(symbol, instrument.Choice{}, market.TimeOf(m.options.Now()), kinds...)
	missing, ok := errors.AsType[*instrument.MissingError](err)
	if !ok {
		return list, nil
	}
	missing.Families, err = m.Catalog.Families(ctx, symbol.Exchange(), kinds...)
	if err != nil {
		return nil, err
	}
	// Only the first few are named, so those that may have been meant go first.
	typed, _ := fuzzy.SplitSeries(symbol.Name())
	edits := func(family market.Symbol) int { return fuzzy.Edits(typed, family.Name(), fuzzy.Tolerance(typed)) }
	slices.SortStableFunc(missing.Families, func(a, b market.Symbol) int { return edits(a) - edits(b) })
	return nil, &feed.Refusal{Code: code, Reason: missing.Error()}
}
