package web

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tickmux/tickmux/internal/india/moment"
	"github.com/tickmux/tickmux/internal/serve/hub"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// question is the parameters of a request under /v1.
type question struct {
	url.Values
	symbols []string
	format  string // "csv" or "json"
}

// parseQuestion refuses a parameter that it does not know, since one that is misspelt
// would give a wrong answer.
func parseQuestion(query, defaultFormat string, others ...string) (q question, err error) {
	q.Values, err = url.ParseQuery(query)
	if err != nil {
		return q, fmt.Errorf("the query is not valid: %w", err)
	}
	known := append([]string{"symbol", "format"}, others...)
	for name, values := range q.Values {
		if !slices.Contains(known, name) {
			return q, fmt.Errorf("unknown parameter %.40q: use %s. An & in a symbol is written %%26", name, strings.Join(known, ", "))
		}
		if name != "symbol" && len(values) > 1 {
			return q, fmt.Errorf("%s is given %d times", name, len(values))
		}
	}
	q.symbols = strings.FieldsFunc(strings.Join(q.Values["symbol"], ","), func(r rune) bool { return r == ',' })
	q.format = strings.ToLower(cmp.Or(q.Get("format"), defaultFormat))
	switch {
	case len(q.symbols) == 0:
		return q, errors.New("symbol is missing, as in ?symbol=NSE.SBIN-EQ")
	case len(q.symbols) > wire.MaxAsked:
		return q, fmt.Errorf("%d symbols: ask for at most %d", len(q.symbols), wire.MaxAsked)
	case q.format != "csv" && q.format != "json":
		return q, fmt.Errorf("unknown format %.20q: use csv or json", q.format)
	}
	return q, nil
}

func (q question) flag(name string) (bool, error) {
	on, err := strconv.ParseBool(cmp.Or(q.Get(name), "false"))
	if err != nil {
		return false, fmt.Errorf("%s is true or false", name)
	}
	return on, nil
}

// ranges returns one for each symbol, since a date means a day in that symbol's zone.
func (q question) ranges(now market.Time) (ranges []hub.Range, err error) {
	var r hub.Range
	r.Timeframe, err = market.ParseTimeframe(cmp.Or(q.Get("tf"), "1m"))
	if err != nil {
		return nil, fmt.Errorf("tf: %w", err)
	}
	r.SessionOnly, err = q.flag("session")
	if err != nil {
		return nil, err
	}
	if q.Get("from") == "" {
		return nil, errors.New("from is missing, as in &from=2026-12-23")
	}
	seen := map[market.Symbol]bool{}
	for _, name := range q.symbols {
		symbol, err := market.ParseSymbol(name)
		if err == nil && seen[symbol] { // the hub explains a name that is no symbol
			continue
		}
		seen[symbol] = true
		r.Symbols = []string{name}
		r.From, _, err = q.moment("from", symbol, now)
		if err == nil && q.Get("to") != "" {
			_, r.To, err = q.moment("to", symbol, now)
		}
		switch {
		case err != nil:
			return nil, err
		case r.From <= 0:
			return nil, errors.New("from is before 1970")
		case r.From > now:
			return nil, errors.New("from is in the future")
		case q.Get("to") != "" && r.To <= r.From:
			return nil, errors.New("to is not after from")
		}
		ranges = append(ranges, r)
	}
	return ranges, nil
}

// lostPlus is a time's offset whose + was not escaped, and so came as a space.
var lostPlus = regexp.MustCompile(`(\d:\d\d(?:\.\d+)?) +(\d\d(?::?\d\d)?)$`)

func (q question) moment(name string, symbol market.Symbol, now market.Time) (start, end market.Time, err error) {
	start, end, err = moment.Parse(lostPlus.ReplaceAllString(q.Get(name), "$1+$2"), now.UTC().In(moment.Zone(symbol)))
	if err != nil {
		return 0, 0, fmt.Errorf("%s %.60q: %w", name, q.Get(name), err)
	}
	return start, end, nil
}
