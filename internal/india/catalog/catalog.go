// Package catalog knows every instrument of NSE, BSE and MCX, from public symbol
// masters. Each master is downloaded when it is first needed and kept, in memory and
// on disk, for the day.
package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/india/daily"
	"github.com/tickmux/tickmux/market"
)

const (
	// publishedBy is how long after midnight the day's masters are taken to be out.
	publishedBy = 8*time.Hour + 30*time.Minute

	// A suggestion takes milliseconds to find, and one request may miss 10,000
	// times. Past this rate a miss goes without.
	suggestionsPerSecond = 10
	suggestionBurst      = 100
)

// Options configure a Catalog. All are required.
type Options struct {
	URL    string // scheme and host
	Dir    string // of the cache
	Client *http.Client
	Now    func() time.Time
	Log    *slog.Logger
}

// Catalog is every instrument that the masters list. Its methods may run concurrently.
type Catalog struct {
	masters     []*master // in the order of segments
	indexNames  *daily.File
	suggestions *rate.Limiter
	now         func() time.Time
}

// New returns a Catalog that has read nothing yet.
func New(o Options) *Catalog {
	c := &Catalog{
		indexNames:  o.file(indexNamesFile, readIndexNames),
		suggestions: rate.NewLimiter(suggestionsPerSecond, suggestionBurst),
		now:         o.Now,
	}
	cash := map[string]*master{}
	for _, s := range segments {
		m := &master{segmentFacts: s, file: o.file(s.master+".csv", s.readMaster)}
		if s.class == calendar.Cash {
			cash[s.exchange] = m
		}
		if s.class == calendar.Derivatives {
			m.cash = cash[s.exchange]
		}
		c.masters = append(c.masters, m)
	}
	return c
}

func (o Options) file(name string, read func(io.Reader, func(daily.Row)) (int, error)) *daily.File {
	return daily.New(daily.Source{
		Name:   "the symbol master " + name,
		URL:    o.URL + "/sym_details/" + name,
		Cache:  filepath.Join(o.Dir, strings.TrimSuffix(name, path.Ext(name))+".gz"),
		Read:   read,
		Format: rowFormat,
		Client: o.Client,
		Now:    o.Now,
		Log:    o.Log,
	})
}

// NotListedError is a symbol that no master has.
type NotListedError struct {
	Symbol  market.Symbol
	Nearest market.Symbol // "" if nothing is near
}

func (e *NotListedError) Error() string {
	if e.Nearest == "" {
		return fmt.Sprintf("%s does not list %s; search with `tickmux symbols`", e.Symbol.Exchange(), e.Symbol)
	}
	return fmt.Sprintf("%s does not list %s; did you mean %s?", e.Symbol.Exchange(), e.Symbol, e.Nearest)
}

// Find returns an instrument, a *NotListedError, or why it cannot tell.
func (c *Catalog) Find(ctx context.Context, symbol market.Symbol) (Instrument, error) {
	return c.find(ctx, symbol, daily.Today)
}

// FindPublished is Find in a copy from after the day's masters are published, once
// that time has come.
func (c *Catalog) FindPublished(ctx context.Context, symbol market.Symbol) (Instrument, error) {
	now := c.now()
	age := now.Sub(daily.EndOfDay(now).AddDate(0, 0, -1).Add(publishedBy))
	if age <= 0 {
		age = daily.Today
	}
	return c.find(ctx, symbol, age)
}

func (c *Catalog) find(ctx context.Context, symbol market.Symbol, maxAge time.Duration) (Instrument, error) {
	var searched []*edition
	var failure error
	for i, m := range c.mastersOf(symbol) {
		e, row, err := m.find(ctx, symbol, maxAge)
		switch {
		case i > 0 && errors.Is(err, daily.ErrNotPublished):
		case err != nil:
			failure = cmp.Or(failure, err)
		case row == "":
			searched = append(searched, e)
		default:
			return c.complete(ctx, e.instrument(ctx, row)), ctx.Err()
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

// find returns the first row of a symbol, since a master can list one twice. It
// returns "" only if a recent copy has none.
func (m *master) find(ctx context.Context, symbol market.Symbol, maxAge time.Duration) (e *edition, row daily.Row, err error) {
	for _, age := range []time.Duration{maxAge, daily.Recent} {
		e, err = m.get(ctx, age)
		if err != nil {
			return nil, "", err
		}
		if row, ok := e.Find(string(symbol)); ok {
			return e, row, nil
		}
	}
	return e, "", nil
}

// mastersOf returns the masters that could list a symbol. Its name decides only
// whether it is a contract, and which master is tried first.
func (c *Catalog) mastersOf(symbol market.Symbol) []*master {
	guess := calendar.GuessSegment(symbol)
	var masters []*master
	for _, m := range c.masters {
		switch {
		case m.exchange != symbol.Exchange():
		case m.class == guess:
			masters = slices.Insert(masters, 0, m)
		case m.class != calendar.Cash && guess != calendar.Cash:
			masters = append(masters, m)
		}
	}
	return masters
}
