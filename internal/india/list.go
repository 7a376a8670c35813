package india

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/india/catalog"
	"github.com/tickmux/tickmux/internal/india/daily"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/internal/venue/fuzzy"
	"github.com/tickmux/tickmux/market"
)

// Listing is an instrument in a broker's own list.
type Listing struct {
	// What it is joined on.
	Segment       catalog.Segment
	ExchangeToken uint32

	// What must agree as well, since tokens are reused. For a contract, Root is the
	// name of its underlying: NIFTY. For anything else it is the exchange's symbol,
	// with or without the series, and the other three are ignored.
	//
	// The tokens of indices differ among brokers, so an Index is joined on its cash
	// Segment and its name, given as Root.
	Root   string
	Kind   instrument.Kind // Future, Call, Put or Index
	Expiry time.Time       // only its date counts, in its own zone
	Strike market.Decimal  // ignored for a future

	// What the broker needs to ask for it. They are only kept.
	ID, Name, Class string
}

// ListOptions describe a broker's daily list of instruments: CSV with a header.
type ListOptions struct {
	Broker string // in messages, and the folder of the cache

	// URLs has the list of each segment that the broker serves. Segments that share a
	// URL share its download.
	URLs map[catalog.Segment]string

	// Parse is given the Columns of each row, in that order. A row that is of no use
	// gives no Segment. One that gives an error is counted in the log.
	Columns []string
	Parse   func(fields []string) (Listing, error)

	// Indices are served as given here, whatever the list says. It is for those that
	// the broker names in a way of its own.
	Indices map[market.Symbol]Listing

	Client *http.Client // the Market's if nil
}

// List joins a broker's instruments to the catalogue. Only the segments that are
// asked for are held in memory. Its methods may run concurrently.
type List struct {
	options ListOptions
	files   map[catalog.Segment]*daily.File
}

// NewList returns a List that has read nothing yet.
func (m *Market) NewList(o ListOptions) *List {
	sharing := map[string][]string{}
	for segment, url := range o.URLs {
		sharing[url] = append(sharing[url], string(segment))
	}
	l := &List{options: o, files: map[catalog.Segment]*daily.File{}}
	for url, segments := range sharing {
		slices.Sort(segments)
		file := daily.New(daily.Source{
			Name:   o.Broker + "'s list of instruments",
			URL:    url,
			Cache:  filepath.Join(m.options.DataDir, o.Broker, strings.Join(segments, "+")+".gz"),
			Read:   o.read,
			Format: listFormat,
			Client: cmp.Or(o.Client, m.options.Client),
			Now:    m.options.Now,
			Log:    m.options.Log,
		})
		for _, segment := range segments {
			l.files[catalog.Segment(segment)] = file
		}
	}
	return l
}

// Match returns the broker's listing of an instrument. Unless that is certain it
// returns a *feed.Refusal, or why the list cannot be had. A listing is good until the
// instrument has Expired.
func (l *List) Match(ctx context.Context, in catalog.Instrument) (Listing, error) {
	if listing, ok := l.options.Indices[in.Symbol]; ok {
		return listing, nil
	}
	file := l.files[in.Segment]
	if file == nil {
		return Listing{}, l.refusal(in, "it does not have that segment")
	}
	var whyNot string
	for _, maxAge := range []time.Duration{daily.Today, daily.Recent} {
		table, err := file.Get(ctx, keyPrefix(in.Segment), maxAge)
		if err != nil {
			return Listing{}, err
		}
		var listing Listing
		listing, whyNot = join(table, in)
		if whyNot == "" {
			return listing, nil
		}
	}
	return Listing{}, l.refusal(in, whyNot)
}

func (l *List) refusal(in catalog.Instrument, why string) *feed.Refusal {
	return &feed.Refusal{Code: feed.Unsupported, Reason: fmt.Sprintf("%s cannot serve %s: %s", l.options.Broker, in.Symbol, why)}
}

// join returns an instrument's listing, or why there is none for certain.
func join(table *daily.Table, in catalog.Instrument) (listing Listing, whyNot string) {
	rows := candidates(table, in)
	if len(rows) == 0 {
		return Listing{}, "it is not in the broker's list of instruments"
	}
	if len(rows) > 1 {
		return Listing{}, fmt.Sprintf("the broker's list has %d instruments that could be it", len(rows))
	}
	listing = listingOf(rows[0], in.Segment)
	if !listing.describes(in) {
		return Listing{}, fmt.Sprintf("the broker's list gives its token, %d, to another instrument, %s", in.ExchangeToken, cmp.Or(listing.Name, listing.Root))
	}
	return listing, ""
}

// candidates returns the distinct rows that have an instrument's token or, for an
// index, one of its names.
func candidates(table *daily.Table, in catalog.Instrument) []daily.Row {
	keys := []string{keyOf(in.Segment, in.ExchangeToken)}
	if catalog.IsIndex(in.Symbol) {
		ticker, _ := fuzzy.SplitSeries(in.Symbol.Name())
		keys = []string{indexKeyOf(in.Segment, ticker), indexKeyOf(in.Segment, in.Root), indexKeyOf(in.Segment, in.Token)}
	}
	var rows []daily.Row
	for _, key := range keys {
		rows = slices.AppendSeq(rows, table.Keyed(key))
	}
	slices.Sort(rows)
	return slices.Compact(rows)
}

func (l Listing) describes(in catalog.Instrument) bool {
	if l.Kind == instrument.Index { // it was found by its name
		return true
	}
	root := strings.ToUpper(l.Root)
	if in.Segment.Class() == calendar.Cash {
		stem, _ := fuzzy.SplitSeries(in.Symbol.Name())
		return root == stem || root == in.Symbol.Name()
	}
	sameDay := l.Expiry.Format(time.DateOnly) == instrument.Date(in.Expiry)
	sameStrike := !in.Kind.IsOption() || l.Strike == in.Strike
	return root == in.Root && l.Kind == in.Kind && sameDay && sameStrike
}
