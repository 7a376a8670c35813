package dhan

import (
	"sync"
	"time"

	"github.com/tickmux/tickmux/internal/venue/brokerkit"
	"github.com/tickmux/tickmux/market"
)

// recentTrade is how close to the local clock a trade's time counts as the present.
const recentTrade = 10 * time.Second

// mcxZone finds out how the socket writes MCX's times. Those of NSE are shifted by
// zoneSeconds, but nothing says that MCX's are, and a wrong guess would misdate bars by hours.
type mcxZone struct {
	now func() time.Time

	mu   sync.Mutex
	zone zone
}

type zone uint8

const (
	assumedShifted zone = iota
	seemsUnix           // as Unix time, a trade was just now; an old trade can look so too
	provedShifted       // as Unix time, a trade would have been far in the future
)

// decode is Decode, with MCX's times as the evidence so far says.
func (z *mcxZone) decode(packet []byte, in *brokerkit.Instrument, s *brokerkit.State) {
	Decode(packet, in, s)
	if byte(in.Key) != mcxCommodities || s.TradeTime == 0 {
		return
	}
	asUnix := s.TradeTime.Add(zoneSeconds * time.Second)
	if z.learn(asUnix) == seemsUnix {
		s.TradeTime = asUnix
	}
}

func (z *mcxZone) learn(asUnix market.Time) zone {
	z.mu.Lock()
	defer z.mu.Unlock()
	if z.zone == provedShifted {
		return z.zone
	}
	ahead := asUnix.Sub(market.TimeOf(z.now()))
	if ahead > time.Hour {
		z.zone = provedShifted
	} else if ahead.Abs() <= recentTrade {
		z.zone = seemsUnix
	}
	return z.zone
}
