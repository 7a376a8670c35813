package hub

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"strings"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// selection is the part of a Sub that says which data is meant.
type selection struct {
	channels    topics // with every timeframe if it has bars
	chain       bool
	timeframes  topics
	depth       int
	sessionOnly bool
}

// usual is what a Sub selects if it names nothing.
var usual = selection{channels: barTopics | 1<<quoteTopic, timeframes: 1 << market.Second1, depth: wire.DefaultDepth}

func (s selection) topics() topics { return s.channels & (^barTopics | s.timeframes) }

// selectSub checks a Sub and returns what it selects, taking from unnamed what it leaves out.
func selectSub(r *wire.Sub, unnamed selection) (selection, error) {
	unnamed.chain = false // its options are not those of the subscription that is joined
	s, err := selectData(r.Symbols, r.Channels, r.Timeframes, unnamed)
	s.depth = cmp.Or(r.Depth, unnamed.depth)
	s.sessionOnly = r.Session || unnamed.sessionOnly
	timeframes := bits.OnesCount32(uint32(s.timeframes))
	history := len(r.Symbols) * timeframes * r.History
	switch {
	case err != nil:
		return s, err
	case r.History < 0 || r.History > wire.MaxHistory:
		return s, fmt.Errorf("history is %d: ask for up to %d bars", r.History, wire.MaxHistory)
	case r.Depth < 0 || r.Depth > feed.MaxDepth:
		return s, fmt.Errorf("depth is %d: ask for up to %d levels", r.Depth, feed.MaxDepth)
	case r.Closed && s.channels&barTopics == 0:
		return s, errors.New(`"closed" marks the end of bars: add the bar channel`)
	case (r.Closed || timeframes > 1) && history > wire.MaxOrderedHistory:
		return s, fmt.Errorf("the history comes to %d bars, and up to %d can be put in order: ask for less", history, wire.MaxOrderedHistory)
	}
	return s, nil
}

// selectUnsub checks an Unsub and returns what it lets go of: all that it does not narrow.
func selectUnsub(r *wire.Unsub) (selection, error) {
	unnamed := selection{channels: allTopics, chain: true, timeframes: barTopics}
	if len(r.Timeframes) > 0 {
		unnamed = selection{channels: barTopics}
	}
	return selectData(r.Symbols, r.Channels, r.Timeframes, unnamed)
}

func selectData(symbols, channels, timeframes []string, unnamed selection) (s selection, err error) {
	if symbols == nil {
		return s, errors.New(`"symbols" is missing`)
	}
	if len(symbols) > wire.MaxSymbols {
		return s, fmt.Errorf("%d symbols in one request, and the limit is %d", len(symbols), wire.MaxSymbols)
	}
	for _, name := range channels {
		if strings.EqualFold(strings.TrimSpace(name), wire.ChannelChain) {
			s.chain = true
			continue
		}
		named := channelNamed(name)
		if named == 0 {
			return s, fmt.Errorf("unknown channel %.20q: use bar, quote, tick, trade, book or chain", name)
		}
		s.channels |= named
	}
	for _, name := range timeframes {
		tf, err := market.ParseTimeframe(name)
		if err != nil {
			return s, err
		}
		s.timeframes |= 1 << tf
	}
	if len(channels) == 0 {
		s.channels = unnamed.channels
		s.chain = unnamed.chain
	}
	s.timeframes = cmp.Or(s.timeframes, unnamed.timeframes)
	return s, nil
}

func channelNamed(name string) topics {
	for _, ch := range channels {
		if strings.EqualFold(strings.TrimSpace(name), ch.name) {
			return ch.topics
		}
	}
	return 0
}

// resumePoints is a Sub's "after", with its symbols parsed.
type resumePoints struct {
	all  *market.Time
	each map[market.Symbol]market.Time
}

func resumePointsOf(after *wire.After) resumePoints {
	if after == nil {
		return resumePoints{}
	}
	if after.Each == nil {
		return resumePoints{all: &after.All}
	}
	each := make(map[market.Symbol]market.Time, len(after.Each))
	for text, at := range after.Each {
		if name, err := market.ParseSymbol(text); err == nil {
			each[name] = at
		}
	}
	return resumePoints{each: each}
}

func (p resumePoints) of(name market.Symbol) (after market.Time, given bool) {
	if p.all != nil {
		return *p.all, true
	}
	after, given = p.each[name]
	return after, given
}
