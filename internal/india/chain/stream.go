package chain

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/market"
)

// openingWait is how long an expiry's first chain waits for the rest of its options
// once one has a quote.
const openingWait = 3 * time.Second

// Stream is the chains of one Request over time, from one expiry to the next. Its
// owner adds the quotes of its Symbols, and calls Round at each round of quotes.
type Stream struct {
	list    instrument.List
	window  Window
	symbols []market.Symbol
	quotes  Quotes

	changed    bool        // since the last round
	firstHeard market.Time // the first round at which one of the window's options had a quote
	latest     *Chain      // of the window
}

// Known gives the latest quote of a symbol that is being fed, or nil.
type Known func(market.Symbol) *market.Quote

// NewStream is NewWindow for a Stream.
func NewStream(list instrument.List, request Request, now market.Time) (*Stream, error) {
	w, err := NewWindow(list, request, now)
	if err != nil {
		return nil, err
	}
	return &Stream{list: list, window: *w, symbols: w.Symbols(), quotes: Quotes{}}, nil
}

// Clone returns a copy that shares nothing that changes.
func (s *Stream) Clone() *Stream {
	c := *s
	c.quotes = make(Quotes, len(s.quotes))
	for symbol, q := range s.quotes {
		c.quotes[symbol] = new(*q)
	}
	return &c
}

// Symbols returns those whose quotes are needed now. The first is the one without
// which there can be no chain.
func (s *Stream) Symbols() []market.Symbol { return s.symbols }

// Options yields those of the Symbols that are options.
func (s *Stream) Options() iter.Seq[market.Symbol] { return s.window.options() }

// Expected returns the Symbols that there will be after the next round, as far as that
// can be told, and how many more there may be.
func (s *Stream) Expected(known Known) (symbols []market.Symbol, more int) {
	w := s.window
	if w.centre == unplaced && !w.place(known) {
		return s.symbols, w.MostSymbols() - len(s.symbols)
	}
	return w.Symbols(), 0
}

// MostSymbols returns a bound on the number of Symbols.
func (s *Stream) MostSymbols() int { return s.window.MostSymbols() }

// Latest returns the last chain of the present expiry, or nil.
func (s *Stream) Latest() *Chain { return s.latest }

// Add takes a symbol's next quote, if it is one of the Symbols.
func (s *Stream) Add(q *market.Quote) {
	if s.quotes[q.Symbol] == nil && !slices.Contains(s.symbols, q.Symbol) {
		return
	}
	s.quotes.Add(*q)
	s.changed = true
}

// Seed gives each of the Symbols that has no quote the one that is known.
func (s *Stream) Seed(known Known) {
	for _, symbol := range s.symbols {
		if s.quotes[symbol] != nil {
			continue
		}
		if q := known(symbol); q != nil {
			s.Add(q)
		}
	}
}

// Relist takes a newer list of instruments, which may have more strikes.
func (s *Stream) Relist(list instrument.List, now market.Time) {
	if slices.Equal(list, s.list) {
		return
	}
	w, err := NewWindow(list, s.window.Request, now)
	if err != nil { // the old list serves until its expiry
		return
	}
	s.list = list
	if w.Expiry != s.window.Expiry || !slices.Equal(w.strikes, s.window.strikes) {
		s.open(w)
	}
}

func (s *Stream) open(w *Window) {
	s.window = *w
	s.firstHeard = 0
	s.latest = nil
	s.changed = true
}

// Due reports whether a round has anything to do. down says that the feed is down.
func (s *Stream) Due(now market.Time, down bool) bool {
	switch {
	case now >= s.window.Until:
		return true
	case s.latest != nil:
		return down != s.latest.Stale || s.changed && !down
	}
	return !down && (s.changed || s.firstHeard != 0)
}

// Round returns the chain to send, if there is one, and then follows the money, so that
// new strikes have until the next round to be quoted. It fails once the Request means no
// expiry any more.
func (s *Stream) Round(now market.Time, down bool, known Known) (*Chain, error) {
	if now >= s.window.Until {
		w, err := NewWindow(s.list, s.window.Request, now)
		if err != nil {
			return nil, err
		}
		s.open(w)
	}
	s.forgetUnknown(known)
	if down && s.latest != nil {
		s.latest = new(*s.latest)
		s.latest.Stale = true
		return s.latest, nil
	}
	if s.countQuoted() == 0 {
		s.window.place(known)
		s.takeSymbols(known)
	}
	s.changed = false
	quoted := s.countQuoted()
	if quoted == 0 {
		return nil, nil
	}
	s.firstHeard = cmp.Or(s.firstHeard, now)
	if s.latest == nil && quoted < s.window.countOptions() && now.Sub(s.firstHeard) < openingWait {
		return nil, nil
	}
	venueTime := cmp.Or(s.quotes.Newest(s.symbols), now)
	if s.latest != nil {
		venueTime = max(venueTime, s.latest.Time)
	}
	s.latest = new(s.window.Chain(s.quotes, venueTime))
	s.window.Follow(s.quotes, venueTime)
	s.takeSymbols(known)
	return s.latest, nil
}

// forgetUnknown drops the quotes of symbols that are no longer fed, as where a recording
// of them ends. With no option left, the chain begins afresh.
func (s *Stream) forgetUnknown(known Known) {
	maps.DeleteFunc(s.quotes, func(symbol market.Symbol, _ *Quote) bool { return known(symbol) == nil })
	if s.countQuoted() == 0 {
		s.firstHeard = 0
		s.latest = nil
	}
}

// countQuoted returns how many of the window's options have a quote.
func (s *Stream) countQuoted() (n int) {
	for option := range s.window.options() {
		if s.quotes[option] != nil {
			n++
		}
	}
	return n
}

func (s *Stream) takeSymbols(known Known) {
	symbols := s.window.Symbols()
	if slices.Equal(symbols, s.symbols) {
		return
	}
	s.symbols = symbols
	maps.DeleteFunc(s.quotes, func(symbol market.Symbol, _ *Quote) bool { return !slices.Contains(symbols, symbol) })
	s.Seed(known)
}
