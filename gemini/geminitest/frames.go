package geminitest

import (
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/market"
)

// The places to which the venue pads BTCUSD on the WebSocket, though not on REST.
const (
	pricePlaces = 5
	sizePlaces  = 10
)

type object = map[string]any

type tradeFrame struct {
	Time         int64  `json:"E"`
	Symbol       string `json:"s"`
	ID           int64  `json:"t"`
	Price        string `json:"p"`
	Size         string `json:"q"`
	BuyerIsMaker bool   `json:"m"`
}

type tickerFrame struct {
	UpdateID int64  `json:"u"`
	Time     int64  `json:"E"`
	Symbol   string `json:"s"`
	Bid      string `json:"b"`
	BidSize  string `json:"B"`
	Ask      string `json:"a"`
	AskSize  string `json:"A"`
	Last     string `json:"c,omitzero"`
	LastSize string `json:"C,omitzero"`
}

type depthFrame struct {
	Event  string      `json:"e"`
	Time   int64       `json:"E"`
	Symbol string      `json:"s"`
	From   int64       `json:"U"`
	To     int64       `json:"u"`
	Bids   [][2]string `json:"b"`
	Asks   [][2]string `json:"a"`
}

type partialDepth struct {
	UpdateID int64       `json:"lastUpdateId"`
	Symbol   string      `json:"symbol,omitzero"`
	Bids     [][2]string `json:"bids"`
	Asks     [][2]string `json:"asks"`
}

func (m *listing) tickerFrame() tickerFrame {
	f := tickerFrame{UpdateID: m.tickerID, Time: m.tickerTime.UnixNano(), Symbol: m.name}
	f.Bid, f.BidSize = levelText(m.ticker.bid)
	f.Ask, f.AskSize = levelText(m.ticker.ask)
	f.Last, f.LastSize = levelText(m.ticker.last)
	return f
}

func (m *listing) depthFrame(now time.Time, from int64, bids, asks []market.Level) depthFrame {
	return depthFrame{Event: "depthUpdate", Time: now.UnixNano(), Symbol: m.name, From: from, To: m.updateID, Bids: levelRows(bids), Asks: levelRows(asks)}
}

func (m *listing) partialDepth(n int) partialDepth {
	return partialDepth{UpdateID: m.updateID, Symbol: m.name, Bids: levelRows(m.shown.bids.top(n)), Asks: levelRows(m.shown.asks.top(n))}
}

// levelText gives empty strings for a level that does not exist.
func levelText(l market.Level) (price, size string) {
	if l == (market.Level{}) {
		return "", ""
	}
	return pad(l.Price, pricePlaces), pad(l.Size, sizePlaces)
}

func levelRows(levels []market.Level) [][2]string {
	rows := make([][2]string, len(levels))
	for i, l := range levels {
		rows[i] = [2]string{pad(l.Price, pricePlaces), pad(l.Size, sizePlaces)}
	}
	return rows
}

// pad writes d with at least the given number of places.
func pad(d market.Decimal, places int) string {
	whole, fraction, _ := strings.Cut(d.String(), ".")
	return whole + "." + fraction + strings.Repeat("0", max(0, places-len(fraction)))
}

// amount is a decimal that is a string on the wire, never a number.
type amount market.Decimal

func (a amount) MarshalText() ([]byte, error) { return market.Decimal(a).MarshalText() }

func (a *amount) UnmarshalText(text []byte) error { return (*market.Decimal)(a).UnmarshalText(text) }

func encode(v any) []byte {
	data, err := json.Marshal(v, json.Deterministic(true))
	if err != nil {
		panic("geminitest: " + err.Error()) // only if the caller's own text is not UTF-8
	}
	return data
}
