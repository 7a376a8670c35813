package catalog

import (
	"encoding/csv"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/india/daily"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/market"
)

// The columns of a master that we use. It has no header.
const (
	columnToken                   = 0
	columnDescription             = 1
	columnType                    = 2
	columnLot                     = 3
	columnTick                    = 4
	columnISIN                    = 5
	columnSessions                = 6
	columnExpiry                  = 8
	columnTicker                  = 9
	columnRoot                    = 13
	columnUnderlyingExchangeToken = 14
	columnStrike                  = 15
	columnRight                   = 16
	columnUnderlyingToken         = 17
)

// The fields of the rows that we keep. Caches of older releases have only the first few.
const (
	fieldSymbol = iota
	fieldToken
	fieldDescription
	fieldHours
	fieldKind
	fieldRoot
	fieldUnderlying // an exchange token: of the cash master or, for a commodity, its own
	fieldExpiry
	fieldStrike
	fieldLot
	fieldTick

	rowFormat = "tickmux master 2"
)

// A master token is digits: exchange and segment (4), expiry as YYMMDD or zeros (6),
// and the exchange's own token.
const (
	expiryAt        = 4
	exchangeTokenAt = 10
)

// exchangeTokenOf returns the end of a master token, or "" if it is not one.
func exchangeTokenOf(token string) string {
	if len(token) <= exchangeTokenAt || strings.Trim(token, "0123456789") != "" {
		return ""
	}
	if _, err := strconv.ParseUint(token[exchangeTokenAt:], 10, 32); err != nil {
		return ""
	}
	return token[exchangeTokenAt:]
}

// readMaster adds the rows of the segment's master and counts those that it cannot use.
func (s segmentFacts) readMaster(body io.Reader, add func(daily.Row)) (skipped int, err error) {
	rows := csv.NewReader(body)
	rows.FieldsPerRecord = -1
	rows.LazyQuotes = true
	rows.ReuseRecord = true
	for {
		columns, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return skipped, nil
		}
		if err != nil {
			return 0, err
		}
		if row, ok := s.rowOf(columns); ok {
			add(row)
		} else {
			skipped++
		}
	}
}

func (s segmentFacts) rowOf(columns []string) (daily.Row, bool) {
	if len(columns) <= columnUnderlyingToken {
		return "", false
	}
	token := columns[columnToken]
	symbol, err := market.ParseSymbol(columns[columnTicker])
	if err != nil || !strings.HasPrefix(token, s.code) || exchangeTokenOf(token) == "" {
		return "", false
	}
	kind := s.classify(symbol, columns)
	hours, _, _ := strings.Cut(columns[columnSessions], "|") // only the first range is a daily one
	strike := ""
	if kind.IsOption() {
		strike = columns[columnStrike]
	}
	return daily.NewRow(string(symbol), token, columns[columnDescription], hours, string(kind), strings.ToUpper(columns[columnRoot]),
		s.underlyingOf(kind, columns), columns[columnExpiry], strike, columns[columnLot], columns[columnTick]), true
}

// cashKinds is by columnType.
var cashKinds = map[string]instrument.Kind{
	"0": instrument.Equity,
	"2": instrument.Bond, "5": instrument.Bond, "6": instrument.Bond, "7": instrument.Bond,
	"8": instrument.Fund, "9": instrument.Fund,
}

func (s segmentFacts) classify(symbol market.Symbol, columns []string) instrument.Kind {
	isin := columns[columnISIN]
	switch {
	case IsIndex(symbol):
		return instrument.Index
	case columns[columnRight] == "CE":
		return instrument.Call
	case columns[columnRight] == "PE":
		return instrument.Put
	case s.class != calendar.Cash:
		return instrument.Future
	case cashKinds[columns[columnType]] != "":
		return cashKinds[columns[columnType]]

	// BSE's master gives most of its rows one catch-all type.
	case strings.HasPrefix(isin, "INF"):
		return instrument.Fund
	case len(isin) == 12 && strings.HasPrefix(isin, "INE") && isin[7:9] == "01":
		return instrument.Equity
	}
	return instrument.Other
}

// underlyingOf returns the fieldUnderlying of a row.
func (s segmentFacts) underlyingOf(kind instrument.Kind, columns []string) string {
	token := columns[columnUnderlyingToken]
	switch {
	case s.class == calendar.Commodity && kind.IsOption():
		return columns[columnUnderlyingExchangeToken]
	case s.class == calendar.Derivatives && !strings.HasPrefix(token, s.code):
		return exchangeTokenOf(token)
	}
	return ""
}
