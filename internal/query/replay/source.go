package replay

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/hub"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/internal/venue/fuzzy"
	"github.com/tickmux/tickmux/market"
)

// source is the recording as one connection's hub sees it: a feed.Source and a
// hub.Past that end at the replayed moment.
type source struct {
	*Recording
	ctx context.Context // the connection's

	playhead
	begun bool                          // a moment has been played
	ahead map[market.Symbol]market.Time // the ends of entries that were sent before the horizon reached them

	unheld map[market.Symbol][]period // found when first needed
}

// playhead is how far a playback has come.
type playhead struct {
	now     market.Time
	horizon market.Time // every series has been played up to here, but for late entries
	taped   market.Time // when the tape last had anything of the held markets
	marked  market.Time // the end of the last span that was called unrecorded
}

func (s *source) startAt(start market.Time) {
	s.now = start
	s.horizon = start
}

// pass moves the playhead past a moment.
func (s *source) pass(m *moment) {
	s.begun = true
	s.playhead = m.playhead
	for i := range m.Entries {
		if e := &m.Entries[i]; e.End > m.horizon {
			s.ahead[e.Symbol] = max(s.ahead[e.Symbol], e.End)
		}
	}
}

// played returns the time at which a symbol's past ends and its playback goes on.
func (s *source) played(symbol market.Symbol) market.Time {
	if !s.has(symbol) {
		return s.horizon
	}
	return min(s.periods[symbol].to, max(s.horizon, s.ahead[symbol]))
}

// noteAhead looks up the bars that a symbol has closed early. The playback knows only
// of those that it has sent, while the gateway had them for whoever asked.
func (s *source) noteAhead(symbol market.Symbol) {
	if s.taped <= s.horizon || !s.has(symbol) {
		return
	}
	through, err := s.stored.Ahead(s.ctx, symbol, store.PositionAfter(s.horizon.Add(-tapeSilence)), store.PositionAfter(s.now))
	if s.unlessDamage(err) != nil && s.ctx.Err() == nil {
		s.Log.Warn("cannot read which bars had closed early", "symbol", symbol, "err", err)
	}
	s.ahead[symbol] = max(s.ahead[symbol], through)
}

// warmsUpTo returns where a series' warm-up ends. If no recorded entry is on its way,
// that is the present: live, the warm-up would wait for the venue's latest candle.
func (s *source) warmsUpTo(symbol market.Symbol, tf market.Timeframe) market.Time {
	played := s.played(symbol)
	present := min(s.now, s.periods[symbol].to)
	if present > played && s.firstSeen(symbol, tf, played, present) == store.Forever {
		return present
	}
	return played
}

// awaitsFirstQuote reports whether the playhead is where a symbol's recording begins
// afresh. What the tape has just before that is yet to be played.
func (s *source) awaitsFirstQuote(symbol market.Symbol) bool {
	return !s.begun && s.opening(symbol) > s.periods[symbol].from
}

func (s *source) upstream() hub.Upstream {
	return hub.Upstream{
		Source: s, Past: s, Archive: s, Catalog: s, Recorded: s.ends, Quote: s.quote,
		Hours: func(symbol market.Symbol) hub.Hours { return s.Past.Schedule(symbol) },
	}
}

// ends returns where a symbol's series stand. One that has yet to begin has no end.
func (s *source) ends(symbol market.Symbol) (ends series.Ends) {
	played := s.played(symbol)
	first, _ := s.stored.Span(symbol)
	for tf := range series.Timeframes {
		if first < played.Add(-24*time.Hour) || s.firstSeen(symbol, tf, 0, played) != store.Forever {
			ends[tf] = played
		}
	}
	return ends
}

func (s *source) quote(symbol market.Symbol) (market.Quote, bool) {
	quote, _ := s.latest(symbol)
	return quote, quote.Symbol != ""
}

// latest returns the symbol's last quote and book so far, or zero values.
func (s *source) latest(symbol market.Symbol) (market.Quote, market.Book) {
	if !s.has(symbol) || s.awaitsFirstQuote(symbol) {
		return market.Quote{}, market.Book{}
	}
	quote, book, err := s.stored.Latest(s.ctx, symbol, store.PositionAfter(s.now))
	if s.unlessDamage(err) != nil && s.ctx.Err() == nil {
		s.Log.Warn("cannot read the last quote", "symbol", symbol, "err", err)
	}
	return quote, book
}

// Info implements feed.Source.
func (s *source) Info() feed.Info {
	return feed.Info{Name: status.Venue, Venues: []string{status.Venue}, Exchanges: s.exchanges()}
}

func (s *source) exchanges() (all []string) {
	for _, symbol := range s.symbols {
		all = append(all, symbol.Exchange())
	}
	return slices.Compact(all)
}

var notRecorded = &feed.Refusal{Code: feed.Unknown, Reason: "the recording has nothing of it in this period"}

// Lookup implements feed.Source.
func (s *source) Lookup(ctx context.Context, symbol market.Symbol) (feed.Instrument, error) {
	if !s.has(symbol) {
		return feed.Instrument{}, notRecorded
	}
	p := s.periods[symbol]
	taped, err := s.stored.TapedChannels(ctx, symbol, p.from, p.to)
	return feed.Instrument{Symbol: symbol, Channels: feed.Bars | taped, Ends: s.ends(symbol)}, s.unlessDamage(err)
}

// Search implements feed.Source.
func (s *source) Search(_ context.Context, text string, limit int) ([]feed.Instrument, error) {
	q := fuzzy.ParseQuery(text, s.exchanges()...)
	var found []feed.Instrument
	for _, symbol := range s.symbols {
		if q.Matches(symbol, "") {
			found = append(found, feed.Instrument{Symbol: symbol})
		}
	}
	best, _ := fuzzy.Best(q, found, limit, func(i feed.Instrument) (market.Symbol, string) { return i.Symbol, "" })
	return best, nil
}

// Want implements feed.Source. The player asks the hub what is held.
func (s *source) Want([]feed.Interest) {}

// Run implements feed.Source. The player feeds the hub, at the client's pace.
func (s *source) Run(context.Context, feed.Sink) {}

// Stats implements feed.Source.
func (s *source) Stats() []feed.Stats { return nil }

// After implements hub.Past.
func (s *source) After(ctx context.Context, symbol market.Symbol, tf market.Timeframe, after market.Time) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		for e, err := range s.stored.Read(ctx, symbol, tf, after, s.played(symbol)) {
			if err != nil && s.unlessDamage(err) == nil {
				continue
			}
			if !yield(e, err) {
				return
			}
		}
	}
}

// Last implements hub.Past.
func (s *source) Last(ctx context.Context, want series.Recent) (entries []series.Entry, short bool, err error) {
	if limit := s.warmsUpTo(want.Symbol, want.Timeframe); want.Until == 0 || want.Until > limit {
		want.Until = limit
	}
	past := s.Past
	if !s.wasLive(want.Symbol) {
		past = past.AllAsRecorded()
	}
	entries, short, err = past.Last(ctx, want)
	return entries, short, s.unlessDamage(err)
}

// Absences implements hub.Past.
func (s *source) Absences(ctx context.Context, symbol market.Symbol, after, until market.Time) ([]series.Absence, error) {
	absences, err := s.stored.Absences(ctx, symbol, after, until)
	return absences, s.unlessDamage(err)
}
