package geminitest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tickmux/tickmux/market"
)

const (
	quoteWindow   = time.Second // announced but, like rfqLifetime, not enforced
	rfqLifetime   = 7 * time.Second
	clientIDBytes = 36
)

// rfq is a request for quotes that has not ended.
type rfq struct {
	id       string
	market   *listing
	quantity market.Decimal
	created  time.Time
	state    string
	quote    *quote // the account may make only one
}

type quote struct {
	quoteParams
	conn   *Conn
	status string
}

type quoteParams struct {
	RFQID      string `json:"rfqId"`
	QuoteID    string `json:"quoteId"`
	Price      amount `json:"price"`
	Quantity   amount `json:"quantity"`
	ValidUntil int64  `json:"validUntil"`
	ClientID   string `json:"clientId"`
	Confirm    *bool  `json:"confirm"`
}

// OpenRFQ makes a customer ask for quotes to buy a prediction contract, and
// returns the request's id. It stays open until AcceptRFQ.
func (e *Exchange) OpenRFQ(symbol string, quantity market.Decimal) (id string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	r := &rfq{id: e.nextUUID(), market: e.mustFind(symbol), quantity: quantity, created: e.opts.Now()}
	e.rfqs[r.id] = r
	e.advance(r, "OPEN", "")
	return r.id
}

// AcceptRFQ ends the quoting on an open request. If the account has a valid
// quote, the customer accepts it and the account must confirm or decline.
// Otherwise the request expires. It reports whether a quote was accepted.
func (e *Exchange) AcceptRFQ(id string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	r := e.rfqs[id]
	if r == nil || r.state != "OPEN" {
		return false
	}
	q := r.quote
	if q == nil || q.status != "ACTIVE" || q.ValidUntil != 0 && q.ValidUntil < e.opts.Now().UnixMilli() {
		e.advance(r, "EXPIRED", "")
		return false
	}
	e.advance(r, "PENDING_ACCEPTANCE", "CLOSED")
	q.status = "WON"
	e.advance(r, "CONFIRMING", "ACCEPTED")
	return true
}

func (c *Conn) submitQuote(p quoteParams) reply {
	e := c.exchange
	r, price, size := e.rfqs[p.RFQID], market.Decimal(p.Price), market.Decimal(p.Quantity)
	unprintable := strings.ContainsFunc(p.ClientID, func(r rune) bool { return r < ' ' || r > '~' })
	switch {
	case price.Sign() <= 0 || !price.Less(market.Int(1)) || size.Sign() <= 0 || len(p.ClientID) > clientIDBytes || unprintable:
		return badParams()
	case r == nil || r.state != "OPEN":
		return refuse(codeRejected, "The RFQ is not open")
	case r.quote != nil:
		return refuse(codeRejected, "The account has already quoted")
	}
	p.QuoteID = e.nextUUID()
	r.quote = &quote{p, c, "ACTIVE"}
	return succeed(object{"rfqId": r.id, "quoteId": p.QuoteID})
}

// quoted returns the request that p names, if it and its quote are as given.
func (e *Exchange) quoted(p quoteParams, state, status string) *rfq {
	r := e.rfqs[p.RFQID]
	if r == nil || r.state != state || r.quote == nil || r.quote.QuoteID != p.QuoteID || r.quote.status != status {
		return nil
	}
	return r
}

func (e *Exchange) withdrawQuote(p quoteParams) reply {
	r := e.quoted(p, "OPEN", "ACTIVE")
	if r == nil {
		return refuse(codeRejected, "No such quote is active")
	}
	r.quote.status = "WITHDRAWN"
	return succeed(object{"rfqId": p.RFQID, "quoteId": p.QuoteID})
}

func (e *Exchange) confirmQuote(p quoteParams) reply {
	r := e.quoted(p, "CONFIRMING", "WON")
	switch {
	case p.Confirm == nil:
		return badParams()
	case r == nil:
		return refuse(codeRejected, "No such quote awaits confirmation")
	case *p.Confirm:
		e.advance(r, "FINALIZING", "CONFIRMED")
		e.finalize(r)
	default:
		e.advance(r, "FAILED", "DECLINED")
	}
	return succeed(object{"rfqId": p.RFQID, "quoteId": p.QuoteID, "confirmed": *p.Confirm})
}

// finalize trades a confirmed quote. The customer buys YES, so the account buys NO.
func (e *Exchange) finalize(r *rfq) {
	q := r.quote
	o := &order{
		Order:  Order{ClientID: q.ClientID, Symbol: r.market.Symbol, Side: market.Buy, Quantity: r.executable()},
		market: r.market, conn: q.conn, kind: "LIMIT", outcome: "NO",
	}
	o.Price = o.flip(market.Decimal(q.Price))
	if !e.account.affords(o) {
		e.advance(r, "FAILED", "FAILED")
		return
	}
	e.account.register(o)
	e.fill(o, market.Decimal(q.Price), o.Quantity, true)
	e.settle(r.market)
	e.advance(r, "FINALIZED", "FINALIZED")
}

func (r *rfq) executable() market.Decimal { return least(r.quantity, market.Decimal(r.quote.Quantity)) }

// advance publishes a request's new state and, if a transition is given, delivers
// that to the account. Times in these frames are milliseconds.
func (e *Exchange) advance(r *rfq, state, transition string) {
	r.state = state
	if oneOf(state, "FINALIZED", "EXPIRED", "FAILED") {
		delete(e.rfqs, r.id)
	}
	now := e.opts.Now().UnixMilli()
	public := object{
		"e": "requestForQuote", "E": now, "r": r.id, "S": state, "s": r.market.Symbol, "q": amount(r.quantity),
		"l": []object{{"c": strconv.Itoa(slices.Index(e.markets, r.market) + 1), "o": "YES"}},
		"c": r.created.UnixMilli(), "w": r.created.Add(quoteWindow).UnixMilli(), "x": r.created.Add(rfqLifetime).UnixMilli(),
	}
	if state == "FINALIZED" {
		public["f"] = amount(r.executable())
	}
	e.publish(publicRFQs, nil, nil, func(stream) any { return public })
	if transition == "" {
		return
	}
	q := r.quote
	private := object{
		"e": "requestForQuote", "i": e.nextUUID(), "E": now, "r": r.id, "x": transition, "S": state,
		"q": q.QuoteID, "p": q.Price, "sz": q.Quantity, "qs": q.status,
	}
	if q.ValidUntil != 0 {
		private["vu"] = q.ValidUntil
	}
	e.publish(deliveries, nil, q.conn, func(stream) any { return private })
}

func (e *Exchange) nextUUID() string {
	return fmt.Sprintf("00000000-0000-4000-8000-%012x", e.nextID()&(1<<48-1))
}
