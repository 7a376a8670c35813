// Package replay serves a recording over the live protocol. Each connection
// has a playback of its own, which waits for its reader and so drops nothing.
package replay

import (
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

const searchResults = 50

// Recording is a server.Handler of the bars and gaps with From < End <= To.
type Recording struct {
	Readers store.Merged

	// Range returns From and To, which may depend on the symbol's time zone.
	Range func(market.Symbol) (from, to market.Time)

	Speed float64 // 0 is as fast as the client reads
	Log   *slog.Logger
}

var status = wire.Status{Venue: "replay", State: string(feed.Live), Detail: "playing a recording"}

// Serve implements server.Handler.
func (r *Recording) Serve(conn *server.Conn) {
	conn.Send(status)
	requests := make(chan wire.Message)
	var playing sync.WaitGroup
	playing.Go(func() { newPlayer(r, conn).run(requests) })
	for request := range conn.Requests() {
		select {
		case requests <- request:
		case <-conn.Context().Done():
		}
	}
	playing.Wait()
}

// Describe implements server.Handler.
func (r *Recording) Describe(stats *wire.Stats) {
	stats.Venues = []wire.VenueStats{{Status: status, Symbols: r.Symbols()}}
}

// Symbols returns, sorted, those that have something to play.
func (r *Recording) Symbols() []market.Symbol {
	return slices.DeleteFunc(r.Readers.Symbols(), func(s market.Symbol) bool { return !r.has(s) })
}

// has reports whether any provider's entries of the symbol reach into the range.
func (r *Recording) has(symbol market.Symbol) bool {
	from, to := r.Range(symbol)
	return slices.ContainsFunc(r.Readers, func(reader *store.Reader) bool {
		first, last := reader.Span(symbol)
		return from < last && first < to
	})
}

func (r *Recording) search(request *wire.SearchRequest) wire.SearchResults {
	reply := wire.SearchResults{ID: request.ID}
	query := strings.ToUpper(strings.TrimSpace(request.Query))
	for _, symbol := range r.Symbols() {
		if len(reply.Results) < searchResults && strings.Contains(string(symbol), query) {
			reply.Results = append(reply.Results, wire.Match{Symbol: symbol})
		}
	}
	return reply
}
