package store

import "container/heap"

// queue is a heap of places in ordered data, with the earliest first.
type queue[T interface{ precedes(T) bool }] []T

func (q queue[T]) Len() int           { return len(q) }
func (q queue[T]) Less(i, j int) bool { return q[i].precedes(q[j]) }
func (q queue[T]) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *queue[T]) Push(v any)        { *q = append(*q, v.(T)) }

func (q *queue[T]) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

// settle puts the first in its new place after it has moved on, or removes it.
func (q *queue[T]) settle(hasMore bool) {
	if hasMore {
		heap.Fix(q, 0)
	} else {
		heap.Pop(q)
	}
}
