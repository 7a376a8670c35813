package hub

import (
	"context"
	"fmt"
	"slices"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/chain"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// sharedChain is one option chain, worked out and encoded once for all who ask for it.
type sharedChain struct {
	basket      *basket
	request     chain.Request
	stream      *chain.Stream
	subscribers []chainSubscriber
	lastRound   market.Time
}

type chainSubscriber struct {
	client *client
	id     int64
}

// known implements chain.Known.
func (ch *sharedChain) known(name market.Symbol) *market.Quote {
	v := ch.basket.upstream
	s := v.symbols[name]
	if s == nil || s.quote.Symbol == "" {
		return nil
	}
	if v.replayed && v.recording.HeldUntil(name, s.quotedAt) <= ch.basket.hub.now().Add(-ReleaseSlack) {
		s.quote = market.Quote{} // as the gateway forgot it
		return nil
	}
	return &s.quote
}

func (ch *sharedChain) added(s *symbol) {
	if v := ch.basket.upstream; v.replayed {
		s.quote, _ = v.Quote(s.name)
		s.quotedAt = max(s.quotedAt, s.quote.Time)
		return
	}
	ch.stream.Seed(ch.known)
	ch.awaitRound()
}

func (ch *sharedChain) quoted(s *symbol) { ch.stream.Add(&s.quote) }

// refused ends the chain, unless it is only that the venue does not list one strike.
func (ch *sharedChain) refused(name market.Symbol, lost feed.Channels, why feed.Refusal) {
	switch {
	case lost&baseChannels == 0:
	case why.Code == feed.Capacity:
		ch.end(ch.tooLarge(why.Reason))
	case name == ch.stream.Symbols()[0]:
		ch.end(why)
	}
}

func (ch *sharedChain) tooLarge(full string) feed.Refusal {
	reason := fmt.Sprintf("the chain needs %d symbols, so ask for fewer strikes: %s", ch.stream.MostSymbols(), full)
	return feed.Refusal{Code: feed.Capacity, Reason: reason}
}

// isDown reports whether a symbol that the chain has had quotes of is no longer fed.
func (ch *sharedChain) isDown() bool {
	horizon := ch.basket.upstream.horizon
	absent := func(a series.Absence) bool { return a.From < horizon && horizon <= a.Until }
	return slices.ContainsFunc(ch.stream.Symbols(), func(name market.Symbol) bool {
		s := ch.basket.held[name]
		return s != nil && s.quote.Symbol != "" && s.quotedAt < horizon && slices.ContainsFunc(s.absences, absent)
	})
}

// awaitRound has a round come if the chain has something to do, even with no quote.
// Chains change only at rounds, which are recorded, so a replay repeats them.
func (ch *sharedChain) awaitRound() {
	h := ch.basket.hub
	if ch.stream.Due(h.now(), ch.isDown()) {
		h.awaitRound(ch.basket.upstream)
	}
}

// round sends the chain if it has changed, and holds the strikes that the money has moved to.
func (ch *sharedChain) round(now market.Time) {
	v := ch.basket.upstream
	if v.replayed && instrument.Date(now) != instrument.Date(ch.lastRound) {
		ch.stream.Relist(v.recording.InstrumentsAt(ch.request.Symbol, now), now)
	}
	if v.replayed && now != ch.lastRound {
		ch.forgetIfReleased(now)
	}
	repeated := now == ch.lastRound // each market records the round
	ch.lastRound = now
	down := ch.isDown()
	if !repeated && ch.stream.Due(now, down) {
		next, err := ch.stream.Round(now, down, ch.known)
		if err != nil {
			ch.end(feed.Refusal{Code: feed.Unknown, Reason: err.Error()})
			return
		}
		ch.send(next, ch.subscribers...)
		ch.holdSymbols()
	}
	ch.awaitRound()
}

// forgetIfReleased stops a replayed chain where the recorded one did: its options' bars
// have all ended, and none has been quoted since the last round.
func (ch *sharedChain) forgetIfReleased(now market.Time) {
	var quoted []*symbol
	for name := range ch.stream.Options() {
		s := ch.basket.held[name]
		if s == nil || s.quote.Symbol == "" {
			continue
		}
		if s.quotedAt >= ch.lastRound || s.upstream.recording.HeldUntil(name, s.quotedAt) > now {
			return
		}
		quoted = append(quoted, s)
	}
	for _, s := range quoted {
		s.quote = market.Quote{}
	}
}

// holdSymbols does nothing in a replay, which holds all that was recorded from the start.
func (ch *sharedChain) holdSymbols() {
	if !ch.basket.upstream.replayed {
		ch.basket.want(ch.stream.Symbols(), ch.roomToKeep())
	}
}

// roomToKeep returns how many symbols the next round may add to the venue's.
func (ch *sharedChain) roomToKeep() int {
	expected, n := ch.stream.Expected(ch.known)
	for _, name := range expected {
		if ch.basket.upstream.symbols[name] == nil && !slices.Contains(ch.stream.Symbols(), name) {
			n++
		}
	}
	return n
}

func (ch *sharedChain) send(c *chain.Chain, to ...chainSubscriber) {
	if c == nil {
		return
	}
	h := ch.basket.hub
	body := wire.EncodeChain(c)
	for _, s := range to {
		h.give(s.client, h.batch.Grow(wire.AppendChain(h.batch.Bytes, s.id, body)))
		h.flushIfLarge()
	}
}

// relist learns of strikes and expiries that have been listed since.
func (ch *sharedChain) relist(ctx context.Context) {
	list, err := ch.basket.upstream.Catalog.Instruments(ctx, ch.request.Symbol, instrument.Call, instrument.Put)
	if err != nil {
		return // what is known serves until the next time
	}
	h := ch.basket.hub
	h.locked(func() { ch.stream.Relist(list, h.now()) })
}

// end tells the subscribers why there will be no more.
func (ch *sharedChain) end(why feed.Refusal) {
	h := ch.basket.hub
	for _, s := range ch.subscribers {
		dropped := wire.Dropped{Symbol: ch.request.Symbol, Channel: wire.ChannelChain, Code: string(why.Code), Reason: why.Reason, ID: s.id}
		h.give(s.client, h.batch.Grow(append(h.batch.Bytes, wire.Frame(dropped)...)))
	}
	ch.subscribers = nil
	ch.close()
}

// close releases the symbols. A replay keeps them until the next request, since a
// rewind may bring the chain back.
func (ch *sharedChain) close() {
	h := ch.basket.hub
	h.chains = slices.DeleteFunc(slices.Clone(h.chains), func(other *sharedChain) bool { return other == ch })
	if ch.basket.upstream.replayed {
		h.endedChains = append(h.endedChains, ch)
	} else {
		ch.basket.want(nil, 0)
	}
}
