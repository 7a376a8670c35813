package catalog

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/india/daily"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/internal/venue/fuzzy"
	"github.com/tickmux/tickmux/market"
)

// The least decimal places of a price.
const (
	usualPrecision    = 2
	currencyPrecision = 4
)

// master is the list of one segment.
type master struct {
	segmentFacts
	file *daily.File
	cash *master // of the same exchange, if its contracts are on shares and indices

	mu     sync.Mutex
	latest *edition
}

// edition is one download of a master.
type edition struct {
	*daily.Table
	master *master
	hours  string // of most rows

	mu          sync.Mutex
	underlyings map[string]daily.Row // by exchange token, of those that were asked for
}

func (m *master) get(ctx context.Context, maxAge time.Duration) (*edition, error) {
	table, err := m.file.Get(ctx, "", maxAge)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.latest == nil || m.latest.Table != table {
		m.latest = &edition{Table: table, master: m, hours: usualHours(table), underlyings: map[string]daily.Row{}}
	}
	return m.latest, nil
}

// usualHours returns the hours that most rows have, by the Boyer-Moore majority vote.
func usualHours(table *daily.Table) string {
	leader := ""
	lead := 0
	for row := range table.Rows("") {
		hours := row.Field(fieldHours)
		if lead == 0 {
			leader = hours
		}
		if hours == leader {
			lead++
		} else {
			lead--
		}
	}
	return strings.Clone(leader)
}

// instrument unpacks a row. A number that the master lacks or misspells is zero.
func (e *edition) instrument(ctx context.Context, row daily.Row) Instrument {
	row = daily.Row(strings.Clone(string(row)))
	in := Instrument{
		Spec:        instrument.Spec{Symbol: symbolOf(row), Kind: kindOf(row), Root: row.Field(fieldRoot)},
		Description: descriptionOf(row),
		Segment:     e.master.segment,
		MasterToken: row.Field(fieldToken),
		Token:       exchangeTokenOf(row.Field(fieldToken)),
		Hours:       e.hours,
		Fetched:     e.Fetched,
	}
	exchangeToken, _ := strconv.ParseUint(in.Token, 10, 32)
	in.ExchangeToken = uint32(exchangeToken)
	in.Lot, _ = strconv.Atoi(row.Field(fieldLot))
	in.Tick, _ = market.ParseDecimal(row.Field(fieldTick))
	_, tickPlaces, _ := strings.Cut(in.Tick.String(), ".")
	in.Precision = max(usualPrecision, len(tickPlaces))

	switch e.master.class {
	case calendar.Cash:
		return in
	case calendar.Currency:
		in.Precision = max(in.Precision, currencyPrecision)
	case calendar.Commodity:
		in.Hours = row.Field(fieldHours)
	case calendar.Derivatives:
	}
	in.Expiry = expiryOf(row)
	in.Expires = e.expires(in.MasterToken)
	in.Strike, _ = market.ParseDecimal(row.Field(fieldStrike))
	in.Underlying = e.underlying(ctx, row)
	return in
}

func symbolOf(row daily.Row) market.Symbol { return market.Symbol(row.Field(fieldSymbol)) }

func kindOf(row daily.Row) instrument.Kind {
	return cmp.Or(instrument.Kind(row.Field(fieldKind)), instrument.Other)
}

func expiryOf(row daily.Row) market.Time {
	seconds, _ := strconv.ParseInt(row.Field(fieldExpiry), 10, 64)
	return market.TimeOf(time.Unix(seconds, 0))
}

// descriptionOf adds the root of an index whose contracts go by another name.
func descriptionOf(row daily.Row) string {
	description := row.Field(fieldDescription)
	symbol := symbolOf(row)
	if !IsIndex(symbol) {
		return description
	}
	root := row.Field(fieldRoot)
	if root == "" || root == symbol.Name() || root+indexSuffix == symbol.Name() {
		return description
	}
	return fuzzy.WithAlias(description, root)
}

// expires returns the Instrument.Expires of a master token.
func (e *edition) expires(token string) time.Time {
	if len(token) < exchangeTokenAt {
		return time.Time{}
	}
	last, err := time.ParseInLocation("060102", token[expiryAt:exchangeTokenAt], calendar.IST())
	if err != nil {
		return time.Time{}
	}
	if last.Before(e.Fetched) {
		last = e.Fetched
	}
	return daily.EndOfDay(last)
}

// underlying returns the Instrument.Underlying of a contract. Its prices do not depend
// on the cash master, so a failure to get that is no error.
func (e *edition) underlying(ctx context.Context, contract daily.Row) market.Symbol {
	root := contract.Field(fieldRoot)
	token := contract.Field(fieldUnderlying)
	switch {
	case root == "":
		return ""
	case token == "":
	case e.master.cash == nil:
		future := e.withExchangeToken(token)
		if kindOf(future) == instrument.Future && future.Field(fieldRoot) == root {
			return symbolOf(future)
		}
	default:
		cash, err := e.master.cash.get(ctx, daily.Today)
		if err == nil && cash.withExchangeToken(token) != "" {
			return symbolOf(cash.withExchangeToken(token))
		}
	}
	return market.Symbol(e.master.exchange + "." + root)
}

// withExchangeToken returns "" if no row has the token.
func (e *edition) withExchangeToken(token string) daily.Row {
	e.mu.Lock()
	defer e.mu.Unlock()
	if row, known := e.underlyings[token]; known {
		return row
	}
	var found daily.Row
	for row := range e.Rows("") {
		if own := row.Field(fieldToken); strings.HasSuffix(own, token) && exchangeTokenOf(own) == token {
			found = daily.Row(strings.Clone(string(row)))
			break
		}
	}
	e.underlyings[strings.Clone(token)] = found
	return found
}
