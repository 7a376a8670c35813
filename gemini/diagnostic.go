package gemini

import (
	"context"
	"log/slog"
)

// Traffic classes a Diagnostic.
type Traffic string

// The classes.
const (
	TrafficControl   Traffic = "control"   // connecting, subscribing and requests
	TrafficStream    Traffic = "stream"    // data, malformed data, overflow and book resyncs
	TrafficReconnect Traffic = "reconnect" // drops, failed liveness and retries
	TrafficMutation  Traffic = "mutation"  // orders and RFQ quotes
)

// Diagnostic is one thing that a connection did. It never holds a frame, a
// credential or a URL.
type Diagnostic struct {
	Level   slog.Level
	Traffic Traffic
	Message string // fixed text for people, such as "resubscribed"
	Session string // "public", "private", "book" or "depth"
	Subject string // the stream name or method, if any

	// CorrelationID is the same for the whole life of one request or one
	// subscription, replays included.
	CorrelationID string

	Err error
}

// LogTo returns an Options.OnDiagnostic that writes to logger.
func LogTo(logger *slog.Logger) func(Diagnostic) {
	return func(d Diagnostic) {
		ctx := context.Background()
		if !logger.Enabled(ctx, d.Level) {
			return
		}
		attrs := []slog.Attr{slog.String("traffic", string(d.Traffic)), slog.String("session", d.Session)}
		if d.Subject != "" {
			attrs = append(attrs, slog.String("subject", d.Subject), slog.String("correlation_id", d.CorrelationID))
		}
		if d.Err != nil {
			attrs = append(attrs, slog.Any("error", d.Err))
		}
		logger.LogAttrs(ctx, d.Level, d.Message, attrs...)
	}
}

// label names the request or subscription that a Diagnostic is about.
type label struct {
	name, correlationID string
}

// note records a Diagnostic, which unlock hands over.
func (s *session) note(level slog.Level, traffic Traffic, message string, about label, err error) {
	if s.opts.OnDiagnostic != nil {
		s.notes = append(s.notes, Diagnostic{
			Level: level, Traffic: traffic, Message: message, Session: string(s.role),
			Subject: about.name, CorrelationID: about.correlationID, Err: err,
		})
	}
}

// unlock releases the session and only then reports, so that the caller's
// callback never runs under our lock.
func (s *session) unlock() {
	notes := s.notes
	s.notes = nil
	s.mu.Unlock()
	for _, d := range notes {
		s.opts.OnDiagnostic(d)
	}
}
