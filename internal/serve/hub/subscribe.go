package hub

import (
	"cmp"
	"context"
	"fmt"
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

func (h *Hub) sub(c *client, r *wire.Sub) {
	selected, err := SelectSub(r)
	if err != nil {
		c.conn.Fail(r.ID, err)
		return
	}
	list, past := h.candidates(r.Symbols), newCatchUp(h, c, r, selected.Timeframe)
	depth := cmp.Or(r.Depth, wire.DefaultDepth)
	h.whenKnown(c.conn.Context(), list, func() {
		if !c.conn.CheckOrigin(h.knownOrigin()) {
			return
		}
		if past != nil && c.catching >= catchUpsWaiting {
			c.conn.Fail(r.ID, fmt.Errorf("%d requests for the past are unfinished: read on before asking for more", c.catching))
			return
		}
		var granted []grant
		rejected := h.admit(list, demand{topics: selected.topics}, func(g grant) {
			if g.topics.has(topic(selected.Timeframe)) {
				g.askedForBars(c, selected.Timeframe, r.Session)
			}
			for t := range g.topics.all() {
				var j *seam
				if past != nil && t == topic(selected.Timeframe) {
					j = past.add(g.symbol)
				}
				g.hold(c, t, j)
			}
			if g.topics.has(bookTopic) {
				c.depths[g.symbol] = max(c.depths[g.symbol], depth)
			}
			granted = append(granted, g)
		})
		c.conn.Send(ack(r.ID, granted, rejected, selected.Timeframe))
		h.sendState(c, r, granted, selected.Timeframe)
		if past != nil {
			c.catching++
			c.catchUps.Go(past.run)
		}
	})
}

// admit calls take with as much of asked as each candidate can have, and
// returns what is refused.
func (h *Hub) admit(list []*candidate, asked demand, take func(grant)) (rejected []wire.Rejection) {
	r := room{freeOnly: asked.lingering, keep: map[*symbol]bool{}, spare: map[*venue][]*symbol{}}
	for _, c := range list {
		if c.refusal == nil && c.venue.symbols[c.name] != nil {
			r.keep[c.symbol()] = true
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
		g := grant{symbol: c.symbol(), topics: asked.topics}
		for channel := range (asked.topics &^ g.offered).channelNames() {
			reject(channel, feed.Unsupported, fmt.Sprintf("%s has no %s channel", c.name, channel))
		}
		g.topics &= g.offered
		if g.topics == 0 {
			continue
		}
		held := g.wanted.Channels
		base := cost(held|baseChannels) - cost(held)
		bookFits := !g.topics.has(bookTopic) || r.find(c.venue, cost(feed.Books)-cost(held))
		if !bookFits {
			g.topics &^= 1 << bookTopic
		}
		if g.topics == 0 || !r.find(c.venue, base) {
			reject("", feed.Capacity, c.venue.fullReason())
			continue
		}
		if !bookFits {
			reject(wire.ChannelBook, feed.Capacity, c.venue.fullReason())
		}
		take(g)
		g.settle()
	}
	return rejected
}

func (v *venue) fullReason() string {
	return fmt.Sprintf("the %s plan streams %d symbols, a book counting as one more, and all are in use: release some", strings.Join(v.Venues, " and "), v.Capacity)
}

func ack(id int64, granted []grant, rejected []wire.Rejection, tf market.Timeframe) wire.Ack {
	now := time.Now()
	a := wire.Ack{ID: id, Rejected: rejected, Ends: map[market.Symbol]market.Time{}}
	for i, g := range granted {
		a.Symbols = append(a.Symbols, g.name)
		if g.topics.has(topic(tf)) {
			a.Ends[g.name] = g.ends[tf]
		}
		at := max(g.ends[tf], cmp.Or(g.venue.through, market.TimeOf(now.Add(-clockSlack))))
		if i == 0 || at < a.At {
			a.At = at
		}
	}
	a.At = cmp.Or(a.At, market.TimeOf(now))
	return a
}

// sendState sends the snapshot, then the first of each book.
func (h *Hub) sendState(c *client, r *wire.Sub, granted []grant, tf market.Timeframe) {
	var quotes []*market.Quote
	var bars []*series.Entry
	for _, g := range granted {
		if g.quote.Symbol != "" {
			quotes = append(quotes, &g.quote)
		}
		if g.awaitsRound {
			g.sent = market.Quote{} // c now knows a later quote, so a change back is news
		}
		if bar := g.lastBars[tf]; bar != nil && (bar.InSession() || !r.Session) {
			bars = append(bars, bar)
		}
	}
	c.conn.SendFrames(wire.AppendSnapshot(nil, r.ID, quotes, bars), 1)
	for _, g := range granted {
		if g.topics.has(bookTopic) && g.book.Symbol != "" {
			h.give(c, h.batch.Grow(wire.AppendBook(h.batch.Bytes, &g.book, c.depths[g.symbol])))
		}
	}
}

func (h *Hub) unsub(c *client, r *wire.Unsub) {
	selected, err := SelectUnsub(r)
	if err != nil {
		c.conn.Fail(r.ID, err)
		return
	}
	list := h.candidates(r.Symbols)
	reply := wire.Ack{ID: r.ID, At: market.TimeOf(time.Now())}
	h.locked(func() {
		for _, item := range list {
			if item.refusal != nil {
				reply.Rejected = append(reply.Rejected, wire.Rejection{Symbol: item.sent, Code: string(item.refusal.Code), Reason: item.refusal.Reason})
				continue
			}
			reply.Symbols = append(reply.Symbols, item.name)
			if s := item.venue.symbols[item.name]; s != nil {
				s.release(c, selected.topics)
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
	var texts []string
	for _, name := range h.opts.Pinned {
		texts = append(texts, string(name))
	}
	told := map[string]string{}
	for {
		list := h.candidates(texts)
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
