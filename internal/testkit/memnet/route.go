package memnet

import (
	"encoding/binary"
	"hash/fnv"
	"math/rand/v2"
	"time"
)

// A round trip takes longer than any one way, so a peer that hangs up and dials
// again is seen to do so in that order.
const (
	latencyMin = 100 * time.Microsecond
	latencyMax = 2 * latencyMin
)

// A route decides when what is sent arrives. It is a hash of what tells one pipe
// from another, and never a count, which would depend on who came first.
// On the zero route everything arrives at once.
type route uint64

func seededRoute(seed uint64) route { return route(seed<<1 | 1) }

// by returns a route of its own for each name.
func (r route) by(name string) route {
	if r == 0 {
		return 0
	}
	hash := fnv.New64a()
	hash.Write(binary.BigEndian.AppendUint64([]byte(name), uint64(r)))
	return seededRoute(hash.Sum64())
}

// arrival depends only on the instant of sending, not on how many writes it had.
func (r route) arrival(sent time.Time) time.Time {
	if r == 0 {
		return sent
	}
	draw := rand.NewPCG(uint64(r), uint64(sent.UnixNano())).Uint64()
	return sent.Add(latencyMin + time.Duration(draw%uint64(latencyMax-latencyMin)))
}
