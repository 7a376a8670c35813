package brokerkit

import (
	"errors"
	"fmt"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
)

// Protocol is a broker's socket.
type Protocol struct {
	Connections int // that the broker allows a user
	Symbols     int // on each

	// Patience is how long an instrument's first packet may take. Nothing else
	// acknowledges a subscription.
	Patience time.Duration

	// Cooldown is how long nothing is dialled after ErrTooMany.
	Cooldown time.Duration

	// Address returns the URL to dial now, and the secret in it.
	Address func() (address, secret string, err error)

	// Subscribe and Unsubscribe return text messages.
	Subscribe, Unsubscribe func([]*Instrument) [][]byte

	// Split calls each for every packet of a binary message that holds a whole state.
	// Any error but ErrDamaged ends the connection.
	Split func(message []byte, each func(key Key, packet []byte)) error

	// Decode reads one of those packets into a zero State.
	Decode func(packet []byte, in *Instrument, into *State)

	// Complaint returns what is worth logging of a text message, or "". It may be nil.
	Complaint func(message []byte) string
}

var (
	// ErrDamaged is a message whose rest cannot be read. The next one still can.
	ErrDamaged = errors.New("a packet runs past the end of its message")

	// ErrTooMany is a broker's complaint that the user has too many connections or requests.
	ErrTooMany = fmt.Errorf("%w: too many connections or requests", feed.ErrRefused)

	// ErrUnanswered is a connection that ended, with no reason given, before its first packet.
	ErrUnanswered = errors.New("it had sent no prices")
)
