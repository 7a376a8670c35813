package replay

import (
	"cmp"
	"slices"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// answer reports whether there is now a different set of tracks to play.
func (p *player) answer(request wire.Message) bool {
	switch r := request.(type) {
	case *wire.Sub:
		return p.sub(r)
	case *wire.Unsub:
		p.unsub(r)
	case *wire.SearchRequest:
		p.conn.Send(p.search(r))
	case *wire.Peek:
		p.conn.SendFrames(wire.AppendSnapshot(nil, r.ID, nil, nil, 0), 1)
	}
	return false
}

func (p *player) sub(r *wire.Sub) bool {
	selected, err := selectData(r.Channels, r.Timeframes, false)
	if err != nil {
		p.conn.Fail(r.ID, err)
		return false
	}
	ack := wire.Ack{ID: r.ID, Ends: map[market.Symbol]market.Time{}}
	var tracks []*track
	for _, text := range r.Symbols {
		symbol, _ := market.ParseSymbol(text) // nothing is recorded under what is no symbol
		t := &track{symbol: symbol, tf: selected.tf, sessionOnly: r.Session}
		t.sent, t.to = p.Range(symbol)
		if !p.has(symbol) {
			ack.Rejected = append(ack.Rejected, wire.Rejection{Symbol: text, Code: string(feed.Unknown), Reason: "the recording has nothing of it in this range"})
			continue
		}
		// A live quote channel is silent while nothing changes, so a strategy that
		// asks for it beside its bars copes with that, and runs here unchanged.
		for _, channel := range selected.others {
			if channel != wire.ChannelQuote || !selected.bars {
				ack.Rejected = append(ack.Rejected, wire.Rejection{Symbol: text, Channel: channel, Code: string(feed.Unsupported), Reason: "a replay has only bars"})
			}
		}
		if _, repeated := ack.Ends[symbol]; selected.bars && !repeated {
			t.sent = max(t.sent, p.played)
			ack.At = min(cmp.Or(ack.At, t.sent), t.sent)
			ack.Ends[symbol] = t.sent
			ack.Symbols = append(ack.Symbols, symbol)
			tracks = append(tracks, t)
		}
	}
	p.conn.Send(ack)
	p.conn.SendFrames(wire.AppendSnapshot(nil, r.ID, nil, nil, 0), 1)
	if r.History > 0 || r.After != nil {
		if err := p.sendPast(r, tracks); err != nil {
			p.fail(err)
		}
	}
	p.drop(ack.Ends, func(tf market.Timeframe) bool { return tf == selected.tf })
	p.tracks = append(p.tracks, tracks...)
	return len(tracks) > 0
}

func (p *player) unsub(r *wire.Unsub) {
	selected, err := selectData(r.Channels, r.Timeframes, true)
	if err != nil {
		p.conn.Fail(r.ID, err)
		return
	}
	ack := wire.Ack{ID: r.ID, At: p.played}
	named := map[market.Symbol]market.Time{}
	for _, text := range r.Symbols {
		if symbol, err := market.ParseSymbol(text); err == nil {
			ack.Symbols = append(ack.Symbols, symbol)
			named[symbol] = 0
		}
	}
	p.drop(named, func(tf market.Timeframe) bool { return selected.bars && (len(r.Timeframes) == 0 || tf == selected.tf) })
	p.conn.Send(ack)
}

func (p *player) drop(symbols map[market.Symbol]market.Time, timeframes func(market.Timeframe) bool) {
	meant := func(symbol market.Symbol, tf market.Timeframe) bool {
		_, named := symbols[symbol]
		return named && timeframes(tf)
	}
	p.tracks = slices.DeleteFunc(p.tracks, func(t *track) bool { return meant(t.symbol, t.tf) })
	p.ahead = slices.DeleteFunc(p.ahead, func(e series.Entry) bool { return meant(e.Symbol, e.Timeframe) })
}

// sendPast sends what lies before the playback, just as it was recorded.
func (p *player) sendPast(r *wire.Sub, tracks []*track) error {
	live := wire.Live{ID: r.ID}
	for _, t := range tracks {
		after, resumes := resumePoint(r.After, t.symbol)
		if r.History > 0 {
			var short bool
			after, short = p.reachBack(t, r.History)
			if short {
				live.Short = append(live.Short, t.symbol)
			}
		} else if !resumes {
			continue
		}
		for e, err := range p.read(t, after, t.sent) {
			if err == nil {
				err = p.conn.SendPaced(wire.AppendPast(nil, &e, r.ID))
			}
			if err != nil {
				return err
			}
		}
		t.sent = max(t.sent, after)
	}
	p.conn.Send(live)
	return nil
}

// reachBack returns the time after which t has n bars before the playback.
func (p *player) reachBack(t *track, n int) (after market.Time, short bool) {
	first, _ := p.Readers.Span(t.symbol)
	for reach := market.Time(0).Add(t.tf.Duration()) * market.Time(n); ; reach *= 4 {
		var ends []market.Time
		for e, err := range p.read(t, t.sent-reach, t.sent) {
			if err == nil && !e.IsGap() { // the read that sends them reports the error
				ends = append(ends[max(len(ends)+1-n, 0):], e.End)
			}
		}
		if len(ends) == n {
			return ends[0] - 1, false
		}
		if t.sent-reach <= first {
			return 0, true
		}
	}
}

type selection struct {
	tf     market.Timeframe
	bars   bool
	others []string
}

func selectData(channels, timeframes []string, all bool) (s selection, err error) {
	s.bars = len(channels) == 0 || slices.Contains(channels, wire.ChannelBar)
	if !all {
		s.others = slices.DeleteFunc(channels, func(name string) bool { return name == wire.ChannelBar })
	}
	if len(timeframes) > 0 {
		s.tf, err = market.ParseTimeframe(timeframes[0])
	}
	return s, err
}

func resumePoint(after *wire.After, symbol market.Symbol) (market.Time, bool) {
	if after == nil {
		return 0, false
	}
	for text, at := range after.Each {
		if name, _ := market.ParseSymbol(text); name == symbol {
			return at, true
		}
	}
	return after.All, after.Each == nil
}
