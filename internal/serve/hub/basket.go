package hub

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/wake"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// basketRetry is how soon a basket asks again for a symbol that could not be looked up.
const basketRetry = 5 * time.Second

// basket is symbols that the hub holds in order to make something of them: a chain,
// a rolling symbol, or the answer to a request for quotes.
type basket struct {
	hub      *Hub
	upstream *upstream
	user     basketUser
	interest feed.Interest // in each symbol

	wanted   []market.Symbol
	held     map[market.Symbol]*symbol
	unserved map[market.Symbol]bool // wanted, but refused for good
	reserved int                    // capacity for those that it is about to hold
}

// basketUser is what a basket is held for. It is called as the hub's owner.
type basketUser interface {
	// added says that a symbol is now held.
	added(s *symbol)

	// quoted says that a held symbol has a new quote.
	quoted(s *symbol)

	// refused says that channels of a symbol cannot be had, and that it is no use asking again.
	refused(name market.Symbol, lost feed.Channels, why feed.Refusal)
}

func (h *Hub) newBasket(v *upstream, user basketUser) *basket {
	return &basket{
		hub: h, upstream: v, user: user, interest: feed.Interest{Channels: baseChannels},
		held: map[market.Symbol]*symbol{}, unserved: map[market.Symbol]bool{},
	}
}

// want makes the basket that of the given symbols, and keeps room for more. Those that
// must be looked up first are added later, by keepBaskets.
func (b *basket) want(names []market.Symbol, more int) {
	if slices.Equal(names, b.wanted) && more == 0 && b.reserved == 0 && len(b.held)+len(b.unserved) == len(names) {
		return
	}
	b.wanted = names
	maps.DeleteFunc(b.unserved, func(name market.Symbol, _ bool) bool { return !slices.Contains(names, name) })
	for name, s := range b.held {
		if !slices.Contains(names, name) {
			b.remove(s)
		}
	}
	for _, name := range b.lacking() {
		if s := b.upstream.symbols[name]; s != nil {
			b.add(s)
		}
	}
	lacking := len(b.lacking())
	b.reserve(lacking + more)
	if lacking > 0 {
		wake.Up(b.hub.basketLacks)
	}
}

func (b *basket) lacking() (names []market.Symbol) {
	for _, name := range b.wanted {
		if b.held[name] == nil && !b.unserved[name] {
			names = append(names, name)
		}
	}
	return names
}

func (b *basket) reserve(n int) {
	b.upstream.topics += n - b.reserved
	b.reserved = n
}

func (b *basket) add(s *symbol) {
	if b.held[s.name] != nil {
		return
	}
	b.held[s.name] = s
	s.baskets = append(s.baskets, b)
	s.settle()
	b.user.added(s)
}

func (b *basket) remove(s *symbol) {
	delete(b.held, s.name)
	s.baskets = slices.DeleteFunc(slices.Clone(s.baskets), func(other *basket) bool { return other == b })
	s.settle()
}

// fill looks up the symbols that are lacking, and adds them.
func (b *basket) fill(ctx context.Context) {
	h := b.hub
	var list []*candidate
	h.locked(func() { list = h.candidates(textsOf(b.lacking())) })
	if len(list) == 0 {
		return
	}
	h.whenKnown(ctx, list, func() {
		lacking := b.lacking()
		list = slices.DeleteFunc(list, func(c *candidate) bool { return !slices.Contains(lacking, c.name) })
		b.reserve(max(b.reserved-len(list), 0))
		asked := demand{topics: topicsOf(b.interest.Channels), lingering: b.interest.Lingering}
		for _, r := range h.admit(list, asked, func(g grant) { b.add(g.symbol) }) {
			why := feed.Refusal{Code: feed.Code(r.Code), Reason: r.Reason}
			switch r.Channel {
			case "":
				b.lose(market.Symbol(r.Symbol), baseChannels, why)
			case wire.ChannelBook:
				b.lose(market.Symbol(r.Symbol), feed.Books, why)
			}
		}
	})
}

// lose takes in that channels of a symbol cannot be had.
func (b *basket) lose(name market.Symbol, lost feed.Channels, why feed.Refusal) {
	if lost&baseChannels == 0 {
		b.user.refused(name, lost, why)
		return
	}
	if s := b.held[name]; s != nil {
		b.remove(s)
	}
	if why.Code != feed.Unavailable && slices.Contains(b.wanted, name) {
		b.unserved[name] = true
		b.user.refused(name, lost, why)
	}
}

// keepBaskets does for chains and rolling symbols all that is too slow for the hub's owner.
func (h *Hub) keepBaskets(ctx context.Context) {
	retries := time.Tick(basketRetry)
	relistings := time.Tick(relistEvery)
	for {
		relist := false
		select {
		case <-h.basketLacks:
		case <-retries:
		case <-relistings:
			relist = true
		case <-ctx.Done():
			return
		}
		var chains []*sharedChain
		var rollers []*roller
		h.locked(func() {
			chains = slices.Clone(h.chains)
			rollers = slices.Clone(h.rollers)
		})
		for _, r := range rollers {
			if relist {
				r.relist(ctx)
			}
			r.basket.fill(ctx)
		}
		for _, ch := range chains {
			if relist {
				ch.relist(ctx)
			}
			ch.basket.fill(ctx)
		}
	}
}
