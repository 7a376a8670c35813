package gemini

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// depthFrames returns a snapshot of 5,000 levels and diffs that follow on from
// it. Each diff has 8 levels, mostly near the top, and a quarter are deletions.
func depthFrames() (snapshot []byte, diffs [][]byte) {
	const perSide, firstID = 2500, 1764000000000000
	random := rand.New(rand.NewPCG(1, 1))
	frame := func(first, last, count int, pick func(i int) (distance int, size float64)) []byte {
		var sides [2][]string
		for side, sign := range []float64{-1, 1} {
			for i := range count {
				distance, size := pick(i)
				sides[side] = append(sides[side], fmt.Sprintf(`["%.5f","%.10f"]`, 64000+sign*float64(1+distance)/2, size))
			}
		}
		return fmt.Appendf(nil, `{"e":"depthUpdate","E":1790000000000000001,"s":"btcusd","U":%d,"u":%d,"b":[%s],"a":[%s]}`,
			firstID+first, firstID+last, strings.Join(sides[0], ","), strings.Join(sides[1], ","))
	}
	for n := range 1024 {
		diffs = append(diffs, frame(n, n+1, 4, func(int) (int, float64) {
			reach := []int{50, 50, 50, 50, 50, 50, 50, 200, 200, perSide}[random.IntN(10)]
			return random.IntN(reach), float64(random.IntN(4)) * random.Float64()
		}))
	}
	return frame(0, 0, perSide, func(i int) (int, float64) { return i, 1 }), diffs
}

// ourBook returns a step that applies the next diff as a connection's reader does.
func ourBook(tb testing.TB, snapshot []byte, diffs [][]byte) (step func()) {
	var frames decoder
	var book bookSync
	apply := func(text []byte) {
		if changed, err := book.apply(frames.decode(text).value.(*DepthUpdate)); !changed {
			tb.Fatal("not applied:", err)
		}
	}
	apply(snapshot)
	firstID, n := book.last, 0
	return func() {
		if n%len(diffs) == 0 {
			book.last = firstID
		}
		apply(diffs[n%len(diffs)])
		n++
	}
}

// mapBook returns the same step written the obvious way, with floats for prices.
// Unless sorted, it leaves the book unordered, which no reader could use.
func mapBook(tb testing.TB, snapshot []byte, diffs [][]byte, sorted bool) (step func()) {
	sides := [2]map[float64]string{{}, {}}
	var prices [2][]float64
	apply := func(text []byte) {
		var frame struct {
			Event  string      `json:"e"`
			Time   int64       `json:"E"`
			Symbol string      `json:"s"`
			First  int64       `json:"U"`
			Last   int64       `json:"u"`
			Bids   [][2]string `json:"b"`
			Asks   [][2]string `json:"a"`
		}
		if err := json.Unmarshal(text, &frame); err != nil {
			tb.Fatal(err)
		}
		for i, levels := range [2][][2]string{frame.Bids, frame.Asks} {
			for _, level := range levels {
				price, _ := strconv.ParseFloat(level[0], 64)
				sides[i][price] = level[1]
				if strings.Trim(level[1], "0.") == "" {
					delete(sides[i], price)
				}
			}
			if sorted {
				prices[i] = slices.AppendSeq(prices[i][:0], maps.Keys(sides[i]))
				slices.Sort(prices[i])
			}
		}
	}
	apply(snapshot)
	n := 0
	return func() {
		apply(diffs[n%len(diffs)])
		n++
	}
}

func BenchmarkDepthFrame(b *testing.B) {
	snapshot, diffs := depthFrames()
	run := func(name string, build func(*testing.B) func()) {
		b.Run(name, func(b *testing.B) {
			step := build(b)
			b.ReportAllocs()
			for b.Loop() {
				step()
			}
		})
	}
	run("gemini", func(b *testing.B) func() { return ourBook(b, snapshot, diffs) })
	run("json_map_sort", func(b *testing.B) func() { return mapBook(b, snapshot, diffs, true) })
	run("json_map_unsorted", func(b *testing.B) func() { return mapBook(b, snapshot, diffs, false) })
}

func TestDepthFramesDoNotAllocate(t *testing.T) {
	snapshot, diffs := depthFrames()
	if n := testing.AllocsPerRun(len(diffs), ourBook(t, snapshot, diffs)); n != 0 {
		t.Errorf("%v allocations a frame", n)
	}
}
