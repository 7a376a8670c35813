package client

import (
	"context"
	"iter"

	"github.com/tickmux/tickmux/internal/india/chain"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// These are the protocol's own messages, and as stable as it is.
type (
	// Instrument is a Symbol with its Kind, Root, Underlying, Expiry, Strike, Lot and Tick.
	Instrument = instrument.Spec

	// InstrumentKind is "equity", "index", "fund", "bond", "future", "call", "put" or "other".
	InstrumentKind = instrument.Kind

	// Chain is the options on a Symbol that have one Expiry, at a Time: Rows by strike,
	// with the Spot and Forward prices and the ATM strike. It is Stale if the feed is down.
	Chain = chain.Chain

	// ChainRow is a Strike with its Call and Put. A leg that is not listed has no Symbol.
	ChainRow = chain.Row

	// Leg is an option's Symbol, Bid, Ask, Last, Volume and OpenInterest, and the model's
	// IV, Delta, Gamma, Theta and Vega. If IV is 0, the model could supply none of them.
	Leg = chain.Leg
)

// Contracts narrows the answer of Instruments. The zero value leaves it whole.
type Contracts struct {
	Kinds  []InstrumentKind // "option" stands for "call" and "put"
	Expiry string           // as in Subscription, but "" for all
}

// Instruments returns a symbol's own instrument and then its contracts. It waits
// for the gateway until ctx ends. A symbol that is refused gives a *RejectedError.
func (c *Client) Instruments(ctx context.Context, symbol string, which Contracts) ([]Instrument, error) {
	request := wire.InstrumentsRequest{Symbol: symbol, Expiry: wire.Expiry(which.Expiry)}
	for _, kind := range which.Kinds {
		request.Kinds = append(request.Kinds, string(kind))
	}
	answer, err := query[wire.Instruments](ctx, c, &call{waits: true}, func(id int64) wire.Message {
		request.ID = id
		return request
	})
	return answer.Instruments, err
}

// Expiries returns when a symbol's contracts expire, nearest first: those of the
// given kinds, or of all. It waits and fails as Instruments does.
func (c *Client) Expiries(ctx context.Context, symbol string, kinds ...InstrumentKind) ([]market.Time, error) {
	instruments, err := c.Instruments(ctx, symbol, Contracts{Kinds: kinds})
	return instrument.List(instruments).Expiries(), err
}

// Chain yields the option chain of each of sub's Symbols, whole, each time that it is
// sent. Errors are as for [Client.Slices].
func (c *Client) Chain(ctx context.Context, sub Subscription) iter.Seq2[Chain, error] {
	sub.Channels = Chains
	return only(ctx, c, sub, func(e Event) *Chain { return e.Chain })
}

// onChain goes by the subscription, since two streams may want different chains of one symbol.
func (c *Client) onChain(message wire.Chain) {
	for _, m := range c.routes[message.Symbol] {
		if m.held&m.holds[message.ID]&Chains == 0 {
			continue
		}
		if !message.Stale {
			m.stream.restartTimeout()
		}
		m.stream.deliver(&Event{Kind: KindChain, Chain: &message.Chain, from: m})
	}
}

func (c *Client) onRoll(roll wire.Roll) {
	for _, m := range c.routes[roll.Symbol] {
		m.takeRoll(roll)
	}
}

// takeRoll passes a roll on once, and in its place among the bars if the stream has any.
func (m *member) takeRoll(roll wire.Roll) {
	if m.held == 0 || m.catchUp != roll.ID || m.want&^m.held&Bars != 0 {
		return
	}
	if roll.ID != 0 && !m.warming && roll.At < m.askedAfter {
		return // history that another symbol of the sub needed
	}
	m.passRoll(roll, roll.ID != 0)
}

// catchUpOnRolls tells a stream with no bars of a roll that was made while it was away.
func (m *member) catchUpOnRolls(latest []wire.Roll) {
	for _, roll := range latest {
		switch {
		case roll.Symbol != m.symbol:
		case m.rollsKnown:
			m.passRoll(roll, true)
		default:
			m.rolledAt = roll.At
		}
	}
	m.rollsKnown = true
}

func (m *member) passRoll(roll wire.Roll, past bool) {
	if roll.At <= m.rolledAt {
		return
	}
	m.rolledAt = roll.At
	event := Roll{Symbol: roll.Symbol, At: roll.At, From: roll.From, To: roll.To}
	m.stream.push(&Event{Kind: KindRoll, Past: past, Roll: &event, from: m})
}
