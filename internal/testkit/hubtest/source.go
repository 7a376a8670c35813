// Package hubtest runs the real hub and server on a source that a test scripts.
package hubtest

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/serve/hub"
	"github.com/tickmux/tickmux/market"
)

// Source is a venue called "test" with the exchange NSE, and its recording in
// memory. Every symbol exists unless its name starts with NOPE, and has every
// channel, but an -INDEX has no book. It outlives the gateways that serve it.
type Source struct {
	// These may be set before the source is served.
	Absentees []hub.Absentee // as an earlier gateway left them
	Capacity  int
	OnLookup  func(context.Context, market.Symbol) error // an error fails the look-up
	Candles   []series.Entry                             // history from before the recording
	OnLast    func() error                               // an error leaves out the Candles, as when a venue cannot be asked
	OnSearch  func() error                               // an error fails the search
	OnRecord  func(*feed.Batch)
	Hours     hub.Hours // if not always open
	Catalog   hub.Catalog

	publishing sync.Mutex // a sink takes one call at a time
	sink       feed.Sink  // nil while no gateway runs

	mu       sync.Mutex
	wanted   map[market.Symbol]feed.Channels
	heard    [][]feed.Interest
	recorded map[market.Symbol][]series.Entry
	absences []series.Absence
}

// Upstream returns the source with its recording.
func (s *Source) Upstream() hub.Upstream {
	hours := cmp.Or[hub.Hours](s.Hours, alwaysOpen)
	return hub.Upstream{Source: s, Past: s, Archive: s, Catalog: s.Catalog, Record: s.record, Hours: func(market.Symbol) hub.Hours { return hours }}
}

var alwaysOpen = calendar.AlwaysOpen(time.UTC).For("NSE.ANY")

// ShortDays last 100 seconds, and are in session from the 20th to the 32nd.
type ShortDays struct{}

// Market implements hub.Hours.
func (ShortDays) Market() calendar.Market { return calendar.Market{Exchange: "NSE"} }

// Day implements hub.Hours.
func (ShortDays) Day(t market.Time) calendar.Day {
	const length = 100_000
	start := t - (t%length+length)%length
	return calendar.Day{Start: start, Open: start + 20_000, Close: start + 32_000, End: start + length}
}

// ClosedEarly publishes Bar(symbol, n), and says that the symbol is complete through it.
func (s *Source) ClosedEarly(symbol market.Symbol, n int) {
	bar := Bar(symbol, n)
	s.Publish(&feed.Batch{Entries: []series.Entry{bar}, Progress: series.Progress{Ahead: []series.Wait{{Symbol: symbol, Through: bar.End}}}})
}

// Progress says that every series is complete through second n, but for the given absences.
func (s *Source) Progress(n int, absences ...series.Absence) {
	s.Publish(&feed.Batch{Progress: series.Progress{Horizon: market.Time(n) * 1000, Absences: absences}})
}

// Bar returns the 1-second bar that ends at second n, with n as its volume.
func Bar(symbol market.Symbol, n int) series.Entry {
	price := market.NewDecimal(81_250+int64(n%100), 2)
	return series.Entry{Bar: market.Bar{
		Symbol: symbol, Start: market.Time(n-1) * 1000, End: market.Time(n) * 1000,
		Open: price, High: price, Low: price, Close: price, Volume: market.Int(int64(n)),
	}}
}

// Bars publishes Bar(symbol, n) for each n from first to last, as one batch.
func (s *Source) Bars(symbol market.Symbol, first, last int) { s.flagged(symbol, first, last, 0) }

// OffSession is Bars from outside trading hours.
func (s *Source) OffSession(symbol market.Symbol, first, last int) {
	s.flagged(symbol, first, last, market.OffSession)
}

func (s *Source) flagged(symbol market.Symbol, first, last int, flags market.Flags) {
	var b feed.Batch
	for n := first; n <= last; n++ {
		bar := Bar(symbol, n)
		bar.Flags = flags
		b.Entries = append(b.Entries, bar)
	}
	s.Publish(&b)
}

// Publish delivers a batch, or only records it if no gateway runs.
func (s *Source) Publish(b *feed.Batch) {
	if !s.Tell(func(sink feed.Sink) { sink.Publish(b) }) {
		s.record(b)
	}
}

// Tell calls f with the gateway's sink, and reports whether there is one.
func (s *Source) Tell(f func(feed.Sink)) bool {
	s.publishing.Lock()
	defer s.publishing.Unlock()
	if s.sink != nil {
		f(s.sink)
	}
	return s.sink != nil
}

// Wanted returns what the gateway now asks for.
func (s *Source) Wanted() map[market.Symbol]feed.Channels {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.wanted)
}

// Heard returns the differences given to Want since the last call.
func (s *Source) Heard() [][]feed.Interest {
	s.mu.Lock()
	defer s.mu.Unlock()
	heard := s.heard
	s.heard = nil
	return heard
}

// Info implements feed.Source.
func (s *Source) Info() feed.Info {
	return feed.Info{Name: "test", Venues: []string{"test"}, Exchanges: []string{"NSE"}, Capacity: s.Capacity}
}

// Lookup implements feed.Source.
func (s *Source) Lookup(ctx context.Context, symbol market.Symbol) (feed.Instrument, error) {
	found := feed.Instrument{Symbol: symbol, Channels: feed.Bars | feed.Quotes | feed.Ticks | feed.Trades}
	if s.OnLookup != nil {
		if err := s.OnLookup(ctx, symbol); err != nil {
			return found, err
		}
	}
	if strings.HasPrefix(symbol.Name(), "NOPE") {
		return found, &feed.Refusal{Code: feed.Unknown, Reason: "no such symbol"}
	}
	if !strings.HasSuffix(symbol.Name(), "-INDEX") {
		found.Channels |= feed.Books
	}
	for _, e := range s.entries(symbol) {
		found.Ends[e.Timeframe] = e.End
	}
	return found, nil
}

// Search implements feed.Source. It finds the stock that is named.
func (s *Source) Search(_ context.Context, query string, _ int) ([]feed.Instrument, error) {
	if err := failure(s.OnSearch); err != nil {
		return nil, err
	}
	symbol, err := market.ParseSymbol("NSE." + query + "-EQ")
	if err != nil {
		return nil, err
	}
	return []feed.Instrument{{Symbol: symbol, Description: query}}, nil
}

// Want implements feed.Source.
func (s *Source) Want(changes []feed.Interest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heard = append(s.heard, changes)
	if s.wanted == nil {
		s.wanted = map[market.Symbol]feed.Channels{}
	}
	for _, c := range changes {
		s.wanted[c.Symbol] = c.Channels
		if c.Channels == 0 {
			delete(s.wanted, c.Symbol)
		}
	}
}

// Run implements feed.Source.
func (s *Source) Run(ctx context.Context, sink feed.Sink) {
	s.attach(sink)
	<-ctx.Done()
	s.attach(nil)
}

func (s *Source) attach(sink feed.Sink) {
	s.publishing.Lock()
	defer s.publishing.Unlock()
	s.sink = sink
}

// Stats implements feed.Source.
func (s *Source) Stats() []feed.Stats { return []feed.Stats{{Venue: "test"}} }

func (s *Source) record(b *feed.Batch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.recorded == nil {
		s.recorded = map[market.Symbol][]series.Entry{}
	}
	if s.OnRecord != nil {
		s.OnRecord(b)
	}
	s.absences = append(s.absences, b.Progress.Absences...)
	for _, e := range b.Entries {
		s.recorded[e.Symbol] = append(s.recorded[e.Symbol], e)
	}
}

func (s *Source) entries(symbol market.Symbol) []series.Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.recorded[symbol]
}

// After implements hub.Past.
func (s *Source) After(_ context.Context, symbol market.Symbol, tf market.Timeframe, after market.Time) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		for _, e := range s.entries(symbol) {
			if e.Timeframe == tf && e.End > after && !yield(e, nil) {
				return
			}
		}
	}
}

// Last implements hub.Past.
func (s *Source) Last(_ context.Context, want series.Recent) (last []series.Entry, short bool, err error) {
	symbol, tf, n := want.Symbol, want.Timeframe, want.Bars
	entries := s.entries(symbol)
	err = failure(s.OnLast)
	if err == nil {
		entries = slices.Concat(s.Candles, entries)
	}
	for _, e := range slices.Backward(entries) {
		if e.Timeframe != tf || n == 0 || want.Until != 0 && e.End > want.Until || want.SessionOnly && !e.InSession() {
			continue
		}
		last = append(last, e)
		if !e.IsGap() {
			n--
		}
	}
	slices.Reverse(last)
	return last, n > 0, err
}

func failure(hook func() error) error {
	if hook == nil {
		return nil
	}
	return hook()
}

// Absences implements hub.Past.
func (s *Source) Absences(_ context.Context, symbol market.Symbol, after, until market.Time) (found []series.Absence, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range s.absences {
		if a.Symbol == symbol && a.Until > after && a.From < until {
			found = append(found, a)
		}
	}
	return found, nil
}

// Check implements hub.Archive.
func (s *Source) Check(ctx context.Context, symbol market.Symbol) error {
	_, err := s.Lookup(ctx, symbol)
	return err
}

// Between implements hub.Archive.
func (s *Source) Between(ctx context.Context, symbol market.Symbol, tf market.Timeframe, after, until market.Time) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		for e, err := range s.After(ctx, symbol, tf, after) {
			if e.End > until {
				break
			}
			if !yield(e, err) {
				return
			}
		}
		if err := failure(s.OnLast); err != nil {
			yield(series.Entry{}, err)
		}
	}
}
