package gemini

// buffer is a stream's queue of events, which drops the oldest when full.
type buffer[T any] struct {
	limit  Buffer
	events []sized[T]
	bytes  int

	// What the reader gets in place of the dropped events: how many messages,
	// and the last news among them, so that it still knows if the stream is up.
	lost int
	news Event[T]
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
			b.news = oldest
		}
	}
	b.events = append(b.events, sized[T]{event, size})
	b.bytes += size
}

func (b *buffer[T]) pop() (event Event[T], ok bool) {
	switch {
	case b.news.Kind != "":
		event = b.news
		b.news = Event[T]{}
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
