package fyersim

import (
	"net/http"
	"time"

	"github.com/tickmux/tickmux/internal/venue/simkit"
)

const idleLimit = 120 * time.Second

// A conn is one feed connection. The venue's mutex guards its fields.
type conn struct {
	*simkit.Conn

	standing     standing
	paused, lite uint64
	subs         map[*topic]*subscription
	freeIDs      []uint16 // released topic ids, which are used again first
}

type standing uint8

const (
	anonymous standing = iota
	authenticated
	ignored // requests get no answer, as when the upgrade had an Authorization header
)

func (v *Venue) serveFeed(w http.ResponseWriter, r *http.Request) {
	if v.Faults().Refuse {
		v.Refuse(w, http.StatusServiceUnavailable)
		return
	}
	var number uint32 // of the latest data message
	pack := func(body []byte, packets int) []byte {
		number++
		return dataMessage(number, packets, body)
	}
	v.Serve(w, r, pack, func(accepted *simkit.Conn) {
		c := &conn{Conn: accepted, subs: map[*topic]*subscription{}}
		if r.Header.Get("Authorization") != "" {
			c.standing = ignored
		}
		v.mu.Lock()
		v.conns[c] = struct{}{}
		v.mu.Unlock()
		defer v.forget(c)
		idle := time.AfterFunc(idleLimit, c.Drop)
		defer idle.Stop()
		for request := range c.Requests() {
			idle.Reset(idleLimit)
			v.handle(c, request)
		}
	})
}

// forget releases the topics of a connection that has ended.
func (v *Venue) forget(c *conn) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for t := range c.subs {
		c.unsubscribe(t)
	}
	delete(v.conns, c)
}

// send queues a packet that was appended to v.packet[:0].
func (v *Venue) send(c *conn, packet []byte) {
	c.Packet(packet)
	v.packet = packet
}
