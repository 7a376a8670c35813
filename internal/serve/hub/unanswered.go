package hub

import (
	"context"
	"fmt"
	"sync"
)

const unansweredMax = 256 // of one connection; more are refused

// unanswered is a client's requests for history and quotes, which its others do not wait for.
type unanswered struct {
	mu       sync.Mutex
	requests map[*unansweredRequest]bool
}

type unansweredRequest struct {
	id     int64
	cancel func()
}

// later returns the work of answering a request, or nil if there are too many.
func (c *client) later(id int64, answer func(context.Context)) func() {
	u := &c.unanswered
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.requests) == unansweredMax {
		c.conn.Fail(id, fmt.Errorf("%d requests for history or quotes are unfinished: read on before asking for more", unansweredMax))
		return nil
	}
	if u.requests == nil {
		u.requests = map[*unansweredRequest]bool{}
	}
	ctx, cancel := context.WithCancel(c.conn.Context())
	request := &unansweredRequest{id: id, cancel: cancel}
	u.requests[request] = true
	return func() {
		answer(ctx)
		cancel()
		u.mu.Lock()
		defer u.mu.Unlock()
		delete(u.requests, request)
	}
}

func (c *client) cancel(id int64) {
	u := &c.unanswered
	u.mu.Lock()
	defer u.mu.Unlock()
	for request := range u.requests {
		if request.id == id {
			request.cancel()
		}
	}
}
