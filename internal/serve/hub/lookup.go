package hub

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/internal/india/rolling"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/venue/fuzzy"
	"github.com/tickmux/tickmux/market"
)

const (
	lookupsAtOnce = 4           // for one request
	lookupTimeout = time.Minute // for all of one request's symbols; the rest are unavailable

	searchResults  = 50
	searchQueryMax = 100
)

// candidate is one symbol of a request on its way to being held.
type candidate struct {
	sent     string // as the client spelt it
	name     market.Symbol
	upstream *upstream
	found    *feed.Instrument
	refusal  *feed.Refusal

	// Of a rolling symbol.
	series   rolling.Series
	present  instrument.Stretch
	contract *candidate
}

// candidates parses the symbols of a request and leaves out repeats.
func (h *Hub) candidates(texts []string) []*candidate {
	list := make([]*candidate, 0, len(texts))
	seen := make(map[market.Symbol]bool, len(texts))
	for _, text := range texts {
		name, err := market.ParseSymbol(text)
		c := &candidate{sent: text, name: name, upstream: h.upstreamOf(name)}
		switch {
		case err != nil:
			c.refusal = &feed.Refusal{Code: feed.Unknown, Reason: err.Error()}
		case c.upstream == nil:
			c.refusal = &feed.Refusal{Code: feed.Unsupported, Reason: h.noVenueFor(name)}
		case seen[name]:
			continue
		}
		list = append(list, c)
		seen[name] = true
	}
	return list
}

func (h *Hub) upstreamOf(name market.Symbol) *upstream {
	for _, v := range h.upstreams {
		if slices.Contains(v.Exchanges, name.Exchange()) {
			return v
		}
	}
	return nil
}

func (h *Hub) exchanges() (all []string) {
	for _, v := range h.upstreams {
		all = append(all, v.Exchanges...)
	}
	return all
}

func (h *Hub) noVenueFor(name market.Symbol) string {
	return fmt.Sprintf("no venue is set up for the exchange %s: this gateway's settings give it %s", name.Exchange(), strings.Join(h.exchanges(), ", "))
}

// whenKnown runs f as the hub's owner, once each candidate is either refused,
// already held or looked up. It does nothing if ctx ends first.
func (h *Hub) whenKnown(ctx context.Context, list []*candidate, f func()) {
	limited, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	for ctx.Err() == nil {
		var unknown []*candidate
		var now market.Time
		h.locked(func() {
			now = h.now()
			h.emptyInboxes() // so that a snapshot is no older than it need be
			for _, c := range list {
				if c.refusal == nil && c.found == nil && c.upstream.symbols[c.name] == nil {
					unknown = append(unknown, c)
				}
			}
			if len(unknown) == 0 {
				f()
			}
		})
		if len(unknown) == 0 {
			return
		}
		var lookups errgroup.Group
		lookups.SetLimit(lookupsAtOnce)
		for _, c := range unknown {
			lookups.Go(func() error {
				c.lookUp(limited, now)
				return nil
			})
		}
		_ = lookups.Wait() // each candidate keeps its own outcome
	}
}

func (c *candidate) lookUp(ctx context.Context, now market.Time) {
	if ctx.Err() != nil {
		c.refusal = asRefusal(ctx.Err())
		return
	}
	if c.upstream.isRolling(c.name) {
		c.lookUpRolling(ctx, now)
		return
	}
	found, err := c.upstream.Source.Lookup(ctx, c.name)
	if err != nil {
		c.refusal = asRefusal(err)
		return
	}
	c.found = &found
}

// symbolOf returns the candidate's held symbol, or a new one that settle will
// add to its venue.
func (h *Hub) symbolOf(c *candidate) *symbol {
	if s := c.upstream.symbols[c.name]; s != nil {
		return s
	}
	if c.contract != nil {
		return h.newRolling(c)
	}
	s := &symbol{name: c.name, upstream: c.upstream, offered: topicsOf(c.found.Channels), wanted: feed.Interest{Symbol: c.name}, ends: c.found.Ends}
	if !c.upstream.replayed {
		s.firstReport = c.upstream.reports + 1
	}
	if c.upstream.Hours != nil {
		s.hours = c.upstream.Hours(c.name)
	}
	if c.upstream.Recorded != nil {
		s.ends = c.upstream.Recorded(c.name) // a bar from an earlier hold may have closed since the look-up
	}
	return s
}

func (h *Hub) search(conn *server.Conn, r *wire.SearchRequest) {
	query := strings.TrimSpace(r.Query)
	if query == "" || len(query) > searchQueryMax {
		conn.Fail(r.ID, fmt.Errorf("a query has 1 to %d characters", searchQueryMax))
		return
	}
	ctx, cancel := context.WithTimeout(conn.Context(), lookupTimeout)
	defer cancel()
	reply := h.find(ctx, query, searchResults)
	reply.ID = r.ID
	conn.Send(reply)
}

// find merges the venues' results, each of which comes best first.
func (h *Hub) find(ctx context.Context, query string, limit int) (reply wire.SearchResults) {
	for _, v := range h.upstreams {
		found, err := v.Source.Search(ctx, query, limit+1) // one more shows that there are more
		if err != nil {
			reply.Warnings = append(reply.Warnings, fmt.Sprintf("%s: %v", strings.Join(v.Venues, ", "), err))
		}
		for _, instrument := range found {
			reply.Results = append(reply.Results, wire.Match{Symbol: instrument.Symbol, Description: instrument.Description})
		}
	}
	describe := func(m wire.Match) (market.Symbol, string) { return m.Symbol, m.Description }
	reply.Results, reply.More = fuzzy.Best(fuzzy.ParseQuery(query, h.exchanges()...), reply.Results, limit, describe)
	return reply
}
