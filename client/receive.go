package client

import (
	"bytes"
	"maps"
	"slices"

	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// receive takes one frame. An error ends the connection.
func (c *Client) receive(frame []byte) (err error) {
	// Most of a live bar's cost is its scanning, which need not keep the loops from
	// the lock. A replay's bars are scanned when their step is taken.
	var bar scannedBar
	scanned := c.replayed.Load() == 0 && bar.scan(frame)

	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.conn.steps.asking:
		err = c.keepForStep(frame)
	case scanned:
		c.onBar(&bar)
	default:
		err = c.apply(frame)
	}
	if err == nil && len(c.full) > 0 {
		c.makeRoom()
	}
	return err
}

func (c *Client) apply(frame []byte) error {
	var bar scannedBar
	if !bar.scan(frame) {
		return c.dispatch(frame)
	}
	c.onBar(&bar)
	return nil
}

// scannedBar is what scanBar makes of a frame.
type scannedBar struct {
	event  Event
	symbol []byte
	id     int64
}

func (b *scannedBar) scan(frame []byte) (ok bool) {
	b.event.Kind = KindBar
	b.symbol, b.id, ok = scanBar(frame, &b.event.Bar)
	return ok
}

func (c *Client) onBar(b *scannedBar) {
	if page := c.calls[b.id]; page != nil {
		b.event.Bar.Symbol = market.Symbol(b.symbol)
		page.keep(b.event)
		return
	}
	routeEntry(c.routes[market.Symbol(b.symbol)], &b.event, b.id)
}

func (c *Client) dispatch(frame []byte) error {
	kind, err := typeOf(frame)
	if err != nil {
		return malformed(err)
	}
	switch kind {
	case wire.ChannelBar, "gap":
		return handle(frame, func(m entryMessage) {
			e := m.event(kind)
			if page := c.calls[m.ID]; page != nil {
				page.keep(e)
				return
			}
			routeEntry(c.routes[m.Symbol], &e, m.ID)
		})
	case wire.ChannelQuote:
		return handle(frame, func(m quoteMessage) { c.route(m.Symbol, Quotes, Event{Kind: KindQuote, Quote: (*market.Quote)(&m)}) })
	case wire.ChannelTick:
		return handle(frame, func(m quoteMessage) { c.route(m.Symbol, Ticks, Event{Kind: KindTick, Quote: (*market.Quote)(&m)}) })
	case wire.ChannelTrade:
		return handle(frame, func(m tradeMessage) { c.route(m.Symbol, Trades, Event{Kind: KindTrade, Trade: (*market.Trade)(&m)}) })
	case wire.ChannelBook:
		return handle(frame, c.onBook)
	case wire.ChannelChain:
		return handle(frame, c.onChain)
	case "roll":
		return handle(frame, c.onRoll)
	case "closed":
		return handle(frame, c.onClosed)
	case "unrecorded":
		return handle(frame, c.onUnrecorded)
	case "welcome":
		return c.onWelcome(frame)
	case "ack":
		return handle(frame, c.onAck)
	case "snapshot":
		return handle(frame, c.onSnapshot)
	case "live":
		return handle(frame, c.onLive)
	case "dropped":
		return handle(frame, c.onDropped)
	case "error":
		return handle(frame, c.onError)
	case "status":
		return handle(frame, func(m wire.Status) { c.setStatus(Status{Venue: m.Venue, State: m.State, Detail: m.Detail}) })
	case "stats", "search", "instruments", "quotes", "history":
		return handle(frame, func(m reply) { c.answer(m.ID, answer{frame: bytes.Clone(frame)}) })
	case "ping":
		c.conn.pongDue = true
		c.wakeWriter()
	case "refused", "bye":
		return byeError(kind, frame)
	}
	return nil
}

func handle[T any](frame []byte, on func(T)) error {
	message, err := decode[T](frame)
	if err == nil {
		on(message)
	}
	return err
}

func byeError(kind string, frame []byte) error {
	m, err := decode[wire.Bye](frame)
	switch {
	case err != nil:
		return err
	case kind == "refused":
		return errorf(m.Code, "the gateway refused the connection: %s", m.Reason)
	case m.Code == wire.CodeEnd:
		return errReplayOver
	}
	return errorf(m.Code, "the gateway ended the connection: %s", m.Reason)
}

// routeEntry offers a bar, or a gap with its span in e.Bar, to a symbol's members.
func routeEntry(members []*member, e *Event, id int64) {
	e.Past = e.Past || id != 0
	for _, m := range members {
		e.Bar.Symbol = m.symbol
		m.takeEntry(e, id)
	}
}

func (c *Client) route(symbol market.Symbol, channel Channels, e Event) {
	for _, m := range c.routes[symbol] {
		if m.held&channel != 0 {
			m.deliver(&e)
		}
	}
}

// onBook cuts the book to each stream's depth, since the gateway sends the deepest.
func (c *Client) onBook(book bookMessage) {
	for _, m := range c.routes[book.Symbol] {
		if m.held&Books != 0 {
			m.deliver(&Event{Kind: KindBook, Book: book.top(m.stream.sub.Depth)})
		}
	}
}

func (c *Client) onClosed(marker wire.Closed) {
	for _, s := range c.streams {
		if s.markers.sub != 0 && s.markers.sub == marker.ID {
			s.takeMarker(marker)
		}
	}
}

func (c *Client) onUnrecorded(span wire.Unrecorded) {
	for _, s := range c.streams {
		if s.holdsAny(allChannels &^ Bars) {
			s.deliver(&Event{Kind: KindUnrecorded, Unrecorded: (*Span)(&span)})
		}
	}
}

func (c *Client) onWelcome(frame []byte) error {
	m, err := decode[wire.Welcome](frame)
	if err != nil {
		return err
	}
	status := Status{State: Connected, Detail: m.Server}
	switch {
	case m.Simulated && c.hadReal:
		return errorf(CodeSimulated, "the gateway's prices are simulated, and this client has had real ones: waiting for the real gateway")
	case m.Simulated:
		status.Code = CodeSimulated
		status.Detail += ", whose prices are simulated"
		if !c.opts.Monitor {
			c.opts.Log.Warn("tickmux: the gateway's prices are simulated: do not trade on them", "socket", c.opts.Socket)
		}
	case !m.Provisional:
		c.hadReal = true
	}
	c.conn = connState{mode: serving, simulated: m.Simulated, requests: map[int64]*request{}}
	if m.Replay {
		c.conn.mode = replaying
	}
	c.setStatus(status)
	c.wakeWriter()
	return nil
}

func (c *Client) onAck(ack wire.Ack) {
	r := c.conn.requests[ack.ID]
	if r == nil {
		return
	}
	if len(ack.Symbols) > 0 && !c.conn.simulated {
		c.hadReal = true // a provisional welcome did not say
	}
	s := r.stream
	if c.conn.mode == replaying {
		c.replayed.CompareAndSwap(0, int64(ack.Now))
		s.fedAt = min(s.fedAt, c.now()) // it was set by this machine's clock, which is far ahead of a replay's
	}
	s.markers.forgetFuture(&ack)
	refused := map[*member]Channels{}
	for _, no := range ack.Rejected {
		if m := s.member(market.Symbol(no.Symbol)); m != nil {
			channels := channelsNamed(no.Channel) & r.channels
			refused[m] |= channels
			m.reject(channels, (*RejectedError)(&no))
		}
	}
	for _, m := range r.members {
		granted := r.channels & m.want &^ refused[m]
		m.held |= granted
		m.refused &^= granted
		if granted != 0 && s.live == nil {
			s.live = &Event{Kind: KindLive}
		}
		if granted != 0 && m.want&Bars == 0 {
			m.catchUpOnRolls(ack.Rolls)
		}
		if granted&Bars == 0 {
			continue
		}
		if r.hasPast {
			m.catchUp = ack.ID
		}
		m.begin(&ack)
		m.forgetFuture(&ack)
		if ack.ID == s.markers.sub && !r.hasPast {
			s.markers.skipThrough(ack.Ends[m.symbol]) // the loop is too late for some of that interval's bars
		}
	}
}

// onSnapshot passes on the quotes. The bars are left out: they are not part of
// the series, and History gives them.
func (c *Client) onSnapshot(snapshot snapshotMessage) {
	r := c.conn.requests[snapshot.ID]
	if r == nil {
		return
	}
	for _, quote := range snapshot.Quotes {
		if m := r.stream.member(quote.Symbol); m != nil && m.held&r.channels&(Quotes|Ticks) != 0 {
			m.deliver(&Event{Kind: KindQuote, Past: true, Quote: (*market.Quote)(&quote)})
		}
	}
	if !r.hasPast {
		c.onLive(wire.Live{ID: snapshot.ID})
	}
}

func (c *Client) onLive(live wire.Live) {
	r := c.conn.requests[live.ID]
	if r == nil {
		return
	}
	delete(c.conn.requests, live.ID)
	s := r.stream
	for _, m := range r.members {
		if m.catchUp == live.ID {
			m.catchUp = 0
			m.warming = false
		}
	}
	s.requests--
	c.wakeWriter()
	if s.live != nil {
		s.addToLive(live)
	}
}

// addToLive notes the end of one sub's past. After the last, it gives the loop the
// KindLive event that stands for them all.
func (s *Stream) addToLive(live wire.Live) {
	e := s.live
	e.Short = append(e.Short, live.Short...)
	if e.Failed == nil {
		e.Failed = live.Failed
	} else {
		maps.Copy(e.Failed, live.Failed)
	}
	if s.requests == 0 {
		slices.Sort(e.Short)
		e.Short = slices.Compact(e.Short)
		s.push(e)
		s.live = nil
	}
}

func (c *Client) onDropped(d wire.Dropped) {
	why := &RejectedError{Symbol: string(d.Symbol), Channel: d.Channel, Code: d.Code, Reason: d.Reason}
	for _, m := range slices.Clone(c.routes[d.Symbol]) {
		channels := m.held & channelsNamed(d.Channel)
		if d.ID != 0 {
			channels &= m.holds[d.ID]
		}
		m.reject(channels, why)
	}
}

func (c *Client) onError(m wire.Error) {
	if m.Symbol != "" {
		c.answer(m.ID, answer{err: &RejectedError{Symbol: m.Symbol, Code: m.Code, Reason: m.Reason}})
	}
	err := &Error{Code: m.Code, Reason: m.Reason}
	c.answer(m.ID, answer{err: err})
	if r := c.conn.requests[m.ID]; r != nil {
		r.stream.end(err)
		r.stream.forgetRequests()
		c.wakeWriter()
	}
	if m.ID == 0 && c.conn.mode == replaying {
		c.endStreams(err)
	}
}
