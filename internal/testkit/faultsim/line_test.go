package faultsim

import (
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// line is a connection of the gateway's whose traffic can be held up.
type line struct {
	net.Conn
	closed                context.Context
	close                 func()
	readsFrom, writesFrom atomic.Int64 // Unix nanoseconds
}

func (l *line) Read(b []byte) (int, error) {
	n, err := l.Conn.Read(b)
	if !l.wait(&l.readsFrom) {
		return 0, net.ErrClosed
	}
	return n, err
}

func (l *line) Write(b []byte) (int, error) {
	l.wait(&l.writesFrom)
	return l.Conn.Write(b)
}

// wait reports whether the line is still open at the given time.
func (l *line) wait(until *atomic.Int64) bool {
	if wait := time.Until(time.Unix(0, until.Load())); wait > 0 {
		select {
		case <-time.After(wait):
		case <-l.closed.Done():
			return false
		}
	}
	return true
}

func (l *line) Close() error {
	l.close()
	return l.Conn.Close()
}

// lines are the gateway's connections to one side: the venues, or the clients.
type lines struct {
	mu   sync.Mutex
	all  []*line
	dead bool // the process has crashed, so what is left of it reaches no one
}

func (ls *lines) add(conn net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	l := &line{Conn: conn}
	l.closed, l.close = context.WithCancel(context.Background())
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.all = append(ls.all, l); ls.dead {
		l.Close()
	}
	return l, nil
}

func (ls *lines) open() []*line {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.all = slices.DeleteFunc(ls.all, func(l *line) bool { return l.closed.Err() != nil })
	return slices.Clone(ls.all)
}

// holdAll delays what arrives, which then comes in a burst.
func (ls *lines) holdAll(length time.Duration) {
	for _, l := range ls.open() {
		l.readsFrom.Store(time.Now().Add(length).UnixNano())
	}
}

// blockOne blocks the writes of one line, as a peer that has stopped reading does.
func (ls *lines) blockOne(n int, length time.Duration) {
	if open := ls.open(); len(open) > 0 {
		open[n%len(open)].writesFrom.Store(time.Now().Add(length).UnixNano())
	}
}

func (ls *lines) kill() {
	ls.mu.Lock()
	ls.dead = true
	ls.mu.Unlock()
	for _, l := range ls.open() {
		l.Close()
	}
}

type lineListener struct {
	net.Listener
	lines *lines
}

func (l lineListener) Accept() (net.Conn, error) { return l.lines.add(l.Listener.Accept()) }
