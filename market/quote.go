package market

// Quote is the state of an instrument at one moment.
type Quote struct {
	Symbol       Symbol
	Time         Time
	Last         Optional
	Bid, BidSize Optional
	Ask, AskSize Optional
	OpenInterest Optional

	// The trading day so far.
	Volume, Open, High, Low Optional
	PrevClose               Optional
	AveragePrice            Optional // weighted by volume

	// The exchange accepts no order priced outside these today.
	LowerCircuit, UpperCircuit Optional
}

// Side is the direction of the order that took liquidity.
type Side string

// The sides.
const (
	Buy  Side = "buy"
	Sell Side = "sell"
)

// Trade is one execution.
type Trade struct {
	Symbol      Symbol
	Time        Time
	ID          string
	Price, Size Decimal
	Side        Side // the taker's
}

// Level is the size on offer at one price.
type Level struct {
	Price, Size Decimal
}

// Book is the top of an order book, each side best first.
type Book struct {
	Symbol     Symbol
	Time       Time
	Bids, Asks []Level
	Stale      bool // the book is resynchronising, and both sides are empty
}
