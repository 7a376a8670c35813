// Package hsm encodes and decodes the messages of FYERS's binary feed. It does
// no I/O. One WebSocket message is one message here, and integers are big-endian:
//
//	u16 length of the rest | u8 type | u8 field count | fields: u8 id, u16 size, bytes
//
// Data messages and pings have no fields.
package hsm

import (
	"encoding/binary"
	"errors"
)

// Type is the kind of a message. A reply has the type of its request.
type Type byte

// The types that we use. Others are to be skipped.
const (
	TypeAuth        Type = 1
	TypeAck         Type = 3
	TypeSubscribe   Type = 4
	TypeUnsubscribe Type = 5
	TypeData        Type = 6
	TypePing        Type = 11
	TypeMode        Type = 12
	TypeNotice      Type = 51
)

const (
	// channel is the one that every official client uses. It flows without a resume.
	channel = 11

	maxTopicsPerRequest = 1500
	maxRequestBytes     = 60_000 // sizes are 16 bits

	headerSize = 3
)

var errTruncated = errors.New("the message ends early")

// Auth returns the first message of a connection. key is the token's hsm_key claim.
func Auth(key, client string) []byte {
	return request(TypeAuth, []byte(key), []byte{'P'}, []byte{1}, []byte(client))
}

// FullMode asks for every value. The other mode has only the last price.
func FullMode() []byte {
	return request(TypeMode, binary.BigEndian.AppendUint64(nil, 1<<channel), []byte{'F'})
}

// Ping keeps the connection open. It is not answered.
func Ping() []byte { return []byte{0, 1, byte(TypePing)} }

// Ack confirms the data message with the given number.
func Ack(number uint32) []byte {
	return request(TypeAck, binary.BigEndian.AppendUint32(nil, number))
}

// Subscribe returns as many messages as it takes to ask for the topics, whose
// names are at most 255 bytes long.
func Subscribe(topics []string) [][]byte { return topicRequests(TypeSubscribe, topics) }

// Unsubscribe undoes Subscribe.
func Unsubscribe(topics []string) [][]byte { return topicRequests(TypeUnsubscribe, topics) }

func topicRequests(t Type, topics []string) (messages [][]byte) {
	for len(topics) > 0 {
		list, n := []byte{0, 0}, 0
		for ; n < min(len(topics), maxTopicsPerRequest) && len(list) < maxRequestBytes; n++ {
			list = append(append(list, byte(len(topics[n]))), topics[n]...)
		}
		binary.BigEndian.PutUint16(list, uint16(n))
		messages = append(messages, request(t, list, []byte{channel}))
		topics = topics[n:]
	}
	return messages
}

func request(t Type, fields ...[]byte) []byte {
	b := []byte{0, 0, byte(t), byte(len(fields))}
	for i, field := range fields {
		b = binary.BigEndian.AppendUint16(append(b, byte(i+1)), uint16(len(field)))
		b = append(b, field...)
	}
	binary.BigEndian.PutUint16(b, uint16(len(b)-2))
	return b
}

// TypeOf returns the type of a message, or 0 if it is too short to have one.
// The length before it is ignored, as it is by FYERS's own clients.
func TypeOf(message []byte) Type {
	if len(message) < headerSize {
		return 0
	}
	return Type(message[2])
}

// Reply is the answer to a request.
type Reply struct {
	OK bool

	// AckEvery, in the reply to Auth, is the number of data messages to an Ack, or 0.
	AckEvery int
}

// ParseReply reads the answer to Auth, FullMode, Subscribe or Unsubscribe.
func ParseReply(message []byte) (Reply, error) {
	status, second, err := firstFields(message)
	reply := Reply{OK: string(status) == "K"}
	if TypeOf(message) == TypeAuth {
		reply.AckEvery = int(unsigned(second))
	}
	return reply, err
}

// Notice is an unrequested message for a person.
type Notice struct {
	Code int32
	Text string
}

// ParseNotice reads a message of TypeNotice.
func ParseNotice(message []byte) (Notice, error) {
	code, text, err := firstFields(message)
	return Notice{int32(unsigned(code)), string(text)}, err
}

// firstFields returns fields 1 and 2, which are nil if absent.
func firstFields(message []byte) (first, second []byte, err error) {
	r := reader{rest: message}
	r.take(headerSize)
	for range r.u8() {
		switch id, field := r.u8(), r.take(r.u16()); id {
		case 1:
			first = field
		case 2:
			second = field
		}
	}
	if r.short {
		return nil, nil, errTruncated
	}
	return first, second, nil
}

// unsigned reads a number at whatever size its field has.
func unsigned(field []byte) (n uint32) {
	for _, b := range field {
		n = n<<8 | uint32(b)
	}
	return n
}

// reader consumes a message. Past the end it yields nothing and sets short, so
// that a run of reads needs one check.
type reader struct {
	rest  []byte
	short bool
}

func (r *reader) take(n int) []byte {
	if n > len(r.rest) {
		r.rest = nil
		r.short = true
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) u8() int  { return int(unsigned(r.take(1))) }
func (r *reader) u16() int { return int(unsigned(r.take(2))) }
