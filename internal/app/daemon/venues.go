package daemon

import (
	"log/slog"

	"github.com/nats-io/nats.go"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/query"
	"github.com/tickmux/tickmux/internal/query/listing"
	"github.com/tickmux/tickmux/internal/serve/cluster"
	"github.com/tickmux/tickmux/internal/serve/hub"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/drivers"
	"github.com/tickmux/tickmux/market"
)

func (g *Gateway) venueUpstreams(data *store.Store) (upstreams []hub.Upstream, err error) {
	markets, err := drivers.Open(g.Config, venue.Env{Client: g.Client, Now: g.now, Log: g.Log})
	if err != nil {
		return nil, err
	}
	for _, m := range markets {
		upstreams = append(upstreams, g.marketUpstream(m, data))
	}
	return upstreams, nil
}

func (g *Gateway) marketUpstream(m drivers.OpenMarket, data *store.Store) hub.Upstream {
	info := feed.Info{Name: m.Name, Exchanges: m.Exchanges}
	for _, v := range m.Venues {
		info.Venues = append(info.Venues, v.Traits().Name)
	}
	recording := data.Recording(info)
	opts := feed.Options{Recording: recording, Grace: g.Bars.Grace.Duration, LocalClock: g.Bars.Clock == "local", Log: g.Log, Now: g.Now}
	if !g.ExactWaits {
		opts.Jitter = feed.Jitter
	}
	source := feed.NewMarket(m.Name, m.Venues, opts)
	past := query.New(g.feeding.ctx, data, source, g.Log)
	upstream := hub.Upstream{
		Source:  source,
		Past:    past,
		Archive: archive{source: source, past: past},
		Hours:   func(symbol market.Symbol) hub.Hours { return source.Calendar().For(symbol) },
		Record:  recording.Append,
		Recorded: func(symbol market.Symbol) series.Ends {
			_, ends := recording.State(symbol)
			return ends
		},
	}
	if m.Masters != nil {
		catalog := listing.NewLive(m.Masters, data.InstrumentLists, string(g.DataDir), g.now, g.Log)
		upstream.Source = catalog.Watch(source)
		upstream.Catalog = catalog
		g.feeding.parts.Go(func() { catalog.Run(g.feeding.ctx) })
	}
	return upstream
}

// edgeUpstreams record nothing: the one recording is the source's.
func edgeUpstreams(nc *nats.Conn, log *slog.Logger) (upstreams []hub.Upstream) {
	for _, m := range drivers.Markets() {
		info := feed.Info{Name: m.Name, Exchanges: m.Exchanges}
		for _, d := range drivers.All {
			if d.Market.Name == m.Name {
				info.Venues = append(info.Venues, d.Name)
			}
		}
		edge := cluster.NewEdge(nc, info, log)
		upstream := hub.Upstream{Source: edge, Past: edge, Archive: edge, Hours: edge.Hours}
		if m.Name == venue.India.Name {
			upstream.Catalog = edge
		}
		upstreams = append(upstreams, upstream)
	}
	return upstreams
}
