// Package catalog looks instruments up in FYERS's symbol masters. Each master is
// downloaded when a symbol first needs it and kept, in memory and on disk, for
// the day.
package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/tickmux/tickmux/market"
)

const (
	wholeDay = 24 * time.Hour

	// FYERS adds the day's new contracts at an hour that it does not state, so a
	// miss in a copy older than this is checked against a fresh one.
	recheckAge = time.Hour

	// publishedBy is how long after midnight the day's masters are taken to be out.
	publishedBy = 8*time.Hour + 30*time.Minute

	// A suggestion takes milliseconds to find, and one request may miss 10,000
	// times. Past this rate a miss goes without.
	suggestionsPerSecond, suggestionBurst = 10, 100

	indexNames = "index_hsm_mapping.json"
)

// The masters, in the order of a search: the largest is last.
const (
	nseCash        = "NSE_CM.csv"
	bseCash        = "BSE_CM.csv"
	mcxCommodities = "MCX_COM.csv"
	nseCurrencies  = "NSE_CD.csv"
	bseDerivatives = "BSE_FO.csv"
	nseCommodities = "NSE_COM.csv"
	nseDerivatives = "NSE_FO.csv"
)

var masters = []string{nseCash, bseCash, mcxCommodities, nseCurrencies, bseDerivatives, nseCommodities, nseDerivatives}

var (
	// A contract has an expiry, monthly or weekly, and no series after it.
	contract = regexp.MustCompile(`\d\d(JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC|[1-9OND]\d\d)[^-]*$`)
	currency = regexp.MustCompile(`^(USD|EUR|GBP|JPY)(INR|USD|JPY)|^\d+(GS|DTB)|^ONMIBOR`)
)

// Options configure a Catalog. All are required.
type Options struct {
	URL    string // scheme and host
	Dir    string // of the cache
	Client *http.Client
	Now    func() time.Time
	Log    *slog.Logger
}

// Catalog is every instrument that FYERS lists. Its methods may run concurrently.
type Catalog struct {
	files       map[string]*file
	suggestions *rate.Limiter
	now         func() time.Time
}

// New returns a Catalog that has read nothing yet.
func New(o Options) *Catalog {
	c := &Catalog{
		files:       map[string]*file{indexNames: {Options: &o, name: indexNames, read: readIndexNames, turn: make(chan struct{}, 1)}},
		suggestions: rate.NewLimiter(suggestionsPerSecond, suggestionBurst),
		now:         o.Now,
	}
	for _, name := range masters {
		c.files[name] = &file{Options: &o, name: name, read: readMaster, turn: make(chan struct{}, 1)}
	}
	return c
}

// NotListedError is a symbol that FYERS does not have.
type NotListedError struct {
	Symbol  market.Symbol
	Nearest market.Symbol // "" if nothing is near
}

func (e *NotListedError) Error() string {
	if e.Nearest == "" {
		return fmt.Sprintf("FYERS does not list %s; search with `tickmux symbols`", e.Symbol)
	}
	return fmt.Sprintf("FYERS does not list %s; did you mean %s?", e.Symbol, e.Nearest)
}

// Find returns an instrument, a *NotListedError, or why it cannot tell.
func (c *Catalog) Find(ctx context.Context, symbol market.Symbol) (Instrument, error) {
	return c.find(ctx, symbol, wholeDay)
}

// FindPublished is Find in a copy from after FYERS has published the day's, once
// that time has come.
func (c *Catalog) FindPublished(ctx context.Context, symbol market.Symbol) (Instrument, error) {
	now := c.now()
	age := now.Sub(endOfDay(now).Add(publishedBy - wholeDay))
	if age <= 0 {
		age = wholeDay
	}
	return c.find(ctx, symbol, age)
}

func (c *Catalog) find(ctx context.Context, symbol market.Symbol, age time.Duration) (Instrument, error) {
	var searched []*table
	var failure error
	for i, name := range mastersOf(symbol) {
		for try, maxAge := range []time.Duration{age, recheckAge} {
			t, err := c.files[name].get(ctx, maxAge)
			if err != nil {
				if i == 0 || !errors.Is(err, errNotPublished) {
					failure = cmp.Or(failure, err)
				}
				break
			}
			if r, ok := t.find(symbol); ok {
				return c.complete(ctx, t.instrument(r))
			}
			if try > 0 {
				searched = append(searched, t)
			}
		}
	}
	if failure != nil {
		return Instrument{}, failure
	}
	if !c.suggestions.Allow() {
		return Instrument{}, &NotListedError{Symbol: symbol}
	}
	return Instrument{}, &NotListedError{Symbol: symbol, Nearest: nearest(symbol, searched)}
}

// mastersOf returns the masters that could list a symbol, the likeliest first.
func mastersOf(symbol market.Symbol) []string {
	exchange, isContract := symbol.Exchange(), contract.MatchString(symbol.Name())
	switch {
	case exchange == "MCX":
		return []string{mcxCommodities}
	case exchange == "BSE" && isContract:
		return []string{bseDerivatives}
	case exchange == "BSE":
		return []string{bseCash}
	case !isContract:
		return []string{nseCash}
	case currency.MatchString(symbol.Name()):
		return []string{nseCurrencies}
	default:
		return []string{nseDerivatives, nseCommodities, nseCurrencies}
	}
}

// complete gives an index the name that the feed knows it by. The many that FYERS
// has no name for go by their ticker.
func (c *Catalog) complete(ctx context.Context, in Instrument) (Instrument, error) {
	if !IsIndex(in.Symbol) {
		return in, nil
	}
	in.Token = cmp.Or(wellKnownIndices[in.Symbol], strings.TrimSuffix(in.Symbol.Name(), indexSuffix))
	if names, err := c.files[indexNames].get(ctx, wholeDay); err == nil {
		if r, ok := names.find(in.Symbol); ok {
			in.Token = r.token
		}
	}
	return in, ctx.Err()
}
