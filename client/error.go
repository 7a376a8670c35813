package client

import (
	"fmt"

	"github.com/tickmux/tickmux/internal/serve/wire"
)

// Error is a failure of the connection, a request or a whole stream.
type Error struct {
	// Code is one of those below, or that of the gateway's refused, error or bye
	// message, such as "full" or "too_slow".
	Code   string
	Reason string // for a person

	cause error
}

// The codes that the client gives by itself.
const (
	CodeUnreachable  = "unreachable"       // no gateway answers
	CodeDisconnected = "disconnected"      // the connection broke
	CodeSilent       = wire.CodeSilent     // the gateway sent nothing for 20 s
	CodeMalformed    = wire.CodeMalformed  // the gateway sent a frame that cannot be read
	CodeSimulated    = wire.CodeSimulated  // the gateway's prices are made up
	CodeBadRequest   = wire.CodeBadRequest // the subscription cannot be right
	CodeEnd          = wire.CodeEnd        // the replay is over
	CodeLagged       = "lagged"            // the replay ended while the stream was too far behind
	CodeTimeout      = "timeout"           // a loop over slices or chains had no data for its Timeout
	CodeClosed       = "closed"            // see ErrClosed
)

var (
	// ErrClosed ends the streams and requests of a Client that has been closed.
	ErrClosed error = &Error{Code: CodeClosed, Reason: "the client is closed"}

	errReplayOver = &Error{Code: CodeEnd, Reason: "the replay is over"}
)

func (e *Error) Error() string { return e.Reason }

// Unwrap gives errors.Is the system's error, if there was one.
func (e *Error) Unwrap() error { return e.cause }

func errorf(code, format string, args ...any) error {
	cause := fmt.Errorf(format, args...)
	return &Error{Code: code, Reason: cause.Error(), cause: cause}
}

// RejectedError reports a symbol, or one channel of it, that the gateway will
// not serve or has stopped serving. The rest of the stream carries on.
type RejectedError struct {
	Symbol  string
	Channel string // "" for all that were asked for
	Code    string // "unknown", "unsupported", "capacity" or "unavailable"
	Reason  string
}

// Retrying reports whether the client will ask again, every minute, until it is accepted.
func (e *RejectedError) Retrying() bool { return e.Code == "capacity" || e.Code == "unavailable" }

func (e *RejectedError) Error() string {
	what := e.Symbol
	if e.Channel != "" {
		what = fmt.Sprintf("the %s channel of %s", e.Channel, e.Symbol)
	}
	return fmt.Sprintf("%s is rejected (%s): %s", what, e.Code, e.Reason)
}
