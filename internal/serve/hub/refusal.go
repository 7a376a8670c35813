package hub

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/venue/fuzzy"
)

const (
	suggestionsMax = 5 // in one request, since each is a search
	suggestionWait = 10 * time.Second
)

// asRefusal takes any other error of a look-up for a failure that may pass.
func asRefusal(err error) *feed.Refusal {
	if refusal, ok := errors.AsType[*feed.Refusal](err); ok {
		return refusal
	}
	return &feed.Refusal{Code: feed.Unavailable, Reason: "cannot check the symbol just now: " + err.Error()}
}

func (c *candidate) rejection() wire.Rejection {
	return wire.Rejection{Symbol: c.sent, Code: string(c.refusal.Code), Reason: c.refusal.Reason}
}

// symbolError fails a whole request on account of one symbol.
type symbolError struct {
	sent    string
	refusal *feed.Refusal
}

func (e *symbolError) Error() string { return fmt.Sprintf("%.100s: %v", e.sent, e.refusal) }
func (e *symbolError) Unwrap() error { return e.refusal }

func (c *candidate) refuse(err error) error {
	return &symbolError{sent: c.sent, refusal: asRefusal(err)}
}

// fail answers a request with an error, which has the refusal's code if a symbol is the cause.
func fail(conn *server.Conn, id int64, err error) {
	if cause, ok := errors.AsType[*symbolError](err); ok {
		conn.Send(wire.Error{ID: id, Code: string(cause.refusal.Code), Reason: cause.refusal.Reason, Symbol: cause.sent})
		return
	}
	conn.Fail(id, err)
}

// suggest adds to the refusal of a bare name, such as SBIN, the symbol that it is the name of.
func (h *Hub) suggest(ctx context.Context, list []*candidate) {
	ctx, cancel := context.WithTimeout(ctx, suggestionWait)
	defer cancel()
	searches := 0
	for _, c := range list {
		name := strings.TrimSpace(c.sent)
		if c.name != "" || name == "" || len(name) > searchQueryMax || searches == suggestionsMax {
			continue
		}
		searches++
		best := h.find(ctx, name, 1).Results
		if len(best) > 0 && fuzzy.ParseQuery(name, h.exchanges()...).Names(best[0].Symbol, best[0].Description) {
			c.refusal = &feed.Refusal{Code: feed.Unknown, Reason: fmt.Sprintf("a symbol begins with its exchange: did you mean %s?", best[0].Symbol)}
		}
	}
}
