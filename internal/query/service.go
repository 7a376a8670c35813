// Package query is the one reader of the past, for the command line, warm-up,
// resume, replay and edges. It answers "these bars for this span" and "the last N
// as of a moment", over every provider of a market.
package query

import (
	"context"
	"iter"
	"log/slog"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// Hours gives each symbol's trading hours.
type Hours func(market.Symbol) *calendar.Schedule

// Service reads the past. Its methods may run concurrently.
type Service struct {
	hours Hours
	log   *slog.Logger

	recorded func() store.Merged          // what gateways saw
	added    func() (store.Merged, error) // imports and downloads

	venues *venues // a gateway's; nil offline
	caches []cache // offline, what gateways have kept of their venues' candles
}

// Market is a market's venues, as a gateway has them. It is a feed.Market.
type Market interface {
	Info() feed.Info
	Stats() []feed.Stats
	Calendar() *calendar.Calendar
	Now() time.Time

	// Candles returns a venue's candles, with gaps in place of bad ones.
	Candles(ctx context.Context, venue string, symbol market.Symbol, tf market.Timeframe, from, to market.Time) ([]series.Entry, error)
}

// New returns a gateway's Service for one market. Its calls to the venues end
// with life, and not with the request that made them: others may share the answer.
func New(life context.Context, recording *store.Store, m Market, log *slog.Logger) *Service {
	return &Service{
		hours:    func(symbol market.Symbol) *calendar.Schedule { return m.Calendar().For(symbol) },
		log:      log,
		recorded: func() store.Merged { return recording.Readers().Only(store.Live) },
		added:    recording.Added,
		venues:   newVenues(life, m, recording, log),
	}
}

// Offline returns a Service of providers that are only read. With no venue to
// ask, a warm-up takes the candles that gateways have cached.
func Offline(providers store.Merged, hours Hours, log *slog.Logger) *Service {
	s := Of(providers.Only(store.Live), hours, log)
	added := providers.Only(store.Imported, store.Downloaded)
	s.added = func() (store.Merged, error) { return added, nil }
	for _, r := range providers.Only(store.Candles) {
		s.caches = append(s.caches, cache{Reader: r})
	}
	return s
}

// Of returns a Service that takes the providers as its recording, whatever their
// kind, and adds nothing to them.
func Of(providers store.Merged, hours Hours, log *slog.Logger) *Service {
	return &Service{
		hours:    hours,
		log:      log,
		recorded: func() store.Merged { return providers },
		added:    func() (store.Merged, error) { return nil, nil },
	}
}

// AllAsRecorded returns a Service that takes imports and downloads as part of the
// recording, so that a warm-up has them just as they are stored.
func (s *Service) AllAsRecorded() *Service {
	all := Of(s.Stored(), s.hours, s.log)
	all.caches = s.caches
	return all
}

// Schedule returns the hours that the Service goes by for a symbol.
func (s *Service) Schedule(symbol market.Symbol) *calendar.Schedule { return s.hours(symbol) }

// Stored returns what gateways saw, with imports and downloads for the rest.
func (s *Service) Stored() store.Merged {
	added, err := s.added()
	if err != nil {
		s.log.Warn("history goes without imported and downloaded bars", "err", err)
	}
	return slices.Concat(s.recorded(), added).WithHours(s.hours)
}

// After implements hub.Past.
func (s *Service) After(ctx context.Context, symbol market.Symbol, tf market.Timeframe, after market.Time) iter.Seq2[series.Entry, error] {
	return s.recorded().Read(ctx, symbol, tf, after, store.Forever)
}

// Absences implements hub.Past.
func (s *Service) Absences(ctx context.Context, symbol market.Symbol, after, until market.Time) ([]series.Absence, error) {
	return s.recorded().Absences(ctx, symbol, after, until)
}

// Last implements hub.Past. Offline, want.Until is required.
func (s *Service) Last(ctx context.Context, want series.Recent) (entries []series.Entry, short bool, err error) {
	if want.Until == 0 {
		want.Until = store.Forever
	}
	w := &warmUp{Recent: want, service: s, schedule: s.hours(want.Symbol)}
	w.awaitCandle(ctx)
	w.settled = s.settled(want.Timeframe, want.Until)
	w.caches = s.cachesAsOf(ctx, key{symbol: want.Symbol, tf: want.Timeframe}, want.Until)
	return w.run(ctx)
}

// settleTime is how long after an interval ends the venue's candle is taken as final.
func settleTime(tf market.Timeframe) time.Duration { return min(5*time.Second, tf.Duration()/3) }

// settled returns the latest time, up to until, by which the candles are final.
func (s *Service) settled(tf market.Timeframe, until market.Time) market.Time {
	if s.venues == nil {
		return until
	}
	return min(until, s.venues.now().Add(-settleTime(tf)))
}

// findCandles asks the venues, or offline the given caches.
func (s *Service) findCandles(ctx context.Context, r request, caches []cache) (answer, error) {
	if s.venues != nil {
		return s.venues.find(r)
	}
	return fullest(ctx, caches, r)
}
