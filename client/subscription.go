package client

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// Subscription says what a stream carries. Only Symbols is required.
type Subscription struct {
	Symbols   []string // such as "NSE.SBIN-EQ" or "GEMINI.BTCUSD", in any letter case
	Channels  Channels // the default is Bars | Quotes
	Timeframe market.Timeframe

	// Timeframes, in place of Timeframe, puts several in one stream. A symbol's
	// bars come by their end, and then the shorter first.
	Timeframes []market.Timeframe

	// History is how many closed bars of each symbol and timeframe come first, up to 10,000.
	History int

	// After resumes an earlier run. It holds the End of the last bar or gap that
	// was handled for each symbol. Its History ends there, and all that came since follows.
	After map[market.Symbol]market.Time

	// Closed adds a KindClosed event after the bars of each interval, and Slices
	// a KindSlice event. Either allows up to 4,000 symbols.
	Closed, Slices bool

	// Timeout, if set, adds a KindStarved event whenever market data stops for this long.
	Timeout time.Duration

	// Session leaves out the bars that are flagged off_session, such as those of
	// the pre-open. History counts only the others. Gaps still come.
	Session bool

	// Depth is the levels on each side of a book: 10 by default, and up to 50.
	Depth int

	// Expiry is that of a chain: "1" or "" for the nearest, "2" for the next, or a
	// date such as "2027-01-26". Only a date does not move on by itself.
	Expiry string

	// Strikes is how many a chain has on each side of the money: 10 by default.
	Strikes int
}

// Channels is a set of the kinds of data that a symbol has.
type Channels uint8

// The channels.
const (
	Bars   Channels = 1 << iota // and the gaps among them
	Quotes                      // at most one a second for each symbol
	Ticks                       // every change of the quote, at once
	Trades
	Books
	Chains // of the options on the symbol

	allChannels Channels = 1<<iota - 1
)

var channelNames = []string{wire.ChannelBar, wire.ChannelQuote, wire.ChannelTick, wire.ChannelTrade, wire.ChannelBook, wire.ChannelChain}

// channelsNamed returns one channel, or all for "".
func channelsNamed(name string) Channels {
	if name == "" {
		return allChannels
	}
	if i := slices.Index(channelNames, name); i >= 0 {
		return 1 << i
	}
	return 0
}

func (set Channels) names() (names []string) {
	for i, name := range channelNames {
		if set&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// symbolOf spells a symbol as the gateway answers. It lets a bare name such as SBIN
// pass, since the gateway's rejection says which symbol was meant.
func symbolOf(text string) (market.Symbol, error) {
	if strings.ContainsAny(text, ".:") {
		return market.ParseSymbol(text)
	}
	symbol, err := market.ParseSymbol("NSE." + strings.TrimSpace(text))
	return market.Symbol(symbol.Name()), err
}

// withDefaults fills in what was left out, and sorts Timeframes.
func (sub Subscription) withDefaults() Subscription {
	sub.Channels = cmp.Or(sub.Channels, Bars|Quotes)
	sub.Depth = cmp.Or(sub.Depth, wire.DefaultDepth)
	sub.Expiry = cmp.Or(sub.Expiry, "1")
	sub.Strikes = cmp.Or(sub.Strikes, wire.DefaultStrikes)
	if len(sub.Timeframes) == 0 {
		sub.Timeframes = []market.Timeframe{sub.Timeframe}
		sub.Timeframe = 0
	}
	sub.Timeframes = slices.Compact(slices.Sorted(slices.Values(sub.Timeframes)))
	return sub
}

// marked reports whether the gateway is to say when each interval is complete.
func (sub *Subscription) marked() bool { return sub.Closed || sub.Slices }

// check finds what is wrong without the gateway, which may be down.
func (sub *Subscription) check() error {
	switch {
	case len(sub.Symbols) == 0:
		return errorf(CodeBadRequest, "a subscription needs at least one symbol")
	case sub.Channels&^allChannels != 0:
		return errorf(CodeBadRequest, "unknown channels %#x", uint8(sub.Channels&^allChannels))
	case sub.Timeframe != 0:
		return errorf(CodeBadRequest, "set Timeframe or Timeframes, not both")
	case slices.Max(sub.Timeframes).Duration() == 0:
		return errorf(CodeBadRequest, "unknown %v: use a constant such as market.Minute1", slices.Max(sub.Timeframes))
	case sub.Timeout < 0:
		return errorf(CodeBadRequest, "the timeout is %v: use 0 for none", sub.Timeout)
	case sub.Channels&Bars == 0 && sub.marked():
		return errorf(CodeBadRequest, "only bars have intervals to close: add that channel")
	case sub.History < 0 || sub.History > wire.MaxHistory:
		return errorf(CodeBadRequest, "history is %d: ask for up to %d bars", sub.History, wire.MaxHistory)
	case sub.Channels&Bars == 0 && (sub.History > 0 || len(sub.After) > 0):
		return errorf(CodeBadRequest, "only bars have a past: add that channel")
	}
	return nil
}
