package cluster

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/internal/serve/hub"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
	"github.com/tickmux/tickmux/market"
)

// oneList is a catalog that has the same list for every symbol.
type oneList struct {
	hub.Catalog
	list instrument.List
}

func (c oneList) Instruments(context.Context, market.Symbol, ...instrument.Kind) (instrument.List, error) {
	return c.list, nil
}

func TestLongListsAndRangesComeWholeOverSeveralReplies(t *testing.T) {
	bubble(t, func(r *rig) {
		var catalog oneList
		for i := range 2*specsPerReply + 1 {
			catalog.list = append(catalog.list, instrument.Spec{Symbol: market.Symbol(fmt.Sprint("NSE.X", i)), Kind: instrument.Call, Strike: market.Int(int64(i))})
		}
		r.venue.Catalog = catalog
		r.startSource()
		const last = 2*entriesPerReply + 10
		r.venue.Bars(sbin, 1, last+5)
		edge := NewEdge(r.connect(r.edgeSide), feed.Info{Name: "test"}, quiet)

		list, err := edge.Instruments(r.Context(), "NSE.X")
		r.must(err)
		equal(r, "the list is the source's", slices.Equal(list, catalog.list), true)
		next := 4
		for e, err := range edge.Between(r.Context(), sbin, market.Second1, 3000, last*1000) {
			r.must(err)
			if e != hubtest.Bar(sbin, next) {
				r.Fatalf("bar %d is %+v", next, e)
			}
			next++
		}
		equal(r, "the last bar", next-1, last)
	})
}
