package main

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/tickmux/tickmux/internal/serve/wire"
)

// kind is what a reader makes of a message.
type kind int

const (
	other      kind = iota
	data            // a bar or a tick
	subscribed      // the subscriptions are in force
	ping
	farewell
)

// dialect is as much of a server's protocol as the benchmark needs.
type dialect interface {
	// subscribe returns all that a reader sends. Every says that the symbols are all there are.
	subscribe(symbols []string, every bool) []byte
	pong() []byte

	// next returns the first message in buf and its size, which is 0 if it is not all there.
	next(buf []byte) (k kind, body []byte, size int)

	// introduce returns what the publisher sends first, and publish adds a bar to b.
	introduce() []byte
	publish(b []byte, symbol string, bar []byte) []byte
}

// framed is tickmux's protocol, which the relay passes through.
type framed struct{ ticks bool }

func (f framed) subscribe(symbols []string, _ bool) []byte {
	sub := wire.Sub{ID: 1, Symbols: symbols, Channels: []string{wire.ChannelBar}}
	if f.ticks {
		sub.Channels = append(sub.Channels, wire.ChannelTick)
	}
	return append(wire.Frame(wire.Hello{Version: wire.Version, Name: "bench"}), wire.Frame(sub)...)
}

func (framed) pong() []byte      { return wire.Frame(wire.Pong{}) }
func (framed) introduce() []byte { return nil }

func (framed) publish(b []byte, _ string, bar []byte) []byte {
	return append(binary.BigEndian.AppendUint32(b, uint32(len(bar))), bar...)
}

func (framed) next(buf []byte) (kind, []byte, int) {
	if len(buf) < wire.HeaderSize {
		return other, nil, 0
	}
	size := wire.HeaderSize + int(binary.BigEndian.Uint32(buf))
	if len(buf) < size {
		return other, nil, 0
	}
	body := buf[wire.HeaderSize:size]
	return kindOf(body), body, size
}

func kindOf(message []byte) kind {
	switch string(message[len(`{"t":"`):][:4]) {
	case `bar"`, `tick`:
		return data
	case `ack"`:
		if bytes.Contains(message, []byte(`"rejected"`)) {
			return farewell
		}
		return subscribed
	case `ping`:
		return ping
	case `bye"`, `refu`, `erro`:
		return farewell
	}
	return other
}

// natsText is the NATS client protocol. A symbol is a subject.
type natsText struct{}

func (n natsText) subscribe(symbols []string, every bool) []byte {
	if every {
		symbols = []string{"NSE.*"}
	}
	b := n.introduce()
	for i, symbol := range symbols {
		b = fmt.Appendf(b, "SUB %s %d\r\n", symbol, i)
	}
	return append(b, "PING\r\n"...)
}

func (natsText) pong() []byte      { return []byte("PONG\r\n") }
func (natsText) introduce() []byte { return []byte("CONNECT {\"verbose\":false}\r\n") }

func (natsText) publish(b []byte, symbol string, bar []byte) []byte {
	return fmt.Appendf(b, "PUB %s %d\r\n%s\r\n", symbol, len(bar), bar)
}

func (natsText) next(buf []byte) (kind, []byte, int) {
	line := bytes.IndexByte(buf, '\n') + 1
	if line == 0 {
		return other, nil, 0
	}
	switch string(buf[:4]) {
	case "MSG ":
		return barAt(buf, line)
	case "PONG":
		return subscribed, nil, line
	case "PING":
		return ping, nil, line
	case "-ERR":
		return farewell, buf[:line], line
	}
	return other, nil, line
}

// resp is Redis's protocol. A symbol is a channel.
type resp struct{}

func (resp) subscribe(symbols []string, _ bool) []byte {
	return command(command(nil, append([]string{"SUBSCRIBE"}, symbols...)...), "PING")
}

func (resp) pong() []byte      { return nil }
func (resp) introduce() []byte { return command(nil, "CLIENT", "REPLY", "OFF") }

func (resp) publish(b []byte, symbol string, bar []byte) []byte {
	return command(b, "PUBLISH", symbol, string(bar))
}

// next takes a bar in one step, and anything else a line at a time.
func (resp) next(buf []byte) (kind, []byte, int) {
	const message, head = "*3\r\n$7\r\nmessage\r\n", len("*3\r\n$7\r\nmessage\r\n$14\r\nNSE.SIM0001-EQ\r\n$130\r\n")
	if n := min(len(buf), len(message)); string(buf[:n]) == message[:n] {
		return barAt(buf, head)
	}
	line := buf[:bytes.IndexByte(buf, '\n')+1]
	switch {
	case string(line) == "pong\r\n":
		return subscribed, nil, len(line)
	case buf[0] == '-':
		return farewell, line, len(line)
	}
	return other, nil, len(line)
}

func command(b []byte, words ...string) []byte {
	b = fmt.Appendf(b, "*%d\r\n", len(words))
	for _, word := range words {
		b = fmt.Appendf(b, "$%d\r\n%s\r\n", len(word), word)
	}
	return b
}

// barAt returns a message that is head bytes, a bar and a line end. Knowing a
// bar's size spares the peers' readers from parsing it.
func barAt(buf []byte, head int) (kind, []byte, int) {
	size := head + barBytes + len("\r\n")
	if len(buf) < size {
		return other, nil, 0
	}
	return data, buf[head:][:barBytes], size
}
