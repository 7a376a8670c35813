package tickfile

import (
	"time"

	"github.com/tickmux/tickmux/market"
)

// Survey follows some ticks in the order written. It notes the time that they
// cover, and whether a feed could have sent them in that order. The zero value is
// ready to use.
type Survey struct {
	Ticks   int
	Symbols map[market.Symbol]*Span
	Span

	// Rises and Falls count the steps from a symbol's time to its next.
	Rises, Falls int

	start    market.Time // the newest time when a symbol's stamp first changed
	previous *Span       // of the last tick's symbol
	silences int         // so far, of the whole file

	interleaved bool // some symbol has come again after another
	disordered  bool // some tick is where no feed would have sent it
}

// Span is the time that some ticks cover.
type Span struct {
	Oldest, Newest market.Time

	// Of one symbol's last tick.
	last     market.Time
	silences int
}

// Holds reports whether a time is within the span.
func (s *Span) Holds(at market.Time) bool { return s.Oldest <= at && at <= s.Newest }

// Include stretches the span to a time.
func (s *Span) Include(at market.Time) {
	if s.Oldest == 0 || at < s.Oldest {
		s.Oldest = at
	}
	s.Newest = max(s.Newest, at)
}

// Shared returns for how long two spans both run. A nil one runs for no time.
func (s *Span) Shared(other *Span) time.Duration {
	if s == nil || other == nil {
		return 0
	}
	return max(0, min(s.Newest, other.Newest).Sub(max(s.Oldest, other.Oldest)))
}

// LongestShared returns the longest that both cover of any one symbol. It is 0 for
// consecutive parts of a file that has each symbol's ticks in order.
func (s *Survey) LongestShared(other *Survey) (longest time.Duration) {
	for symbol, span := range s.Symbols {
		longest = max(longest, span.Shared(other.Symbols[symbol]))
	}
	return longest
}

// Busy reports whether the ticks come as from a feed, with many to each silence.
func (s *Survey) Busy() bool { return s.Ticks >= Neighbours*s.silences }

// Sorted reports whether each symbol's times run one way.
func (s *Survey) Sorted() bool { return s.Rises == 0 || s.Falls == 0 }

// SpanOf returns the Span of a symbol whose tick is about to be added.
func (s *Survey) SpanOf(symbol market.Symbol) *Span {
	own := s.Symbols[symbol]
	if own != nil {
		return own
	}
	if s.Symbols == nil {
		s.Symbols = map[market.Symbol]*Span{}
	}
	s.Symbols[symbol] = new(Span)
	return s.Symbols[symbol]
}

// Add takes in the next tick, of the symbol whose Span is own. One that has a size of
// its own comes from no broker's feed.
func (s *Survey) Add(own *Span, at market.Time, sized bool) {
	if at.Sub(s.Newest) > silenceMax {
		s.silences++
	}
	s.Ticks++
	s.Include(at)
	s.disordered = s.disordered || sized
	if own.last != 0 {
		s.follow(own, at)
	}
	own.Include(at)
	own.last = at
	own.silences = s.silences
	s.previous = own
}

// follow judges a tick that is not its symbol's first.
func (s *Survey) follow(own *Span, at market.Time) {
	s.interleaved = s.interleaved || own != s.previous
	switch {
	case at == own.last:
		return // a feed repeats a stamp until it changes
	case at > own.last:
		s.Rises++
	default:
		s.Falls++
	}
	if s.start == 0 {
		s.start = s.Newest
	}
	expected := s.Newest
	if own.silences < s.silences {
		expected = own.Newest // a reconnect's snapshot may be as old as the symbol's last tick
	}
	s.disordered = s.disordered || expected.Sub(at) > JitterMax
}

// Start returns about when the first tick was written, however old the snapshots
// and repeated stamps with which the ticks begin.
func (s *Survey) Start() market.Time {
	if s.start == 0 {
		return s.Newest
	}
	return s.start
}

// AsSent reports whether the ticks are in an order in which a feed could have sent
// them. If not, they have been sorted or shuffled since, and only their times count.
func (s *Survey) AsSent() bool {
	bySymbol := len(s.Symbols) > 1 && !s.interleaved
	return !s.disordered && !bySymbol && s.Falls <= s.Rises
}
