package cli

import (
	"time"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// marker is wire.Closed without the subscription's id.
type marker struct {
	Timeframe market.Timeframe `json:"tf"`
	End       market.Time      `json:"end"`
	Missing   []market.Symbol  `json:"missing,omitempty"`
}

func (marker) Type() string { return wire.Closed{}.Type() }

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
	case client.KindRoll:
		frame = wire.Frame(wire.Roll{Symbol: e.Roll.Symbol, At: e.Roll.At, From: e.Roll.From, To: e.Roll.To})
	case client.KindClosed:
		frame = wire.Frame(marker(*e.Closed))
	case client.KindUnrecorded:
		frame = wire.Frame(wire.Unrecorded(*e.Unrecorded))
	default:
		return ""
	}
	if e.Past {
		frame = append(frame[:len(frame)-1], `,"past":true}`...)
	}
	return string(frame[wire.HeaderSize:])
}
