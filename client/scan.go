package client

import "github.com/tickmux/tickmux/market"

// scanBar decodes a bar that is laid out exactly as the gateway writes it, and
// allocates nothing. It returns the symbol, as part of frame, and the id of the
// sub if the bar is past. For any other frame, valid or not, ok is false and the
// JSON library must decide.
func scanBar(frame []byte, bar *market.Bar) (symbol []byte, id int64, ok bool) {
	s := scanner{text: frame}
	if !s.skip(`{"t":"bar","s":"`) {
		return nil, 0, false
	}
	symbol = s.name()
	if s.skip(`,"tf":"`) {
		bar.Timeframe = s.timeframe()
	}
	s.need(`,"start":`)
	bar.Start = market.Time(s.integer())
	s.need(`,"end":`)
	bar.End = market.Time(s.integer())
	s.need(`,"o":`)
	bar.Open = s.decimal()
	s.need(`,"h":`)
	bar.High = s.decimal()
	s.need(`,"l":`)
	bar.Low = s.decimal()
	s.need(`,"c":`)
	bar.Close = s.decimal()
	s.need(`,"v":`)
	bar.Volume = s.decimal()
	if s.skip(`,"oi":`) {
		bar.OpenInterest = market.Some(s.decimal())
	}
	if s.skip(`,"f":["`) {
		for more := true; more; more = s.skip(`,"`) {
			bar.Flags |= market.FlagNamed(string(s.name()))
		}
		s.need(`]`)
	}
	if s.skip(`,"id":`) {
		id = s.integer()
	}
	return symbol, id, !s.failed && string(s.text[s.at:]) == "}"
}

// int64Digits is how many digits always fit an int64.
const int64Digits = 18

// scanner reads on after a failure, which its user checks once at the end.
type scanner struct {
	text   []byte
	at     int
	failed bool
}

func (s *scanner) skip(literal string) bool {
	end := s.at + len(literal)
	if end > len(s.text) || string(s.text[s.at:end]) != literal {
		return false
	}
	s.at = end
	return true
}

func (s *scanner) need(literal string) {
	if !s.skip(literal) {
		s.failed = true
	}
}

// name reads the rest of a string of plain ASCII, and its closing quote.
func (s *scanner) name() []byte {
	rest := s.text[s.at:]
	for i, b := range rest {
		if b == '"' {
			s.at += i + 1
			return rest[:i]
		}
		if b < ' ' || b > '~' || b == '\\' {
			break
		}
	}
	s.failed = true
	return nil
}

func (s *scanner) timeframe() market.Timeframe {
	name := s.name()
	for tf := range market.Day1 + 1 {
		if tf.String() == string(name) {
			return tf
		}
	}
	s.failed = true
	return 0
}

// digits takes the digits from text[at] onto the end of n, which may overflow, and
// returns where they end.
func digits(text []byte, at int, n int64) (value int64, end int) {
	for ; at < len(text); at++ {
		digit := int64(text[at]) - '0'
		if uint64(digit) > 9 {
			break
		}
		n = n*10 + digit
	}
	return n, at
}

// isWhole reports whether a run of digits is a number in JSON, which allows no leading 0.
func isWhole(run []byte) bool { return len(run) == 1 || len(run) > 1 && run[0] != '0' }

func (s *scanner) integer() int64 {
	n, end := digits(s.text, s.at, 0)
	if run := s.text[s.at:end]; !isWhole(run) || len(run) > int64Digits {
		s.failed = true
	}
	s.at = end
	return n
}

func (s *scanner) decimal() market.Decimal {
	start, places := s.at, 0
	negative := s.skip("-")
	n, end := digits(s.text, s.at, 0)
	if !isWhole(s.text[s.at:end]) {
		s.failed = true
	}
	if end < len(s.text) && s.text[end] == '.' {
		fraction := end + 1
		n, end = digits(s.text, fraction, n)
		places = end - fraction
		s.failed = s.failed || places == 0
	}
	s.at = end
	if end-start > int64Digits {
		d, err := market.ParseDecimal(s.text[start:end])
		s.failed = s.failed || err != nil
		return d
	}
	if negative {
		n = -n
	}
	return market.NewDecimal(n, places)
}
