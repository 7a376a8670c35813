package hub

import (
	"cmp"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

const entriesAtOnce = 64

// route records a batch, encodes each message of it that anyone holds, once,
// and gives the holders their share. The caller flushes.
func (h *Hub) route(v *upstream, b *feed.Batch) {
	b.At = h.now()
	if !v.replayed {
		b.QuoteRound = h.hasOwnRound(b)
	}
	if b.QuoteRound {
		h.quoted = append(h.quoted, v) // which keeps its quotes from setting the timer
	}
	v.cutOverlaps(b.Entries)
	if v.Record != nil {
		v.Record(b)
	}
	v.through = max(v.through, b.Through)
	if len(b.Lacking) > 0 {
		h.routeLack(v, b)
	}
	for entries := range slices.Chunk(b.Entries, entriesAtOnce) {
		h.routeEntries(v, entries)
	}
	for i := range b.Trades {
		if s := v.symbols[b.Trades[i].Symbol]; s != nil && s.wanted.Channels&feed.Trades != 0 {
			h.routeTrade(s, &b.Trades[i])
		}
	}
	for i := range b.Quotes {
		if s := v.symbols[b.Quotes[i].Symbol]; s != nil {
			h.routeQuote(s, &b.Quotes[i], b.At)
		}
	}
	for i := range b.Books {
		if s := v.symbols[b.Books[i].Symbol]; s != nil && s.wanted.Channels&feed.Books != 0 {
			h.routeBook(s, &b.Books[i])
		}
	}
	if b.Progress.Horizon != 0 || len(b.Progress.Ahead) > 0 {
		h.advance(v, &b.Progress)
	}
	if b.QuoteRound {
		h.sendQuotes(b.At)
	}
}

// hasOwnRound reports whether a round can follow a batch at once, and would be for its one quote alone.
func (h *Hub) hasOwnRound(b *feed.Batch) bool {
	return len(b.Quotes) == 1 && len(h.quoted)+len(h.chains) == 0 && time.Since(h.lastRound) >= h.opts.QuoteInterval
}

// routeEntries takes each step for all the entries before the next. A symbol is
// seldom in the processor's cache, and in a short loop it fetches many at once.
func (h *Hub) routeEntries(v *upstream, entries []series.Entry) {
	var symbols [entriesAtOnce]*symbol
	for i := range entries {
		e := &entries[i]
		if e.IsGap() && e.Timeframe == market.Second1 {
			v.gaps[string(e.Reason)]++
		}
		symbols[i] = v.symbols[e.Symbol]
	}
	for i, s := range symbols[:len(entries)] {
		if s != nil {
			h.noteEntry(s, &entries[i])
		}
	}
	for i, s := range symbols[:len(entries)] {
		if s != nil && !entries[i].IsGap() {
			s.keepLastBar(&entries[i])
		}
	}
	for i, s := range symbols[:len(entries)] {
		if s != nil {
			h.sendEntry(s, &entries[i])
		}
	}
	if len(h.rollers) > 0 {
		passEntries(symbols[:len(entries)], entries)
	}
}

func (h *Hub) noteEntry(s *symbol, e *series.Entry) {
	tf := e.Timeframe
	if len(s.leases) > 0 {
		h.mirror(s, Mirrored{Entry: new(*e), Previous: s.ends[tf]})
	}
	s.ends[tf] = e.End
	for _, m := range s.marked {
		m.noteBar(e)
	}
}

func (s *symbol) keepLastBar(e *series.Entry) {
	if s.lastBars[e.Timeframe] == nil {
		s.lastBars[e.Timeframe] = new(series.Entry)
	}
	*s.lastBars[e.Timeframe] = *e
}

func (h *Hub) sendEntry(s *symbol, e *series.Entry) {
	tf := e.Timeframe
	crossing := func(j *seam) bool { return j.tf == tf }
	if len(s.holders[tf]) == 0 && !slices.ContainsFunc(s.seams, crossing) {
		return
	}
	frame := h.batch.Grow(wire.AppendEntry(h.batch.Bytes, e))
	if left := s.notFor(e); len(left) > 0 {
		h.fewer = s.holders[tf].without(left, h.fewer)
		h.broadcast(h.fewer, frame)
	} else {
		h.broadcast(s.holders[tf], frame)
	}
	if len(s.seams) > 0 {
		s.seams = slices.DeleteFunc(s.seams, func(j *seam) bool { return crossing(j) && h.crossSeam(j, e, frame) })
	}
	h.flushIfLarge()
}

// routeLack tells those who hold a symbol's ticks or trades that some are missing.
// Quotes and books need no such word, since the next one is whole.
func (h *Hub) routeLack(v *upstream, b *feed.Batch) {
	span := wire.Unrecorded{Start: b.At, End: b.At}
	var told seats
	for _, name := range b.Lacking {
		s := v.symbols[name]
		if s == nil {
			continue
		}
		s.mirrored++ // so that its edges find a message missing too
		span.Start = min(span.Start, cmp.Or(s.quotedAt, b.At))
		told.addAll(s.holders[tickTopic], s.holders[tradeTopic])
		for r := range s.rollers() {
			told.addAll(r.symbol.holders[tickTopic])
		}
	}
	h.send(told, append(h.batch.Bytes, wire.Frame(span)...))
}

func (h *Hub) routeTrade(s *symbol, t *market.Trade) {
	if len(s.leases) > 0 {
		h.mirror(s, Mirrored{Trade: new(*t)})
	}
	h.send(s.holders[tradeTopic], wire.AppendTrade(h.batch.Bytes, t))
}

func (h *Hub) routeQuote(s *symbol, q *market.Quote, now market.Time) {
	if len(s.leases) > 0 {
		h.mirror(s, Mirrored{Quote: new(*q)})
	}
	s.quote = *q
	s.quotedAt = now
	for _, b := range s.baskets {
		b.user.quoted(s)
	}
	if holders := s.holders[tickTopic]; len(holders) > 0 {
		h.send(holders, wire.AppendQuote(h.batch.Bytes, wire.ChannelTick, q, now))
	}
	h.awaitRound(s.upstream)
	if len(s.holders[quoteTopic]) == 0 {
		s.sent = nil
		return
	}
	if !s.awaitsRound {
		s.awaitsRound = true
		h.changed = append(h.changed, s)
	}
}

// awaitRound has a round follow a venue's quote, even if nobody holds the quote
// channel: the rounds are recorded, and a replay may want them.
func (h *Hub) awaitRound(v *upstream) {
	if len(h.quoted) == 0 {
		h.quoteRound.Reset(time.Until(h.lastRound.Add(h.opts.QuoteInterval)))
	}
	if !slices.Contains(h.quoted, v) {
		h.quoted = append(h.quoted, v)
	}
}

// sendAwaitedQuotes is a round that is part of no batch, and so is recorded by itself.
func (h *Hub) sendAwaitedQuotes() {
	now := h.now()
	for _, v := range h.quoted {
		if v.Record != nil {
			v.Record(&feed.Batch{At: now, QuoteRound: true})
		}
	}
	h.sendQuotes(now)
}

// sendQuotes is a round of the quote channel: the latest of each that changed.
func (h *Hub) sendQuotes(now market.Time) {
	h.lastRound = time.Now()
	h.quoted = h.quoted[:0]
	for _, s := range h.changed {
		s.awaitsRound = false
		if s.sent == nil {
			s.sent = new(market.Quote)
		}
		s.sent.Time = s.quote.Time // a new time alone is no change
		if *s.sent != s.quote {
			*s.sent = s.quote
			h.send(s.holders[quoteTopic], wire.AppendQuote(h.batch.Bytes, wire.ChannelQuote, &s.quote, now))
		}
	}
	clear(h.changed)
	h.changed = h.changed[:0]
	for _, ch := range h.chains {
		ch.round(now)
	}
}

// routeBook encodes the book once for each depth at which it changed.
func (h *Hub) routeBook(s *symbol, book *market.Book) {
	if len(s.leases) > 0 {
		h.mirror(s, Mirrored{Book: new(*book)})
	}
	var frames [feed.MaxDepth + 1]struct {
		done bool
		server.Run
	}
	for seat := range s.holders[bookTopic].all() {
		c := h.seated[seat]
		depth := c.depths[s]
		f := &frames[depth]
		if !f.done && !sameTop(&s.book, book, depth) {
			f.Run = h.batch.Grow(wire.AppendBook(h.batch.Bytes, book, depth))
		}
		f.done = true
		if f.Frames > 0 {
			h.give(c, f.Run)
		}
	}
	s.book = *book
	for r := range s.rollers() {
		r.passBook(book)
	}
	h.flushIfLarge()
}

func sameTop(a, b *market.Book, depth int) bool {
	same := func(a, b []market.Level) bool { return slices.Equal(a[:min(depth, len(a))], b[:min(depth, len(b))]) }
	return a.Symbol == b.Symbol && a.Stale == b.Stale && same(a.Bids, b.Bids) && same(a.Asks, b.Asks)
}

// send takes the batch's bytes with one more frame, for the given clients.
func (h *Hub) send(to seats, grown []byte) {
	h.broadcast(to, h.batch.Grow(grown))
	h.flushIfLarge()
}
