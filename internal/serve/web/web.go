// Package web is the HTTP listener: the protocol over WebSocket, bars and quotes,
// metrics, health checks and the dashboard.
package web

import (
	"context"
	"crypto/tls"
	"embed"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/serve/hub"
	"github.com/tickmux/tickmux/internal/serve/server"
)

const (
	requestTimeout = 10 * time.Second // to send a request, and again to read the reply
	idleTimeout    = 2 * time.Minute  // between the requests of one connection
	headerBytes    = 16 << 10
)

//go:embed dashboard
var embedded embed.FS

// Site is the listener's settings, checked and with their files read.
type Site struct {
	source tokenSource
	token  string
	tls    *tls.Config // nil for plain HTTP
	log    *slog.Logger
}

// New refuses settings that would show the feed to a network without a token.
func New(c config.HTTP, log *slog.Logger) (*Site, error) {
	s := &Site{log: log}
	if c.TokenFile != "" {
		token, err := readToken(string(c.TokenFile))
		if err != nil {
			return nil, fmt.Errorf("http.token_file: %w", err)
		}
		s.token = token
		s.source = configuredToken
	} else if !isLoopback(c.Listen) {
		return nil, fmt.Errorf("http.listen is %s, %w: set http.token_file, or listen on 127.0.0.1", c.Listen, ErrExposed)
	}
	if c.TLSCert != "" {
		pair, err := tls.LoadX509KeyPair(string(c.TLSCert), string(c.TLSKey))
		if err != nil {
			return nil, fmt.Errorf("http.tls_cert and http.tls_key: %w", err)
		}
		s.tls = &tls.Config{Certificates: []tls.Certificate{pair}}
	}
	return s, nil
}

// URL returns the dashboard's address on l, which is a TCP listener.
func (s *Site) URL(l net.Listener) string {
	addr := *l.Addr().(*net.TCPAddr)
	if addr.IP.IsUnspecified() {
		addr.IP = net.IPv4(127, 0, 0, 1)
	}
	if s.tls != nil {
		return "https://" + addr.String()
	}
	return "http://" + addr.String()
}

// Link is URL with the token, so it is a secret. The token is in the fragment,
// which a browser keeps out of its requests.
func (s *Site) Link(l net.Listener) string {
	if s.source == noToken {
		return s.URL(l) + "/"
	}
	return s.URL(l) + "/#token=" + url.QueryEscape(s.token)
}

// Serve serves gateway, and the hub that it is of, on l until ctx ends, then closes l and waits for every
// connection.
func (s *Site) Serve(ctx context.Context, l net.Listener, gateway *server.Server, h *hub.Hub) {
	if s.tls != nil {
		l = tls.NewListener(l, s.tls)
	}
	var conns lobby
	pages, _ := fs.Sub(embedded, "dashboard") // the name is a valid path
	routes := http.NewServeMux()
	routes.Handle("GET /", http.FileServerFS(pages))
	routes.Handle("GET /metrics", s.guardMetrics(metrics(gateway)))
	desk := newDesk(h, s.log)
	routes.Handle("GET /v1/bars", s.guardPrices(desk.bars))
	routes.Handle("GET /v1/quotes", s.guardPrices(desk.quotes))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) { answerReady(w, gateway) })
	routes.HandleFunc("GET /ws", func(w http.ResponseWriter, r *http.Request) {
		conns.open.Add(1) // the lobby lets go of a connection that is upgraded
		defer conns.open.Done()
		if socket, err := upgrade(w, r); err == nil {
			gateway.ServeConn(ctx, socket, func(token string) error { return s.authorize(token, bearer(r)) })
		}
	})
	web := &http.Server{
		Handler: s.guard(routes), ConnState: conns.track,
		ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: headerBytes,
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := web.Serve(l); ctx.Err() == nil {
			s.log.Error("the HTTP listener stopped", "err", err)
		}
	})
	<-ctx.Done()
	web.Close()
	serving.Wait()
	conns.open.Wait()
}

// authorize checks the tokens in a WebSocket's hello and in its request's header.
func (s *Site) authorize(hello, header string) error {
	switch {
	case s.accepts(hello) || s.accepts(header):
		return nil
	case hello == "" && header == "":
		return server.ErrNoToken
	}
	return server.ErrWrongToken
}

// answerReady says whether every held symbol has a working source. It needs no
// token, so it says no more than that.
func answerReady(w http.ResponseWriter, gateway *server.Server) {
	for _, v := range gateway.Stats().Venues {
		if v.Unfed > 0 {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
	}
	fmt.Fprintln(w, "ready")
}
