package hub

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/chain"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

const chainsMax = 256 // of one connection; more are refused

// chainCandidate is one chain of a request on its way to being held.
type chainCandidate struct {
	*candidate
	request chain.Request
	stream  *chain.Stream
	members []*candidate // to be held at once
	granted *sharedChain
}

// chainCandidates gets the instruments for the chains that a Sub asks for.
func (h *Hub) chainCandidates(ctx context.Context, r *wire.Sub) (list []*chainCandidate, err error) {
	expiry, err := parseExpiry(r.Expiry)
	switch {
	case err != nil:
		return nil, err
	case r.Strikes < 0 || r.Strikes > wire.MaxStrikes:
		return nil, fmt.Errorf("strikes is %d: ask for 1 to %d on each side of the money", r.Strikes, wire.MaxStrikes)
	case len(r.Symbols) > chainsMax:
		return nil, fmt.Errorf("%d chains in one request, and the limit is %d", len(r.Symbols), chainsMax)
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	underlyings := h.candidates(r.Symbols)
	h.suggest(ctx, underlyings)
	for _, underlying := range underlyings {
		request := chain.Request{Symbol: underlying.name, Expiry: expiry, Strikes: cmp.Or(r.Strikes, wire.DefaultStrikes)}
		c := &chainCandidate{candidate: underlying, request: request}
		if c.refusal == nil {
			c.refusal = h.prepareChain(ctx, c)
		}
		list = append(list, c)
	}
	return list, nil
}

func (h *Hub) prepareChain(ctx context.Context, c *chainCandidate) *feed.Refusal {
	v := c.upstream
	if v.Catalog == nil {
		return &feed.Refusal{Code: feed.Unsupported, Reason: c.name.Exchange() + " has no options"}
	}
	list, err := v.Catalog.Instruments(ctx, c.name, instrument.Call, instrument.Put)
	if err != nil {
		return asRefusal(err)
	}
	c.stream, err = chain.NewStream(list, c.request, h.now())
	if err != nil {
		return &feed.Refusal{Code: feed.Unknown, Reason: err.Error()}
	}
	names := c.stream.Symbols()
	if v.replayed {
		recorded, err := v.recording.Contracts(c.name)
		if err != nil {
			return asRefusal(err)
		}
		names = slices.Concat(names, recorded)
	}
	c.members = h.candidates(textsOf(names))
	return nil
}

func membersOf(chains []*chainCandidate) (all []*candidate) {
	for _, c := range chains {
		all = append(all, c.members...)
	}
	return all
}

// admitChains subscribes to each chain that can be had, and adds the outcome to an ack.
func (h *Hub) admitChains(list []*chainCandidate, s chainSubscriber, ack *wire.Ack) {
	for _, c := range list {
		if c.refusal == nil && len(h.chainsOf(s.client)) >= chainsMax {
			c.refusal = &feed.Refusal{Code: feed.Capacity, Reason: fmt.Sprintf("a connection can have %d chains: release some", chainsMax)}
		}
		if c.refusal == nil {
			c.granted, c.refusal = h.openChain(c)
		}
		if c.refusal != nil {
			rejection := c.rejection()
			rejection.Channel = wire.ChannelChain
			ack.Rejected = append(ack.Rejected, rejection)
			continue
		}
		if !slices.Contains(c.granted.subscribers, s) {
			c.granted.subscribers = append(c.granted.subscribers, s)
		}
		if !slices.Contains(ack.Symbols, c.name) {
			ack.Symbols = append(ack.Symbols, c.name)
		}
	}
}

// openChain returns the chain that others have already, or else starts it.
func (h *Hub) openChain(c *chainCandidate) (*sharedChain, *feed.Refusal) {
	for _, ch := range h.chains {
		if ch.request == c.request {
			return ch, nil
		}
	}
	v := c.upstream
	guide := c.members[0]
	if guide.refusal != nil {
		return nil, guide.refusal
	}
	if !h.symbolOf(guide).offered.has(quoteTopic) {
		return nil, &feed.Refusal{Code: feed.Unsupported, Reason: v.lackReason(guide.name, wire.ChannelQuote)}
	}
	ch := &sharedChain{request: c.request, stream: c.stream, lastRound: h.now() - 1}
	ch.basket = h.newBasket(v, ch)
	if !ch.findRoom() {
		return nil, new(ch.tooLarge(fmt.Sprintf("%d can be streamed, and %d are in use", v.Capacity, v.topics)))
	}
	h.chains = append(h.chains, ch)
	h.admit(c.members, demand{topics: 1 << quoteTopic}, func(g grant) { ch.basket.add(g.symbol) })
	ch.basket.wanted = slices.Collect(maps.Keys(ch.basket.held))
	ch.stream.Seed(ch.known)
	ch.holdSymbols()
	ch.awaitRound()
	return ch, nil
}

// findRoom reports whether the venue can take the whole chain, giving up lingering
// symbols if that makes it so.
func (ch *sharedChain) findRoom() bool {
	v := ch.basket.upstream
	r := room{keep: map[*symbol]bool{}, spare: map[*upstream][]*symbol{}}
	expected, needed := ch.stream.Expected(ch.known)
	for _, name := range expected {
		if s := v.symbols[name]; s != nil {
			r.keep[s] = true
		} else {
			needed++
		}
	}
	return r.find(v, needed)
}

// sendChains gives a new subscriber the chains that others have had.
func sendChains(list []*chainCandidate, s chainSubscriber) {
	for _, c := range list {
		if c.granted != nil {
			c.granted.send(c.granted.stream.Latest(), s)
		}
	}
}

// chainsOf returns the symbol of each chain that a client has subscribed to.
func (h *Hub) chainsOf(c *client) (names []market.Symbol) {
	for _, ch := range h.chains {
		for _, s := range ch.subscribers {
			if s.client == c {
				names = append(names, ch.request.Symbol)
			}
		}
	}
	return names
}

// leaveChains ends a client's chains of one symbol, or of all if that is "", for one
// subscription or for anyOwner.
func (h *Hub) leaveChains(c *client, name market.Symbol, owner int64) {
	for _, ch := range h.chains {
		if name != "" && name != ch.request.Symbol {
			continue
		}
		ch.subscribers = slices.DeleteFunc(ch.subscribers, func(s chainSubscriber) bool {
			return s.client == c && (owner == anyOwner || s.id == owner)
		})
		if len(ch.subscribers) == 0 {
			ch.close()
		}
	}
}
