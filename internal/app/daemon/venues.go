package daemon

import (
	"log/slog"

	"github.com/nats-io/nats.go"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/query"
	"github.com/tickmux/tickmux/internal/serve/cluster"
	"github.com/tickmux/tickmux/internal/serve/hub"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/drivers"
	"github.com/tickmux/tickmux/market"
)

func (g *Gateway) venueUpstreams(recording *store.Store) (upstreams []hub.Upstream, err error) {
	env, err := drivers.Env(g.Config, venue.Env{Client: g.Client, Now: g.Now, Log: g.Log})
	if err != nil {
		return nil, err
	}
	for _, v := range drivers.Accounts(g.Config) {
		if !v.On() {
			continue
		}
		venue, err := v.Open(env)
		if err != nil {
			return nil, err
		}
		live := recording.Provider(v.Live())
		runner := feed.NewRunner(venue, feed.Options{
			Recording: live, Grace: g.Bars.Grace.Duration, LocalClock: g.Bars.Clock == "local", Log: g.Log, Now: g.Now,
		})
		upstreams = append(upstreams, hub.Upstream{
			Source: runner,
			Past: query.New(g.feeding.ctx, query.Options{
				Recording: live.Reader, Cache: recording.Provider(v.Candles()), Imported: recording.Imported,
				Venue: runner, Calendar: runner.Calendar(), Now: runner.Now, Log: g.Log,
			}),
			Record: func(b *feed.Batch) { live.AppendAhead(b.Entries, b.Marks, b.Quotes) },
			Recorded: func(symbol market.Symbol) series.Ends {
				_, ends := live.State(symbol)
				return ends
			},
		})
	}
	return upstreams, nil
}

// edgeUpstreams record nothing: the one recording is the source's.
func edgeUpstreams(nc *nats.Conn, log *slog.Logger) (upstreams []hub.Upstream) {
	for _, v := range drivers.All {
		info := feed.Info{Name: v.Name, Venues: []string{v.Name}, Exchanges: v.Market.Exchanges}
		edge := cluster.NewEdge(nc, info, log)
		upstreams = append(upstreams, hub.Upstream{Source: edge, Past: edge})
	}
	return upstreams
}
