package main

import (
	"context"
	"io"
	"net"
	"sync"

	"github.com/tickmux/tickmux/internal/serve/wire"
)

// inTurnBytes is the size below which writing to each reader in turn beats
// waking a goroutine for each.
const inTurnBytes = 4 << 10

// serveRelay copies the publisher's bytes to every reader. It shows what the
// sockets cost: it has no subscriptions, encoder or queues, and waits for the
// slowest reader. A reader that it fails to write to finds bars missing.
func serveRelay(ctx context.Context, network, dir string) error {
	listener, publisher, err := listenTwice(network, network, dir)
	if err != nil {
		return err
	}
	var mu sync.Mutex
	var readers []net.Conn
	go func() { // until the process ends
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			mu.Lock()
			readers = append(readers, conn)
			mu.Unlock()
			_, _ = conn.Write(wire.Frame(wire.Ack{}))
			go func() { _, _ = io.Copy(io.Discard, conn) }()
		}
	}()
	readPublisher(ctx, publisher, func(frames []byte) {
		mu.Lock()
		defer mu.Unlock()
		var writes sync.WaitGroup
		for _, conn := range readers {
			if len(frames) < inTurnBytes {
				_, _ = conn.Write(frames)
			} else {
				writes.Go(func() { _, _ = conn.Write(frames) })
			}
		}
		writes.Wait()
	})
	<-ctx.Done()
	return nil
}
