package dhan

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"strings"
	"testing"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/venue/brokerkit"
	"github.com/tickmux/tickmux/market"
)

const (
	others = "02100001e50b0000 66164b44 a09b2b6b 061000000d000000 e6b8b046 00000000 050c000287c10000 761baa00"
	quote  = "04320001e50b0000 66164b44 409c a09b2b6b 7bc44a44 005ed0b2 c8000000 64000000 00804a44 00604a44 9a794b44 33034a44"

	stamp market.Time = 1_798_000_200_000
)

var full = "08a2000287c10000 cdedca46 4b00 a09b2b6b 3850cb46 dc050000 c8000000 64000000 84030000 b6030000 52030000" +
	"00c0cb46 6698cb46 66e8cb46 cde8ca46 4b000000 96000000 0100 0200 9aedca46 00f8ca46" + strings.Repeat("00", 80)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func bytesOf(text string) []byte { return must(hex.DecodeString(strings.ReplaceAll(text, " ", ""))) }

func some(text string) market.Optional { return market.Some(market.MustDecimal(text)) }

type decoded struct {
	key brokerkit.Key
	brokerkit.State
}

func instrumentOf(key brokerkit.Key) *brokerkit.Instrument {
	in := &brokerkit.Instrument{Key: key, Precision: 2, Tick: market.MustDecimal("0.05")}
	if byte(key) == indices {
		in.Symbol = "NSE.ANY-INDEX"
	}
	return in
}

func decodeAll(message []byte) (packets []decoded, err error) {
	err = Split(message, func(key brokerkit.Key, packet []byte) {
		d := decoded{key: key}
		Decode(packet, instrumentOf(key), &d.State)
		packets = append(packets, d)
	})
	return packets, err
}

func TestEveryPacketOfAMessageIsRead(t *testing.T) {
	share := decoded{key: keyOf(nseCash, 3045)}
	share.LastSize = market.Int(40_000)
	share.TradeTime = stamp
	share.Quote = market.Quote{
		Last: some("812.35"), AveragePrice: some("811.07"), Volume: some("3000000000"),
		Open: some("810"), High: some("813.9"), Low: some("808.05"), PrevClose: some("809.5"),
	}
	future := decoded{key: keyOf(nseDerivatives, 49543)}
	future.LastSize = market.Int(75)
	future.TradeTime = stamp
	future.Quote = market.Quote{
		Last: some("25974.9"), AveragePrice: some("26024.11"), Volume: some("1500"), OpenInterest: some("900"),
		Open: some("26080"), High: some("26100.2"), Low: some("25972.4"), PrevClose: some("26060.2"),
		Bid: some("25974.8"), BidSize: some("75"), Ask: some("25980"), AskSize: some("150"),
	}
	future.Depth = brokerkit.Depth{Places: 2, Bids: [5]brokerkit.Level{{Price: 2597480, Size: 75}}, Asks: [5]brokerkit.Level{{Price: 2598000, Size: 150}}}

	got, err := decodeAll(bytesOf(quote + others + "6309000000000000ff" + full))
	if err != nil || len(got) != 2 || got[0] != share || got[1] != future {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAMessageThatIsCutShortKeepsItsWholePackets(t *testing.T) {
	message := bytesOf(quote + full)
	for end := quoteSize + 1; end < len(message); end++ {
		if got, err := decodeAll(message[:end]); len(got) != 1 || !errors.Is(err, brokerkit.ErrDamaged) {
			t.Fatalf("at %d bytes: %d packets, %v", end, len(got), err)
		}
	}
}

func TestADisconnectionGivesItsReason(t *testing.T) {
	for code := uint16(800); code <= 814; code++ {
		_, err := decodeAll(binary.LittleEndian.AppendUint16(bytesOf("320a000000000000"), code))
		if err == nil || errors.Is(err, feed.ErrToken) != (806 <= code && code <= 810) || errors.Is(err, feed.ErrRefused) != (code == 804 || code == 805) {
			t.Errorf("%d: %v", code, err)
		}
	}
}

func decoder(message []byte) func() {
	var state brokerkit.State
	in := instrumentOf(nseCash)
	each := func(_ brokerkit.Key, packet []byte) { Decode(packet, in, &state) }
	return func() { _ = Split(message, each) }
}

func TestDecodingAllocatesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(10, decoder(bytesOf(quote+others+full))); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkDecode(b *testing.B) {
	decode := decoder(bytesOf(full))
	b.ReportAllocs()
	for b.Loop() {
		decode()
	}
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{others, quote, full, "320a000000000000 2703"} {
		f.Add(bytesOf(seed))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		packets, _ := decodeAll(message)
		if len(packets)*quoteSize > len(message) {
			t.Errorf("%d packets in %d bytes", len(packets), len(message))
		}
		for _, p := range packets {
			if _, inPaise := p.Last.OrZero().Scaled(2); !inPaise || p.Last == some("0") || p.TradeTime < 0 || p.Volume.OrZero().Sign() < 0 {
				t.Errorf("got %v", p)
			}
		}
	})
}
