// Package india is what the Indian brokers share: one catalogue, one calendar, and
// the joining of a broker's own list of instruments to that catalogue.
package india

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/india/catalog"
	"github.com/tickmux/tickmux/market"
)

// folder holds the masters and the hours learnt from them. It is named after their
// publisher, whichever brokers are in use.
const folder = "fyers"

// Exchanges returns the exchanges of the Indian market.
func Exchanges() []string { return catalog.Exchanges() }

// Options configure a Market. All but CalendarFile must be set.
type Options struct {
	DataDir      string
	MastersURL   string // scheme and host of the symbol masters, which need no account
	CalendarFile string // laid over the built-in calendar; may be ""

	Client *http.Client
	Now    func() time.Time // the wall clock
	Log    *slog.Logger
}

// Market is the instruments and the hours of NSE, BSE and MCX. Its methods may run
// concurrently. It has no goroutine of its own, and so no Close.
type Market struct {
	Calendar *calendar.Calendar
	Catalog  *catalog.Catalog

	options Options
	saving  sync.Mutex // held while the hours are written, so that the newest are the last
}

// Open returns a Market. It touches the network only once a symbol is looked up.
func Open(o Options) (*Market, error) {
	hours, err := calendar.Load(o.CalendarFile)
	if err != nil {
		return nil, err
	}
	masters := catalog.Options{URL: o.MastersURL, Dir: filepath.Join(o.DataDir, folder), Client: o.Client, Now: o.Now, Log: o.Log}
	m := &Market{Calendar: hours, Catalog: catalog.New(masters), options: o}
	m.restoreHours()
	return m, nil
}

// Find returns an instrument, and gives the calendar its segment and hours. One that
// is not listed, or has expired, is a *feed.Refusal.
func (m *Market) Find(ctx context.Context, symbol market.Symbol) (catalog.Instrument, error) {
	in, err := m.Catalog.Find(ctx, symbol)
	if err != nil {
		return catalog.Instrument{}, refuseUnlisted(err)
	}
	m.noteHours(in)
	if in.Expired(m.options.Now()) {
		return catalog.Instrument{}, ExpiredRefusal(symbol)
	}
	in.Expiry = m.expiryOf(in)
	return in, nil
}

func refuseUnlisted(err error) error {
	if _, ok := errors.AsType[*catalog.NotListedError](err); ok {
		return &feed.Refusal{Code: feed.Unknown, Reason: err.Error()}
	}
	return err
}

// ExpiredRefusal is the answer for a contract that has expired.
func ExpiredRefusal(symbol market.Symbol) *feed.Refusal {
	return &feed.Refusal{Code: feed.Unknown, Reason: string(symbol) + " has expired"}
}

// Lookup is Find for a feed.
func (m *Market) Lookup(ctx context.Context, symbol market.Symbol) (feed.Instrument, error) {
	in, err := m.Find(ctx, symbol)
	if err != nil {
		return feed.Instrument{}, err
	}
	return Describe(in), nil
}

// Search returns up to limit instruments that match what a person typed, best first.
func (m *Market) Search(ctx context.Context, query string, limit int) ([]feed.Instrument, error) {
	matches, err := m.Catalog.Search(ctx, query, limit)
	var found []feed.Instrument
	for _, in := range matches {
		found = append(found, Describe(in))
	}
	return found, err
}

// Describe returns an instrument as a feed offers it. No Indian broker sends single
// trades, and an index has no book.
func Describe(in catalog.Instrument) feed.Instrument {
	channels := feed.Bars | feed.Quotes | feed.Ticks
	if !catalog.IsIndex(in.Symbol) {
		channels |= feed.Books
	}
	return feed.Instrument{Symbol: in.Symbol, Description: in.Description, Channels: channels}
}
