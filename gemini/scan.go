package gemini

import (
	"bytes"
	"math"
	"time"

	"github.com/tickmux/tickmux/market"
)

// scanDepthUpdate is the fast path for the busiest frame. It reads only the
// exact layout that the exchange writes, into u's own memory, and returns false
// for anything else, which is then the JSON library's to judge.
func scanDepthUpdate(text []byte, u *DepthUpdate) bool {
	s := scanner{text}
	var nanos int64
	ok := s.skip(`{"e":"depthUpdate","E":`) && s.int(&nanos) &&
		s.skip(`,"s":"`) && s.symbol(&u.Symbol) &&
		s.skip(`,"U":`) && s.int(&u.FirstID) &&
		s.skip(`,"u":`) && s.int(&u.LastID) &&
		s.skip(`,"b":[`) && s.levels(&u.Bids) &&
		s.skip(`,"a":[`) && s.levels(&u.Asks) &&
		s.skip(`}`) && len(s.rest) == 0
	u.Time = time.Unix(0, nanos).UTC()
	return ok
}

// scanner's methods each consume one item and report whether it was there.
type scanner struct {
	rest []byte
}

func (s *scanner) skip(literal string) bool {
	if len(s.rest) < len(literal) || string(s.rest[:len(literal)]) != literal {
		return false
	}
	s.rest = s.rest[len(literal):]
	return true
}

// int reads a positive integer.
func (s *scanner) int(into *int64) bool {
	const maxDigits = 19 // as many as cannot overflow a uint64
	var n uint64
	i := 0
	for ; i < len(s.rest) && i < maxDigits && s.rest[i]-'0' <= 9; i++ {
		n = n*10 + uint64(s.rest[i]-'0')
	}
	if i == 0 || s.rest[0] == '0' || n > math.MaxInt64 {
		return false
	}
	*into = int64(n)
	s.rest = s.rest[i:]
	return true
}

// quoted reads through the next quote. Callers must refuse a backslash.
func (s *scanner) quoted() (text []byte, ok bool) {
	end := bytes.IndexByte(s.rest, '"')
	if end <= 0 {
		return nil, false
	}
	text = s.rest[:end]
	s.rest = s.rest[end+1:]
	return text, true
}

func (s *scanner) symbol(into *string) bool {
	text, ok := s.quoted()
	if bytes.ContainsFunc(text, notInSymbol) {
		return false
	}
	if *into != string(text) {
		*into = string(text)
	}
	return ok
}

func (s *scanner) decimal(into *market.Decimal) bool {
	text, ok := s.quoted()
	if !ok || text[0] == '-' {
		return false
	}
	d, err := market.ParseDecimal(text)
	*into = d
	return err == nil
}

// levels reads through the closing bracket.
func (s *scanner) levels(into *[]market.Level) bool {
	*into = (*into)[:0]
	for !s.skip(`]`) {
		var l market.Level
		ok := (len(*into) == 0 || s.skip(`,`)) &&
			s.skip(`["`) && s.decimal(&l.Price) && s.skip(`,"`) && s.decimal(&l.Size) && s.skip(`]`)
		if !ok {
			return false
		}
		*into = append(*into, l)
	}
	return true
}
