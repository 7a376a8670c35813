package client

import (
	"bytes"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

func decode[T any](frame []byte) (message T, err error) {
	if err := json.Unmarshal(frame, &message); err != nil {
		return message, malformed(err)
	}
	return message, nil
}

func malformed(why error) error {
	return errorf(CodeMalformed, "the gateway sent a malformed frame: %w", why)
}

// typeOf saves parsing a frame twice when its type comes first, as the gateway's do.
func typeOf(frame []byte) (string, error) {
	if rest, ok := bytes.CutPrefix(frame, []byte(`{"t":"`)); ok {
		if end := bytes.IndexAny(rest, `"\`); end >= 0 && rest[end] == '"' {
			return string(rest[:end]), nil
		}
	}
	return wire.TypeOf(frame)
}

// reply is what the answers to all calls have in common.
type reply struct {
	ID int64 `json:"id"`
}

type snapshotMessage struct {
	ID     int64          `json:"id"`
	Quotes []quoteMessage `json:"quotes"`
}

type quotesMessage struct {
	Quotes []struct {
		quoteMessage
		Age int64 `json:"age"` // milliseconds
	} `json:"quotes"`
	Rejected []wire.Rejection `json:"rejected"`
}

// entryMessage is a bar or a gap.
type entryMessage struct {
	ID           int64            `json:"id"`
	Symbol       market.Symbol    `json:"s"`
	Timeframe    market.Timeframe `json:"tf"`
	Start        market.Time      `json:"start"`
	End          market.Time      `json:"end"`
	Open         market.Decimal   `json:"o"`
	High         market.Decimal   `json:"h"`
	Low          market.Decimal   `json:"l"`
	Close        market.Decimal   `json:"c"`
	Volume       market.Optional  `json:"v"`
	OpenInterest market.Optional  `json:"oi"`
	Contract     market.Symbol    `json:"contract"`
	Flags        []string         `json:"f"`
	Reason       market.GapReason `json:"reason"`
	Past         bool             `json:"past"`
}

func (m *entryMessage) event(kind string) Event {
	e := Event{Kind: KindBar, Past: m.Past, Bar: market.Bar{
		Symbol: m.Symbol, Timeframe: m.Timeframe, Start: m.Start, End: m.End,
		Open: m.Open, High: m.High, Low: m.Low, Close: m.Close, Volume: m.Volume.OrZero(), OpenInterest: m.OpenInterest,
		Contract: m.Contract,
	}}
	for _, name := range m.Flags {
		e.Bar.Flags |= market.FlagNamed(name)
	}
	if kind != wire.ChannelBar {
		e.Kind = KindGap
		e.Gap = &market.Gap{Symbol: m.Symbol, Timeframe: m.Timeframe, Start: m.Start, End: m.End, Volume: m.Volume, Reason: m.Reason}
	}
	return e
}

// quoteMessage converts to market.Quote.
type quoteMessage struct {
	Symbol       market.Symbol   `json:"s"`
	Time         market.Time     `json:"ts"`
	Last         market.Optional `json:"last"`
	Bid          market.Optional `json:"bid"`
	BidSize      market.Optional `json:"bid_size"`
	Ask          market.Optional `json:"ask"`
	AskSize      market.Optional `json:"ask_size"`
	OpenInterest market.Optional `json:"oi"`
	Volume       market.Optional `json:"volume"`
	Open         market.Optional `json:"open"`
	High         market.Optional `json:"high"`
	Low          market.Optional `json:"low"`
	PrevClose    market.Optional `json:"prev_close"`
	AveragePrice market.Optional `json:"avg_price"`
	LowerCircuit market.Optional `json:"lower_circuit"`
	UpperCircuit market.Optional `json:"upper_circuit"`
}

// tradeMessage converts to market.Trade.
type tradeMessage struct {
	Symbol market.Symbol  `json:"s"`
	Time   market.Time    `json:"ts"`
	ID     string         `json:"id"`
	Price  market.Decimal `json:"p"`
	Size   market.Decimal `json:"q"`
	Side   market.Side    `json:"side"`
}

type bookMessage struct {
	Symbol market.Symbol       `json:"s"`
	Time   market.Time         `json:"ts"`
	Bids   [][2]market.Decimal `json:"bids"`
	Asks   [][2]market.Decimal `json:"asks"`
	Stale  bool                `json:"stale"`
}

func (m *bookMessage) top(depth int) *market.Book {
	side := func(pairs [][2]market.Decimal) (levels []market.Level) {
		for _, pair := range pairs[:min(depth, len(pairs))] {
			levels = append(levels, market.Level{Price: pair[0], Size: pair[1]})
		}
		return levels
	}
	return &market.Book{Symbol: m.Symbol, Time: m.Time, Bids: side(m.Bids), Asks: side(m.Asks), Stale: m.Stale}
}
