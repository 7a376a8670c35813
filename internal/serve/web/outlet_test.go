package web

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/coder/websocket"
)

// connect returns both ends of a new WebSocket.
func connect(t *testing.T) (*socket, *websocket.Conn) {
	accepted := make(chan *socket, 1)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s, _ := upgrade(w, r) // if it fails, so does Dial
		accepted <- s
	}))
	t.Cleanup(site.Close)
	peer, _, err := websocket.Dial(t.Context(), site.URL, nil) //nolint:bodyclose // Dial does
	if err != nil {
		t.Fatal(err)
	}
	peer.SetReadLimit(-1)
	s := <-accepted
	var reading sync.WaitGroup
	reading.Go(s.Discard)
	t.Cleanup(func() {
		_ = peer.CloseNow()
		_ = s.Close()
		reading.Wait()
	})
	return s, peer
}

func appendFrame(b, message []byte) []byte {
	return append(binary.BigEndian.AppendUint32(b, uint32(len(message))), message...)
}

func TestEachFrameIsOneMessageAmongThePongs(t *testing.T) {
	s, peer := connect(t)
	lengths := []int{2, length16 - 1, length16, math.MaxUint16, math.MaxUint16 + 1, writeBytes - longestHeader, 3 * writeBytes}
	var messages [][]byte
	buffers := make(net.Buffers, 10)
	for i := range buffers {
		for _, length := range lengths {
			message := bytes.Repeat([]byte{'a' + byte(len(messages)%26)}, length)
			messages = append(messages, message)
			buffers[i] = appendFrame(buffers[i], message)
		}
	}
	var running sync.WaitGroup
	defer running.Wait()
	defer func() { _ = peer.CloseNow() }()
	running.Go(func() { _ = s.Write(buffers) }) // if it fails, so does a Read
	running.Go(func() {
		for peer.Ping(t.Context()) == nil {
			continue
		}
	})
	for i, want := range messages {
		kind, got, err := peer.Read(t.Context())
		if err != nil || kind != websocket.MessageText || !bytes.Equal(got, want) {
			t.Fatalf("message %d has %d bytes for %d: %v", i, len(got), len(want), err)
		}
	}
}

func TestALengthTakesItsShortestForm(t *testing.T) {
	for length, want := range map[int]string{ // the first three are examples in RFC 6455, section 5.7
		5:     "\x05",
		256:   "\x7e\x01\x00",
		65536: "\x7f\x00\x00\x00\x00\x00\x01\x00\x00",
		125:   "\x7d",
		126:   "\x7e\x00\x7e",
		65535: "\x7e\xff\xff",
	} {
		if got := appendHeader(nil, length); string(got) != "\x81"+want {
			t.Errorf("the header for %d bytes is % x", length, got)
		}
	}
}

func TestNoMessageFollowsTheCloseFrame(t *testing.T) {
	s, _ := connect(t)
	if _, err := s.out.Write([]byte{closeFrame, 0}); err != nil {
		t.Fatal(err)
	}
	if err := s.Write(net.Buffers{appendFrame(nil, []byte("{}"))}); !errors.Is(err, net.ErrClosed) {
		t.Errorf("got %v", err)
	}
}
