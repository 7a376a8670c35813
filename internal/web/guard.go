package web

import (
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
)

const tokenMin = 16 // characters, so that it cannot be guessed

func readToken(file string) (string, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff"))
	if len(token) < tokenMin || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s must hold one word of at least %d ASCII characters, such as the output of `openssl rand -hex 24`", file, tokenMin)
	}
	return token, nil
}

// isLoopback takes a host, with or without a port.
func isLoopback(address string) bool {
	host := (&url.URL{Host: address}).Hostname()
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// guard keeps out web pages from elsewhere. One that calls us directly gives
// itself away by its Origin, and one that points its own name at this machine
// by its Host. With a token any Host will do, since such a page lacks it.
func (s *Site) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'; base-uri 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-cache")
		origin := r.Header.Get("Origin")
		from, err := url.Parse(origin)
		switch {
		case s.token == "" && !isLoopback(r.Host):
			http.Error(w, "use localhost or 127.0.0.1 as the address, or set http.token_file", http.StatusForbidden)
		case origin != "" && (err != nil || !strings.EqualFold(from.Host, r.Host)):
			http.Error(w, "pages from another origin may not read this gateway", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (s *Site) needToken(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.accepts(bearer(r)) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "send the token from http.token_file as Authorization: Bearer", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (s *Site) accepts(token string) bool {
	return s.token == "" || subtle.ConstantTimeCompare([]byte(token), []byte(s.token)) == 1
}

func bearer(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return token
	}
	return ""
}
