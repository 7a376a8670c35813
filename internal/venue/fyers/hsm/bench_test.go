package hsm_test

import (
	"encoding/binary"
	"math"
	"testing"

	"github.com/tickmux/tickmux/internal/venue/fyers/hsm"
	"github.com/tickmux/tickmux/market"
)

// fullUpdate is one message of one packet in which all 21 values are present.
var fullUpdate = data(update(0, counting(81250, 21)...))

func packetToQuote(tb testing.TB) func() {
	d, q := hsm.NewDecoder(2), new(market.Quote)
	changed := func(t *hsm.Topic, _ bool) { t.Quote(q) }
	if err := d.Decode(data(snapshot(0, "sf|nse_cm|3045", counting(1, 21)...)), changed); err != nil {
		tb.Fatal(err)
	}
	want := market.Some(market.MustDecimal("812.5"))
	return func() {
		q.Last = market.Optional{}
		if err := d.Decode(fullUpdate, changed); err != nil || q.Last != want {
			tb.Fatal(q.Last, err)
		}
	}
}

func TestPacketToQuoteDoesNotAllocate(t *testing.T) {
	if n := testing.AllocsPerRun(100, packetToQuote(t)); n != 0 {
		t.Errorf("%v allocations, want 0", n)
	}
}

func BenchmarkPacketToQuote(b *testing.B) {
	decode := packetToQuote(b)
	b.ReportAllocs()
	for b.Loop() {
		decode()
	}
}

// BenchmarkPacketToMap is the yardstick: the plain way to decode, which keeps each
// topic's values by name and fills a new map with floats for every tick.
func BenchmarkPacketToMap(b *testing.B) {
	names := []string{
		"ltp", "volume", "trade_time", "feed_time", "bid_size", "ask_size", "bid", "ask", "trade_size", "total_buy", "total_sell",
		"average", "oi", "low", "high", "year_high", "year_low", "lower_circuit", "upper_circuit", "open", "prev_close",
	}
	isPrice := [21]bool{0: true, 6: true, 7: true, 11: true, 13: true, 14: true, 15: true, 16: true, 17: true, 18: true, 19: true, 20: true}
	topics := map[uint16]map[string]int32{0: {"multiplier": 1, "precision": 2}}
	b.ReportAllocs()
	for b.Loop() {
		packet := fullUpdate[9:]
		state := topics[binary.BigEndian.Uint16(packet[1:])]
		for i := range int(packet[3]) {
			if v := int32(binary.BigEndian.Uint32(packet[4+4*i:])); v != none {
				state[names[i]] = v
			}
		}
		tick, scale := map[string]any{}, float64(state["multiplier"])*math.Pow10(int(state["precision"]))
		for i, name := range names {
			if isPrice[i] {
				tick[name] = float64(state[name]) / scale
			} else {
				tick[name] = state[name]
			}
		}
		if tick["ltp"] != 812.5 {
			b.Fatal(tick)
		}
	}
}
