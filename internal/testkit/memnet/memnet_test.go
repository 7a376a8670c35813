package memnet

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func pair(t *testing.T, n *Network) (client, server net.Conn) {
	t.Helper()
	l := must(n.Listen("host:0"))
	defer l.Close()
	return must(n.Dial(t.Context(), "tcp", l.Addr().String())), must(l.Accept())
}

func TestDialIsRefusedWhenNobodyListens(t *testing.T) {
	n := New()
	l := must(n.Listen("host:1"))
	if _, err := n.Listen("host:1"); !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("second Listen: %v", err)
	}
	l.Close()
	if _, err := n.Dial(t.Context(), "tcp", "host:1"); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("Dial: %v", err)
	}
}

func TestWriteBlocksAtTheBufferSizeUntilItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := pair(t, New())
		start := time.Now()
		_ = client.SetDeadline(start.Add(time.Hour))
		n, err := client.Write(make([]byte, BufferSize+1))
		if n != BufferSize || !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(start) != time.Hour {
			t.Errorf("wrote %d in %v: %v", n, time.Since(start), err)
		}
	})
}

func TestNewDeadlineEndsABlockedRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := pair(t, New())
		time.AfterFunc(time.Minute, func() { _ = client.SetReadDeadline(time.Now()) })
		_, err := client.Read(make([]byte, 1))
		if e, ok := errors.AsType[net.Error](err); !ok || !e.Timeout() {
			t.Errorf("Read: %v", err)
		}
	})
}

func TestPeerReadsEverythingWrittenBeforeClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := New()
		client, server := pair(t, n)
		sent := bytes.Repeat([]byte("0123456"), BufferSize)
		go func() {
			must(client.Write(sent))
			client.Close()
		}()
		if got := must(io.ReadAll(server)); !bytes.Equal(got, sent) {
			t.Errorf("read %d bytes of %d", len(got), len(sent))
		}
		if _, err := server.Write([]byte{0}); !errors.Is(err, syscall.EPIPE) {
			t.Errorf("Write to a closed peer: %v", err)
		}
		if n.Open() != 1 {
			t.Errorf("%d ends open, want 1", n.Open())
		}
	})
}

func TestWebSocketWaitsInFakeTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := New()
		server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ws := must(websocket.Accept(w, r, nil))
			time.Sleep(24 * time.Hour)
			_ = ws.Write(t.Context(), websocket.MessageText, []byte("late"))
			_ = ws.CloseNow()
		})}
		l := must(n.Listen("host:80"))
		go func() { _ = server.Serve(l) }()
		defer server.Close()
		ws, _, err := websocket.Dial(t.Context(), "ws://host", &websocket.DialOptions{HTTPClient: n.HTTPClient()}) //nolint:bodyclose // Dial closes it
		if err != nil {
			t.Fatal(err)
		}
		if _, got, err := ws.Read(t.Context()); string(got) != "late" {
			t.Errorf("read %q: %v", got, err)
		}
		_ = ws.CloseNow()
		synctest.Wait()
		if n.Open() != 0 {
			t.Errorf("%d ends left open", n.Open())
		}
	})
}

func TestSeedGivesEachDeliveryItsOwnInstant(t *testing.T) {
	// arrivals sends each line on a connection of its own, all in one instant.
	arrivals := func(seed uint64, lines ...string) map[string]time.Duration {
		took := map[string]time.Duration{}
		synctest.Test(t, func(t *testing.T) {
			n, start := NewSeeded(seed), time.Now()
			l := must(n.Listen("host:1"))
			arrived := make(chan string)
			for _, line := range lines {
				client, server := must(n.Dial(t.Context(), "tcp", "host:1")), must(l.Accept())
				must(client.Write([]byte(line)))
				client.Close()
				go func() { arrived <- string(must(io.ReadAll(server))) }()
			}
			for range lines {
				line := <-arrived
				took[line] = time.Since(start)
			}
		})
		return took
	}
	first := arrivals(1, "a", "b")
	if first["a"] == first["b"] || min(first["a"], first["b"]) < latencyMin {
		t.Errorf("they arrived after %v", first)
	}
	if again := arrivals(1, "b", "a"); !maps.Equal(first, again) {
		t.Errorf("they arrived after %v and, dialled in the other order, after %v", first, again)
	}
	if other := arrivals(2, "a", "b"); maps.Equal(first, other) {
		t.Errorf("two seeds gave %v", first)
	}
}

func TestHoldsDelayReadsAndWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := pair(t, New())
		start := time.Now()
		client.(*Conn).HoldWrites(time.Minute)
		server.(*Conn).HoldReads(time.Hour)
		must(client.Write([]byte{0}))
		wrote := time.Since(start)
		must(server.Read(make([]byte, 1)))
		if read := time.Since(start); wrote != time.Minute || read != time.Hour {
			t.Errorf("wrote after %v, and read after %v", wrote, read)
		}
	})
}
