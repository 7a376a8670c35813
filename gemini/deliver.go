package gemini

import (
	"log/slog"
	"slices"
)

// receiver is a listener that queues messages: a Stream of any type.
type receiver interface {
	State() State
	// push queues a frame of size bytes, and reports whether an overflow began.
	push(f frame, size int) bool
}

// deliver passes a stream's frame to its subscription.
func (s *session) deliver(f frame, size int) {
	if depth, ok := f.value.(Depth); ok && depth.Symbol == "" {
		// Gemini may leave the symbol out. Such a stream has a connection to itself, so it is that one's.
		for at := range s.subs {
			depth.Symbol = at.symbol
			f.route.symbol = at.symbol
		}
		f.value = depth
	}
	sub := s.subs[f.route]
	switch {
	case sub == nil && f.err != nil && f.route.symbol == "":
		s.unattributed(f)
		return
	case sub == nil || sub.request == nil || !sub.request.sent:
		return // left over from an earlier subscription
	case f.err != nil:
		s.note(slog.LevelWarn, TrafficStream, "malformed frame", sub.label, f.err)
	default:
		s.note(slog.LevelDebug, TrafficStream, "frame", sub.label, nil)
	}
	if sub.book != nil {
		s.updateBook(sub, f)
		return
	}
	s.activate(sub)
	if update, ok := f.value.(*DepthUpdate); ok {
		f.value = update.clone() // the decoder reuses it
	}
	if f.err == nil {
		sub.remember(f)
	}
	s.distribute(sub, f, size)
}

// distribute queues a frame on each of a subscription's streams.
func (s *session) distribute(sub *subscription, f frame, size int) {
	for i, who := range slices.Backward(sub.listeners) {
		if stream := who.(receiver); stream.push(f, size) {
			s.note(slog.LevelWarn, TrafficStream, "overflow", sub.label, ErrOverflow)
			if stream.State() == Failed {
				sub.listeners = slices.Delete(sub.listeners, i, i+1)
			}
		}
	}
	if len(sub.listeners) == 0 {
		s.fail(sub, ErrOverflow)
	}
}

// unattributed reports a malformed frame that names no subscription to all
// that it may have been meant for.
func (s *session) unattributed(f frame) {
	s.note(slog.LevelWarn, TrafficStream, "malformed frame", label{}, f.err)
	for at, sub := range s.subs {
		switch {
		case sub.request == nil:
		case sub.book != nil:
			s.resync(sub, f.err)
		case sub.state == Active && (f.route.kind == kindGarbage || f.route.kind == at.kind):
			s.distribute(sub, f, 0)
		}
	}
}

// remember keeps what the exchange sends on subscribing up to date, so that a
// stream which joins later starts the same way as the first.
func (sub *subscription) remember(f frame) {
	switch next := f.value.(type) {
	case BookTicker:
		sub.initial = f.value
	case BalanceUpdate:
		earlier, _ := sub.initial.(BalanceUpdate)
		all := slices.Clone(earlier.Balances) // readers may hold the old slice
		for _, balance := range next.Balances {
			if i := slices.IndexFunc(all, func(b Balance) bool { return b.Asset == balance.Asset }); i >= 0 {
				all[i] = balance
			} else {
				all = append(all, balance)
			}
		}
		next.Balances = all
		sub.initial = next
	}
}
