package hub

import (
	"maps"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// symbol is who holds one symbol, with the state that a snapshot needs. It exists
// while the source is asked for it.
type symbol struct {
	// Routing a bar reads these three, so they share a cache line.
	leases  map[string]lease // by edge
	seams   []*seam          // holds of bars that join holders once they have met their past
	holders [topicCount]seats

	// holds is each client's, by seat. It is here, since a map in each client takes four times the memory.
	holds []*[]hold

	// sessionOnly is those who hold a timeframe and want only its session
	// bars. It is nil until there is one.
	sessionOnly *[series.Timeframes]seats

	name     market.Symbol
	upstream *upstream
	offered  topics
	wanted   feed.Interest // what the source is asked for

	hours       Hours
	firstReport uint64      // the venue's first report of progress that accounts for it
	ahead       market.Time // its own trades have completed it through here, whatever the horizon
	absences    []series.Absence

	roller  *roller   // nil unless it is a rolling symbol
	baskets []*basket // that hold it; replaced rather than shortened

	pinned    bool
	mirrored  uint64     // messages so far
	absentees []absentee // earliest first
	idleSince time.Time  // when it began to linger

	marked      []*markers // of the subscriptions that hold its bars
	ends        series.Ends
	lastBars    [series.Timeframes]*series.Entry
	quote       market.Quote  // the latest; Symbol is "" until there is one
	quotedAt    market.Time   // when that came
	sent        *market.Quote // the latest on the quote channel, if its holders have had one
	awaitsRound bool
	book        market.Book
}

// change is what a source was and is to be asked for.
type change struct{ from, to feed.Interest }

const baseChannels = feed.Bars | feed.Quotes | feed.Ticks

// notFor returns the holders of e's series who are not sent e.
func (s *symbol) notFor(e *series.Entry) seats {
	if e.InSession() || s.sessionOnly == nil {
		return nil
	}
	return s.sessionOnly[e.Timeframe]
}

// inUse reports whether s is wanted for more than lingering, here or on an edge.
func (s *symbol) inUse() bool {
	for _, l := range s.leases {
		if !l.lingering {
			return true
		}
	}
	for _, b := range s.baskets {
		if !b.interest.Lingering {
			return true
		}
	}
	return s.pinned || len(s.seams) > 0 || slices.ContainsFunc(s.holders[:], func(set seats) bool { return len(set) > 0 })
}

// interest returns what the holders of s need of its source.
func (s *symbol) interest() feed.Interest {
	need := feed.Interest{Symbol: s.name}
	switch {
	case s.inUse():
		need.Channels = baseChannels
	case len(s.absentees) > 0 || len(s.leases) > 0 || len(s.baskets) > 0:
		return feed.Interest{Symbol: s.name, Channels: baseChannels, Lingering: true}
	}
	if len(s.holders[tradeTopic]) > 0 {
		need.Channels |= feed.Trades
	}
	if len(s.holders[bookTopic]) > 0 {
		need.Channels |= feed.Books
	}
	for _, l := range s.leases {
		need.Channels |= l.channels
	}
	for _, b := range s.baskets {
		need.Channels |= b.interest.Channels
	}
	return need
}

// settle brings what the source is asked for in line with who holds s.
func (s *symbol) settle() {
	wanted := s.interest()
	if wanted.Channels&feed.Books == 0 {
		s.book = market.Book{}
	}
	if wanted == s.wanted {
		return
	}
	v := s.upstream
	if s.roller != nil {
		defer s.roller.settle(wanted)
	} else {
		v.change(s.wanted, wanted)
	}
	switch {
	case wanted.Channels == 0:
		delete(v.symbols, s.name)
		v.names = nil
	case s.wanted.Channels == 0:
		v.symbols[s.name] = s
		v.names = nil
	}
	if wanted.Lingering {
		s.idleSince = time.Now()
	}
	s.wanted = wanted
}

// change notes what the source is to be asked for of one symbol.
func (v *upstream) change(from, to feed.Interest) {
	pending, ok := v.changes[to.Symbol]
	if !ok {
		pending.from = from
	}
	pending.to = to
	v.changes[to.Symbol] = pending
	v.topics += v.cost(to.Channels) - v.cost(from.Channels)
}

// cost is how much of a source's capacity the channels of one symbol take.
func (v *upstream) cost(wanted feed.Channels) int {
	switch {
	case wanted&feed.Books != 0 && !v.FreeBooks:
		return 2
	case wanted != 0:
		return 1
	}
	return 0
}

// tellSource passes on the net difference, sorted, if there is any.
func (v *upstream) tellSource() {
	if len(v.changes) == 0 {
		return
	}
	var difference []feed.Interest
	for _, name := range slices.Sorted(maps.Keys(v.changes)) {
		if c := v.changes[name]; c.from != c.to {
			difference = append(difference, c.to)
		}
	}
	clear(v.changes)
	if difference != nil {
		v.Source.Want(difference)
	}
}

// drop takes channels that the source has lost from all who hold them.
func (h *Hub) drop(v *upstream, name market.Symbol, lost feed.Channels, why feed.Refusal) {
	s := v.symbols[name]
	if s == nil {
		return
	}
	set := topicsOf(lost)
	whole := lost&baseChannels != 0
	if whole {
		set = allTopics
		s.pinned = false
		s.absentees = nil
	}
	h.dropLeases(s, lost, why)
	if !s.wanted.Lingering {
		h.opts.Log.Warn("symbol dropped", "symbol", name, "reason", why.Reason)
	}
	for c := range h.clients() {
		message := wire.Dropped{Symbol: name, Code: string(why.Code), Reason: why.Reason}
		held := c.release(s, anyOwner, set)
		if whole && held != 0 {
			c.conn.Send(message)
			continue
		}
		for channel := range held.channelNames() {
			message.Channel = channel
			c.conn.Send(message)
		}
	}
	for _, b := range s.baskets {
		b.lose(name, lost, why)
	}
	s.settle()
}

// sortedNames caches a sorted list for the stats. It is nil when out of date,
// and is replaced rather than changed.
type sortedNames []market.Symbol
