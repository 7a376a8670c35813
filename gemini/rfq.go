package gemini

import (
	"context"
	"strings"
	"time"

	"github.com/tickmux/tickmux/market"
)

const (
	// rememberedDeliveries is how far back a repeated delivery is recognised.
	rememberedDeliveries = 4096
	// maxQuoteClientID is the exchange's limit, in characters.
	maxQuoteClientID = 36
)

// RFQState is the stage of a request for quote. The exchange may add others.
type RFQState string

// The stages, in order. Of the last four, only RFQFinalized is a trade.
const (
	RFQOpen              RFQState = "OPEN"
	RFQPendingAcceptance RFQState = "PENDING_ACCEPTANCE"
	RFQConfirming        RFQState = "CONFIRMING"
	RFQFinalizing        RFQState = "FINALIZING"
	RFQFinalized         RFQState = "FINALIZED"
	RFQCanceled          RFQState = "CANCELLED"
	RFQExpired           RFQState = "EXPIRED"
	RFQFailed            RFQState = "FAILED"
)

// RFQ is a public request for a quote on a combination of contracts. Times that
// the exchange leaves out are zero.
type RFQ struct {
	ID             string
	Symbol         string // of the combination, if it has one
	Time           time.Time
	State          RFQState
	Legs           []Leg
	Notional, Size market.Optional // at most one is known
	Executed       market.Optional

	Created, QuoteBy, Expires time.Time
}

// Leg is one contract of an RFQ.
type Leg struct {
	ContractID string
	Symbol     string // may be empty
	Outcome    Outcome
}

// RFQs streams each change of state of every request for quote.
func (c *Client) RFQs() *Stream[RFQ] {
	return openStream[RFQ](c.public, "requestForQuote", route{kind: kindRFQ}, nil)
}

func readRFQ(f *fields) RFQ {
	f.require("E", "r", "S", "l")
	return RFQ{
		ID: f.text("r"), Symbol: f.symbol("s"), Time: f.millis("E"), State: RFQState(f.text("S")),
		Notional: f.optional("n"), Size: f.optional("q"), Executed: f.optional("f"),
		Created: f.millis("c"), QuoteBy: f.millis("w"), Expires: f.millis("x"),
		Legs: rows(f, "l", func(f *fields) Leg {
			f.require("c", "o")
			return Leg{ContractID: f.text("c"), Symbol: f.symbol("s"), Outcome: Outcome(f.text("o"))}
		}),
	}
}

// RFQDelivery is private news of an RFQ that the account took part in.
type RFQDelivery struct {
	ID, RFQID string
	Time      time.Time
	State     RFQState

	// Transition is CLOSED, ACCEPTED, CONFIRMED, DECLINED, FINALIZED or FAILED.
	// ACCEPTED calls for ConfirmQuote within a second.
	Transition string

	QuoteID     string
	QuoteStatus string // ACTIVE, WITHDRAWN, EXPIRED, WON or LOST
	Price, Size market.Optional
	ValidUntil  time.Time
}

// RFQDeliveries streams the fate of the account's quotes. The exchange may send
// a delivery twice; the stream drops a repeat of any of the last 4,096.
func (c *Client) RFQDeliveries(scope Scope) *Stream[RFQDelivery] {
	stream := newStream[RFQDelivery](c.private)
	seen, order := map[string]bool{}, []string{}
	stream.isRepeat = func(d RFQDelivery) bool {
		if seen[d.ID] {
			return true
		}
		seen[d.ID] = true
		order = append(order, d.ID)
		if len(order) > rememberedDeliveries {
			delete(seen, order[0])
			order = order[1:]
		}
		return false
	}
	stream.open(c.private, stream, "requestForQuote@"+string(scope), route{kind: kindDelivery}, scope.check())
	return stream
}

func readRFQDelivery(f *fields) RFQDelivery {
	f.require("E", "i", "r", "x", "S")
	return RFQDelivery{
		ID: f.text("i"), RFQID: f.text("r"), Time: f.millis("E"), State: RFQState(f.text("S")), Transition: f.text("x"),
		QuoteID: f.text("q"), QuoteStatus: f.text("qs"), Price: f.optional("p"), Size: f.optional("sz"), ValidUntil: f.millis("vu"),
	}
}

// Quote is an answer to an RFQ. It cannot be changed once submitted.
type Quote struct {
	RFQID       string
	Price, Size market.Decimal
	ValidUntil  time.Time // optional
	ClientID    string    // optional; comes back as the fill's ClientOrderID
}

// SubmitQuote sends a quote and returns its id. Its errors are those of PlaceOrder.
func (c *Client) SubmitQuote(ctx context.Context, quote Quote) (id string, err error) {
	params := map[string]any{"rfqId": quote.RFQID, "price": amount(quote.Price), "quantity": amount(quote.Size)}
	if !quote.ValidUntil.IsZero() {
		params["validUntil"] = quote.ValidUntil.UnixMilli()
	}
	if quote.ClientID != "" {
		params["clientId"] = quote.ClientID
	}
	err = c.mutate(ctx, "rfq.submit_quote", params, quote.check(), func(reply *fields) {
		result := reply.child("result")
		result.require("quoteId")
		id = result.text("quoteId")
	})
	return id, err
}

func (q Quote) check() error {
	unprintable := func(r rune) bool { return r < ' ' || r > '~' }
	switch {
	case q.RFQID == "" || q.Price.Sign() <= 0 || q.Size.Sign() <= 0:
		return errorf(ErrInvalid, "a quote needs an RFQID and a positive Price and Size")
	case len(q.ClientID) > maxQuoteClientID || strings.ContainsFunc(q.ClientID, unprintable):
		return errorf(ErrInvalid, "ClientID must be at most %d printable ASCII characters", maxQuoteClientID)
	}
	return nil
}

// WithdrawQuote takes a quote back. Its errors are those of PlaceOrder.
func (c *Client) WithdrawQuote(ctx context.Context, rfqID, quoteID string) error {
	return c.mutate(ctx, "rfq.withdraw_quote", map[string]any{"rfqId": rfqID, "quoteId": quoteID}, nil, nil)
}

// ConfirmQuote confirms or declines a quote that was accepted. Its errors are
// those of PlaceOrder.
func (c *Client) ConfirmQuote(ctx context.Context, rfqID, quoteID string, confirm bool) error {
	return c.mutate(ctx, "rfq.confirm_quote", map[string]any{"rfqId": rfqID, "quoteId": quoteID, "confirm": confirm}, nil, nil)
}
