package gemini

import (
	"strings"
	"time"

	"github.com/tickmux/tickmux/market"
)

// Scope selects whose events a private stream carries. A client can follow
// only one scope of each stream at a time.
type Scope string

// The scopes. The exchange does not say whether a session is a key or one
// connection, so after a reconnect SessionScope may miss the fills of earlier
// orders. Prefer AccountScope, and know your orders by their ClientOrderID.
const (
	AccountScope Scope = "account"
	SessionScope Scope = "session"
)

func (s Scope) check() error { return oneOf("scope", s, AccountScope, SessionScope) }

// Cadence is when balances or positions are sent. A client can follow only one
// cadence of each at a time.
type Cadence string

// The cadences.
const (
	OnChange Cadence = ""    // what changed, as it changes
	Periodic Cadence = "@1s" // everything, each second
)

func (c Cadence) check() error { return oneOf("cadence", c, OnChange, Periodic) }

// OrderStatus is the state of an order. The exchange may add others.
type OrderStatus string

// The statuses. An immediate-or-cancel order ends Canceled even if it filled.
const (
	OrderNew             OrderStatus = "NEW"
	OrderOpen            OrderStatus = "OPEN"
	OrderPartiallyFilled OrderStatus = "PARTIALLY_FILLED"
	OrderFilled          OrderStatus = "FILLED"
	OrderCanceled        OrderStatus = "CANCELED"
	OrderRejected        OrderStatus = "REJECTED"
	OrderModified        OrderStatus = "MODIFIED"
)

// OrderUpdate is a change to an order. Only the fields up to Status are always
// sent: the exchange leaves out any other that is empty or zero.
type OrderUpdate struct {
	Symbol        string
	Time, Updated time.Time // of the message, and of the change
	OrderID       int64
	Status        OrderStatus

	ClientOrderID    string
	Side             market.Side
	Type             OrderType
	Outcome          Outcome
	Price, StopPrice market.Decimal
	Size, Remaining  market.Decimal
	Reason           string // why it was rejected or cancelled

	// Executed is the size of this fill when Status is OrderPartiallyFilled or
	// OrderFilled, and otherwise of all the order's fills.
	Executed       market.Decimal
	FillPrice, Fee market.Decimal
	TradeID        int64
	Maker          bool
}

// Orders streams changes to orders. Wait for Ready before placing one: the
// exchange does not repeat events, neither those before nor those in an outage.
func (c *Client) Orders(scope Scope) *Stream[OrderUpdate] {
	return openStream[OrderUpdate](c.private, "orders@"+string(scope), route{kind: kindOrder}, scope.check())
}

func readOrderUpdate(f *fields) OrderUpdate {
	f.require("E", "T", "s", "i", "X")
	return OrderUpdate{
		Symbol: f.symbol("s"), Time: f.nanos("E"), Updated: f.nanos("T"), OrderID: f.int("i"), Status: OrderStatus(f.text("X")),
		ClientOrderID: f.text("c"), Side: market.Side(strings.ToLower(f.text("S"))),
		Type: OrderType(f.text("o")), Outcome: Outcome(f.text("O")),
		Price: f.optional("p").OrZero(), StopPrice: f.optional("P").OrZero(),
		Size: f.optional("q").OrZero(), Remaining: f.optional("z").OrZero(), Reason: f.text("r"),
		Executed: f.optional("Z").OrZero(), FillPrice: f.optional("L").OrZero(), Fee: f.optional("n").OrZero(),
		TradeID: f.int("t"), Maker: get[bool](f, "m"),
	}
}

// BalanceUpdate holds the new balances of some or all assets.
type BalanceUpdate struct {
	Time, Updated time.Time // of the message, and of the change
	Balances      []Balance
}

// Balance is the holding of one asset. It can be negative.
type Balance struct {
	Asset            string
	Available, Total market.Decimal
}

// Balances streams the account's balances. The first message, and the first
// after each reconnect, has all of them.
func (c *Client) Balances(cadence Cadence) *Stream[BalanceUpdate] {
	return openStream[BalanceUpdate](c.private, "balances@account"+string(cadence), route{kind: kindBalance}, cadence.check())
}

func readBalanceUpdate(f *fields) BalanceUpdate {
	f.require("E", "u", "B")
	return BalanceUpdate{Time: f.nanos("E"), Updated: f.nanos("u"), Balances: rows(f, "B", func(f *fields) Balance {
		f.require("a", "f", "c")
		return Balance{Asset: f.text("a"), Available: f.decimal("f"), Total: f.decimal("c")}
	})}
}

// PositionReport holds positions in prediction-market contracts.
type PositionReport struct {
	Time, Updated time.Time // of the message, and of the change
	AccountID     int64
	Positions     []Position
}

// Position is the holding in one contract.
type Position struct {
	Symbol  string
	Type    string // "ec" for an event contract
	Amounts []Amount
}

// Amount is one figure of a Position.
type Amount struct {
	Label   string // "position", which is negative for No, or "settlement_payout"
	Value   market.Decimal
	Asset   string
	Outcome Outcome
}

// Positions streams the account's positions and their settlement.
func (c *Client) Positions(cadence Cadence) *Stream[PositionReport] {
	return openStream[PositionReport](c.private, "positions@account"+string(cadence), route{kind: kindPosition}, cadence.check())
}

func readPositionReport(f *fields) PositionReport {
	f.require("E", "u", "A", "P")
	return PositionReport{Time: f.nanos("E"), Updated: f.nanos("u"), AccountID: f.int("A"), Positions: rows(f, "P", func(f *fields) Position {
		f.require("t", "s", "a")
		return Position{Symbol: f.symbol("s"), Type: f.text("t"), Amounts: rows(f, "a", func(f *fields) Amount {
			f.require("t", "v")
			return Amount{Label: f.text("t"), Value: f.decimal("v"), Asset: f.text("c"), Outcome: Outcome(f.text("o"))}
		})}
	})}
}
