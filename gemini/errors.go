package gemini

import (
	"errors"
	"fmt"
)

// Errors to test for with [errors.Is]. One error may match several: an order
// cut off by a drop is both ErrOutcomeUnknown and ErrDisconnected.
var (
	// ErrNotSent means that a mutation never left this process, so it is safe to repeat.
	ErrNotSent = errors.New("gemini: not sent")
	// ErrOutcomeUnknown means that the exchange may have carried out a mutation.
	// Find out before repeating it.
	ErrOutcomeUnknown = errors.New("gemini: sent, outcome unknown")

	// ErrClosed means that the client, stream or book was closed.
	ErrClosed = errors.New("gemini: closed")
	// ErrDisconnected means that the connection dropped or is not back yet.
	ErrDisconnected = errors.New("gemini: disconnected")
	// ErrTimeout means that the exchange did not answer in time.
	ErrTimeout = errors.New("gemini: no answer in time")
	// ErrGaveUp means that Reconnect.Attempts were spent.
	ErrGaveUp = errors.New("gemini: gave up retrying")
	// ErrCredentials means that credentials are missing, could not be made or were refused.
	ErrCredentials = errors.New("gemini: no valid credentials")
	// ErrInvalid means that an argument was refused without asking the exchange.
	ErrInvalid = errors.New("gemini: invalid argument")

	// ErrTooLarge means that a message was over Options.MaxMessageBytes.
	ErrTooLarge = errors.New("gemini: message too large")
	// ErrMalformed means that a message from the exchange could not be read.
	ErrMalformed = errors.New("gemini: malformed message")
	// ErrOverflow means that a bounded queue was full.
	ErrOverflow = errors.New("gemini: buffer full")
	// ErrStale means that an order book is waiting for a snapshot.
	ErrStale = errors.New("gemini: order book is stale")
)

// APIError is the exchange's refusal of a request.
type APIError struct {
	Status  int // as in HTTP
	Code    int // such as -2010, order rejected
	Message string
}

func (e *APIError) Error() string {
	return fmt.Sprintf("gemini: refused with status %d, code %d: %.200q", e.Status, e.Code, e.Message)
}

// CloseError is a WebSocket close frame from the exchange.
type CloseError struct {
	Code   int
	Reason string
}

func (e *CloseError) Error() string {
	return fmt.Sprintf("gemini: connection closed with code %d %q", e.Code, e.Reason)
}

// HandshakeError is an HTTP reply in place of the WebSocket upgrade.
type HandshakeError struct {
	Status int
}

func (e *HandshakeError) Error() string {
	return fmt.Sprintf("gemini: upgrade refused with HTTP status %d", e.Status)
}

// because returns an error that matches both kind and cause.
func because(kind, cause error) error { return fmt.Errorf("%w: %w", kind, cause) }

// errorf returns an error that matches kind, with details for a person.
func errorf(kind error, format string, args ...any) error {
	return fmt.Errorf("%w: %s", kind, fmt.Sprintf(format, args...))
}
