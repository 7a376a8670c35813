package hsm_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tickmux/tickmux/internal/venue/fyers/hsm"
	"github.com/tickmux/tickmux/market"
)

const none = math.MinInt32

func data(packets ...[]byte) []byte {
	return append([]byte{0, 0, 6, 0, 0, 0, 9, 0, byte(len(packets))}, slices.Concat(packets...)...)
}

func appendValues(b []byte, values []int32) []byte {
	b, _ = binary.Append(append(b, byte(len(values))), binary.BigEndian, values)
	return b
}

func scaled(id uint16, topic string, multiplier, precision byte, values ...int32) []byte {
	b := append([]byte{'S', byte(id >> 8), byte(id), byte(len(topic))}, topic...)
	return append(appendValues(b, values), 0, 6, 0, multiplier, precision, 0, 0, 0)
}

func snapshot(id uint16, topic string, values ...int32) []byte {
	return scaled(id, topic, 1, 2, values...)
}

func update(id uint16, values ...int32) []byte {
	return appendValues([]byte{'U', byte(id >> 8), byte(id)}, values)
}

// describe writes the values of a topic that are known.
func describe(t *hsm.Topic) string {
	if t.Kind == hsm.Depth {
		bids, asks := t.Levels()
		return fmt.Sprint(t.Name, " ", bids, asks)
	}
	var q market.Quote
	t.Quote(&q)
	text := t.Name
	for _, field := range [][2]any{
		{"last", q.Last}, {"volume", q.Volume}, {"bid", q.Bid}, {"x", q.BidSize}, {"ask", q.Ask}, {"x", q.AskSize},
		{"open", q.Open}, {"high", q.High}, {"low", q.Low}, {"prev", q.PrevClose}, {"oi", q.OpenInterest},
		{"traded", int64(t.LastTrade() / 1000)}, {"at", int64(q.Time / 1000)},
	} {
		if field[1] != (market.Optional{}) && field[1] != int64(0) {
			text += fmt.Sprint(" ", field[0], " ", field[1])
		}
	}
	return text
}

// damaged stands for an error in what is expected. The stream treats them all alike.
const damaged = "an error"

func expect(t *testing.T, d *hsm.Decoder, message []byte, want ...string) {
	t.Helper()
	var got []string
	if err := d.Decode(message, func(t *hsm.Topic, _ bool) { got = append(got, describe(t)) }); err != nil {
		got = append(got, damaged)
	}
	if !slices.Equal(got, want) {
		t.Errorf("\n got %q\nwant %q", got, want)
	}
}

var (
	partialUpdates = unhex("002b 06 00000004 0002 55 0000 04 0000dd7c 00014276 6ad991d4 6ad991d4 55 0001 03 0022854e 80000000 6ad991d4")
	liteUpdates    = unhex("0015 06 00000005 0002 4c 0000 0000dd4f 4c 0002 006fbddc")
	hugeVolume     = unhex("0013 06 00000006 0001 55 0000 02 80000000 b2d05e00")
	currency       = unhex("0035 06 00000007 0001 53 0003 0e 73667c6364655f666f7c32313232 02 000ebb63 000004b0 0011 0064 02 06 6364655f666f 04 32313232 01 58")
	depth          = unhex(`00af 06 00000008 0001 53 0004 0e 64707c6e73655f636d7c33303435 1e
		0000ecdb 0000ecd6 0000ecd1 0000eccc 0000ecc7 0000ece5 0000ecea 0000ecef 0000ecf4 0000ecf9
		00000065 00000066 00000067 00000068 00000069 000000c9 000000ca 000000cb 000000cc 000000cd
		00000001 00000002 00000003 00000004 00000005 00000006 00000007 00000008 00000009 0000000a
		001b 0001 02 06 6e73655f636d 04 33303435 0b 4e53453a5342494e2d4551`)
)

func TestSnapshotsAndUpdates(t *testing.T) {
	d := hsm.NewDecoder(2)
	const rest = " bid 1.06 x 104 ask 1.07 x 105 open 1.19 high 1.14 low 1.13 prev 1.2 oi 112"
	expect(t, d, data(snapshot(0, "sf|a|1", counting(100, 25)...), snapshot(1, "if|a|b", counting(100, 6)...), snapshot(2, "if|a|c")),
		"sf|a|1 last 1 volume 101"+rest+" traded 102 at 103", "if|a|b last 1 open 1.05 high 1.03 low 1.04 prev 1.01 at 102", "if|a|c")
	const times, index = " traded 1792643540 at 1792643540", " open 1.05 high 1.03 low 1.04 prev 1.01 at 1792643540"
	expect(t, d, partialUpdates, "sf|a|1 last 567 volume 82550"+rest+times, "if|a|b last 22623.5"+index)
	expect(t, d, liteUpdates, "sf|a|1 last 566.55 volume 82550"+rest+times, "if|a|c last 73231")
	expect(t, d, hugeVolume, "sf|a|1 last 566.55 volume 3000000000"+rest+times)
	expect(t, d, currency, "sf|cde_fo|2122 last 96.5475 volume 1200")
	expect(t, d, depth, "dp|nse_cm|3045 [{606.35 101} {606.3 102} {606.25 103} {606.2 104} {606.15 105}] [{606.45 201} {606.5 202} {606.55 203} {606.6 204} {606.65 205}]")
	expect(t, d, data(update(4, none, 0, 0, 0, 0, 0, 0, 0, 0, 0)), "dp|nse_cm|3045 [{606.35 101}] []")
}

func counting(from int32, n int) (values []int32) {
	for i := range n {
		values = append(values, from+int32(i))
	}
	return values
}

func TestCapturedSnapshot(t *testing.T) {
	dir := os.Getenv("TICKMUX_REAL_DATA")
	if dir == "" {
		t.Skip("TICKMUX_REAL_DATA is not set")
	}
	message, err := os.ReadFile(filepath.Join(dir, "fyers", "wire", "snapshot.bin"))
	if err != nil {
		t.Fatal(err)
	}
	expect(t, hsm.NewDecoder(2), message,
		"sf|nse_fo|51312 last 566.2 volume 82485 bid 563.75 x 325 ask 565.7 x 260 open 542.55 high 614.25 low 479.6 prev 657.65 oi 105690 traded 1792643534 at 1792643538",
		"if|nse_cm|Nifty 50 last 22622 open 22687.75 high 22697.55 low 22554.85 prev 22811.35 at 1792643539",
		"if|bse_cm|SENSEX last 73230.2 open 73343.33 high 73423 low 73005.11 prev 73709.69 at 1792643538")
}

func TestEachTopicHasItsOwnScale(t *testing.T) {
	expect(t, hsm.NewDecoder(2), data(
		scaled(0, "sf|a|1", 1, 4, 965475), scaled(1, "sf|a|2", 100, 2, -965475), scaled(2, "sf|a|3", 0, 2, 965475),
		scaled(3, "sf|a|4", 8, 11, math.MaxInt32), update(0, 965500), scaled(4, "sf|a|5", 1, 12, 1)),
		"sf|a|1 last 96.5475", "sf|a|2 last -96.5475", "sf|a|3 last 9654.75", "sf|a|4 last 0.00268435455875", "sf|a|1 last 96.55",
		damaged)
}

func TestAnIDMeansOnlyItsLatestSnapshot(t *testing.T) {
	d := hsm.NewDecoder(2)
	expect(t, d, data(update(258, 1), snapshot(258, "sf|a|1", 100, 7), update(513, 2)), "sf|a|1 last 1 volume 7")
	expect(t, d, data(snapshot(258, "sf|b|1", 200), update(258, 300)), "sf|b|1 last 2", "sf|b|1 last 3")
	expect(t, d, data(snapshot(5, "sf|b|1", 400), update(258, 999)), "sf|b|1 last 4")
	expect(t, d, data(snapshot(5, "sf|c|1", 500)[:12]), damaged)
	expect(t, d, data(update(5, 999)))
}

func TestDamageLosesOnlyTheRestOfItsMessage(t *testing.T) {
	d := hsm.NewDecoder(2)
	expect(t, d, data(snapshot(0, "sf|a|1", 100), []byte("X\x00\x00"), update(0, 999)), "sf|a|1 last 1", damaged)
	whole := data(update(0, 999, 999))
	for n := range whole {
		expect(t, d, whole[:n], damaged)
	}
	expect(t, d, data(update(0, none, 5)), "sf|a|1 last 1 volume 5")
}

func TestAcks(t *testing.T) {
	for every, want := range map[int][]uint32{0: nil, 1: {4, 5, 6, 7, 8}, 2: {5, 7}} {
		d := hsm.NewDecoder(every)
		var got []uint32
		for _, message := range [][]byte{partialUpdates, liteUpdates, hugeVolume, currency, depth} {
			if err := d.Decode(message, func(*hsm.Topic, bool) {}); err != nil {
				t.Fatal(err)
			}
			if number, due := d.AckDue(); due {
				got = append(got, number)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("every %d: acked %v, want %v", every, got, want)
		}
	}
}

func TestWithoutAcksMessagesMayHaveNoNumber(t *testing.T) {
	for _, end := range []int{3, 7} {
		d := hsm.NewDecoder(0)
		expect(t, d, slices.Delete(data(snapshot(0, "sf|a|1", 100)), 3, end), "sf|a|1 last 1")
		expect(t, d, slices.Delete(data(update(0, 200)), 3, end), "sf|a|1 last 2")
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(data(snapshot(0, "sf|a|1", counting(1, 21)...), snapshot(1, "if|a|b", 5)), partialUpdates, 2)
	f.Add(currency, liteUpdates, 0)
	f.Add(depth, hsm.Auth("key", "name"), 1)
	f.Fuzz(func(t *testing.T, first, second []byte, ackEvery int) {
		d, bound := hsm.NewDecoder(ackEvery), map[string]*hsm.Topic{}
		for _, message := range [][]byte{first, second} {
			_, _ = hsm.ParseReply(message)
			_, _ = hsm.ParseNotice(message)
			_ = d.Decode(message, func(topic *hsm.Topic, snapshot bool) {
				if snapshot {
					bound[topic.Name] = topic
				} else if bound[topic.Name] != topic {
					t.Errorf("update for %s, which is not its latest snapshot's", describe(topic))
				}
				describe(topic)
			})
		}
	})
}
