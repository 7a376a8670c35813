package hub

import (
	"math/bits"
	"slices"

	"github.com/tickmux/tickmux/internal/serve/server"
)

// batchBytes is the size at which a batch is sent without waiting for the rest. It
// is just under a power of two, the sizes that shared copies come in.
const batchBytes = 500 << 10

// outbox is what has been encoded and not yet handed to the clients.
type outbox struct {
	batch   server.Batch
	sharing []*client // those with a share in batch
	shared  uint64    // how many runs of frames have been shared out
	flushed int       // bytes so far

	// The latest frames, for as long as they are for the same clients. Sharing
	// them out together makes a frame cost the same however many hold it.
	run   server.Run
	runTo seats

	fewer seats // scratch, for a bar that some of its holders do not want
}

// broadcast adds a frame of the batch to what the given clients are sent.
func (h *Hub) broadcast(to seats, frame server.Run) {
	if frame.Start == h.run.End && slices.Equal(to, h.runTo) {
		h.run.End = frame.End
		h.run.Frames++
		return
	}
	h.endRun()
	h.run = frame
	h.runTo = append(h.runTo, to...)
}

// give adds frames of the batch to what one client is sent.
func (h *Hub) give(c *client, frames server.Run) {
	h.endRun()
	h.shareOf(c).Add(frames)
	h.shared++
}

func (h *Hub) endRun() {
	if len(h.runTo) > 0 {
		h.shared++
	}
	for i, word := range h.runTo { // the hub's busiest loop, which seats.all would slow
		for ; word != 0; word &= word - 1 {
			h.shareOf(h.seated[64*i+bits.TrailingZeros64(word)]).Add(h.run)
		}
	}
	h.runTo = h.runTo[:0]
}

// shareOf returns a client's share, which the next flush delivers.
func (h *Hub) shareOf(c *client) *server.Share {
	if c.share.Empty() {
		h.sharing = append(h.sharing, c)
	}
	return &c.share
}

func (h *Hub) flushIfLarge() {
	if len(h.batch.Bytes) >= batchBytes {
		h.flush()
	}
}

// flush hands each client its share of the batch.
func (h *Hub) flush() {
	h.endRun()
	for _, c := range h.sharing {
		c.conn.Deliver(&h.batch, &c.share)
	}
	clear(h.sharing)
	h.sharing = h.sharing[:0]
	h.flushed += len(h.batch.Bytes)
	h.batch.Reset()
}
