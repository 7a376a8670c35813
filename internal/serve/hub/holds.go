package hub

import (
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// client is one connection. What it holds is written in the symbols.
type client struct {
	conn     *server.Conn
	share    server.Share
	seat     int
	symbols  int             // how many it holds
	depths   map[*symbol]int // of the books among them
	names    sortedNames
	catching int // subs that have not reached live

	catchUps sync.WaitGroup
	turns    chan struct{} // a token for each catch-up that is reading
}

func newClient(conn *server.Conn) *client {
	return &client{conn: conn, depths: map[*symbol]int{}, turns: make(chan struct{}, catchUpsAtOnce)}
}

// symbol is who holds one symbol, with the state that a snapshot needs. It exists
// while the source is asked for it.
type symbol struct {
	// Routing a bar reads these three, so they share a cache line.
	leases  map[string]lease // by edge
	seams   []*seam          // holds of bars that join holders once they have met their past
	holders [topicCount]seats

	// sessionOnly is those who hold a timeframe and have only ever asked for its
	// session bars. It is nil until there is one.
	sessionOnly *[series.Timeframes]seats

	name    market.Symbol
	venue   *venue
	offered topics
	wanted  feed.Interest // of the source

	pinned    bool
	mirrored  uint64     // messages so far
	absentees []absentee // earliest first
	idleSince time.Time  // when it began to linger

	ends        series.Ends
	lastBars    [series.Timeframes]*series.Entry
	quote, sent market.Quote // the latest, and the latest on the quote channel; Symbol is "" until there is one
	awaitsRound bool
	book        market.Book
}

// change is what a source was and is to be asked for.
type change struct{ from, to feed.Interest }

const baseChannels = feed.Bars | feed.Quotes | feed.Ticks

// heldBy returns the topics of s that c holds.
func (s *symbol) heldBy(c *client) (held topics) {
	for t := range topicCount {
		if s.holders[t].has(c.seat) {
			held |= 1 << t
		}
	}
	for _, j := range s.seams {
		if j.client == c {
			held |= 1 << j.tf
		}
	}
	return held
}

func (h *Hub) symbolsOf(c *client) iter.Seq[*symbol] {
	return func(yield func(*symbol) bool) {
		for _, v := range h.venues {
			for _, s := range v.symbols {
				if c.symbols == 0 || s.heldBy(c) != 0 && !yield(s) {
					return
				}
			}
		}
	}
}

// hold gives c a topic of s, by way of a seam if it asked for the past. Holding
// it again changes nothing.
func (s *symbol) hold(c *client, t topic, add *seam) {
	if s.heldBy(c) == 0 {
		c.symbols++
		c.names = nil
		s.returned(c.conn.Name())
	}
	live := s.liveSeam(c, t)
	if live != nil { // an "after" in the future must not starve this request too
		live.sent = min(live.sent, max(s.ends[t], live.backfilled))
	}
	if add != nil {
		s.seams = append(s.seams, add)
	} else if live == nil {
		s.holders[t].add(c.seat)
	}
}

// askedForBars notes a request of c for the bars of tf, before it is given the
// hold. Requests add up, so one that wants every bar outweighs the others.
func (s *symbol) askedForBars(c *client, tf market.Timeframe, sessionOnly bool) {
	if s.sessionOnly == nil && !sessionOnly {
		return
	}
	if s.sessionOnly == nil {
		s.sessionOnly = new([series.Timeframes]seats)
	}
	if !sessionOnly {
		s.sessionOnly[tf].remove(c.seat)
	} else if !s.heldBy(c).has(topic(tf)) {
		s.sessionOnly[tf].add(c.seat)
	}
}

// notFor returns the holders of e's series who are not sent e.
func (s *symbol) notFor(e *series.Entry) seats {
	if s.sessionOnly == nil || e.InSession() {
		return nil
	}
	return s.sessionOnly[e.Timeframe]
}

// liveSeam returns the seam by which c holds t, if it has one that has caught up.
func (s *symbol) liveSeam(c *client, t topic) *seam {
	for _, j := range s.seams {
		if j.client == c && topic(j.tf) == t && j.catchUp == nil {
			return j
		}
	}
	return nil
}

// release takes the given topics of s from c, and returns those that it held.
func (s *symbol) release(c *client, set topics) topics {
	held := s.heldBy(c)
	set &= held
	for t := range set.all() {
		s.holders[t].remove(c.seat)
		if s.sessionOnly != nil && barTopics.has(t) {
			s.sessionOnly[t].remove(c.seat)
		}
	}
	s.seams = slices.DeleteFunc(s.seams, func(j *seam) bool {
		released := j.client == c && set.has(topic(j.tf))
		if released {
			j.cancelled.Store(true)
		}
		return released
	})
	if set.has(bookTopic) {
		delete(c.depths, s)
	}
	if held != 0 && set == held {
		c.symbols--
		c.names = nil
	}
	return set
}

// inUse reports whether s is wanted for more than lingering, here or on an edge.
func (s *symbol) inUse() bool {
	for _, l := range s.leases {
		if !l.lingering {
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
	case len(s.absentees) > 0 || len(s.leases) > 0:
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
	v := s.venue
	pending, ok := v.changes[s.name]
	if !ok {
		pending.from = s.wanted
	}
	pending.to = wanted
	v.changes[s.name] = pending
	v.topics += cost(wanted.Channels) - cost(s.wanted.Channels)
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

// cost is how much of a source's capacity the channels of one symbol take.
func cost(wanted feed.Channels) int {
	switch {
	case wanted&feed.Books != 0:
		return 2
	case wanted != 0:
		return 1
	}
	return 0
}

// tellSource passes on the net difference, sorted, if there is any.
func (v *venue) tellSource() {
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
func (h *Hub) drop(v *venue, name market.Symbol, lost feed.Channels, why feed.Refusal) {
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
	for _, c := range h.clients {
		message := wire.Dropped{Symbol: name, Code: string(why.Code), Reason: why.Reason}
		held := s.release(c, set)
		if whole && held != 0 {
			c.conn.Send(message)
			continue
		}
		for channel := range held.channelNames() {
			message.Channel = channel
			c.conn.Send(message)
		}
	}
	s.settle()
}

// sortedNames caches a sorted list for the stats. It is nil when out of date,
// and is replaced rather than changed.
type sortedNames []market.Symbol
