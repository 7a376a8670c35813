package hub

import (
	"errors"
	"fmt"
	"iter"
	"math/bits"
	"strings"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// A topic is one thing that can be held of a symbol: the bars of the
// timeframe with the same number, or one of the other channels.
type topic uint8

const (
	quoteTopic = topic(series.Timeframes) + iota
	tickTopic
	tradeTopic
	bookTopic
	topicCount
)

// topics is a set with a bit for each topic.
type topics uint32

const (
	barTopics topics = 1<<quoteTopic - 1
	allTopics topics = 1<<topicCount - 1
)

func (set topics) has(t topic) bool { return set&(1<<t) != 0 }

func (set topics) all() iter.Seq[topic] {
	return func(yield func(topic) bool) {
		for set != 0 && yield(topic(bits.TrailingZeros32(uint32(set)))) {
			set &= set - 1
		}
	}
}

// channels ties the protocol's channels to the sources' and to topics.
var channels = []struct {
	name   string
	source feed.Channels
	topics topics
}{
	{wire.ChannelBar, feed.Bars, barTopics},
	{wire.ChannelQuote, feed.Quotes, 1 << quoteTopic},
	{wire.ChannelTick, feed.Ticks, 1 << tickTopic},
	{wire.ChannelTrade, feed.Trades, 1 << tradeTopic},
	{wire.ChannelBook, feed.Books, 1 << bookTopic},
}

func topicsOf(set feed.Channels) (all topics) {
	for _, ch := range channels {
		if set&ch.source != 0 {
			all |= ch.topics
		}
	}
	return all
}

func (set topics) sourceChannels() (all feed.Channels) {
	for _, ch := range channels {
		if set&ch.topics != 0 {
			all |= ch.source
		}
	}
	return all
}

// channelNames yields the name of each channel that has a topic in the set.
func (set topics) channelNames() iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, ch := range channels {
			if set&ch.topics != 0 && !yield(ch.name) {
				return
			}
		}
	}
}

// Selection is the part of a Sub or an Unsub that says which data is meant.
type Selection struct {
	Timeframe market.Timeframe
	topics    topics
}

// HasBars reports whether the bars of the Timeframe are selected.
func (s Selection) HasBars() bool { return s.topics.has(topic(s.Timeframe)) }

// Covers reports whether the bars of the given timeframe are selected.
func (s Selection) Covers(tf market.Timeframe) bool { return s.topics.has(topic(tf)) }

// OtherChannels yields the names of the selected channels other than bars.
func (s Selection) OtherChannels() iter.Seq[string] { return (s.topics &^ barTopics).channelNames() }

// SelectSub checks a Sub's options and returns what it selects.
func SelectSub(r *wire.Sub) (Selection, error) {
	switch {
	case r.History < 0 || r.History > wire.MaxHistory:
		return Selection{}, fmt.Errorf("history is %d: ask for up to %d bars", r.History, wire.MaxHistory)
	case r.History > 0 && r.After != nil:
		return Selection{}, errors.New("history and after do not go together")
	case r.Depth < 0 || r.Depth > feed.MaxDepth:
		return Selection{}, fmt.Errorf("depth is %d: ask for up to %d levels", r.Depth, feed.MaxDepth)
	}
	s, err := selection(r.Symbols, r.Channels, r.Timeframe, barTopics|1<<quoteTopic)
	s.topics &= ^barTopics | 1<<s.Timeframe
	return s, err
}

// SelectUnsub is SelectSub for an Unsub, where what is not named is all.
func SelectUnsub(r *wire.Unsub) (Selection, error) {
	if r.Timeframe == "" {
		return selection(r.Symbols, r.Channels, "", allTopics)
	}
	s, err := selection(r.Symbols, r.Channels, r.Timeframe, barTopics)
	s.topics &= ^barTopics | 1<<s.Timeframe
	return s, err
}

func selection(symbols, names []string, timeframe string, unnamed topics) (s Selection, err error) {
	switch {
	case symbols == nil:
		return s, errors.New(`"symbols" is missing`)
	case len(symbols) > wire.MaxSymbols:
		return s, fmt.Errorf("%d symbols in one request, and the limit is %d", len(symbols), wire.MaxSymbols)
	case len(names) == 0:
		s.topics = unnamed
	}
	for _, name := range names {
		var named topics
		for _, ch := range channels {
			if strings.EqualFold(strings.TrimSpace(name), ch.name) {
				named = ch.topics
			}
		}
		if named == 0 {
			return s, fmt.Errorf("unknown channel %.20q: use bar, quote, tick, trade or book", name)
		}
		s.topics |= named
	}
	if timeframe != "" {
		s.Timeframe, err = market.ParseTimeframe(timeframe)
	}
	return s, err
}

// ResumePoints returns the time that after gives for a symbol, if any.
func ResumePoints(after *wire.After) func(market.Symbol) (market.Time, bool) {
	if after == nil || after.Each == nil {
		return func(market.Symbol) (market.Time, bool) {
			if after == nil {
				return 0, false
			}
			return after.All, true
		}
	}
	each := make(map[market.Symbol]market.Time, len(after.Each))
	for text, at := range after.Each {
		if name, err := market.ParseSymbol(text); err == nil {
			each[name] = at
		}
	}
	return func(name market.Symbol) (market.Time, bool) {
		at, ok := each[name]
		return at, ok
	}
}
