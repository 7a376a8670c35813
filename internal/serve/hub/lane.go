package hub

// laneKept is room for the bars that 5,000 symbols close in most seconds. A lane
// gives up more memory than that once it is empty.
const laneKept = 12_000

// turn is a run of batches that one venue fed. A market's are numbered in order.
type turn struct {
	number int
	venue  string
}

// lane is the messages of one kind that wait in an inbox, oldest first.
type lane[T any] struct {
	messages []T
	turns    []turn // in which each came
	popped   int
}

func (l *lane[T]) add(t turn, messages ...T) {
	l.messages = append(l.messages, messages...)
	for range messages {
		l.turns = append(l.turns, t)
	}
}

// trim drops the oldest messages past limit, and returns how many. onDrop may be nil.
func (l *lane[T]) trim(limit int, onDrop func(*T, turn)) (dropped uint64) {
	for len(l.messages) > limit {
		if onDrop != nil {
			onDrop(&l.messages[0], l.turns[0])
		}
		l.messages = l.messages[1:]
		l.turns = l.turns[1:]
		dropped++
	}
	return dropped
}

// earlier returns the turn of the next message, if that is before t, and otherwise t.
func (l *lane[T]) earlier(t turn) turn {
	if l.popped < len(l.turns) && l.turns[l.popped].number < t.number {
		return l.turns[l.popped]
	}
	return t
}

// pop takes the next messages, as long as they are of the given turn.
func (l *lane[T]) pop(t turn) []T {
	first := l.popped
	for l.popped < len(l.turns) && l.turns[l.popped].number == t.number {
		l.popped++
	}
	return l.messages[first:l.popped]
}

// emptied returns an empty lane in the memory of l.
func (l *lane[T]) emptied() lane[T] {
	if cap(l.messages) > laneKept {
		return lane[T]{}
	}
	return lane[T]{messages: l.messages[:0], turns: l.turns[:0]}
}
