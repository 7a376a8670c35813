package faultsim

import (
	"fmt"
	"time"

	"github.com/tickmux/tickmux/gemini/geminitest"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
)

// wildTick has FYERS send one value that is far from the truth.
func wildTick(s *script, at time.Duration) {
	const aDay = 24 * 60 * 60
	now := int32(dayStart.Unix())
	symbol := pick(s, fyersSymbols...)
	type wild struct {
		name  string
		field fyersim.Field
		value int32
	}
	w := pick(s,
		wild{"stamp", fyersim.FeedTime, now + 365*aDay}, wild{"stamp", fyersim.FeedTime, now - 3*aDay},
		wild{"trade time", fyersim.TradeTime, now + 365*aDay}, wild{"trade time", fyersim.TradeTime, 19800},
		wild{"total", fyersim.Volume, 2_000_000_000}, wild{"total", fyersim.Volume, -294_967_296},
		wild{"price", fyersim.Last, 2_000_000_000}, wild{"price", fyersim.Last, 1},
		wild{"high", fyersim.High, 2_000_000_000}, wild{"low", fyersim.Low, 1},
	)
	s.add(at, fmt.Sprintf("FYERS sends %s a %s of %d", symbol, w.name, w.value), func(d *day) {
		d.venues.fyers.Garble(symbol, w.field, w.value)
		d.venues.quote(symbol)
	})
}

// wildTrade has Gemini send a trade that never was, with a wild id, stamp or value.
func wildTrade(s *script, at time.Duration) {
	id := pick[uint64](s, 5, 1e17)
	off := pick(s, 0, 365*24*time.Hour, -72*time.Hour)
	values := pick(s, `"p":"0","q":"1"`, `"p":"1001","q":"-5"`)
	s.add(at, fmt.Sprintf("Gemini sends trade %d, stamped %v off, with %s", id, off, values), func(d *day) {
		frame := fmt.Sprintf(`{"E":%d,"s":"btcusd","t":%d,%s,"m":false}`, d.clock.venue().Add(off).UnixNano(), id, values)
		d.venues.eachGeminiConn(func(conn *geminitest.Conn) { conn.Send(frame) })
	})
}
