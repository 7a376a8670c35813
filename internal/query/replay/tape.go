package replay

import (
	"iter"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// marketLag is how far one market's progress may be behind another's and still
// hold markers back. Past it, that market is no longer being recorded.
const marketLag = 30 * time.Second

// tapeReader reads the tape of the held symbols, one batch ahead.
type tapeReader struct {
	symbols []market.Symbol
	tracks  map[market.Symbol]*track
	markets map[string]series.Progress // the latest of each

	next *store.Taped // nil at the end
	err  error

	source *source
	pull   func() (*store.Taped, error, bool)
	stop   func()
}

func newTapeReader(s *source, t *timeline) *tapeReader {
	r := &tapeReader{source: s, tracks: t.bars.tracks, markets: map[string]series.Progress{}}
	var channels feed.Channels
	var until market.Time
	after := s.now
	for _, h := range t.held {
		track := r.tracks[h.Symbol]
		r.symbols = append(r.symbols, h.Symbol)
		r.markets[track.market] = series.Progress{Horizon: s.horizon}
		channels |= h.Channels
		until = max(until, track.until)
		if s.awaitsFirstQuote(h.Symbol) {
			after = min(after, s.now.Add(-tapeSilence))
		}
	}
	until = min(until, t.closing.Add(marketLag)) // the tape may go on for other symbols
	r.pull, r.stop = iter.Pull2(s.stored.Tape(s.ctx, r.symbols, channels, store.PositionAfter(after), until))
	r.advance()
	return r
}

func (r *tapeReader) advance() {
	next, err, _ := r.pull()
	r.next = next
	if err != nil {
		r.next = nil
		r.err = r.source.unlessDamage(err)
	}
}

// nextAt returns when the next batch was sent, or Forever.
func (r *tapeReader) nextAt() market.Time {
	if r.next == nil {
		return store.Forever
	}
	return r.next.At
}

// isOurs reports whether the next batch is of a held market.
func (r *tapeReader) isOurs() bool {
	_, held := r.markets[r.next.Market]
	return held || r.next.Market == ""
}

// comesBefore reports whether the next batch is played before an entry that is due
// at the given time. While the tape runs, as last shows, it places the entries.
func (r *tapeReader) comesBefore(due, last market.Time) bool {
	if r.next == nil {
		return false
	}
	resumes := r.nextAt().Add(-tapeSilence)
	return resumes <= last || resumes < due
}

// copyTo copies the quotes, trades and books of the next batch that are in the period.
func (r *tapeReader) copyTo(b *feed.Batch) {
	inPeriod := func(symbol market.Symbol) bool { return r.source.periods[symbol].holds(r.next.At) }
	b.QuoteRound = r.next.QuoteRound
	for _, q := range r.next.Quotes {
		if inPeriod(q.Symbol) {
			b.Quotes = append(b.Quotes, q)
		}
	}
	for _, t := range r.next.Trades {
		if inPeriod(t.Symbol) {
			b.Trades = append(b.Trades, t)
		}
	}
	for _, book := range r.next.Books {
		if inPeriod(book.Symbol) {
			book.Bids = slices.Clone(book.Bids)
			book.Asks = slices.Clone(book.Asks)
			b.Books = append(b.Books, book)
		}
	}
}

// progress adds the next batch's to that of the other held markets. The symbols of a
// market are waiting if it is behind another, or behind the horizon that was reached,
// as it is just after a restart.
func (r *tapeReader) progress(reached market.Time) (all series.Progress) {
	next := r.next.Progress
	r.markets[r.next.Market] = series.Progress{Horizon: next.Horizon, Waiting: slices.Clone(next.Waiting)}
	all.Horizon = reached
	for _, p := range r.markets {
		all.Horizon = max(all.Horizon, p.Horizon)
	}
	for name, p := range r.markets {
		if all.Horizon.Sub(p.Horizon) > marketLag {
			continue
		}
		all.Waiting = append(all.Waiting, p.Waiting...)
		if p.Horizon == all.Horizon {
			continue
		}
		for _, symbol := range r.symbols {
			isListed := slices.ContainsFunc(p.Waiting, func(w series.Wait) bool { return w.Symbol == symbol })
			if r.tracks[symbol].market == name && !isListed {
				all.Waiting = append(all.Waiting, series.Wait{Symbol: symbol, Through: p.Horizon})
			}
		}
	}
	return all
}
