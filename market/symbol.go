package market

import (
	"errors"
	"strings"
)

const symbolMax = 100 // bytes; the longest real one is under half that

var errSymbol = errors.New("a symbol is EXCHANGE.NAME in at most 100 ASCII characters, such as NSE.SBIN-EQ or GEMINI.BTCUSD")

// Symbol names an instrument as EXCHANGE.NAME in upper case, split at the first
// dot: NSE.M&M-EQ, BSE.ITC25NOV407.5PE, GEMINI.BTCUSD.
type Symbol string

// ParseSymbol returns the canonical form of a symbol. It accepts any letter
// case, surrounding spaces and the broker's spelling, NSE:SBIN-EQ. It does not
// check that the instrument exists.
func ParseSymbol(text string) (Symbol, error) {
	text = strings.TrimSpace(text)
	cut := strings.IndexAny(text, ".:")
	if cut < 1 || cut == len(text)-1 || len(text) > symbolMax || strings.ContainsFunc(text, unfitForSymbol) {
		return "", errSymbol
	}
	return Symbol(strings.ToUpper(text[:cut] + "." + text[cut+1:])), nil
}

// A symbol is printable ASCII that JSON carries unescaped.
func unfitForSymbol(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }

// Exchange returns the part before the first dot.
func (s Symbol) Exchange() string {
	exchange, _, _ := strings.Cut(string(s), ".")
	return exchange
}

// Name returns the part after the first dot.
func (s Symbol) Name() string {
	_, name, _ := strings.Cut(string(s), ".")
	return name
}
