package client

import "github.com/tickmux/tickmux/market"

// scanBar decodes a bar that is laid out exactly as the gateway writes it, and
// allocates nothing. It returns the symbol, as part of frame, and the id of the
// sub if the bar is past. For any other frame, valid or not, ok is false and the
// JSON library must decide.
func scanBar(frame []byte, bar *market.Bar) (symbol []byte, id int64, ok bool) {
	rest := unread(frame).after(`{"t":"bar","s":"`)
	if rest == nil {
		return nil, 0, false
	}
	symbol, rest = rest.name()
	if value := rest.after(`,"tf":"`); value != nil {
		bar.Timeframe, rest = value.timeframe()
	}
	start, rest := rest.after(`,"start":`).integer()
	end, rest := rest.after(`,"end":`).integer()
	bar.Start = market.Time(start)
	bar.End = market.Time(end)
	bar.Open, rest = rest.after(`,"o":`).decimal()
	bar.High, rest = rest.after(`,"h":`).decimal()
	bar.Low, rest = rest.after(`,"l":`).decimal()
	bar.Close, rest = rest.after(`,"c":`).decimal()
	bar.Volume, rest = rest.after(`,"v":`).decimal()
	if value := rest.after(`,"oi":`); value != nil {
		var interest market.Decimal
		interest, rest = value.decimal()
		bar.OpenInterest = market.Some(interest)
	}
	if value := rest.after(`,"f":["`); value != nil {
		bar.Flags, rest = value.flags()
	}
	if value := rest.after(`,"id":`); value != nil {
		id, rest = value.integer()
	}
	return symbol, id, string(rest) == "}"
}

// int64Digits is how many digits always fit an int64.
const int64Digits = 18

// unread is the rest of a frame. Each method returns what follows the part that it
// reads, or nil if that is not there. So a failure lasts, and is checked once at the end.
type unread []byte

func (u unread) after(literal string) unread {
	if len(u) <= len(literal) || string(u[:len(literal)]) != literal {
		return nil
	}
	return u[len(literal):]
}

// name reads the rest of a string of plain ASCII, and its closing quote.
func (u unread) name() ([]byte, unread) {
	for i, b := range u {
		if b == '"' {
			return u[:i], u[i+1:]
		}
		if b < ' ' || b > '~' || b == '\\' {
			break
		}
	}
	return nil, nil
}

func (u unread) timeframe() (market.Timeframe, unread) {
	name, rest := u.name()
	for tf := range market.Day1 + 1 {
		if tf.String() == string(name) {
			return tf, rest
		}
	}
	return 0, nil
}

// flags reads a list of names from inside the first.
func (u unread) flags() (market.Flags, unread) {
	var flags market.Flags
	for {
		name, rest := u.name()
		flags |= market.FlagNamed(string(name))
		u = rest.after(`,"`)
		if u == nil {
			return flags, rest.after(`]`)
		}
	}
}

// digits takes the digits from u[at] onto the end of n, which may overflow, and
// returns where they end.
func (u unread) digits(at int, n int64) (value int64, end int) {
	for ; at < len(u); at++ {
		digit := int64(u[at]) - '0'
		if uint64(digit) > 9 {
			break
		}
		n = n*10 + digit
	}
	return n, at
}

// isWhole reports whether a run of digits is a number in JSON, which allows no leading 0.
func isWhole(run []byte) bool { return len(run) == 1 || len(run) > 1 && run[0] != '0' }

func (u unread) integer() (int64, unread) {
	n, end := u.digits(0, 0)
	if !isWhole(u[:end]) || end > int64Digits {
		return 0, nil
	}
	return n, u[end:]
}

func (u unread) decimal() (market.Decimal, unread) {
	whole, places := 0, 0
	negative := len(u) > 0 && u[0] == '-'
	if negative {
		whole = 1
	}
	n, end := u.digits(whole, 0)
	if !isWhole(u[whole:end]) {
		return market.Decimal{}, nil
	}
	if end < len(u) && u[end] == '.' {
		fraction := end + 1
		n, end = u.digits(fraction, n)
		places = end - fraction
		if places == 0 {
			return market.Decimal{}, nil
		}
	}
	if end > int64Digits {
		d, err := market.ParseDecimal([]byte(u[:end]))
		if err != nil {
			return market.Decimal{}, nil
		}
		return d, u[end:]
	}
	if negative {
		n = -n
	}
	return market.NewDecimal(n, places), u[end:]
}
