package client

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// member is one symbol of one stream. Client.mu guards it.
type member struct {
	stream  *Stream
	symbol  market.Symbol
	removed atomic.Bool // by the program, so the loop skips what is left of it

	want    Channels           // all but those rejected for good
	due     Channels           // to be asked for
	held    Channels           // accepted on this connection, and so passed on
	refused Channels           // rejected for now; the loop has been told
	holds   map[int64]Channels // by the gateway's subscription that has them
	catchUp int64              // the sub whose past it is reading instead of the live bars, or 0

	begun      bool        // start is known, so a new sub resumes from it
	start      market.Time // where its history ends; every later bar must reach the loop
	warming    bool        // some of the history is still to come
	askedAfter market.Time // in the latest sub
	last       market.Time // the latest end delivered, of any timeframe
	rolledAt   market.Time // of the last roll delivered, or made before it joined
	rollsKnown bool        // an ack has set rolledAt, so a later roll in an ack was missed
	series     [market.Day1 + 1]position
}

// position is how far the loop has had one timeframe of a symbol.
type position struct {
	end     market.Time // of the last bar or gap
	settled market.Time // the end of the last gap or venue's candle
	rejoins bool        // its history was asked for again, and must reach back to end
}

func newMember(s *Stream, symbol market.Symbol) *member {
	m := &member{stream: s, symbol: symbol, want: s.sub.Channels, warming: s.sub.History > 0}
	m.askFor(m.want)
	return m
}

// resumeAfter continues an earlier run.
func (m *member) resumeAfter(end market.Time) {
	m.begun = true
	m.start = end
	if !m.warming {
		for tf := range m.series {
			m.series[tf].end = end
		}
	}
}

// begin notes where the first sub to be accepted found the series.
func (m *member) begin(ack *wire.Ack) {
	if m.begun {
		return
	}
	m.begun = true
	recorded, known := ack.Ends[m.symbol]
	m.start = recorded
	// A history and markers reach the present even if the recording does not.
	if !known || m.warming || m.stream.sub.marked() {
		m.start = max(recorded, ack.At)
	}
}

// forgetFuture goes back to where the series really ends, if the gateway has withdrawn
// bars that were dated in the future. It then sends all that follows.
func (m *member) forgetFuture(ack *wire.Ack) {
	reached, recorded := max(m.last, m.start), ack.Ends[m.symbol]
	if !inFuture(reached, ack) || recorded >= reached {
		return
	}
	m.start = min(m.start, recorded)
	m.last = min(m.last, recorded)
	m.askedAfter = min(m.askedAfter, recorded)
	for tf, p := range m.series {
		m.series[tf] = position{end: min(p.end, recorded), settled: min(p.settled, recorded)}
	}
}

// inFuture allows for a venue whose clock is a little ahead.
func inFuture(end market.Time, ack *wire.Ack) bool {
	return ack.Now != 0 && end > ack.Now.Add(time.Minute)
}

// rewind works out where to ask from so that nothing is skipped; takeEntry drops
// what comes twice. A history that was cut short is asked for again, because
// resuming inside it would leave out the venue's candles.
func (m *member) rewind() {
	s := m.stream
	after := m.resumePoint(m.last)
	if s.sub.marked() {
		after = min(after, m.resumePoint(s.markers.last))
	}
	if after > m.start {
		m.warming = false
	}
	if m.warming {
		after = m.start
	}
	m.askedAfter = after
	for tf, p := range m.series {
		m.series[tf].rejoins = m.warming && p.end != 0
	}
}

// resumePoint returns the time after which to ask, given the last end that came.
func (m *member) resumePoint(last market.Time) market.Time {
	switch {
	case last == 0:
		return m.start
	case len(m.stream.sub.Timeframes) > 1:
		return last - 1 // a longer timeframe may have the same end
	}
	return last
}

// askFor has the writer subscribe to the given channels.
func (m *member) askFor(channels Channels) {
	if channels != 0 {
		m.due |= channels
		m.stream.subDue = true
	}
}

// holdBy moves channels to a subscription, and releases any that is left with none.
func (m *member) holdBy(sub int64, channels Channels) {
	conn := &m.stream.client.conn
	for _, emptied := range m.unhold(channels) {
		conn.release(holding{sub: emptied, symbol: m.symbol})
	}
	delete(conn.released, holding{sub: sub, symbol: m.symbol})
	if m.holds == nil {
		m.holds = map[int64]Channels{}
	}
	m.holds[sub] |= channels
}

// unhold forgets who has channels, and returns the subscriptions that had nothing else.
func (m *member) unhold(channels Channels) (emptied []int64) {
	for sub := range m.holds {
		m.holds[sub] &^= channels
		if m.holds[sub] == 0 {
			emptied = append(emptied, sub)
			delete(m.holds, sub)
		}
	}
	return emptied
}

// leave stops routing to m and releases its symbol.
func (m *member) leave() {
	c := m.stream.client
	c.routes[m.symbol] = slices.DeleteFunc(c.routes[m.symbol], func(other *member) bool { return other == m })
	if len(c.routes[m.symbol]) == 0 {
		delete(c.routes, m.symbol)
	}
	for _, sub := range m.unhold(allChannels) {
		c.conn.release(holding{sub: sub, symbol: m.symbol})
	}
	m.want = 0
	c.wakeWriter()
}

func (m *member) deliver(e *Event) {
	e.from = m
	m.stream.restartTimeout()
	m.stream.deliver(e)
}

// takeEntry passes on a bar or gap if it is the next of its series. The id is
// that of the sub that it answers, or 0 if it is live.
func (m *member) takeEntry(e *Event, id int64) {
	sub, bar := &m.stream.sub, &e.Bar
	if m.held&Bars == 0 || m.catchUp != id || !slices.Contains(sub.Timeframes, bar.Timeframe) {
		return
	}
	if sub.Session && bar.Flags.Has(market.OffSession) {
		return // sent for another stream of this connection
	}
	if id != 0 && !m.warming && bar.End <= m.askedAfter {
		return // history that another symbol of the sub needed
	}
	series := &m.series[bar.Timeframe]
	if series.rejoins && bar.Start > series.end {
		// Bars that came late have moved the history on, so only a resume leaves no hole.
		m.warming = false
		m.stream.startOver(allChannels &^ Bars)
		m.stream.client.wakeWriter()
		return
	}
	series.rejoins = false
	if bar.End <= series.end {
		return
	}
	series.end = bar.End
	m.last = max(m.last, bar.End)
	if e.Kind == KindGap {
		m.deliver(&Event{Kind: KindGap, Past: e.Past, Gap: series.trim(*e.Gap)})
		series.settled = bar.End
		return
	}
	if bar.Flags.Has(market.Backfill) {
		series.settled = bar.End
	}
	m.deliver(e)
}

// trim keeps a gap off what the gateway does not know that the stream has had:
// candles that stood in for part of it, or a gap that a crash lost.
func (p *position) trim(gap market.Gap) *market.Gap {
	if gap.Start < p.settled {
		gap.Start = p.settled
		gap.Volume = market.Optional{}
	}
	return &gap
}

// reject tells the loop that channels are not served, unless it knows already.
func (m *member) reject(channels Channels, why *RejectedError) {
	s := m.stream
	m.unhold(channels)
	channels &= m.want
	if channels == 0 {
		return
	}
	if !why.Retrying() || channels&^m.refused != 0 {
		s.report(m, why)
	}
	m.held &^= channels
	m.due &^= channels
	if channels&Bars != 0 {
		m.catchUp = 0
	}
	if why.Retrying() {
		m.refused |= channels
		s.client.conn.retryLater()
		s.client.wakeWriter()
		return
	}
	m.want &^= channels
	m.refused &^= channels
	if m.want == 0 {
		s.forget(m)
		s.endIfEmpty()
	}
}
