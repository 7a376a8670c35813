// Package memnet is an in-memory network for tests. It waits only on channels
// and timers, so inside a testing/synctest bubble a blocked Accept, Read or
// Write lets the fake clock advance.
package memnet

import (
	"context"
	"net"
	"net/http"
	"strconv"
	"sync"
	"syscall"
)

const (
	// BufferSize is how many bytes a connection holds in each direction
	// before Write blocks, as a kernel's socket buffers do.
	BufferSize = 256 << 10

	backlog   = 128   // connections that may wait for Accept before Dial blocks
	firstPort = 40000 // where automatic port numbers begin
)

// Network joins listeners and dialers by address. An address is any string,
// such as "127.0.0.1:80" or a socket path, and matches only itself.
type Network struct {
	route route // that those of its connections derive from

	mu        sync.Mutex
	listeners map[address]*listener
	ports     int
	open      int
}

// New returns an empty network. Call it inside the bubble that uses it.
func New() *Network {
	return &Network{listeners: map[address]*listener{}}
}

// NewSeeded returns a network on which all that is sent takes a fraction of a
// millisecond to arrive, to the nanosecond as the seed decides. So in fake time
// no two deliveries share an instant, and the scheduler cannot choose their order.
func NewSeeded(seed uint64) *Network {
	n := New()
	n.route = seededRoute(seed)
	return n
}

// Listen starts accepting connections at addr. Port 0 picks a free port.
func (n *Network) Listen(addr string) (net.Listener, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	at := address(addr)
	if host, port, err := net.SplitHostPort(addr); err == nil && port == "0" {
		at = n.nextAddress(host)
	}
	if n.listeners[at] != nil {
		return nil, opError("listen", at, syscall.EADDRINUSE)
	}
	l := &listener{network: n, addr: at}
	n.listeners[at] = l
	return l, nil
}

// Dial connects to the listener at addr, or fails with syscall.ECONNREFUSED.
// The network's name is ignored. Both ends are a *Conn.
func (n *Network) Dial(ctx context.Context, _, addr string) (net.Conn, error) {
	at := address(addr)
	n.mu.Lock()
	defer n.mu.Unlock()
	for ctx.Err() == nil {
		l := n.listeners[at]
		if l == nil {
			return nil, opError("dial", at, syscall.ECONNREFUSED)
		}
		if len(l.pending) < backlog {
			client, server := newPair(n, n.nextAddress("127.0.0.1"), at)
			n.open += 2
			l.pending = append(l.pending, server)
			l.changed.broadcast()
			return client, nil
		}
		l.changed.wait(&n.mu, ctx.Done(), nil)
	}
	return nil, opError("dial", at, ctx.Err())
}

// HTTPClient returns a client that dials this network. It keeps no idle
// connection, so it leaves no goroutine behind in a bubble.
func (n *Network) HTTPClient() *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: n.Dial, DisableKeepAlives: true}}
}

// Open counts the connection ends that are not closed, as a count of file
// descriptors would: an established connection is two.
func (n *Network) Open() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.open
}

func (n *Network) nextAddress(host string) address {
	n.ports++
	return address(net.JoinHostPort(host, strconv.Itoa(firstPort+n.ports)))
}

// A listener's fields are guarded by its network's mutex.
type listener struct {
	network *Network
	addr    address
	pending []*Conn
	closed  bool
	changed signal
}

func (l *listener) Accept() (net.Conn, error) {
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	for !l.closed {
		if len(l.pending) > 0 {
			c := l.pending[0]
			l.pending = l.pending[1:]
			l.changed.broadcast()
			return c, nil
		}
		l.changed.wait(&l.network.mu, nil, nil)
	}
	return nil, opError("accept", l.addr, net.ErrClosed)
}

func (l *listener) Close() error {
	l.network.mu.Lock()
	if l.closed {
		l.network.mu.Unlock()
		return opError("close", l.addr, net.ErrClosed)
	}
	l.closed = true
	delete(l.network.listeners, l.addr)
	pending := l.pending
	l.pending = nil
	l.changed.broadcast()
	l.network.mu.Unlock()
	for _, c := range pending {
		_ = c.Close()
	}
	return nil
}

func (l *listener) Addr() net.Addr { return l.addr }

type address string

func (a address) Network() string { return "memnet" }
func (a address) String() string  { return string(a) }

func opError(op string, addr address, err error) error {
	return &net.OpError{Op: op, Net: addr.Network(), Addr: addr, Err: err}
}
