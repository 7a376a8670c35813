package gemini

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tickmux/tickmux/market"
)

// maxSymbolBytes is several times the longest prediction contract's name.
const maxSymbolBytes = 256

// cleanSymbol returns the spelling that public frames use.
func cleanSymbol(symbol string) (string, error) {
	clean := strings.ToLower(strings.TrimSpace(symbol))
	if clean == "" || len(clean) > maxSymbolBytes || strings.ContainsFunc(clean, notInSymbol) {
		return "", errorf(ErrInvalid, "%.40q is not a symbol such as BTCUSD", symbol)
	}
	return clean, nil
}

// notInSymbol refuses upper case, and what has a meaning in a stream name or in JSON.
func notInSymbol(r rune) bool {
	return r <= ' ' || r > '~' || 'A' <= r && r <= 'Z' || r == '@' || r == '"' || r == '\\'
}

// Speed is how often a depth stream sends.
type Speed string

// The speeds.
const (
	EverySecond Speed = ""
	Every100ms  Speed = "@100ms"
)

// oneOf checks an argument that has a fixed set of values.
func oneOf[T comparable](what string, value T, allowed ...T) error {
	if !slices.Contains(allowed, value) {
		return errorf(ErrInvalid, "%s is %#v; use one of %v", what, value, allowed)
	}
	return nil
}

// Trade is one execution. Here and in every message, Symbol is in lower case.
type Trade struct {
	Symbol      string
	Time        time.Time
	ID          int64 // rises, but skips
	Price, Size market.Decimal
	Side        market.Side // the taker's
}

// Trades streams the executions of symbol, which may be in either case.
func (c *Client) Trades(symbol string) *Stream[Trade] {
	symbol, err := cleanSymbol(symbol)
	return openStream[Trade](c.public, symbol+"@trade", route{kindTrade, symbol}, err)
}

func readTrade(f *fields) Trade {
	f.require("E", "s", "t", "p", "q", "m")
	side := market.Buy
	if buyerWasMaker := get[bool](f, "m"); buyerWasMaker {
		side = market.Sell
	}
	return Trade{Symbol: f.symbol("s"), Time: f.nanos("E"), ID: f.int("t"), Price: f.decimal("p"), Size: f.decimal("q"), Side: side}
}

// BookTicker is the best bid and ask. An empty side is unknown, and so is the
// last trade of a book that has had none.
type BookTicker struct {
	Symbol         string
	Time           time.Time // of the change, which may be long before subscribing
	UpdateID       int64
	Bid, BidSize   market.Optional
	Ask, AskSize   market.Optional
	Last, LastSize market.Optional
}

// BookTicker streams each change of symbol's best bid or ask.
func (c *Client) BookTicker(symbol string) *Stream[BookTicker] {
	symbol, err := cleanSymbol(symbol)
	return openStream[BookTicker](c.public, symbol+"@bookTicker", route{kindTicker, symbol}, err)
}

func readBookTicker(f *fields) BookTicker {
	f.require("E", "s", "u", "b", "B", "a", "A")
	return BookTicker{
		Symbol: f.symbol("s"), Time: f.nanos("E"), UpdateID: f.int("u"),
		Bid: f.optional("b"), BidSize: f.optional("B"),
		Ask: f.optional("a"), AskSize: f.optional("A"),
		Last: f.optional("c"), LastSize: f.optional("C"),
	}
}

// DepthUpdate is the levels that changed, unsorted, each with its new size or
// zero. An update follows on from the last if FirstID <= last.LastID < LastID.
type DepthUpdate struct {
	Symbol          string
	Time            time.Time
	FirstID, LastID int64
	Bids, Asks      []market.Level
}

// DepthUpdates streams the raw changes to symbol's book, with no snapshot.
// [Client.OrderBook] keeps the book for you.
func (c *Client) DepthUpdates(symbol string, speed Speed) *Stream[DepthUpdate] {
	symbol, err := cleanSymbol(symbol)
	err = cmp.Or(err, oneOf("speed", speed, EverySecond, Every100ms))
	return openStream[DepthUpdate](c.public, symbol+"@depth"+string(speed), route{kindDiff, symbol}, err)
}

func readDepthUpdate(f *fields) *DepthUpdate {
	f.require("E", "s", "U", "u", "b", "a")
	return &DepthUpdate{
		Symbol: f.symbol("s"), Time: f.nanos("E"), FirstID: f.int("U"), LastID: f.int("u"),
		Bids: f.levels("b"), Asks: f.levels("a"),
	}
}

func (u *DepthUpdate) clone() DepthUpdate {
	c := *u
	c.Bids = append([]market.Level(nil), u.Bids...)
	c.Asks = append([]market.Level(nil), u.Asks...)
	return c
}

// Depth is the top of a book, each side best first.
type Depth struct {
	Symbol     string
	Time       time.Time // known only from a Book
	UpdateID   int64
	Bids, Asks []market.Level
}

// Depth streams the best 5, 10 or 20 levels of symbol, on a connection of its
// own that ends with the stream.
func (c *Client) Depth(symbol string, levels int, speed Speed) *Stream[Depth] {
	symbol, err := cleanSymbol(symbol)
	err = cmp.Or(err, oneOf("levels", levels, 5, 10, 20), oneOf("speed", speed, EverySecond, Every100ms))
	name := symbol + "@depth" + strconv.Itoa(levels) + string(speed)
	return openStream[Depth](c.newSession(roleDepth), name, route{kindPartial, symbol}, err)
}

func readDepth(f *fields) Depth {
	f.require("lastUpdateId", "bids", "asks")
	return Depth{Symbol: f.symbol("symbol"), UpdateID: f.int("lastUpdateId"), Bids: f.levels("bids"), Asks: f.levels("asks")}
}

// ContractStatus is a change in the life of a prediction-market contract.
type ContractStatus struct {
	Symbol          string
	Time            time.Time
	Event, Contract string // their tickers
	ContractID      int64
	Old, New        string // free text, such as "Approved" and "Active"
	Strike          market.Optional
}

// ContractStatus streams the changes of all prediction-market contracts.
func (c *Client) ContractStatus() *Stream[ContractStatus] {
	return openStream[ContractStatus](c.public, "contractStatus", route{kind: kindContract}, nil)
}

func readContractStatus(f *fields) ContractStatus {
	f.require("E", "s", "k", "c", "i", "o", "n")
	return ContractStatus{
		Symbol: f.symbol("s"), Time: f.millis("E"), Event: f.text("k"), Contract: f.text("c"),
		ContractID: f.int("i"), Old: f.text("o"), New: f.text("n"), Strike: f.optional("p"),
	}
}
