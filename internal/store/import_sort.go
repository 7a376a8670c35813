package store

import (
	"maps"
	"slices"

	"github.com/tickmux/tickmux/market"
)

// A waiting tick is sorted by one word: its millisecond of the day, the place of
// its symbol in the alphabet, and its index.
const (
	indexBits  = 18
	waitingMax = 1 << indexBits
)

// waitingTicks is up to waitingMax ticks of one day, in the order in which they came.
type waitingTicks struct {
	records []byte
	ticks   []waitingTick
	symbols map[market.Symbol]int32 // numbered as they came
}

type waitingTick struct {
	from, to            int32 // in records
	millisecond, symbol int32
}

func (w *waitingTicks) add(day market.Time, t *Tick) {
	symbol, known := w.symbols[t.Symbol]
	if !known {
		symbol = int32(len(w.symbols))
		w.symbols[t.Symbol] = symbol
	}
	from := len(w.records)
	w.records = appendTick(w.records, t)
	w.ticks = append(w.ticks, waitingTick{from: int32(from), to: int32(len(w.records)), millisecond: int32(t.Time - day), symbol: symbol})
}

// writeTo writes the ticks in order.
func (w *waitingTicks) writeTo(out *tickWriter) error {
	keys := w.sortedKeys()
	var ties []tickRecord // of one symbol and time
	for i, key := range keys {
		t := &w.ticks[key%waitingMax]
		ties = append(ties, w.records[t.from:t.to])
		if i+1 < len(keys) && keys[i+1]>>indexBits == key>>indexBits {
			continue
		}
		slices.SortFunc(ties, tickRecord.compare)
		for _, r := range ties {
			if err := out.write(r); err != nil {
				return err
			}
		}
		ties = ties[:0]
	}
	return nil
}

func (w *waitingTicks) sortedKeys() []uint64 {
	places := make([]uint64, len(w.symbols))
	for place, symbol := range slices.Sorted(maps.Keys(w.symbols)) {
		places[w.symbols[symbol]] = uint64(place)
	}
	keys := make([]uint64, len(w.ticks))
	for i, t := range w.ticks {
		keys[i] = uint64(t.millisecond)<<(2*indexBits) | places[t.symbol]<<indexBits | uint64(i)
	}
	slices.Sort(keys)
	return keys
}
