package main

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/app/daemon"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/hub"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/internal/serve/web"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

func serveGateway(ctx context.Context, dir string) error {
	readers, publisher, err := listenTwice("unix", "unix", dir)
	if err != nil {
		return err
	}
	runGateway(ctx, hub.Upstream{Source: source{publisher}}, func(s *server.Server, _ *hub.Hub) { s.Serve(ctx, readers) })
	return nil
}

func serveRecordingGateway(ctx context.Context, dir string) error {
	readers, publisher, err := listenTwice("unix", "unix", dir)
	if err != nil {
		return err
	}
	recorded, err := store.Open(dir, store.Options{Quotes: true})
	if err != nil {
		return err
	}
	venue := source{publisher}
	live := recorded.Recording(venue.Info())
	upstream := hub.Upstream{Source: venue, Record: live.Append}
	upstream.Recorded = func(symbol market.Symbol) series.Ends {
		_, ends := live.State(symbol)
		return ends
	}
	runGateway(ctx, upstream, func(s *server.Server, _ *hub.Hub) { s.Serve(ctx, readers) })
	return errors.Join(checkRecorder(recorded.Health()), recorded.Close())
}

func serveWebGateway(ctx context.Context, dir string) error {
	readers, publisher, err := listenTwice("tcp", "unix", dir)
	if err != nil {
		return err
	}
	site, err := web.New(config.HTTP{Listen: readers.Addr().String()}, slog.Default())
	if err != nil {
		return err
	}
	runGateway(ctx, hub.Upstream{Source: source{publisher}}, func(s *server.Server, h *hub.Hub) { site.Serve(ctx, readers, s, h) })
	return nil
}

// runGateway runs the hub and the server at their default limits until ctx ends.
func runGateway(ctx context.Context, upstream hub.Upstream, serve func(*server.Server, *hub.Hub)) {
	daemon.TuneGC()
	limits := config.Default().Limits
	h := hub.New([]hub.Upstream{upstream}, hub.Options{
		InboxBars: limits.InboxBars, QuoteInterval: limits.QuoteInterval.Duration, Linger: limits.Linger.Duration, Log: slog.Default(),
	})
	var running sync.WaitGroup
	running.Go(func() { h.Run(ctx) })
	serve(server.New(h, server.Options{MaxClients: limits.MaxClients, QueueFrames: limits.QueueFrames, Log: slog.Default()}), h)
	running.Wait()
}

// source is a feed.Source that turns each frame from the publisher into the next
// bar of its symbol, so that a bar crosses as many sockets as it does with a peer.
type source struct{ publisher net.Listener }

func (source) Info() feed.Info {
	return feed.Info{Name: "bench", Venues: []string{"bench"}, Exchanges: []string{"NSE"}}
}
func (source) Want([]feed.Interest) {}
func (source) Stats() []feed.Stats  { return nil }

func (source) Search(context.Context, string, int) ([]feed.Instrument, error) { return nil, nil }

func (source) Lookup(_ context.Context, symbol market.Symbol) (feed.Instrument, error) {
	return feed.Instrument{Symbol: symbol, Channels: feed.Bars | feed.Quotes | feed.Ticks}, nil
}

func (s source) Run(ctx context.Context, sink feed.Sink) {
	next := make([]series.Entry, maxSymbols)
	for symbol := range next {
		next[symbol] = firstBar(symbol)
	}
	var batch feed.Batch
	readPublisher(ctx, s.publisher, func(frames []byte) {
		for frame := range wire.Messages(frames) {
			bar := &next[symbolOf(frame)]
			batch.Entries = append(batch.Entries, *bar)
			batch.Marks = append(batch.Marks, series.Mark{Symbol: bar.Symbol, Through: bar.End, Total: market.Some(bar.Volume)})
			bar.Start = bar.End
			bar.End += 1000
		}
		sink.Publish(&batch)
		batch.Reset()
	})
}

// readPublisher hands over the whole frames of each read, until the publisher
// leaves or ctx ends.
func readPublisher(ctx context.Context, l net.Listener, handle func(frames []byte)) {
	context.AfterFunc(ctx, func() { l.Close() })
	conn, err := l.Accept()
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	buf := make([]byte, readBytes)
	for have := 0; ; {
		n, err := conn.Read(buf[have:])
		if err != nil {
			return
		}
		have += n
		whole := have - have%frameBytes
		handle(buf[:whole])
		have = copy(buf, buf[whole:have])
	}
}
