package faultsim

import (
	"net"
	"slices"
	"sync"
	"time"

	"github.com/tickmux/tickmux/internal/testkit/memnet"
)

// lines are the gateway's connections to one side: the venues, or the clients.
type lines struct {
	mu   sync.Mutex
	all  []*memnet.Conn
	dead bool // the process has crashed, so what is left of it reaches no one
}

func (ls *lines) add(conn net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.all = append(ls.all, conn.(*memnet.Conn))
	if ls.dead {
		conn.Close()
	}
	return conn, nil
}

func (ls *lines) open() []*memnet.Conn {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.all = slices.DeleteFunc(ls.all, (*memnet.Conn).Closed)
	return slices.Clone(ls.all)
}

func (ls *lines) holdReads(length time.Duration) {
	for _, conn := range ls.open() {
		conn.HoldReads(length)
	}
}

func (ls *lines) holdWritesOfOne(n int, length time.Duration) {
	if open := ls.open(); len(open) > 0 {
		open[n%len(open)].HoldWrites(length)
	}
}

func (ls *lines) kill() {
	ls.mu.Lock()
	ls.dead = true
	ls.mu.Unlock()
	for _, conn := range ls.open() {
		conn.Close()
	}
}

type lineListener struct {
	net.Listener
	lines *lines
}

func (l lineListener) Accept() (net.Conn, error) { return l.lines.add(l.Listener.Accept()) }
