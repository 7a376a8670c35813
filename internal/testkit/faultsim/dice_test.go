package faultsim

import (
	"hash/crc32"
	"math/rand/v2"
	"time"
)

type dice struct{ *rand.Rand }

// newDice gives each purpose its own, so that a new draw for one changes no other.
func newDice(seed uint64, purpose string) dice {
	return dice{rand.New(rand.NewPCG(seed, uint64(crc32.ChecksumIEEE([]byte(purpose)))))}
}

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func shuffled[T any](d dice, all []T) (result []T) {
	for _, i := range d.Perm(len(all)) {
		result = append(result, all[i])
	}
	return result
}

func (d dice) between(from, to time.Duration) time.Duration {
	return from + time.Duration(d.Int64N(int64(to-from))).Truncate(time.Millisecond)
}

// upTo returns a length that is often far shorter than the limit.
func (d dice) upTo(longest time.Duration) time.Duration {
	return d.between(time.Millisecond, longest/pick[time.Duration](d, 1, 1, 5, 30))
}
