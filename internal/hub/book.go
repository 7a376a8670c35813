package hub

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/series"
	"github.com/tickmux/tickmux/internal/server"
	"github.com/tickmux/tickmux/internal/wire"
	"github.com/tickmux/tickmux/market"
)

// client is the book by client.
type client struct {
	conn     *server.Conn
	share    server.Share
	held     map[*symbol]topics
	depths   map[*symbol]int // of the books among them
	names    sortedNames
	catching int // subs that have not reached live

	catchUps sync.WaitGroup
	turns    chan struct{} // a token for each catch-up that is reading
}

func newClient(conn *server.Conn) *client {
	return &client{conn: conn, held: map[*symbol]topics{}, depths: map[*symbol]int{}, turns: make(chan struct{}, catchUpsAtOnce)}
}

// symbol is the book by symbol, with the state that a snapshot needs. It exists
// while the source is asked for it.
type symbol struct {
	name    market.Symbol
	venue   *venue
	offered topics
	wanted  feed.Channels

	holders     [topicCount][]holder
	pinned      bool
	leases      map[string]lease // by edge
	mirrored    uint64           // messages so far
	lingerers   int              // dropped connections that held it, less the holders that came since
	lingerUntil time.Time

	ends        series.Ends
	lastBars    [series.Timeframes]*series.Entry
	quote, sent market.Quote // the latest, and the latest on the quote channel; Symbol is "" until there is one
	awaitsRound bool
	book        market.Book
}

// holder is one client's hold on one topic. There are very many, so it is small.
type holder struct {
	client *client
	seam   *seam // set while the series is joining its past
}

// change is what a source was and is to be asked for.
type change struct{ from, to feed.Channels }

const baseChannels = feed.Bars | feed.Quotes | feed.Ticks

// hold gives c a topic of s. Holding it again changes nothing.
func (s *symbol) hold(t topic, add holder) {
	c := add.client
	if c.held[s] == 0 {
		c.names, s.lingerers = nil, max(s.lingerers-1, 0)
	}
	c.held[s] |= 1 << t
	if i := s.liveHolder(t, c); i >= 0 {
		if j := s.holders[t][i].seam; j != nil { // an "after" in the future must not starve this request too
			j.sent = min(j.sent, max(s.ends[t], j.backfilled))
		}
		if add.seam == nil {
			return
		}
	}
	s.holders[t] = append(s.holders[t], add)
}

// liveHolder returns where c holds t, other than to catch up, or -1.
func (s *symbol) liveHolder(t topic, c *client) int {
	return slices.IndexFunc(s.holders[t], func(h holder) bool { return h.client == c && (h.seam == nil || h.seam.catchUp == nil) })
}

// release takes the given topics of s from c, and returns those that it held.
func (s *symbol) release(c *client, set topics) topics {
	set &= c.held[s]
	for t := range set.all() {
		s.holders[t] = slices.DeleteFunc(s.holders[t], func(h holder) bool {
			if h.client == c && h.seam != nil {
				h.seam.cancelled.Store(true)
			}
			return h.client == c
		})
	}
	if set.has(bookTopic) {
		delete(c.depths, s)
	}
	if c.held[s] &^= set; c.held[s] == 0 {
		delete(c.held, s)
		c.names = nil
	}
	return set
}

// inUse reports whether s is wanted for more than lingering.
func (s *symbol) inUse() bool {
	return s.pinned || len(s.leases) > 0 || slices.ContainsFunc(s.holders[:], func(list []holder) bool { return len(list) > 0 })
}

// settle brings what the source is asked for in line with who holds s.
func (s *symbol) settle() {
	var wanted feed.Channels
	if s.lingerers > 0 || s.inUse() {
		wanted = baseChannels
	}
	if len(s.holders[tradeTopic]) > 0 {
		wanted |= feed.Trades
	}
	if len(s.holders[bookTopic]) > 0 {
		wanted |= feed.Books
	}
	for _, l := range s.leases {
		wanted |= l.channels
	}
	if wanted&feed.Books == 0 {
		s.book = market.Book{}
	}
	v := s.venue
	if wanted == s.wanted {
		return
	}
	pending, ok := v.changes[s.name]
	if !ok {
		pending.from = s.wanted
	}
	v.changes[s.name] = change{pending.from, wanted}
	v.topics += cost(wanted) - cost(s.wanted)
	switch {
	case wanted == 0:
		delete(v.symbols, s.name)
		v.names = nil
	case s.wanted == 0:
		v.symbols[s.name], v.names = s, nil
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
			difference = append(difference, feed.Interest{Symbol: name, Channels: c.to})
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
	set, whole := topicsOf(lost), lost&baseChannels != 0
	if whole {
		set, s.pinned, s.lingerers = allTopics, false, 0
	}
	h.dropLeases(s, lost, why)
	h.opts.Log.Warn("symbol dropped", "symbol", name, "reason", why.Reason)
	for _, c := range h.clients {
		message, held := wire.Dropped{Symbol: name, Code: string(why.Code), Reason: why.Reason}, s.release(c, set)
		if whole && held != 0 {
			c.conn.Send(message)
			continue
		}
		for message.Channel = range held.channelNames() {
			c.conn.Send(message)
		}
	}
	s.settle()
}

// sortedNames caches a sorted list for the stats. It is nil when out of date,
// and is replaced rather than changed.
type sortedNames []market.Symbol
