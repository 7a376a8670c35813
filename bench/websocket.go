package main

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"math"
	"net"
	"net/http"

	"github.com/tickmux/tickmux/internal/serve/wire"
)

// webSocket is tickmux's protocol as it is spoken on /ws. Only readers use it.
type webSocket struct{ framed }

// upgrade makes the opening handshake. The server then says nothing until it is spoken to.
func upgrade(conn net.Conn) error {
	const request = "GET /ws HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n" +
		"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
	if _, err := conn.Write([]byte(request)); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusSwitchingProtocols {
		return fmt.Errorf("the upgrade was answered with %s", response.Status)
	}
	return nil
}

func (w webSocket) subscribe(symbols []string, every bool) []byte {
	return asMessages(w.framed.subscribe(symbols, every))
}

func (w webSocket) pong() []byte { return asMessages(w.framed.pong()) }

// The parts of a WebSocket frame's header.
const (
	wholeText = 0x81
	masked    = 0x80
	length16  = 126
	length64  = 127
)

// asMessages turns frames into a client's text messages, with a mask of zeros.
func asMessages(frames []byte) (b []byte) {
	for message := range wire.Messages(frames) {
		switch n := len(message); {
		case n < length16:
			b = append(b, wholeText, masked|byte(n))
		case n <= math.MaxUint16:
			b = binary.BigEndian.AppendUint16(append(b, wholeText, masked|length16), uint16(n))
		default:
			b = binary.BigEndian.AppendUint64(append(b, wholeText, masked|length64), uint64(n))
		}
		b = append(b, 0, 0, 0, 0)
		b = append(b, message...)
	}
	return b
}

func (webSocket) next(buf []byte) (kind, []byte, int) {
	if len(buf) < len(`..{"t":"ack"}`) { // no message is shorter, and no header is longer
		return other, nil, 0
	}
	head, length := 2, int(buf[1])
	switch length {
	case length16:
		head = 4
		length = int(binary.BigEndian.Uint16(buf[2:]))
	case length64:
		head = 10
		length = int(binary.BigEndian.Uint64(buf[2:]))
	}
	if len(buf) < head+length {
		return other, nil, 0
	}
	body := buf[head:][:length]
	if buf[0] != wholeText {
		return farewell, body, head + length
	}
	return kindOf(body), body, head + length
}
