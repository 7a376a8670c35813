package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/moment"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// eventNote returns what a person should know of an event that is not data, or "".
func eventNote(e client.Event) string {
	switch {
	case e.Kind == client.KindLagged:
		return fmt.Sprintf("the output fell behind: %d messages were dropped, and the missed bars follow", e.Dropped)
	case len(e.Short) > 0:
		return "there is less history than asked for: " + someSymbols(e.Short, len(e.Short)) + firstFailure(e)
	case e.Kind != client.KindStatus || e.Status.State == string(feed.Idle):
		return ""
	case e.Status.Venue == "" && e.Status.State == client.Connecting:
		return "waiting: " + e.Status.Detail
	case e.Status.Venue == "":
		return "connected to " + e.Status.Detail
	}
	return strings.TrimSuffix(e.Status.Venue+": "+e.Status.State+": "+e.Status.Detail, ": ")
}

// firstFailure stands for them all, since they mostly have one cause.
func firstFailure(e client.Event) string {
	for _, symbol := range e.Short {
		if reason, failed := e.Failed[symbol]; failed {
			return fmt.Sprintf("; that of %s failed: %s", symbol, reason)
		}
	}
	return ""
}

// eventText writes events as lines for a person, in each exchange's time.
type eventText struct {
	symbolWidth int
	zones       map[market.Symbol]*time.Location // that of "" is for events of the whole stream
}

func newEventText(symbols []string) eventText {
	t := eventText{zones: map[market.Symbol]*time.Location{}}
	for _, symbol := range symbols {
		t.symbolWidth = max(t.symbolWidth, len(symbol))
	}
	first, _ := market.ParseSymbol(symbols[0]) // if it is no symbol, the gateway says so
	t.zones[""] = moment.Zone(first)
	return t
}

// line returns "" for an event that is not market data. What spans time is shown
// at its start, but a marker at the end of its interval.
func (t eventText) line(e client.Event) string {
	columns := func(at market.Time, symbol market.Symbol, kind string, parts ...string) string {
		text := fmt.Sprintf("%-23s  %-*s  %-7s", t.moment(at, symbol), t.symbolWidth, symbol, kind)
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
		figures := fmt.Sprintf("o %v  h %v  l %v  c %v  v %v", b.Open, b.High, b.Low, b.Close, b.Volume)
		return columns(b.Start, b.Symbol, "bar "+b.Timeframe.String(), figures, ifKnown("oi ", b.OpenInterest), b.Flags.String(), string(b.Contract))
	case client.KindGap:
		g := e.Gap
		return columns(g.Start, g.Symbol, "gap "+g.Timeframe.String(), "until "+t.moment(g.End, g.Symbol), ifKnown("v ", g.Volume), string(g.Reason))
	case client.KindQuote:
		return columns(e.Quote.Time, e.Quote.Symbol, wire.ChannelQuote, quoteParts(e.Quote)...)
	case client.KindTick:
		return columns(e.Quote.Time, e.Quote.Symbol, wire.ChannelTick, quoteParts(e.Quote)...)
	case client.KindTrade:
		trade := e.Trade
		return columns(trade.Time, trade.Symbol, wire.ChannelTrade, fmt.Sprintf("%v x %v", trade.Price, trade.Size), string(trade.Side))
	case client.KindBook:
		return columns(e.Book.Time, e.Book.Symbol, wire.ChannelBook, bookParts(e.Book)...)
	case client.KindRoll:
		return columns(e.Roll.At, e.Roll.Symbol, "roll", fmt.Sprintf("from %s to %s", e.Roll.From, e.Roll.To))
	case client.KindClosed:
		return columns(e.Closed.End, "", "closed "+e.Closed.Timeframe.String(), missingText(e.Closed.Missing))
	case client.KindUnrecorded:
		return columns(e.Unrecorded.Start, "", "unrecorded", "until "+t.moment(e.Unrecorded.End, ""), "some quotes, ticks, trades or books are missing")
	}
	return ""
}

func (t eventText) moment(at market.Time, symbol market.Symbol) string {
	if at == 0 {
		return "-"
	}
	if t.zones[symbol] == nil {
		t.zones[symbol] = moment.Zone(symbol)
	}
	return at.UTC().In(t.zones[symbol]).Format(time.DateTime + " MST")
}

func quoteParts(q *market.Quote) []string {
	return []string{
		ifKnown("last ", q.Last),
		ifKnown("bid ", q.Bid) + ifKnown(" x ", q.BidSize),
		ifKnown("ask ", q.Ask) + ifKnown(" x ", q.AskSize),
		ifKnown("volume ", q.Volume),
		ifKnown("oi ", q.OpenInterest),
	}
}

func bookParts(b *market.Book) []string {
	if b.Stale {
		return []string{"stale"}
	}
	return []string{"bids " + levelsText(b.Bids), "asks " + levelsText(b.Asks)}
}

func missingText(missing []market.Symbol) string {
	if len(missing) == 0 {
		return ""
	}
	return "missing " + someSymbols(missing, len(missing))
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
