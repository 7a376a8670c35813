package web

import (
	"net"
	"net/http"
	"slices"
	"sync"
)

// lobbySize bounds the HTTP connections that are not WebSockets. Past it the one
// that has gone longest without progress is closed, so that those which never
// finish a request cannot crowd out those which do.
const lobbySize = 128

type lobby struct {
	open sync.WaitGroup

	mu    sync.Mutex
	conns []net.Conn // stalest first
}

// track is the http.Server's ConnState.
func (l *lobby) track(c net.Conn, state http.ConnState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conns = slices.DeleteFunc(l.conns, func(other net.Conn) bool { return other == c })
	switch state {
	case http.StateClosed, http.StateHijacked:
		l.open.Done()
		return
	case http.StateNew:
		l.open.Add(1)
	}
	l.conns = append(l.conns, c)
	if len(l.conns) > lobbySize {
		sever(l.conns[0])
		l.conns = slices.Delete(l.conns, 0, 1)
	}
}

// sever closes c without waiting, as the Close of a TLS connection might.
func sever(c net.Conn) {
	if wrapped, ok := c.(interface{ NetConn() net.Conn }); ok {
		c = wrapped.NetConn()
	}
	c.Close()
}
