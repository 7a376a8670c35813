package gemini

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/store/atomicfile"
	"github.com/tickmux/tickmux/internal/venue/fuzzy"
	"github.com/tickmux/tickmux/market"
)

const (
	listFile  = "symbols.txt"
	listFresh = 10 * time.Minute // a list this young is trusted to be whole
	listRetry = 5 * time.Second  // a failure to fetch it is shared for this long

	contractPrefix = "GEMI-" // of prediction contracts, which the list leaves out
)

// symbolList is the venue's pairs and perpetuals. It is replaced, never changed.
type symbolList struct {
	names []string  // upper case, sorted
	until time.Time // when it may be fetched again
	err   error     // why the last fetch failed, leaving names as they were
}

func (l *symbolList) has(name string) bool {
	_, found := slices.BinarySearch(l.names, name)
	return found
}

// Lookup implements feed.Venue. A symbol that was ever listed costs no call, so
// it can be served while REST is down; the socket refuses it if it has gone.
func (v *Venue) Lookup(ctx context.Context, symbol market.Symbol) (feed.Instrument, error) {
	name, list := symbol.Name(), v.list.Load()
	if strings.HasPrefix(name, contractPrefix) {
		return v.lookupContract(ctx, symbol)
	}
	if !list.has(name) {
		list = v.freshList(ctx)
	}
	switch {
	case list.has(name):
		return instrument(name), nil
	case list.err != nil:
		return feed.Instrument{}, list.err
	}
	why := notListed(symbol)
	if nearest := list.nearest(name); nearest != "" {
		why.Reason += fmt.Sprintf("; did you mean %s.%s?", exchange, nearest)
	}
	return feed.Instrument{}, &why
}

func (v *Venue) lookupContract(ctx context.Context, symbol market.Symbol) (feed.Instrument, error) {
	err := v.get(ctx, "/v1/trades/"+pathName(symbol)+"?limit_trades=1", new([]any))
	if errors.Is(err, errBadRequest) {
		why := notListed(symbol)
		err = &why
	}
	return instrument(symbol.Name()), err
}

// Search implements feed.Venue.
func (v *Venue) Search(ctx context.Context, query string, limit int) ([]feed.Instrument, error) {
	list := v.freshList(ctx)
	if len(list.names) == 0 {
		return nil, list.err
	}
	q := fuzzy.ParseQuery(query, exchange)
	var found []feed.Instrument
	for _, name := range list.names {
		if in := instrument(name); q.Matches(in.Symbol, in.Description) {
			found = append(found, in)
		}
	}
	best, _ := fuzzy.Best(q, found, limit, func(in feed.Instrument) (market.Symbol, string) { return in.Symbol, in.Description })
	return best, nil
}

// nearest returns the name that takes the fewest edits to reach, or "".
func (l *symbolList) nearest(typed string) (best string) {
	if l.has(typed + "USD") {
		return typed + "USD"
	}
	limit := fuzzy.Tolerance(typed)
	for _, name := range l.names {
		if edits := fuzzy.Edits(typed, name, limit); edits <= limit {
			best = name
			limit = edits - 1
		}
	}
	return best
}

// freshList fetches the list if that is due. Callers at the same time share one call.
func (v *Venue) freshList(ctx context.Context) *symbolList {
	select {
	case v.listing <- struct{}{}:
		defer func() { <-v.listing }()
	case <-ctx.Done():
		return &symbolList{names: v.list.Load().names, err: ctx.Err()}
	}
	list := v.list.Load()
	if time.Now().Before(list.until) {
		return list
	}
	var names []string
	if err := v.get(ctx, "/v1/symbols", &names); err != nil {
		list = &symbolList{names: list.names, until: time.Now().Add(listRetry), err: fmt.Errorf("cannot get Gemini's list of symbols: %w", err)}
		if ctx.Err() == nil { // one caller's leaving is no failure for the rest
			v.list.Store(list)
		}
		return list
	}
	text := strings.Join(names, "\n")
	if err := atomicfile.Write(v.file(listFile), strings.NewReader(text)); err != nil {
		v.env.Log.Warn("cannot save Gemini's list of symbols", "error", err)
	}
	list = &symbolList{names: namesIn(text), until: time.Now().Add(listFresh)}
	v.list.Store(list)
	return list
}

func (v *Venue) savedList() *symbolList {
	text, err := os.ReadFile(v.file(listFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		v.env.Log.Warn("cannot read the saved list of Gemini's symbols", "error", err)
	}
	return &symbolList{names: namesIn(string(text))}
}

// namesIn leaves out any word that cannot be part of a symbol.
func namesIn(text string) (names []string) {
	for word := range strings.FieldsSeq(text) {
		if symbol, err := market.ParseSymbol(exchange + "." + word); err == nil {
			names = append(names, symbol.Name())
		}
	}
	slices.Sort(names)
	return names
}

func isPerpetual(name string) bool { return strings.HasSuffix(name, "PERP") }

func instrument(name string) feed.Instrument {
	description := "spot"
	if isPerpetual(name) {
		description = "perpetual"
	} else if strings.HasPrefix(name, contractPrefix) {
		description = "prediction contract"
	}
	return feed.Instrument{
		Symbol:      market.Symbol(exchange + "." + name),
		Description: description,
		Channels:    feed.Bars | feed.Quotes | feed.Ticks | feed.Trades | feed.Books,
	}
}

func notListed(symbol market.Symbol) feed.Refusal {
	return feed.Refusal{Code: feed.Unknown, Reason: "Gemini does not list " + symbol.Name()}
}
