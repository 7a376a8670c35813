package client

import (
	"time"

	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// member is one symbol of one stream. Client.mu guards it.
type member struct {
	stream *stream
	symbol market.Symbol

	want    Channels // all but those rejected for good
	due     Channels // to be asked for
	held    Channels // accepted on this connection, and so passed on
	refused Channels // rejected for now; the loop has been told
	catchUp int64    // the sub whose past it is reading instead of the live bars, or 0

	gate     market.Time // the end of the last bar or gap delivered
	resume   market.Time // where to resume while the gate is 0
	anchored bool        // the series has begun, so it must be resumed rather than joined
	settled  market.Time // the end of the last gap or venue's candle delivered

	owed      int       // bars of history still to come
	began     time.Time // when the history was first asked for
	rejoining bool      // the history was cut short, and has been asked for again
}

func newMember(s *stream, symbol market.Symbol, after map[market.Symbol]market.Time) *member {
	m := &member{stream: s, symbol: symbol, want: s.Channels, due: s.Channels}
	m.gate, m.anchored = after[symbol]
	if !m.anchored {
		m.owed = s.History
	}
	return m
}

// askFor has the writer subscribe to the given channels.
func (m *member) askFor(channels Channels) {
	if channels != 0 {
		m.due |= channels
		m.stream.dirty = true
	}
}

// ask is what the members of one sub have in common.
type ask struct {
	channels Channels
	history  int
	resume   bool
}

// nextAsk takes what is due. A history that was cut short is asked for again,
// with the bars that have closed since, because resuming would leave out the
// venue's candles. The gate drops the part that the stream has had.
func (m *member) nextAsk(now time.Time) ask {
	a := ask{channels: m.due}
	m.due = 0
	switch {
	case a.channels&Bars == 0:
	case m.owed == 0:
		a.resume = m.anchored
	case m.gate == 0:
		a.history = m.stream.History
		m.began = now
	default:
		closed := int(now.Sub(m.began)/m.stream.Timeframe.Duration()) + 1
		a.history = min(m.stream.History+closed, wire.MaxHistory)
		m.rejoining = true
	}
	return a
}

// takeEntry passes on a bar or gap if it is the next of m's series. The id is
// that of the sub that it answers, or 0 if it is live.
func (m *member) takeEntry(e *Event, id int64) {
	s, bar := m.stream, &e.Bar
	if m.held&Bars == 0 || m.catchUp != id || bar.Timeframe != s.Timeframe {
		return
	}
	if s.Session && bar.Flags.Has(market.OffSession) {
		return // sent for another stream of this connection
	}
	if m.rejoining && bar.Start > m.gate {
		// The history has moved on past the gate, so only a resume leaves no hole.
		m.endCatchUp()
		m.held &^= Bars
		m.askFor(Bars)
		s.client.wakeWriter()
		return
	}
	m.rejoining = false
	if bar.End <= m.gate {
		return
	}
	m.gate = bar.End
	m.anchored = true
	if e.Kind == KindGap {
		s.deliver(&Event{Kind: KindGap, Past: e.Past, Gap: m.trim(*e.Gap)})
		m.settled = bar.End
		return
	}
	if bar.Flags.Has(market.Backfill) {
		m.settled = bar.End
	}
	m.owed = max(m.owed-1, 0)
	s.deliver(e)
}

// trim keeps a gap off what the gateway does not know that the stream has had:
// candles that stood in for part of it, or a gap that a crash lost.
func (m *member) trim(gap market.Gap) *market.Gap {
	if gap.Start < m.settled {
		gap.Start = m.settled
		gap.Volume = market.Optional{}
	}
	return &gap
}

func (m *member) endCatchUp() {
	if m.owed > 0 {
		m.stream.short = append(m.stream.short, m.symbol)
	}
	m.catchUp = 0
	m.owed = 0
	m.rejoining = false
}

// reject tells the loop that channels are not served, unless it knows already.
func (m *member) reject(channels Channels, why *RejectedError) {
	s := m.stream
	channels &= m.want
	if channels == 0 {
		return
	}
	if !why.Retrying() || channels&^m.refused != 0 {
		s.push(&Event{err: why})
	}
	m.held &^= channels
	m.due &^= channels
	if channels&Bars != 0 {
		m.catchUp = 0
	}
	if why.Retrying() {
		m.refused |= channels
		s.client.link.retryLater()
		s.client.wakeWriter()
		return
	}
	m.want &^= channels
	m.refused &^= channels
	if m.want == 0 {
		s.served--
	}
}
