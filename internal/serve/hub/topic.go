package hub

import (
	"iter"
	"math/bits"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/wire"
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
		for rest := set; rest != 0; rest &= rest - 1 {
			if !yield(topic(bits.TrailingZeros32(uint32(rest)))) {
				return
			}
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
