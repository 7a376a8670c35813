package store

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/market"
)

// Recording is one market's live providers: those of its venues, and any other
// that has its symbols. It implements feed.Recording.
type Recording struct {
	Merged
	market    string
	venues    []string
	recorders []*Recorder // the venues' come first, in their order

	mu     sync.Mutex
	owners map[market.Symbol]*Recorder // where each symbol was last appended
}

// Recording returns the recording of a market, which has at least one venue.
func (s *Store) Recording(info feed.Info) *Recording {
	rec := &Recording{market: info.Name, venues: info.Venues, owners: map[market.Symbol]*Recorder{}}
	for _, venue := range info.Venues {
		rec.recorders = append(rec.recorders, s.Provider(Live.Of(venue)))
	}
	inMarket := func(symbol market.Symbol) bool { return slices.Contains(info.Exchanges, symbol.Exchange()) }
	for _, r := range s.all() {
		if r.folder.is(Live) && !slices.Contains(rec.recorders, r) && slices.ContainsFunc(r.marked(), inMarket) {
			rec.recorders = append(rec.recorders, r)
		}
	}
	for _, r := range rec.recorders {
		rec.Merged = append(rec.Merged, r.Reader)
	}
	return rec
}

// Append records a batch that is about to be sent, under the provider of its
// venue, or of the market's first if it names none. It copies the batch.
//
// It returns once the batch's bars, gaps and absences are with the system, so
// that kill -9 cannot make the recording differ from what was sent.
func (rec *Recording) Append(b *feed.Batch) {
	r := rec.recorders[max(0, slices.Index(rec.venues, b.Venue))]
	if len(rec.recorders) > 1 && len(b.Entries)+len(b.Marks) > 0 {
		rec.handOver(b, r)
	}
	r.append(rec.market, b)
	if len(b.Entries)+len(b.Progress.Absences) > 0 {
		r.awaitWrite()
	}
}

// Feeder returns the venue that last fed a symbol, or "" if none of the market's did.
func (rec *Recording) Feeder(symbol market.Symbol) string {
	if i := slices.Index(rec.Merged, rec.owner(symbol)); 0 <= i && i < len(rec.venues) {
		return rec.venues[i]
	}
	return ""
}

// handOver makes r the owner of the batch's symbols. What their last owners hold
// is written first, so that a crash seldom leaves a hole before the new entries.
func (rec *Recording) handOver(b *feed.Batch, r *Recorder) {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	var previous []*Recorder
	claim := func(symbol market.Symbol) {
		owner, seen := rec.owners[symbol]
		if owner == r {
			return
		}
		if !seen {
			owner = rec.recorderOf(rec.owner(symbol))
		}
		rec.owners[symbol] = r
		if owner == nil || owner == r {
			return
		}
		r.takeOver(symbol, owner.Reader)
		if !slices.Contains(previous, owner) {
			previous = append(previous, owner)
		}
	}
	for i := range b.Entries {
		claim(b.Entries[i].Symbol)
	}
	for i := range b.Marks {
		claim(b.Marks[i].Symbol)
	}
	for _, owner := range previous {
		owner.awaitWrite()
	}
}

func (rec *Recording) recorderOf(reader *Reader) *Recorder {
	i := slices.Index(rec.Merged, reader)
	if i < 0 {
		return nil
	}
	return rec.recorders[i]
}

// SetAsideAfter is Recorder.SetAsideAfter over every provider.
func (rec *Recording) SetAsideAfter(ctx context.Context, cutoff market.Time) (err error) {
	for _, r := range rec.recorders {
		err = errors.Join(err, r.SetAsideAfter(ctx, cutoff))
	}
	return err
}
