package tickfile

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/tickmux/tickmux/market"
)

const (
	symbolsMax = 100_000

	// placeholder stands in Options.Symbol for a row's own name.
	placeholder = "{}"
)

// Why a row's symbol does not do.
var (
	ErrSymbol = errors.New("not a whole symbol of NSE, BSE or MCX, with its exchange and series: give one, as in --symbol NSE.SBIN-EQ, " +
		"or for a file of several --symbol 'NSE.{}-EQ', where {} is the file's name for each")
	ErrOtherSymbol = errors.New("--symbol would mix the two: split the file, " +
		"or use --symbol 'NSE.{}-EQ', where {} is the file's name for each")
	ErrManySymbols = fmt.Errorf("the file has over %d symbols: split it", symbolsMax)
)

var (
	// wholeSymbol matches one that has a series, or is a future or an option.
	wholeSymbol = regexp.MustCompile(`^(NSE|BSE|MCX)\..*(-.+|FUT|\d[CP]E)$`)

	// exchangeTag is how vendors and charts put an exchange beside a name.
	exchangeTag = regexp.MustCompile(`(?i)^(NSE|BSE|MCX|NFO|BFO)[:.]|\.(NSE|BSE|MCX|NFO|BFO|NS|BO)$`)
)

// listing is an instrument of a file, and what its latest row said.
type listing struct {
	symbol market.Symbol
	number int // of those that came before it

	price     market.Decimal
	stamp     market.Time
	total     market.Optional
	fell      bool // its total has, at least once
	latest    *row // while a Judge holds it
	firstLine int
	lastLine  int // so far
}

func (l *listing) isIndex() bool { return strings.HasSuffix(string(l.symbol), "-INDEX") }

// symbols finds the instrument that a cell names.
type symbols struct {
	override   string
	bySpelling map[string]*listing
	byName     map[market.Symbol]*listing
}

func (s *symbols) find(text string) (*listing, error) {
	if known := s.bySpelling[text]; known != nil {
		return known, nil
	}
	symbol, err := s.parse(text)
	if err != nil {
		return nil, err
	}
	if len(s.bySpelling) == symbolsMax {
		return nil, ErrManySymbols
	}
	if s.byName[symbol] == nil {
		s.byName[symbol] = &listing{symbol: symbol, number: len(s.byName)}
	}
	s.bySpelling[strings.Clone(text)] = s.byName[symbol]
	return s.byName[symbol], nil
}

func (s *symbols) parse(text string) (market.Symbol, error) {
	switch {
	case s.override == "":
		symbol, err := market.ParseSymbol(text)
		if err != nil || !wholeSymbol.MatchString(string(symbol)) {
			return "", ErrSymbol
		}
		return symbol, nil
	case !strings.Contains(s.override, placeholder):
		for earlier := range s.bySpelling {
			if earlier != "" && text != "" && !strings.EqualFold(earlier, text) {
				return "", fmt.Errorf("earlier rows have %.40q, and %w", earlier, ErrOtherSymbol)
			}
		}
	case text == "":
		return "", ErrSymbol
	}
	return market.ParseSymbol(strings.ReplaceAll(s.override, placeholder, exchangeTag.ReplaceAllString(text, "")))
}

// listing returns the row's instrument.
func (r *rows) listing() (*listing, error) {
	l, err := r.symbols.find(r.cell(roleSymbol))
	if err != nil && r.has(roleSymbol) {
		return nil, r.badCell(roleSymbol, err)
	}
	return l, err
}
