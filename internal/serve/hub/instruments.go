package hub

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/internal/india/rolling"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// relistEvery is how often chains and rolling symbols look for newly listed contracts.
const relistEvery = time.Minute

// Catalog is the instruments of a market that has contracts. Both methods may be slow,
// and their errors are those of Source.Lookup.
type Catalog interface {
	// Instruments returns a symbol's own instrument and its contracts, or all of a
	// family. If kinds are given, it must have a contract of one of them.
	Instruments(ctx context.Context, symbol market.Symbol, needed ...instrument.Kind) (instrument.List, error)

	// Stretches returns the contracts that a rolling symbol has meant and will mean,
	// oldest first. There is at least one.
	Stretches(ctx context.Context, symbol market.Symbol) ([]instrument.Stretch, error)
}

func (v *upstream) isRolling(name market.Symbol) bool { return v.Catalog != nil && rolling.Is(name) }

func (h *Hub) instruments(conn *server.Conn, r *wire.InstrumentsRequest) {
	ctx, cancel := context.WithTimeout(conn.Context(), lookupTimeout)
	defer cancel()
	list, err := h.findInstruments(ctx, r)
	if err != nil {
		fail(conn, r.ID, err)
		return
	}
	conn.Send(wire.Instruments{ID: r.ID, Instruments: list})
}

func (h *Hub) findInstruments(ctx context.Context, r *wire.InstrumentsRequest) (instrument.List, error) {
	kinds, err := parseKinds(r.Kinds)
	if err != nil {
		return nil, err
	}
	choice, err := parseExpiry(r.Expiry)
	if err != nil {
		return nil, err
	}
	c := h.candidates([]string{r.Symbol})[0]
	if c.refusal != nil {
		h.suggest(ctx, []*candidate{c})
		return nil, c.refuse(c.refusal)
	}
	list, err := h.listOf(ctx, c)
	if err != nil {
		return nil, c.refuse(err)
	}
	if r.Expiry == "" {
		return list.OfKind(kinds...), nil
	}
	chosen, err := list.Choose(c.name, choice, h.now(), kinds...)
	if err != nil {
		return nil, c.refuse(&feed.Refusal{Code: feed.Unknown, Reason: err.Error()})
	}
	return chosen.Contracts, nil
}

// listOf takes a rolling symbol for its present contract.
func (h *Hub) listOf(ctx context.Context, c *candidate) (instrument.List, error) {
	v := c.upstream
	if v.Catalog == nil {
		_, err := v.Source.Lookup(ctx, c.name)
		return instrument.List{{Symbol: c.name, Kind: instrument.Other}}, err
	}
	if v.isRolling(c.name) {
		spliced, err := v.rollingSeries(ctx, c.name)
		if err != nil {
			return nil, err
		}
		c.name = stretchesFrom(spliced, h.now())[0].Contract
	}
	list, err := v.Catalog.Instruments(ctx, c.name)
	return list.Trading(h.now()), err
}

var allKinds = []instrument.Kind{
	instrument.Equity, instrument.Index, instrument.Fund, instrument.Bond, instrument.Future, instrument.Call, instrument.Put, instrument.Other,
}

// parseKinds returns every kind if none is named.
func parseKinds(names []string) (kinds []instrument.Kind, err error) {
	if len(names) == 0 {
		return allKinds, nil
	}
	for _, name := range names {
		switch kind := instrument.Kind(strings.ToLower(strings.TrimSpace(name))); {
		case kind == "option":
			kinds = append(kinds, instrument.Call, instrument.Put)
		case slices.Contains(allKinds, kind):
			kinds = append(kinds, kind)
		default:
			return nil, fmt.Errorf("unknown kind %.20q: use equity, index, fund, bond, future, call, put, option or other", name)
		}
	}
	return kinds, nil
}

// parseExpiry returns the nearest if none is named.
func parseExpiry(expiry wire.Expiry) (instrument.Choice, error) {
	if expiry == "" {
		return instrument.Choice{}, nil
	}
	return instrument.ParseChoice(string(expiry))
}
