package feed_test

import (
	"context"
	"iter"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

const (
	held       = feed.Bars | feed.Quotes | feed.Ticks
	everything = held | feed.Trades | feed.Books
)

// wednesday returns a time of an ordinary trading day in India.
func wednesday(hour, minute int) time.Time {
	return time.Date(2026, time.December, 23, hour, minute, 0, 0, calendar.IST())
}

func sleepUntil(t time.Time) { time.Sleep(time.Until(t)) }

// tape is a Sink that keeps everything, and a Recording of the same.
type tape struct {
	mu       sync.Mutex
	entries  []series.Entry
	marks    map[market.Symbol]series.Mark
	quotes   []market.Quote
	trades   []market.Trade
	books    []market.Book
	statuses []feed.Status
	losses   []feed.Loss
	fedBy    []string      // the venue of each entry
	sentAt   []time.Time   // of each entry
	latest   []feed.Status // of every venue
	through  market.Time
	broken   []series.Entry // those that broke the promise of an earlier Through
}

func (p *tape) Publish(b *feed.Batch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range b.Entries {
		p.fedBy = append(p.fedBy, b.Venue)
		p.sentAt = append(p.sentAt, time.Now())
		if e.End <= p.through {
			p.broken = append(p.broken, e)
		}
	}
	for _, m := range b.Marks {
		p.marks[m.Symbol] = m
	}
	p.entries = append(p.entries, b.Entries...)
	p.quotes = append(p.quotes, b.Quotes...)
	p.trades = append(p.trades, b.Trades...)
	p.books = append(p.books, b.Books...)
	p.through = max(p.through, b.Through)
}

func (p *tape) SetStatus(statuses ...feed.Status) {
	status := statuses[0]
	status.Venue = ""
	p.mu.Lock()
	defer p.mu.Unlock()
	p.statuses = append(p.statuses, status)
	p.latest = statuses
}

func (p *tape) Drop(symbol market.Symbol, channels feed.Channels, why feed.Refusal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.losses = append(p.losses, feed.Loss{Symbol: symbol, Channels: channels, Why: why})
}

func (p *tape) State(symbol market.Symbol) (mark series.Mark, ends series.Ends) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range p.entries {
		if e.Symbol == symbol {
			ends[e.Timeframe] = e.End
		}
	}
	return p.marks[symbol], ends
}

func (p *tape) Feeder(symbol market.Symbol) (venue string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, e := range p.entries {
		if e.Symbol == symbol {
			venue = p.fedBy[i]
		}
	}
	return venue
}

func (p *tape) Read(_ context.Context, symbol market.Symbol, tf market.Timeframe, after, until market.Time) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		for _, e := range p.series(symbol, tf) {
			if after < e.End && e.End <= until && !yield(e, nil) {
				return
			}
		}
	}
}

func (*tape) PowerCut() market.Time { return 0 }

func (p *tape) SetAsideAfter(_ context.Context, cutoff market.Time) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.entries = slices.DeleteFunc(p.entries, func(e series.Entry) bool { return e.End > cutoff })
	maps.DeleteFunc(p.marks, func(_ market.Symbol, m series.Mark) bool { return m.Through > cutoff })
	p.through = 0
	return nil
}

func (p *tape) series(symbol market.Symbol, tf market.Timeframe) (entries []series.Entry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range p.entries {
		if e := &p.entries[i]; e.Symbol == symbol && e.Timeframe == tf {
			entries = append(entries, *e)
		}
	}
	return entries
}

// rig is a running Market and what it has delivered. It lives in fake time.
type rig struct {
	jitter float64 // from the next start on
	*feed.Market
	t         *testing.T
	tape      *tape
	recording feed.Recording
	stop      func()
	log       strings.Builder // to be read after stop
}

func run(t *testing.T, venue feed.Venue, now func() time.Time) *rig { return runAll(t, now, venue) }

func runAll(t *testing.T, now func() time.Time, venues ...feed.Venue) *rig {
	r := &rig{t: t, tape: &tape{marks: map[market.Symbol]series.Mark{}}}
	r.recording = r.tape
	r.start(now, venues...)
	t.Cleanup(func() { r.stop() })
	return r
}

// start may be called again after stop, for a restart on the same recording.
func (r *rig) start(now func() time.Time, venues ...feed.Venue) {
	m := feed.NewMarket("test", venues, feed.Options{
		Recording: r.recording, Grace: 2 * time.Second, Jitter: r.jitter, Now: now, Log: slog.New(slog.NewTextHandler(&r.log, nil)),
	})
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	running.Go(func() { m.Run(ctx, r.tape) })
	r.Market = m
	r.stop = func() {
		cancel()
		running.Wait()
	}
}

// Candles returns the first venue's.
func (r *rig) Candles(ctx context.Context, symbol market.Symbol, tf market.Timeframe, from, to market.Time) ([]series.Entry, error) {
	return r.Market.Candles(ctx, r.Info().Venues[0], symbol, tf, from, to)
}

// want looks the symbols up and asks for channels of them, as the hub does.
func (r *rig) want(channels feed.Channels, symbols ...market.Symbol) {
	r.t.Helper()
	var changes []feed.Interest
	for _, symbol := range slices.Sorted(slices.Values(symbols)) {
		if _, err := r.Lookup(r.t.Context(), symbol); err != nil {
			r.t.Fatal(err)
		}
		changes = append(changes, feed.Interest{Symbol: symbol, Channels: channels})
	}
	r.Want(changes)
	synctest.Wait()
}

// seen returns a copy of what has been delivered.
func (r *rig) seen() *tape {
	synctest.Wait()
	p := r.tape
	p.mu.Lock()
	defer p.mu.Unlock()
	return &tape{
		entries: p.entries, quotes: p.quotes, trades: p.trades, books: p.books, statuses: p.statuses, losses: p.losses, broken: p.broken,
		fedBy: p.fedBy, sentAt: p.sentAt, latest: p.latest,
	}
}

func (r *rig) status() feed.Status {
	if statuses := r.seen().statuses; len(statuses) > 0 {
		return statuses[len(statuses)-1]
	}
	return feed.Status{State: feed.Idle}
}

// states returns the states passed through, whatever their details.
func (r *rig) states() (states []feed.State) {
	for _, status := range r.seen().statuses {
		states = append(states, status.State)
	}
	return slices.Compact(states)
}

func (r *rig) expect(state feed.State, detail string) {
	r.t.Helper()
	if got := r.status(); got.State != state || !strings.Contains(got.Detail, detail) {
		r.t.Fatalf("the status is %q, want %s with %q", got, state, detail)
	}
}

// tally sums up a symbol's 1-second series.
type tally struct {
	volume, largestBar market.Decimal
	gaps               []market.Gap
	flags              market.Flags // of any bar
}

// audit checks that no end repeats or goes back in any of a symbol's series.
func (r *rig) audit(symbol market.Symbol) (sum tally) {
	r.t.Helper()
	seen := r.seen()
	if len(seen.broken) > 0 {
		r.t.Errorf("published after a later Through: %v", seen.broken[0])
	}
	var ends series.Ends
	for i := range seen.entries {
		e := &seen.entries[i]
		if e.Symbol != symbol {
			continue
		}
		if e.End <= ends[e.Timeframe] {
			r.t.Errorf("%v follows an end of %v", *e, ends[e.Timeframe])
		}
		ends[e.Timeframe] = e.End
		if e.Timeframe != market.Second1 {
			continue
		}
		sum.volume = sum.volume.Add(e.Volume)
		sum.flags |= e.Flags
		if e.IsGap() {
			sum.gaps = append(sum.gaps, e.Gap())
		} else if sum.largestBar.Less(e.Volume) {
			sum.largestBar = e.Volume
		}
	}
	return sum
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func equalLists[T comparable](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
