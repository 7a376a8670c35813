package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"time"

	natsd "github.com/nats-io/nats-server/v2/server"
)

// The contenders' names.
const (
	ours      = "tickmux"
	recording = "tickmux-recording"
	oursWS    = "tickmux-ws"
	pythonWS  = "websockets"
	nats      = "nats"
	redis     = "redis"
	relayUnix = "relay-unix"
	relayTCP  = "relay-tcp"
)

var contenders = map[string]struct {
	network string
	dialect dialect
}{
	ours:      {"unix", framed{}},
	recording: {"unix", framed{}},
	oursWS:    {"tcp", webSocket{}},
	pythonWS:  {"tcp", webSocket{}},
	nats:      {"tcp", natsText{}},
	redis:     {"unix", resp{}},
	relayUnix: {"unix", framed{}},
	relayTCP:  {"tcp", framed{}},
}

// endpoint is where and how to talk to a running server.
type endpoint struct {
	dialect
	network, address string
}

func (e endpoint) dial(ctx context.Context) (conn net.Conn, err error) {
	err = await(ctx, func() error {
		conn, err = net.Dial(e.network, e.address)
		return err
	})
	if err == nil && e.dialect == (webSocket{}) {
		err = upgrade(conn)
	}
	return conn, err
}

// contender is a running server of the fan-out.
type contender struct {
	*process
	readers, publisher endpoint
}

func startContender(ctx context.Context, name, dir, profile string) (c contender, err error) {
	c.readers = endpoint{dialect: contenders[name].dialect, network: contenders[name].network}
	c.publisher = c.readers
	if c.readers.dialect == (webSocket{}) {
		c.publisher = endpoint{dialect: framed{}, network: "unix"}
	}
	switch name {
	case redis:
		socket := filepath.Join(dir, "redis")
		c.readers.address = socket
		c.publisher.address = socket
		c.process, err = start(ctx, nil, "redis-server", "--port", "0", "--unixsocket", socket, "--dir", dir, "--save", "",
			"--client-output-buffer-limit", "pubsub 0 0 0")
		return c, err
	case pythonWS:
		c.process, err = start(ctx, nil, python(), "websockets_relay.py", dir)
	default:
		c.process, err = startRole(ctx, name, dir, profile)
	}
	if err != nil {
		return c, err
	}
	if _, err := fmt.Fscanf(c.stdout, "%q %q\n", &c.readers.address, &c.publisher.address); err != nil {
		return c, c.stop(fmt.Errorf("reading its addresses: %w", err))
	}
	return c, nil
}

// serveNATS runs a nats-server that neither cuts nor waits for a slow reader.
func serveNATS(ctx context.Context, _ string) error {
	s, err := natsd.NewServer(&natsd.Options{
		Host: "127.0.0.1", Port: natsd.RANDOM_PORT, NoSigs: true, MaxPending: 1 << 30, WriteDeadline: time.Hour,
	})
	if err != nil {
		return err
	}
	s.Start()
	if !s.ReadyForConnections(patience) {
		return errors.New("nats-server did not start")
	}
	fmt.Printf("%[1]q %[1]q\n", s.Addr())
	<-ctx.Done()
	return nil
}
