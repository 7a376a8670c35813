package hub

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/wake"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

const (
	quoteWait  = 5 * time.Second  // for the first quotes of symbols that nobody held
	quotesWait = 10 * time.Second // after which no more symbols are tried
)

var noPrice = &feed.Refusal{Code: feed.Unavailable, Reason: "no price has come for it: `tickmux status` shows the state of the venues"}

// Quotes returns the present quote of each symbol, in the order given, or why there is
// none. A symbol that nobody holds is held until its first quote comes.
func (h *Hub) Quotes(ctx context.Context, symbols []string) (quotes []market.Quote, rejected []wire.Rejection, err error) {
	if len(symbols) == 0 || len(symbols) > wire.MaxAsked {
		return nil, nil, fmt.Errorf("%d symbols: ask for 1 to %d", len(symbols), wire.MaxAsked)
	}
	list := h.candidates(symbols)
	h.suggest(ctx, list)
	e := &enquiry{hub: h, found: map[market.Symbol]market.Quote{}, refusals: map[market.Symbol]*feed.Refusal{}, heard: make(chan struct{}, 1)}
	if h.upstreams[0].replayed {
		e.askRecording(ctx, list)
	} else {
		e.askVenues(ctx, list)
	}
	for _, c := range list {
		if q, ok := e.found[c.name]; ok {
			quotes = append(quotes, q)
			continue
		}
		c.refusal = cmp.Or(c.refusal, e.refusals[c.name], noPrice)
		rejected = append(rejected, c.rejection())
	}
	return quotes, rejected, ctx.Err()
}

func (h *Hub) quotes(ctx context.Context, c *client, r *wire.QuotesRequest) {
	quotes, rejected, err := h.Quotes(ctx, r.Symbols)
	if err != nil {
		c.conn.Fail(r.ID, err)
		return
	}
	reply := wire.Quotes{ID: r.ID, Rejected: rejected}
	for i := range quotes {
		reply.Quotes = append(reply.Quotes, wire.QuoteObject(&quotes[i], h.now()))
	}
	if c.conn.CheckOrigin(h.knownOrigin()) {
		c.conn.Send(reply)
	}
}

// enquiry is one request for quotes. Hub.mu guards it while it holds symbols.
type enquiry struct {
	hub      *Hub
	found    map[market.Symbol]market.Quote
	refusals map[market.Symbol]*feed.Refusal // that came once it was held
	waiting  map[market.Symbol]bool          // held, and with no last price yet
	heard    chan struct{}                   // waiting has shrunk
}

func (e *enquiry) askRecording(ctx context.Context, list []*candidate) {
	for _, c := range list {
		if c.refusal != nil {
			continue
		}
		name := c.name
		if c.upstream.isRolling(name) {
			c.lookUpRolling(ctx, e.hub.now())
			name = c.present.Contract
		}
		if name == "" {
			continue
		}
		q, err := c.upstream.recording.Price(ctx, name)
		if err != nil {
			c.refusal = asRefusal(err)
			continue
		}
		q.Symbol = c.name
		e.found[c.name] = q
	}
}

// askVenues takes the symbols in turns, as many at a time as the plan has room for.
func (e *enquiry) askVenues(ctx context.Context, list []*candidate) {
	h := e.hub
	h.whenKnown(ctx, list, func() {}) // so that look-ups do not count towards the deadline
	deadline := time.Now().Add(quotesWait)
	left := slices.DeleteFunc(slices.Clone(list), func(c *candidate) bool { return c.refusal != nil })
	for len(left) > 0 && ctx.Err() == nil && time.Now().Before(deadline) {
		baskets := map[*upstream]*basket{}
		h.whenKnown(ctx, left, func() { left = e.hold(left, baskets) })
		e.await(ctx, baskets)
		h.locked(func() {
			for _, b := range baskets {
				b.want(nil, 0)
			}
		})
	}
	for _, c := range left {
		c.refusal = &feed.Refusal{Code: feed.Capacity, Reason: "the plan has too little room to get so many prices in time: ask for fewer"}
	}
}

// hold takes the symbols that fit, and returns those to try in the next turn. If none
// does, a lingering symbol gives way, but only one: its recording matters more.
func (e *enquiry) hold(list []*candidate, baskets map[*upstream]*basket) (left []*candidate) {
	e.waiting = map[market.Symbol]bool{}
	take := func(g grant) {
		if baskets[g.upstream] == nil {
			baskets[g.upstream] = e.hub.newBasket(g.upstream, e)
		}
		b := baskets[g.upstream]
		b.wanted = append(b.wanted, g.name)
		b.add(g.symbol)
	}
	for _, c := range list {
		rejected := e.hub.admit([]*candidate{c}, demand{topics: 1 << quoteTopic, lingering: len(baskets) > 0}, take)
		switch {
		case len(rejected) == 0:
		case feed.Code(rejected[0].Code) == feed.Capacity && len(baskets) > 0:
			left = append(left, c)
		default:
			c.refusal = &feed.Refusal{Code: feed.Code(rejected[0].Code), Reason: rejected[0].Reason}
		}
	}
	return left
}

// await lets each symbol go once it has a price, since a held one is recorded: a few
// seconds of bars would keep its day from being downloaded.
func (e *enquiry) await(ctx context.Context, baskets map[*upstream]*basket) {
	ctx, cancel := context.WithTimeout(ctx, quoteWait)
	defer cancel()
	for ctx.Err() == nil {
		var waiting int
		e.hub.locked(func() {
			e.releasePriced(baskets)
			waiting = len(e.waiting)
		})
		if waiting == 0 {
			return
		}
		select {
		case <-e.heard:
		case <-ctx.Done():
		}
	}
}

func (e *enquiry) releasePriced(baskets map[*upstream]*basket) {
	for _, b := range baskets {
		for name, s := range b.held {
			if !e.waiting[name] {
				b.remove(s)
			}
		}
	}
}

func (e *enquiry) added(s *symbol) {
	e.waiting[s.name] = true
	if s.quote.Symbol != "" {
		e.quoted(s)
	}
}

func (e *enquiry) quoted(s *symbol) {
	e.found[s.name] = s.quote
	if s.quote.Last.Known() {
		e.stopWaiting(s.name)
	}
}

func (e *enquiry) refused(name market.Symbol, lost feed.Channels, why feed.Refusal) {
	if lost&baseChannels != 0 {
		e.refusals[name] = &why
		e.stopWaiting(name)
	}
}

func (e *enquiry) stopWaiting(name market.Symbol) {
	delete(e.waiting, name)
	wake.Up(e.heard)
}
