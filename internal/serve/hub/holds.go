package hub

import (
	"iter"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/server"
)

// holdsMax bounds the subscriptions of one connection that hold one symbol. Past
// it the oldest hold loses its owner, so that a program which asks for the same
// thing again and again takes no more memory.
const holdsMax = 256

// anyOwner stands for every subscription of a connection.
const anyOwner = 0

// client is one connection. It is sent the union of what its subscriptions hold.
type client struct {
	conn  *server.Conn
	share server.Share
	seat  int

	subscriptions map[int64]*subscription
	symbols       int             // how many it holds
	lastHolds     *[]hold         // the list that it made last, for the next symbol to share
	changes       uint64          // counts changes to its holds
	depths        map[*symbol]int // of the books among them
	names         sortedNames

	catching   int // subs that have not reached live
	answers    sync.WaitGroup
	unanswered unanswered
	replying   *semaphore.Weighted // its requests for history that are being answered
	reading    *semaphore.Weighted // the entries that its catch-ups may have in memory
}

func newClient(conn *server.Conn) *client {
	return &client{
		conn: conn, subscriptions: map[int64]*subscription{}, depths: map[*symbol]int{},
		reading: semaphore.NewWeighted(entriesInMemory), replying: semaphore.NewWeighted(repliesAtOnce),
	}
}

// subscription is a Sub and those that have joined it. It exists while it holds a symbol.
type subscription struct {
	id      int64
	asked   selection // by its first Sub
	symbols int
	markers *markers // nil unless it asked for them
}

// hold is what one subscription has of one symbol.
type hold struct {
	owner      *subscription
	topics     topics
	offSession topics // the timeframes whose bars it wants outside the session too
	depth      int
}

func (h hold) ownedBy(id int64) bool { return id == anyOwner || h.owner.id == id }

// holdsOn returns a list that must not be changed, oldest first.
func (c *client) holdsOn(s *symbol) []hold {
	if c.seat < len(s.holds) && s.holds[c.seat] != nil {
		return *s.holds[c.seat]
	}
	return nil
}

func (c *client) holds(s *symbol) bool { return c.holdsOn(s) != nil }

// heldBy yields the symbols that c holds.
func (h *Hub) heldBy(c *client) iter.Seq[*symbol] {
	return func(yield func(*symbol) bool) {
		for _, v := range h.upstreams {
			for _, s := range v.symbols {
				if c.symbols == 0 || c.holds(s) && !yield(s) {
					return
				}
			}
		}
	}
}

// setHolds keeps a copy of list. A request leaves most of its symbols with equal
// lists, so thousands of them take the memory of one.
func (c *client) setHolds(s *symbol, list []hold) {
	c.changes++
	if len(list) == 0 {
		s.holds[c.seat] = nil
		c.symbols--
		c.names = nil
		return
	}
	if c.lastHolds == nil || !slices.Equal(*c.lastHolds, list) {
		c.lastHolds = new(slices.Clone(list))
	}
	for len(s.holds) <= c.seat {
		s.holds = append(s.holds, nil)
	}
	s.holds[c.seat] = c.lastHolds
}

// union returns all that c holds of s, as one hold with no owner.
func (c *client) union(s *symbol) (all hold) {
	for _, h := range c.holdsOn(s) {
		all.add(h)
	}
	return all
}

func (h *hold) add(more hold) {
	h.topics |= more.topics
	h.offSession |= more.offSession
	h.depth = max(h.depth, more.depth)
}

// take gives c a hold on s. The caller routes its topics to c, and settles s.
func (c *client) take(s *symbol, more hold) {
	if !c.holds(s) {
		c.symbols++
		c.names = nil
		s.returned(c.conn.Name())
	}
	list := slices.Clone(c.holdsOn(s))
	list = c.addHold(s, list, more)
	if len(list) > holdsMax {
		list = c.disownOldest(s, list)
	}
	c.setHolds(s, list)
	c.applyOptions(s)
}

func (c *client) addHold(s *symbol, list []hold, more hold) []hold {
	owner := more.owner
	i := slices.IndexFunc(list, func(h hold) bool { return h.owner == owner })
	if i < 0 {
		i = len(list)
		list = append(list, hold{owner: owner})
		c.subscriptions[owner.id] = owner
		owner.symbols++
	}
	list[i].add(more)
	owner.markers.setMember(s, list[i].topics)
	return list
}

// disownOldest moves a hold to the subscription that has no id. There is always
// one without markers, since a connection has fewer of those than holdsMax.
func (c *client) disownOldest(s *symbol, list []hold) []hold {
	i := slices.IndexFunc(list, func(h hold) bool { return h.owner.id != anyOwner && h.owner.markers == nil })
	oldest := list[i]
	c.countOff(oldest.owner)
	oldest.owner = c.subscription(anyOwner, selection{})
	return c.addHold(s, slices.Delete(list, i, i+1), oldest)
}

// subscription returns the one with the given id, or a new one that its first hold adds to c.
func (c *client) subscription(id int64, asked selection) *subscription {
	if existing := c.subscriptions[id]; existing != nil {
		return existing
	}
	return &subscription{id: id, asked: asked}
}

// countOff notes that a subscription holds one symbol less.
func (c *client) countOff(owner *subscription) {
	owner.symbols--
	if owner.symbols == 0 {
		delete(c.subscriptions, owner.id)
	}
}

// release takes topics of s from one subscription of c, or from anyOwner. It
// returns those that c is no longer sent. The caller settles s.
func (c *client) release(s *symbol, owner int64, set topics) (lost topics) {
	before := c.union(s).topics
	if before == 0 {
		return 0
	}
	var kept []hold
	for _, h := range c.holdsOn(s) {
		if h.ownedBy(owner) {
			h.topics &^= set
			h.offSession &^= set
			if set.has(bookTopic) {
				h.depth = 0
			}
			h.owner.markers.setMember(s, h.topics)
		}
		if h.topics == 0 {
			c.countOff(h.owner)
		} else {
			kept = append(kept, h)
		}
	}
	c.setHolds(s, kept)

	lost = before &^ c.union(s).topics
	for t := range lost.all() {
		s.holders[t].remove(c.seat)
	}
	s.cancelSeams(func(j *seam) bool {
		unfinished := j.track != nil && j.track.catchUp.owner.id == owner && set.has(topic(j.tf))
		return j.client == c && (unfinished || lost.has(topic(j.tf)))
	})
	c.applyOptions(s)
	return lost
}

// applyOptions gives c the deepest book and the most bars that any of its holds on s asks for.
func (c *client) applyOptions(s *symbol) {
	all := c.union(s)
	if all.topics.has(bookTopic) {
		c.depths[s] = all.depth
	} else {
		delete(c.depths, s)
	}

	sessionOnly := all.topics & barTopics &^ all.offSession
	if s.sessionOnly == nil && sessionOnly == 0 {
		return
	}
	if s.sessionOnly == nil {
		s.sessionOnly = new([series.Timeframes]seats)
	}
	for tf := range series.Timeframes {
		if sessionOnly.has(topic(tf)) {
			s.sessionOnly[tf].add(c.seat)
		} else {
			s.sessionOnly[tf].remove(c.seat)
		}
	}
}
