package hubtest

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/serve/hub"
	"github.com/tickmux/tickmux/internal/serve/server"
)

// Gateway is a running hub and server.
type Gateway struct {
	*server.Server
	Hub *hub.Hub

	// Stop shuts down in the order that the real gateway does, and waits.
	Stop func()
}

// Serve serves the source on l. Limits that are left out take their defaults.
func (s *Source) Serve(l net.Listener, limits config.Limits) Gateway {
	s.mu.Lock()
	s.wanted = nil
	s.mu.Unlock()
	usual, log := config.Default().Limits, slog.New(slog.DiscardHandler)
	h := hub.New([]hub.Upstream{s.Upstream()}, hub.Options{
		InboxBars:     cmp.Or(limits.InboxBars, usual.InboxBars),
		QuoteInterval: cmp.Or(limits.QuoteInterval, usual.QuoteInterval).Duration,
		Linger:        cmp.Or(limits.Linger, usual.Linger).Duration,
		Log:           log,
		Absentees:     s.Absentees,
	})
	srv := server.New(h, server.Options{
		MaxClients:  cmp.Or(limits.MaxClients, usual.MaxClients),
		QueueFrames: cmp.Or(limits.QueueFrames, usual.QueueFrames),
		Log:         log,
	})
	feeding, stopFeeding := context.WithCancel(context.Background())
	serving, stopServing := context.WithCancel(context.Background())
	var parts sync.WaitGroup
	parts.Go(func() {
		defer stopServing()
		h.Run(feeding)
	})
	parts.Go(func() { srv.Serve(serving, l) })
	for !s.Tell(func(feed.Sink) {}) {
		time.Sleep(time.Millisecond)
	}
	return Gateway{Server: srv, Hub: h, Stop: func() {
		stopFeeding()
		parts.Wait()
	}}
}
