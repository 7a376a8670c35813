package gemini

// buffer is a stream's queue of events, which drops the oldest when full.
type buffer[T any] struct {
	limit  Buffer
	events []sized[T]
	bytes  int

	// The reader gets these in place of what was dropped.
	lost   int      // how many messages
	notice Event[T] // the latest change of state, so that it still knows if the stream is up
}

type sized[T any] struct {
	event Event[T]
	size  int
}

// full reports whether an event of size bytes would displace another.
func (b *buffer[T]) full(size int) bool {
	return len(b.events) >= b.limit.Events || len(b.events) > 0 && b.bytes+size > b.limit.Bytes
}

func (b *buffer[T]) push(event Event[T], size int) {
	for b.full(size) {
		if oldest := b.shift(); oldest.Kind == Data || oldest.Kind == Lost {
			b.lost++
		} else {
			b.notice = oldest
		}
	}
	b.events = append(b.events, sized[T]{event, size})
	b.bytes += size
}

func (b *buffer[T]) pop() (event Event[T], ok bool) {
	switch {
	case b.notice.Kind != "":
		event = b.notice
		b.notice = Event[T]{}
	case b.lost > 0:
		event = Event[T]{Kind: Lost, Count: b.lost, Err: ErrOverflow}
		b.lost = 0
	case len(b.events) > 0:
		event = b.shift()
	default:
		return event, false
	}
	return event, true
}

func (b *buffer[T]) shift() Event[T] {
	first := b.events[0]
	b.events[0] = sized[T]{}
	b.events = b.events[1:]
	b.bytes -= first.size
	return first.event
}
