package daemon

import (
	"log/slog"

	"github.com/nats-io/nats.go"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/query"
	"github.com/tickmux/tickmux/internal/serve/cluster"
	"github.com/tickmux/tickmux/internal/serve/hub"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/internal/venue/fyers"
	"github.com/tickmux/tickmux/internal/venue/gemini"
	"github.com/tickmux/tickmux/market"
)

// venues is the one list of them. open returns nil for a venue that is not set up.
var venues = []struct {
	info          feed.Info
	live, candles string // the providers in the store
	open          func(*Gateway) (feed.Venue, error)
}{
	{info: fyers.Info(), live: store.FyersLive, candles: store.FyersCandles, open: func(g *Gateway) (feed.Venue, error) {
		if g.Fyers.AppID == "" {
			return nil, nil
		}
		opts := fyers.Options{Fyers: g.Fyers, DataDir: string(g.DataDir), Client: g.Client, Now: g.Now, Log: g.Log}
		opts.TokenFile = config.Path(g.FyersTokenFile())
		return fyers.New(opts)
	}},
	{info: gemini.Info(), live: store.GeminiLive, candles: store.GeminiCandles, open: func(g *Gateway) (feed.Venue, error) {
		return gemini.New(gemini.Options{Gemini: g.Gemini, DataDir: string(g.DataDir), Client: g.Client, Now: g.Now, Log: g.Log})
	}},
}

func (g *Gateway) venueUpstreams(recording *store.Store) (upstreams []hub.Upstream, err error) {
	for _, v := range venues {
		venue, err := v.open(g)
		if err != nil {
			return nil, err
		}
		if venue == nil {
			continue
		}
		live := recording.Provider(v.live)
		runner := feed.NewRunner(venue, feed.Options{
			Recording: live, Grace: g.Bars.Grace.Duration, LocalClock: g.Bars.Clock == "local", Log: g.Log, Now: g.Now,
		})
		upstreams = append(upstreams, hub.Upstream{
			Source: runner,
			Past: query.New(g.feeding.ctx, query.Options{
				Recording: live.Reader, Cache: recording.Provider(v.candles), Imported: recording.Imported,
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
	for _, v := range venues {
		info := v.info
		info.Venues = []string{info.Name}
		edge := cluster.NewEdge(nc, info, log)
		upstreams = append(upstreams, hub.Upstream{Source: edge, Past: edge})
	}
	return upstreams
}
