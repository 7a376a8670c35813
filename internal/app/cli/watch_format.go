package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// eventNote returns what a person should know of an event that is not data, or "".
func eventNote(e client.Event) string {
	switch {
	case e.Kind == client.KindLagged:
		return fmt.Sprintf("the output fell behind: %d messages were dropped, and the missed bars follow", e.Dropped)
	case len(e.Short) > 0:
		return "there is less history than asked for: " + someSymbols(e.Short, len(e.Short))
	case e.Kind != client.KindStatus || e.Status.State == string(feed.Idle):
		return ""
	case e.Status.Venue == "" && e.Status.State == client.Connecting:
		return "waiting: " + e.Status.Detail
	case e.Status.Venue == "":
		return "connected to " + e.Status.Detail
	}
	return strings.TrimSuffix(e.Status.Venue+": "+e.Status.State+": "+e.Status.Detail, ": ")
}

// eventJSON returns market data as the protocol has it, with "past" in place of
// the sub's id, or "" for any other event.
func eventJSON(e client.Event) string {
	var frame []byte
	switch e.Kind {
	case client.KindBar:
		frame = wire.AppendEntry(nil, &series.Entry{Bar: e.Bar})
	case client.KindGap:
		frame = wire.AppendEntry(nil, new(series.OfGap(*e.Gap)))
	case client.KindQuote:
		frame = wire.AppendQuote(nil, wire.ChannelQuote, e.Quote, market.TimeOf(time.Now()))
	case client.KindTick:
		frame = wire.AppendQuote(nil, wire.ChannelTick, e.Quote, market.TimeOf(time.Now()))
	case client.KindTrade:
		frame = wire.AppendTrade(nil, e.Trade)
	case client.KindBook:
		frame = wire.AppendBook(nil, e.Book, feed.MaxDepth)
	default:
		return ""
	}
	if e.Past {
		frame = append(frame[:len(frame)-1], `,"past":true}`...)
	}
	return string(frame[wire.HeaderSize:])
}

// eventText returns market data as a line for a person, or "" for any other
// event. Bars and gaps are shown at their start.
func eventText(e client.Event, symbolWidth int) string {
	line := func(at market.Time, symbol market.Symbol, kind string, parts ...string) string {
		text := fmt.Sprintf("%-19s  %-*s  %-7s", localTime(at), symbolWidth, symbol, kind)
		if e.Past {
			parts = append(parts, "(past)")
		}
		for _, part := range parts {
			if part != "" {
				text += "  " + part
			}
		}
		return printable(text)
	}
	switch e.Kind {
	case client.KindBar:
		b := e.Bar
		return line(b.Start, b.Symbol, "bar "+b.Timeframe.String(),
			fmt.Sprintf("o %v  h %v  l %v  c %v  v %v", b.Open, b.High, b.Low, b.Close, b.Volume), ifKnown("oi ", b.OpenInterest), b.Flags.String())
	case client.KindGap:
		g := e.Gap
		return line(g.Start, g.Symbol, "gap", "until "+localTime(g.End), ifKnown("v ", g.Volume), string(g.Reason))
	case client.KindQuote, client.KindTick:
		q, kind := e.Quote, wire.ChannelQuote
		if e.Kind == client.KindTick {
			kind = wire.ChannelTick
		}
		return line(q.Time, q.Symbol, kind, ifKnown("last ", q.Last), ifKnown("bid ", q.Bid)+ifKnown(" x ", q.BidSize),
			ifKnown("ask ", q.Ask)+ifKnown(" x ", q.AskSize), ifKnown("volume ", q.Volume), ifKnown("oi ", q.OpenInterest))
	case client.KindTrade:
		t := e.Trade
		return line(t.Time, t.Symbol, "trade", fmt.Sprintf("%v x %v", t.Price, t.Size), string(t.Side))
	case client.KindBook:
		if e.Book.Stale {
			return line(e.Book.Time, e.Book.Symbol, "book", "stale")
		}
		return line(e.Book.Time, e.Book.Symbol, "book", "bids "+levelsText(e.Book.Bids), "asks "+levelsText(e.Book.Asks))
	}
	return ""
}

func ifKnown(label string, o market.Optional) string {
	if !o.Known() {
		return ""
	}
	return label + o.String()
}

func levelsText(levels []market.Level) string {
	var parts []string
	for _, level := range levels {
		parts = append(parts, fmt.Sprintf("%v x %v", level.Price, level.Size))
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}
