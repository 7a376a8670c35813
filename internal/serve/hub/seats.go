package hub

import (
	"iter"
	"math/bits"
	"slices"
)

// seats is a set of clients, with a bit for each one's place in Hub.seated. It
// never ends in a zero word, so equal sets are equal slices.
type seats []uint64

func (set seats) has(seat int) bool { return seat/64 < len(set) && set[seat/64]&(1<<(seat%64)) != 0 }

func (set *seats) add(seat int) {
	for len(*set) <= seat/64 {
		*set = append(*set, 0)
	}
	(*set)[seat/64] |= 1 << (seat % 64)
}

func (set *seats) addAll(others ...seats) {
	for _, other := range others {
		for seat := range other.all() {
			set.add(seat)
		}
	}
}

func (set *seats) remove(seat int) {
	if set.has(seat) {
		(*set)[seat/64] &^= 1 << (seat % 64)
	}
	set.trim()
}

func (set *seats) trim() {
	for n := len(*set); n > 0 && (*set)[n-1] == 0; n-- {
		*set = (*set)[:n-1]
	}
}

// without returns the seats of set that are not in other, in the memory of scratch.
func (set seats) without(other, scratch seats) seats {
	rest := scratch[:0]
	rest = append(rest, set...)
	for i := range min(len(rest), len(other)) {
		rest[i] &^= other[i]
	}
	rest.trim()
	return rest
}

func (set seats) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range set {
			for ; word != 0; word &= word - 1 {
				if !yield(64*i + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// clients yields those that are seated.
func (h *Hub) clients() iter.Seq[*client] {
	return func(yield func(*client) bool) {
		for _, c := range h.seated {
			if c != nil && !yield(c) {
				return
			}
		}
	}
}

// seat gives c the first free place, which keeps the sets short.
func (h *Hub) seat(c *client) {
	c.seat = slices.Index(h.seated, nil)
	if c.seat < 0 {
		c.seat = len(h.seated)
		h.seated = append(h.seated, nil)
	}
	h.seated[c.seat] = c
}
