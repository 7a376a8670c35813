package web

import (
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// isLoopback takes a host, with or without a port.
func isLoopback(address string) bool {
	host := (&url.URL{Host: address}).Hostname()
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// guard keeps out web pages from elsewhere. One that calls us directly gives
// itself away by its Origin, and one that points its own name at this machine
// by its Host. With http.token_file any Host will do, since such a page can then
// read none of /ws, /v1 and /metrics.
func (s *Site) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'; base-uri 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-cache")
		origin := r.Header.Get("Origin")
		from, err := url.Parse(origin)
		switch {
		case s.source != configuredToken && !isLoopback(r.Host):
			http.Error(w, "use localhost or 127.0.0.1 as the address, or set http.token_file", http.StatusForbidden)
		case origin != "" && (err != nil || !strings.EqualFold(from.Host, r.Host)):
			http.Error(w, "pages from another origin may not read this gateway", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// guardMetrics leaves them open under a generated token, which is only ever on
// loopback: they hold no prices.
func (s *Site) guardMetrics(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.source == configuredToken && !s.accepts(bearer(r)) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "send the token from http.token_file as Authorization: Bearer", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (s *Site) guardPrices(next http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.accepts(bearer(r)) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "send the token as Authorization: Bearer. It is in http.token_file, or else in the file http.token in the data folder", http.StatusUnauthorized)
			return
		}
		next(w, r)
	})
}

func (s *Site) accepts(token string) bool {
	return s.source == noToken || subtle.ConstantTimeCompare([]byte(token), []byte(s.token)) == 1
}

func bearer(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return token
	}
	return ""
}
