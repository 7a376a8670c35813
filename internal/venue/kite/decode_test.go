package kite

import (
	"encoding/hex"
	"errors"
	"strings"
	"testing"

	"github.com/tickmux/tickmux/internal/venue/brokerkit"
	"github.com/tickmux/tickmux/market"
)

const (
	lastPrices = "0002 0008 000be501 000138b2 0008 0004bc03 34c068e8"
	index      = "0001 0020 0003e909 002625d2 00264cb0 0025fe90 00263928 00262988 fffffc4a 6b31db3c"
	quoteBody  = "000be501 000138b2 0000000a 00013899 b2d05e00 000001f4 00000258 00013880 000138e4 0001381c 0001384e"
	stamp      = market.Time(0x6b31db3c) * 1000
)

var full = "0001 00b8" + quoteBody + "6b31db3b 00000007 00000009 00000005 6b31db3c" +
	"00000064 000138ad 0002 0000" + strings.Repeat("00", 48) + "000000c8 000138b7 0003 0000" + strings.Repeat("00", 48)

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

func decodeAll(message []byte) (packets []decoded, err error) {
	err = Split(message, func(key brokerkit.Key, packet []byte) {
		d := decoded{key: key}
		Decode(packet, nil, &d.State)
		packets = append(packets, d)
	})
	return packets, err
}

func TestPacketsOfFullMode(t *testing.T) {
	nifty := decoded{key: 256265}
	nifty.Quote = market.Quote{Time: stamp, Last: some("25000.5"), Open: some("25050"), High: some("25100"), Low: some("24900"), PrevClose: some("25010")}
	share := decoded{key: 779521}
	share.Quote = market.Quote{
		Time: stamp, Last: some("800.5"), Open: some("800"), High: some("801"), Low: some("799"), PrevClose: some("799.5"),
		AveragePrice: some("800.25"), Volume: some("3000000000"), OpenInterest: some("7"),
		Bid: some("800.45"), BidSize: some("100"), Ask: some("800.55"), AskSize: some("200"),
	}
	share.LastSize = market.Int(10)
	share.TradeTime = stamp - 1000
	share.Depth = brokerkit.Depth{Places: 2, Bids: [5]brokerkit.Level{{Price: 80045, Size: 100}}, Asks: [5]brokerkit.Level{{Price: 80055, Size: 200}}}

	// Sizes mix in a message, and those of other modes or unknown are skipped.
	got, err := decodeAll(bytesOf("0006" + lastPrices[4:] + index[4:] + "002c" + quoteBody + "0001 ff" + full[4:]))
	if err != nil || len(got) != 2 || got[0] != nifty || got[1] != share {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestTheSegmentSetsThePlaces(t *testing.T) {
	for segment, want := range map[byte]string{1: "800.5", 3: "0.008005", 6: "8.005", 7: "800.5", 12: "8.005", 200: "800.5"} {
		message := bytesOf(full)
		message[7] = segment
		if got := must(decodeAll(message))[0].Last; got != some(want) {
			t.Errorf("segment %d: got %v, want %s", segment, got, want)
		}
	}
}

func TestAMessageThatIsCutShortKeepsItsWholePackets(t *testing.T) {
	message := bytesOf("0002" + index[4:] + full[4:])
	for end := 36; end < len(message); end++ {
		if got, err := decodeAll(message[:end]); len(got) != 1 || !errors.Is(err, brokerkit.ErrDamaged) {
			t.Fatalf("at %d bytes: %d packets, %v", end, len(got), err)
		}
	}
}

func decoder(message []byte) func() {
	var state brokerkit.State
	each := func(_ brokerkit.Key, packet []byte) { Decode(packet, nil, &state) }
	return func() { _ = Split(message, each) }
}

func TestDecodingAllocatesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(10, decoder(bytesOf("0002"+index[4:]+full[4:]))); n != 0 {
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
	for _, seed := range []string{"00", lastPrices, index, full} {
		f.Add(bytesOf(seed))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		packets, _ := decodeAll(message)
		if len(packets)*indexSize > len(message) {
			t.Errorf("%d packets in %d bytes", len(packets), len(message))
		}
		for _, p := range packets {
			if p.Volume.OrZero().Sign() < 0 || p.Last == some("0") || p.Bid.Known() != p.BidSize.Known() {
				t.Errorf("got %v", p)
			}
		}
	})
}
