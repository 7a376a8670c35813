package hub

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

const (
	// clockSlack is how far a venue that has not been heard yet may be behind
	// the local clock, for the ack's "at".
	clockSlack = time.Minute

	pinRetry = 30 * time.Second
)

// demand is what a request wants of each of its symbols.
type demand struct {
	topics    topics
	lingering bool // only for clients of an edge that have gone
}

// grant is the topics of one symbol that a request is given.
type grant struct {
	*symbol
	topics topics
}

// sub returns the catch-up of a Sub that asks for the past, and otherwise nil.
func (h *Hub) sub(c *client, r *wire.Sub) (past *catchUp) {
	selected, err := h.check(c, r)
	if err != nil {
		c.conn.Fail(r.ID, err)
		return nil
	}
	ctx := c.conn.Context()
	var list []*candidate
	if selected.channels != 0 {
		list = h.candidates(r.Symbols)
		h.suggest(ctx, list)
	}
	var chains []*chainCandidate
	if selected.chain {
		chains, err = h.chainCandidates(ctx, r)
	}
	if err != nil {
		c.conn.Fail(r.ID, err)
		return nil
	}
	h.whenKnown(ctx, slices.Concat(list, membersOf(chains)), func() {
		if !c.conn.CheckOrigin(h.knownOrigin()) {
			return
		}
		owner := c.subscription(cmp.Or(r.Join, r.ID), selected)
		if r.History > 0 || r.After != nil {
			past = &catchUp{
				hub: h, client: c, owner: owner, id: r.ID,
				history: r.History, sessionOnly: selected.sessionOnly, resume: resumePointsOf(r.After),
			}
			c.catching++
		}
		var granted []grant
		rejected := h.admit(list, demand{topics: selected.topics()}, func(g grant) {
			c.take(g.symbol, g.holdOf(owner, selected))
			g.routeAllTo(c, past)
			granted = append(granted, g)
		})
		if r.Closed && owner.markers == nil && len(granted) > 0 {
			h.startMarkers(c, owner, granted, selected.sessionOnly)
			if past != nil {
				past.markers = newPastMarkers(past)
			}
		}
		ack := h.ack(r.ID, granted, rejected)
		subscriber := chainSubscriber{client: c, id: owner.id}
		h.admitChains(chains, subscriber, &ack)
		c.conn.Send(ack)
		h.sendState(c, r.ID, granted, selected)
		sendChains(chains, subscriber)
	})
	return past
}

// check returns what a Sub selects, or why it cannot be carried out.
func (h *Hub) check(c *client, r *wire.Sub) (selected selection, err error) {
	unnamed := usual
	var catching, marked int
	h.locked(func() {
		if joined := c.subscriptions[r.Join]; joined != nil && r.Join != anyOwner {
			unnamed = joined.asked
		} else if r.Closed {
			marked = c.countMarked()
		}
		catching = c.catching
	})
	if (r.History > 0 || r.After != nil) && catching >= catchUpsWaiting {
		return selected, fmt.Errorf("%d requests for the past are unfinished: read on before asking for more", catching)
	}
	if marked >= markedMax {
		return selected, fmt.Errorf(`%d subscriptions have "closed", which is the limit: add symbols to one with "join"`, marked)
	}
	return selectSub(r, unnamed)
}

func (g grant) holdOf(owner *subscription, selected selection) hold {
	h := hold{owner: owner, topics: g.topics}
	if !selected.sessionOnly {
		h.offSession = g.topics & barTopics
	}
	if g.topics.has(bookTopic) {
		h.depth = selected.depth
	}
	return h
}

// routeAllTo has the granted topics sent to c, the bars by way of past if that is not nil.
func (g grant) routeAllTo(c *client, past *catchUp) {
	for t := range g.topics.all() {
		if past != nil && barTopics.has(t) {
			g.routeTo(c, t, past.add(g.symbol, market.Timeframe(t)))
		} else {
			g.routeTo(c, t, nil)
		}
	}
}

// admit calls take with as much of asked as each candidate can have, and
// returns what is refused.
func (h *Hub) admit(list []*candidate, asked demand, take func(grant)) (rejected []wire.Rejection) {
	r := room{freeOnly: asked.lingering, keep: map[*symbol]bool{}, spare: map[*upstream][]*symbol{}}
	for _, c := range list {
		if c.refusal == nil {
			r.keep[c.fed()] = true
		}
	}
	for _, c := range list {
		reject := func(channel string, code feed.Code, reason string) {
			rejected = append(rejected, wire.Rejection{Symbol: c.sent, Channel: channel, Code: string(code), Reason: reason})
		}
		if c.refusal != nil {
			reject("", c.refusal.Code, c.refusal.Reason)
			continue
		}
		g := grant{symbol: h.symbolOf(c), topics: asked.topics}
		for channel := range (asked.topics &^ g.offered).channelNames() {
			reject(channel, feed.Unsupported, c.upstream.lackReason(c.name, channel))
		}
		g.topics &= g.offered
		if g.topics == 0 {
			continue
		}
		var held feed.Channels
		if fed := g.fed(); fed != nil {
			held = fed.wanted.Channels
		}
		base := c.upstream.cost(held|baseChannels) - c.upstream.cost(held)
		bookFits := !g.topics.has(bookTopic) || r.find(c.upstream, c.upstream.cost(feed.Books)-c.upstream.cost(held))
		if !bookFits {
			g.topics &^= 1 << bookTopic
		}
		if g.topics == 0 || !r.find(c.upstream, base) {
			reject("", feed.Capacity, c.upstream.fullReason())
			continue
		}
		if !bookFits {
			reject(wire.ChannelBook, feed.Capacity, c.upstream.fullReason())
		}
		take(g)
		g.settle()
	}
	return rejected
}

func (v *upstream) lackReason(name market.Symbol, channel string) string {
	if v.replayed {
		return fmt.Sprintf("the %s channel of %s was not recorded in this range: a gateway records more than bars only with store.quotes, and trades and books only while a client holds them and the venue has them", channel, name)
	}
	return fmt.Sprintf("%s has no %s channel", name, channel)
}

func (v *upstream) fullReason() string {
	books := ", a book counting as one more,"
	if v.FreeBooks {
		books = ","
	}
	plan := fmt.Sprintf("the %s plan streams %d symbols", v.Venues[0], v.Capacity)
	if len(v.Venues) > 1 {
		plan = fmt.Sprintf("%s stream %d symbols between them", strings.Join(v.Venues, " and "), v.Capacity)
	}
	return plan + books + " and all are in use: release some"
}

func (h *Hub) ack(id int64, granted []grant, rejected []wire.Rejection) wire.Ack {
	now := h.now()
	a := wire.Ack{ID: id, Now: now, Rejected: rejected, Ends: map[market.Symbol]market.Time{}}
	for i, g := range granted {
		a.Symbols = append(a.Symbols, g.name)
		for t := range (g.topics & barTopics).all() {
			a.Ends[g.name] = max(a.Ends[g.name], g.ends[t])
		}
		if g.roller != nil && g.topics&barTopics == 0 {
			if roll, known := g.roller.latestRoll(); known {
				a.Rolls = append(a.Rolls, roll)
			}
		}
		at := max(a.Ends[g.name], cmp.Or(g.upstream.through, now.Add(-clockSlack)))
		if i == 0 || at < a.At {
			a.At = at
		}
	}
	a.At = cmp.Or(a.At, now)
	return a
}

// sendState sends the snapshot, then the first of each book.
func (h *Hub) sendState(c *client, id int64, granted []grant, selected selection) {
	var quotes []*market.Quote
	var bars []*series.Entry
	for _, g := range granted {
		if quote := g.upstream.quoteOf(g.name, g.symbol); quote != nil {
			quotes = append(quotes, quote)
		}
		if g.awaitsRound {
			g.sent = nil // c now knows a later quote, so a change back is news
		}
		for t := range selected.timeframes.all() {
			if bar := g.lastBars[t]; bar != nil && (bar.InSession() || !selected.sessionOnly) {
				bars = append(bars, bar)
			}
		}
	}
	c.conn.SendFrames(wire.AppendSnapshot(nil, id, quotes, bars, h.now()), 1)
	for _, g := range granted {
		if g.topics.has(bookTopic) && g.book.Symbol != "" {
			h.give(c, h.batch.Grow(wire.AppendBook(h.batch.Bytes, &g.book, c.depths[g.symbol])))
		}
	}
}

func (h *Hub) unsub(c *client, r *wire.Unsub) {
	selected, err := selectUnsub(r)
	if err != nil {
		c.conn.Fail(r.ID, err)
		return
	}
	list := h.candidates(r.Symbols)
	reply := wire.Ack{ID: r.ID, At: h.now()}
	h.locked(func() {
		for _, item := range list {
			if item.refusal != nil {
				reply.Rejected = append(reply.Rejected, item.rejection())
				continue
			}
			reply.Symbols = append(reply.Symbols, item.name)
			if selected.chain {
				h.leaveChains(c, item.name, r.Sub)
			}
			if s := item.upstream.symbols[item.name]; s != nil {
				c.release(s, r.Sub, selected.topics())
				s.settle()
			}
		}
	})
	c.conn.Send(reply)
}

// keepPinned holds the symbols that are recorded with no client attached, and
// keeps trying those that are refused or dropped.
func (h *Hub) keepPinned(ctx context.Context) {
	if len(h.opts.Pinned) == 0 {
		return
	}
	told := map[string]string{}
	for {
		list := h.candidates(textsOf(h.opts.Pinned))
		var rejected []wire.Rejection
		h.whenKnown(ctx, list, func() {
			rejected = h.admit(list, demand{topics: 1 << market.Second1}, func(g grant) { g.pinned = true })
		})
		for _, r := range rejected {
			if told[r.Symbol] != r.Code {
				h.opts.Log.Warn("cannot record a symbol; will keep trying", "symbol", r.Symbol, "reason", r.Reason)
			}
			told[r.Symbol] = r.Code
		}
		select {
		case <-time.After(pinRetry):
		case <-ctx.Done():
			return
		}
	}
}
