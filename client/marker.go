package client

import (
	"slices"

	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// markers is how far a stream's intervals have been closed.
type markers struct {
	sub  int64                        // the gateway's subscription that sends them, or 0
	ends [market.Day1 + 1]market.Time // none that ends by then is passed on
	last market.Time                  // the latest end passed on, of any timeframe
}

func (k *markers) skipThrough(end market.Time) {
	for tf := range k.ends {
		k.ends[tf] = max(k.ends[tf], end)
	}
}

// forgetFuture forgets ends that the gateway's clock shows to have been wrong.
func (k *markers) forgetFuture(ack *wire.Ack) {
	for tf, end := range k.ends {
		if inFuture(end, ack) {
			k.ends[tf] = ack.At
		}
	}
	if inFuture(k.last, ack) {
		k.last = ack.At
	}
}

// askForMarkers has sub join the subscription that sends them, or become it.
func (s *Stream) askForMarkers(sub *wire.Sub) {
	if !s.sub.marked() {
		return
	}
	sub.Closed = true
	if s.holdsAny(Bars) {
		sub.Join = s.markers.sub
	} else {
		s.markers.sub = sub.ID
	}
}

// takeMarker passes a marker on if it is new. The gateway does not know of the
// symbols that are being retried or are catching up, which are missing too.
func (s *Stream) takeMarker(marker wire.Closed) {
	k := &s.markers
	if marker.End <= k.ends[marker.Timeframe] {
		return
	}
	k.ends[marker.Timeframe] = marker.End
	k.last = max(k.last, marker.End)
	missing := slices.DeleteFunc(marker.Missing, func(symbol market.Symbol) bool { return s.member(symbol) == nil })
	for _, m := range s.members {
		if m.refused&Bars != 0 || m.catchUp != 0 && m.catchUp != k.sub {
			missing = append(missing, m.symbol)
		}
	}
	slices.Sort(missing)
	missing = slices.Compact(missing)
	if len(missing) < len(s.members) {
		s.restartTimeout()
	}
	s.deliver(&Event{Kind: KindClosed, Past: marker.Past, Closed: &Closed{Timeframe: marker.Timeframe, End: marker.End, Missing: missing}})
}
