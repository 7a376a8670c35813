package bars

import (
	"time"

	"github.com/tickmux/tickmux/market"
)

const (
	// A jump waits this long for evidence, and an absurd one longer. No more than
	// jumpWaitMax readings wait with it.
	jumpWait    = 5 * time.Second
	absurdWait  = time.Minute
	jumpWaitMax = 1024
)

// field is a part of a reading that can jump.
type field string

const (
	priceField field = "price"
	totalField field = "total"
)

func (r *reading) value(f field) market.Optional {
	if f == priceField {
		return r.price
	}
	return r.total
}

// jump is a move so far that one reading is too little to believe it.
type jump struct {
	field    field
	from, to market.Decimal

	// absurd says that it is not believed merely because nothing contradicts it.
	absurd bool
}

// confirmedBy reports whether the next value lies nearer the jump's end than its start.
func (j *jump) confirmedBy(next market.Decimal) bool {
	return next.Sub(j.to).Abs().Less(next.Sub(j.from).Abs())
}

// pendingJump is a jump that waits for the symbol's next different value. A value
// that is merely repeated proves nothing, since FYERS sends only what changes.
// The symbol's bars stay open meanwhile.
type pendingJump struct {
	jump
	readings []reading // the one that jumped, and those that have repeated its value
	deadline time.Duration
}

// judgeJump is the second stage of every reading.
func (b *Builder) judgeJump(r *reading) Outcome {
	s := b.held(r.symbol)
	if s == nil {
		return NoBreak
	}
	if p := s.pending; p != nil {
		next, known := r.value(p.field).Get()
		switch {
		case known && next != p.to && !next.IsZero():
			b.endJump(s, p.confirmedBy(next))
		case len(p.readings) == jumpWaitMax:
			b.stopWaitingForJump(s)
		default:
			p.readings = append(p.readings, *r)
			return NoBreak
		}
	}
	j, far := s.front.jump(b, s, r)
	if !far {
		return s.front.add(b, s, r)
	}
	b.catchUp(s)
	s.pending = &pendingJump{jump: j, readings: []reading{*r}, deadline: r.arrived.Mono + jumpWait}
	if j.absurd {
		s.pending.deadline = r.arrived.Mono + absurdWait
	}
	b.jumpDue = min(b.jumpDue, s.pending.deadline)
	return Missed
}

// endJump hands on the readings that waited, as believed or not.
func (b *Builder) endJump(s *symbol, believed bool) {
	p := s.pending
	if !believed {
		b.setAside(s, string(p.field), p.to)
	}
	for i := range p.readings {
		if believed {
			s.front.add(b, s, &p.readings[i])
		} else {
			s.front.skip(b, s, &p.readings[i], &p.jump)
		}
	}
	s.pending = nil
	b.schedule(s)
}

// stopWaitingForJump settles the symbol's jump, if it has one, without evidence.
func (b *Builder) stopWaitingForJump(s *symbol) {
	if s.pending != nil {
		b.endJump(s, !s.pending.absurd)
		b.catchUp(s)
	}
}

func (b *Builder) endOverdueJumps() {
	b.jumpDue = noDeadline
	for _, s := range b.ordered {
		switch {
		case s.pending == nil:
		case s.pending.deadline <= b.clock.present.Mono:
			b.stopWaitingForJump(s)
		default:
			b.jumpDue = min(b.jumpDue, s.pending.deadline)
		}
	}
}

// priceJump reports whether a price is about ten times the last, or a tenth of it.
func priceJump(last, price market.Optional) (jump, bool) {
	j := jump{field: priceField, from: last.OrZero(), to: price.OrZero()}
	return j, tenfold(j.from, j.to)
}

// tenfold reports whether two prices are over nine times the smaller apart. A
// price of 0 is unknown, and far from none.
func tenfold(a, b market.Decimal) bool {
	if a == b || a.IsZero() || b.IsZero() {
		return false
	}
	return over(a.Sub(b).Abs(), 9, lesser(a.Abs(), b.Abs()))
}

// over reports whether a is more than n times b, neither being negative. It
// subtracts, as a wild value could overflow a product.
func over(a market.Decimal, n int, b market.Decimal) bool {
	for range n {
		if !b.Less(a) {
			return false
		}
		a = a.Sub(b)
	}
	return true
}

func lesser(a, b market.Decimal) market.Decimal {
	if b.Less(a) {
		return b
	}
	return a
}

func greater(a, b market.Decimal) market.Decimal {
	if a.Less(b) {
		return b
	}
	return a
}
