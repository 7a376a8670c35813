package geminitest

import (
	"slices"
	"strings"
)

// kind is a family of streams whose frames look alike.
type kind int

const (
	trades kind = iota
	tickers
	diffs
	partials
	contracts
	publicRFQs

	// The rest need credentials.
	orders
	deliveries
	balances
	positions
)

// stream is one subscription.
type stream struct {
	name    string
	kind    kind
	market  *listing // nil if the name holds no symbol
	levels  int      // of a partial depth
	session bool     // only what this connection caused
}

// symbolStreams are the names that follow "symbol@".
var symbolStreams = map[string]stream{
	"trade":         {kind: trades},
	"bookTicker":    {kind: tickers},
	"depth":         {kind: diffs},
	"depth@100ms":   {kind: diffs},
	"depth5":        {kind: partials, levels: 5},
	"depth5@100ms":  {kind: partials, levels: 5},
	"depth10":       {kind: partials, levels: 10},
	"depth10@100ms": {kind: partials, levels: 10},
	"depth20":       {kind: partials, levels: 20},
	"depth20@100ms": {kind: partials, levels: 20},
}

var otherStreams = map[string]stream{
	"contractStatus":          {kind: contracts},
	"requestForQuote":         {kind: publicRFQs},
	"requestForQuote@account": {kind: deliveries},
	"requestForQuote@session": {kind: deliveries, session: true},
	"orders@account":          {kind: orders},
	"orders@session":          {kind: orders, session: true},
	"balances@account":        {kind: balances},
	"balances@account@1s":     {kind: balances},
	"positions@account":       {kind: positions},
	"positions@account@1s":    {kind: positions},
}

func (e *Exchange) parseStream(name string) (s stream, ok bool) {
	s, ok = otherStreams[name]
	if ok {
		s.name = name
		return s, true
	}
	symbol, rest, _ := strings.Cut(name, "@")
	s, ok = symbolStreams[rest]
	s.name = strings.ToLower(symbol) + "@" + rest
	s.market = e.find(symbol)
	return s, ok && s.market != nil
}

// subscribe adds all of the names or, if one is bad, none.
func (c *Conn) subscribe(names []string) reply {
	var wanted []stream
	for _, name := range names {
		s, ok := c.exchange.parseStream(name)
		if !ok {
			return refuse(codeBadParams, "Invalid stream name: "+name)
		}
		if s.kind >= orders && !c.authenticated {
			return needsAuth()
		}
		wanted = append(wanted, s)
	}
	for _, s := range wanted {
		if !slices.Contains(c.streams, s) {
			c.streams = append(c.streams, s)
			c.sendState(s)
		}
	}
	return succeed(nil)
}

// sendState sends what a stream starts with. It precedes the acknowledgement.
func (c *Conn) sendState(s stream) {
	e, m := c.exchange, s.market
	switch {
	case s.kind == tickers && !m.tickerTime.IsZero():
		c.send(encode(m.tickerFrame()))
	case s.kind == diffs && c.snapshot != 0:
		c.send(encode(m.depthFrame(e.opts.Now(), m.updateID, m.shown.bids.top(c.snapshot), m.shown.asks.top(c.snapshot))))
	case s.kind == partials:
		c.send(encode(m.partialDepth(s.levels)))
	case s.kind == balances:
		c.send(encode(e.balanceFrame(e.account.assets()...)))
	case s.kind == positions:
		c.send(encode(e.positionFrame(e.markets...)))
	}
}

func (c *Conn) unsubscribe(names []string) reply {
	for _, name := range names {
		gone, _ := c.exchange.parseStream(name) // a bad name matches nothing
		c.streams = slices.DeleteFunc(c.streams, func(s stream) bool { return s == gone })
	}
	return succeed(nil)
}

func (c *Conn) names() []string {
	var names []string
	for _, s := range c.streams {
		names = append(names, s.name)
	}
	return names
}

// publish sends a frame once for each subscription of a kind and market.
// Session streams get it only on the connection that caused it.
func (e *Exchange) publish(k kind, m *listing, cause *Conn, frame func(stream) any) {
	for _, c := range e.conns {
		for _, s := range c.streams {
			if s.kind == k && s.market == m && (!s.session || c == cause) {
				c.send(encode(frame(s)))
			}
		}
	}
}
