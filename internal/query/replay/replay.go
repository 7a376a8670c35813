// Package replay serves a recording over the live protocol. Each connection gets
// a real hub of its own, which is fed from the store and waits for its reader.
package replay

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/query"
	"github.com/tickmux/tickmux/internal/query/listing"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// Options say what to play. All but Speed are required.
type Options struct {
	Past   *query.Service // an offline one
	Listed *listing.Recorded

	// Period returns what is played of a symbol: the entries with from < End <= to.
	// It may depend on the symbol's time zone.
	Period func(market.Symbol) (from, to market.Time)

	// MarketOf names a symbol's market, as a gateway does.
	MarketOf func(market.Symbol) string

	Speed float64 // a multiple of real time; 0 is as fast as the client reads
	Log   *slog.Logger
}

// Recording is a server.Handler of what was stored in a period.
type Recording struct {
	Options
	stored  store.Merged
	symbols []market.Symbol          // those with something to play, sorted
	periods map[market.Symbol]period // of those

	openings   map[string]func() market.Time // by market
	progress   atomic.Pointer[Progress]
	failure    atomic.Pointer[error]
	damageOnce sync.Once
}

type period struct{ from, to market.Time }

func (p period) overlaps(first, last market.Time) bool { return p.from < last && first < p.to }

func (p period) holds(t market.Time) bool { return p.from < t && t <= p.to }

// New returns the Recording of a period, which may be empty.
func New(opts Options) *Recording {
	r := &Recording{
		Options: opts, stored: opts.Past.Stored(),
		periods: map[market.Symbol]period{}, openings: map[string]func() market.Time{},
	}
	known := slices.Concat(r.stored.Symbols(), r.stored.Held())
	slices.Sort(known)
	for _, symbol := range slices.Compact(known) {
		var p period
		p.from, p.to = r.Period(symbol)
		reachesIn := func(provider *store.Reader) bool { return p.overlaps(provider.Span(symbol)) }
		if !slices.ContainsFunc(r.stored, reachesIn) && !r.wasQuoted(symbol, p) {
			continue
		}
		r.symbols = append(r.symbols, symbol)
		r.periods[symbol] = p
		name := r.MarketOf(symbol)
		r.openings[name] = sync.OnceValue(func() market.Time { return r.findOpening(name) })
	}
	return r
}

// wasQuoted reports whether the tape has a symbol in a period. An option may be quoted
// all day and never trade.
func (r *Recording) wasQuoted(symbol market.Symbol, p period) bool {
	mark, _ := r.stored.State(symbol)
	if mark.Through != 0 && mark.Through < p.from || !p.overlaps(r.stored.Taped()) {
		return false
	}
	taped, err := r.stored.TapedChannels(context.Background(), symbol, p.from, p.to)
	return taped != 0 || err != nil // the playback will meet the error too
}

func (r *Recording) has(symbol market.Symbol) bool {
	_, found := r.periods[symbol]
	return found
}

// Symbols returns, sorted, those that have something to play.
func (r *Recording) Symbols() []market.Symbol { return r.symbols }

// Progress is how far a playback has come.
type Progress struct {
	Reached time.Time // in the exchange's zone; zero before the first step
	Percent int
}

// Progress returns that of the playback which moved last.
func (r *Recording) Progress() Progress {
	if p := r.progress.Load(); p != nil {
		return *p
	}
	return Progress{}
}

// Err returns why a playback was cut short, if any was.
func (r *Recording) Err() error {
	if err := r.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// unlessDamage passes over a damaged file, for which the store yields gaps.
func (r *Recording) unlessDamage(err error) error {
	if !query.IsDamage(err) {
		return err
	}
	r.damageOnce.Do(func() { r.Log.Warn("part of the recording is damaged; gaps stand for what is lost", "err", err) })
	return nil
}

var status = wire.Status{Venue: "replay", State: string(feed.Live), Detail: "playing a recording"}

// Serve implements server.Handler.
func (r *Recording) Serve(conn *server.Conn) {
	conn.Send(status)
	p := newPlayer(r, conn)
	defer p.close()
	if conn.Steps() {
		p.playInSteps()
	} else {
		p.playFreely()
	}
}

// Describe implements server.Handler.
func (r *Recording) Describe(stats *wire.Stats) {
	stats.Venues = []wire.VenueStats{{Status: status, Symbols: r.symbols}}
}
