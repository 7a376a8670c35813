package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/rolling"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

const (
	repliesAtOnce = 4    // to one client's requests for history; the others wait their turn
	columnRows    = 4096 // bars in one frame of columns
)

// historyReply is the answer to one request for history, sent at the pace that the client reads.
type historyReply struct {
	*wire.HistoryRequest
	hub  *Hub
	conn *server.Conn

	chunk   []byte
	columns wire.ColumnEncoder
	end     wire.History
}

func (h *Hub) history(ctx context.Context, c *client, r *wire.HistoryRequest) {
	if c.replying.Acquire(c.conn.Context(), 1) != nil {
		return
	}
	defer c.replying.Release(1)
	reply := &historyReply{HistoryRequest: r, hub: h, conn: c.conn, end: wire.History{ID: r.ID}}
	if err := reply.send(ctx); err != nil && ctx.Err() == nil {
		fail(c.conn, r.ID, err)
		return
	}
	reply.endRun()
	reply.chunk = append(reply.chunk, wire.Frame(reply.end)...)
	reply.flush()
}

// send fails only before it has sent anything.
func (p *historyReply) send(ctx context.Context) error {
	selected, err := selectData(p.Symbols, nil, p.Timeframes, selection{timeframes: 1 << market.Minute1})
	if err != nil {
		return err
	}
	var timeframes []market.Timeframe
	for t := range selected.timeframes.all() {
		timeframes = append(timeframes, market.Timeframe(t))
	}
	switch {
	case p.Last < 0 || p.Last > wire.MaxHistory:
		return fmt.Errorf("last is %d: ask for up to %d bars", p.Last, wire.MaxHistory)
	case p.Last > 0 && (p.From != 0 || p.To != 0 || p.Limit != 0):
		return errors.New(`"last" takes the place of "from", "to" and "limit"`)
	case p.Last > 0:
		return p.sendLast(ctx, timeframes)
	case len(timeframes) > 1:
		return errors.New("a range has one timeframe")
	case p.Limit < 0:
		return errors.New("limit cannot be negative")
	}
	return p.sendRange(ctx, Range{Symbols: p.Symbols, Timeframe: timeframes[0], From: p.From, To: p.To, SessionOnly: p.Session})
}

func (p *historyReply) sendRange(ctx context.Context, r Range) error {
	now := p.hub.now()
	p.end.To = min(cmp.Or(r.To, now), now)
	if r.From <= now {
		r.To = p.end.To
	}
	entries, err := p.hub.Bars(ctx, r)
	if err != nil {
		return err
	}
	var count int
	var lastGap series.Entry
	for e, err := range entries {
		if err != nil {
			p.noteFlaw(err)
			lastGap = series.Entry{}
			continue
		}
		p.end.More = p.Limit > 0 && count == p.Limit
		if p.end.More || ctx.Err() != nil {
			break
		}
		if e.IsGap() {
			lastGap = e
		}
		p.add(&e)
		count++
	}
	if p.end.More && lastGap.IsGap() { // why it is a gap would have come at the symbol's end
		p.explainGaps(ctx, Range{Symbols: []string{string(lastGap.Symbol)}, Timeframe: r.Timeframe, From: r.From, To: lastGap.End})
	}
	return nil
}

func (p *historyReply) explainGaps(ctx context.Context, r Range) {
	entries, err := p.hub.Bars(ctx, r)
	if err != nil {
		p.noteIncomplete(market.Symbol(r.Symbols[0]), err)
		return
	}
	for _, err := range entries {
		p.noteFlaw(err)
	}
}

// noteFlaw takes what Hub.Bars yields as an error.
func (p *historyReply) noteFlaw(err error) {
	if flaw, ok := errors.AsType[*Incomplete](err); ok {
		p.noteIncomplete(flaw.Symbol, flaw.Err)
	}
}

// recent is the last bars of one symbol, a timeframe after another.
type recent struct {
	entries [][]series.Entry
	short   bool
	err     error
}

func (p *historyReply) sendLast(ctx context.Context, timeframes []market.Timeframe) error {
	list := p.hub.candidates(p.Symbols)
	if err := p.hub.checkArchived(ctx, list); err != nil {
		return err
	}
	want := series.Recent{Bars: p.Last, SessionOnly: p.Session, Also: timeframes}
	for part := range slices.Chunk(list, max(historiesAtOnce/len(timeframes), 1)) {
		found := make([]recent, len(part))
		var reads errgroup.Group
		for i, c := range part {
			reads.Go(func() error {
				found[i] = p.hub.readLast(ctx, c, want)
				return ctx.Err()
			})
		}
		if reads.Wait() != nil {
			return nil // it was cancelled
		}
		for i, c := range part {
			p.addRecent(c.name, found[i])
		}
	}
	return nil
}

func (h *Hub) readLast(ctx context.Context, c *candidate, want series.Recent) (r recent) {
	past := c.upstream.Past
	if c.series.Symbol != "" {
		past = splicedPast{upstream: c.upstream, series: c.series, now: h.now}
	}
	want.Symbol = c.name
	for _, tf := range want.Also {
		want.Timeframe = tf
		entries, short, err := past.Last(ctx, want)
		r.entries = append(r.entries, entries)
		r.short = r.short || short || err != nil
		r.err = cmp.Or(r.err, err)
	}
	return r
}

func (p *historyReply) addRecent(name market.Symbol, r recent) {
	for _, entries := range r.entries {
		for i := range entries {
			p.add(&entries[i])
		}
	}
	if r.short {
		p.end.Short = append(p.end.Short, name)
	}
	if r.err != nil {
		p.noteIncomplete(name, r.err)
	}
}

func (p *historyReply) noteIncomplete(name market.Symbol, err error) {
	code := feed.Unavailable
	if errors.Is(err, rolling.ErrUnresolved) {
		code = feed.Unknown
	}
	p.end.Incomplete = append(p.end.Incomplete, wire.Rejection{Symbol: string(name), Code: string(code), Reason: err.Error()})
}

func (p *historyReply) add(e *series.Entry) {
	inColumns := p.Columns && !e.IsGap()
	if !inColumns || p.columns.Len() == columnRows || !p.columns.Takes(&e.Bar) {
		p.endRun()
	}
	if inColumns {
		p.columns.Add(&e.Bar)
	} else {
		p.chunk = wire.AppendPast(p.chunk, e, p.ID)
	}
	if len(p.chunk) >= chunkBytes {
		p.flush()
	}
}

func (p *historyReply) endRun() { p.chunk = p.columns.Flush(p.chunk, p.ID) }

func (p *historyReply) flush() {
	if p.conn.CheckOrigin(p.hub.knownOrigin()) {
		_ = p.conn.SendPaced(p.chunk) // it fails only once the connection's context has ended
	}
	p.chunk = nil
}
