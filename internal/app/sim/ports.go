package sim

import (
	"net"
	"sync"
)

// Ports keeps loopback ports free for programs that will listen on them later.
//
// A port that was only found to be free may go to the next program that asks for any
// port. One that an accepted connection uses may not, yet it can be listened on by name.
type Ports struct {
	mu   sync.Mutex
	held []net.Conn
}

// Reserve returns an address that nothing listens on, and keeps it until Release.
func (p *Ports) Reserve() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	address := listener.Addr().String()
	caller, err := net.Dial("tcp", address)
	if err != nil {
		return "", err
	}
	p.hold(caller)
	accepted, err := listener.Accept()
	if err != nil {
		return "", err
	}
	p.hold(accepted)
	return address, nil
}

func (p *Ports) hold(conn net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held = append(p.held, conn)
}

// Release gives every port back to the system.
func (p *Ports) Release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.held {
		conn.Close()
	}
	p.held = nil
}
