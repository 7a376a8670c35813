package importer

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

func randomTick(random *rand.Rand) (t tick) {
	values := []market.Optional{
		{}, market.Some(market.Decimal{}), market.Some(market.NewDecimal(random.Int64N(1e6), random.IntN(10))),
		market.Some(market.MustDecimal("-999999999999999999.00000000000000000001")), market.Some(market.Int(999999999999999999)),
	}
	t.symbol = []market.Symbol{"NSE.A-EQ", "NSE.B-EQ", "MCX.CFUT"}[random.IntN(3)]
	t.time = market.Time(random.IntN(20))
	t.stamp = market.Time(random.Int64N(1 << 42))
	t.tradeTime = t.time * market.Time(random.IntN(2))
	t.origin = origin{piece: random.IntN(3), pass: random.IntN(3)}
	for _, value := range t.decimals() {
		*value = values[random.IntN(len(values))]
	}
	return t
}

func TestTheSorterKeepsEveryFieldAndTheOrderOfTies(t *testing.T) {
	tx, err := store.BeginImport(t.TempDir(), store.ImportProvider, store.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer tx.Close()
	s := &sorter{tx: tx, compare: bySecondAndSymbol, limit: 10}
	random := rand.New(rand.NewPCG(1, 1))
	var want, got []tick
	for i := range 2*runsMax*s.limit + 3 {
		want = append(want, randomTick(random))
		if err := s.add(&want[i]); err != nil {
			t.Fatal(err)
		}
	}
	for sorted, err := range s.sorted(t.Context()) {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, *sorted)
	}
	slices.SortStableFunc(want, func(a, b tick) int { return bySecondAndSymbol(&a, &b) })
	if !slices.Equal(got, want) {
		t.Errorf("%d ticks came back as %d others", len(want), len(got))
	}
}

func FuzzRunReader(f *testing.F) {
	var w runWriter
	for range 5 {
		_ = w.add(new(randomTick(rand.New(rand.NewPCG(1, 1))))) // it spools nothing yet
	}
	f.Add(w.bytes)
	f.Fuzz(func(t *testing.T, bytes []byte) {
		r := runReader{bytes: bytes}
		for range len(bytes) + 1 {
			if next, _ := r.next(t.Context()); next == nil {
				return
			}
		}
		t.Error("it read more ticks than there are bytes")
	})
}
