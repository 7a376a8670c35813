package bars

import (
	"time"

	"github.com/tickmux/tickmux/market"
)

const (
	// A jump waits this long for evidence. No more than jumpWaitMax readings wait with it.
	modestWait  = 2 * time.Second
	jumpWait    = time.Minute
	jumpWaitMax = 1024
)

// A price may double in one step of its own if it is small enough, so a move of
// less than priceJumpMin is a jump only if it is tenfold.
var priceJumpMin = market.Int(10)

// field is a part of a reading that can jump.
type field string

const (
	priceField field = "price"
	totalField field = "total"
	highField  field = "day's high"
	lowField   field = "day's low"
)

// value returns 0 if the reading lacks the field.
func (r *reading) value(f field) market.Decimal {
	switch f {
	case priceField:
		return r.price.OrZero()
	case highField:
		return r.day.high
	case lowField:
		return r.day.low
	default:
		return r.total.OrZero()
	}
}

// jumpSize says what becomes of a jump that no reading follows.
type jumpSize uint8

const (
	modest jumpSize = iota // it goes into a bar flagged unconfirmed after modestWait
	large                  // the same, after jumpWait
	absurd                 // it becomes a gap after jumpWait
)

// jump is a move so far that one reading is too little to believe it.
type jump struct {
	field    field
	from, to market.Decimal
	size     jumpSize
}

// patience returns how long the jump waits for evidence.
func (j *jump) patience() time.Duration {
	if j.size == modest {
		return modestWait
	}
	return jumpWait
}

// confirmedBy reports whether the next value lies nearer the jump's end than its start.
func (j *jump) confirmedBy(next market.Decimal) bool {
	return next.Sub(j.to).Abs().Less(next.Sub(j.from).Abs())
}

// pendingJump is a jump that waits for evidence. The symbol's bars stay open meanwhile.
type pendingJump struct {
	jump
	readings []reading // the one that jumped, and those that have repeated its value
	deadline time.Duration
}

// isOverBy reports whether the venue's own times put a reading past the wait. So
// the outcome does not hang on how long ticks took to come, which an import cannot know.
func (p *pendingJump) isOverBy(r *reading) bool {
	began := p.readings[0].at
	return began != 0 && r.at.Sub(began) >= p.patience()
}

// isEvidence reports whether a reading says anything new of the jump. A venue that
// sends only what changes repeats the rest, so the same value counts only if a new
// trade carries it.
func (p *pendingJump) isEvidence(r *reading) bool {
	first := &p.readings[0]
	switch next := r.value(p.field); {
	case next.IsZero():
		return false
	case next != p.to:
		return true
	case p.field == totalField:
		return false
	}
	return !r.size.IsZero() || r.price != first.price || r.total != first.total || r.tradedAt() != first.tradedAt() && !r.total.Known()
}

// judgeJump hands a reading to the front end, or makes it wait for the next.
func (b *Builder) judgeJump(r *reading) Outcome {
	s := b.held(r.symbol)
	if s == nil {
		return NoBreak
	}
	if p := s.pending; p != nil {
		switch {
		case p.isOverBy(r):
			b.stopWaitingForJump(s)
		case p.isEvidence(r) && p.confirmedBy(r.value(p.field)):
			b.endJump(s, believed)
		case p.isEvidence(r):
			b.endJump(s, contradicted)
		case len(p.readings) == jumpWaitMax:
			b.stopWaitingForJump(s)
		default:
			p.readings = append(p.readings, *r)
			return NoBreak
		}
	}
	s.unconfirmed.judge(r)
	j := s.front.jump(b, s, r)
	if j == nil || s.unproved.isConfirmedBy(r) {
		s.unproved = nil
		return s.front.add(b, s, r)
	}
	b.catchUp(s)
	s.pending = &pendingJump{jump: *j, readings: []reading{*r}, deadline: r.arrived.Mono + j.patience()}
	b.jumpDue = min(b.jumpDue, s.pending.deadline)
	return Missed
}

// isConfirmedBy reports whether a reading bears out a jump that has become a gap.
func (j *jump) isConfirmedBy(r *reading) bool {
	if j == nil {
		return false
	}
	next := r.value(j.field)
	return (next != j.to || j.field != totalField) && j.confirmedBy(next)
}

// jumpEnd is how a jump's wait ends.
type jumpEnd uint8

const (
	believed jumpEnd = iota
	contradicted
	unproved
)

// endJump hands on the readings that waited.
func (b *Builder) endJump(s *symbol, end jumpEnd) {
	p := s.pending
	s.unproved = nil
	if end != believed {
		b.setAside(s, string(p.field), p.to)
	}
	for i := range p.readings {
		switch r := &p.readings[i]; end {
		case believed:
			s.front.add(b, s, r)
		case contradicted:
			s.front.skip(b, s, r, &p.jump)
		case unproved:
			s.front.makeGap(b, s, r)
			s.unproved = &p.jump
		}
	}
	s.pending = nil
	b.schedule(s)
}

// stopWaitingForJump settles the symbol's jump, if it has one, without evidence.
func (b *Builder) stopWaitingForJump(s *symbol) {
	switch {
	case s.pending == nil:
		return
	case s.pending.size == absurd:
		b.endJump(s, unproved)
	default:
		b.takeUnconfirmed(s)
	}
	b.catchUp(s)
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

// priceJump returns nil unless a price is over twice the last, or under half of it.
func priceJump(last, price market.Optional) *jump {
	from, to := last.OrZero(), price.OrZero()
	if from == to {
		return nil
	}
	move, smaller := to.Sub(from).Abs(), lesser(from.Abs(), to.Abs())
	switch {
	case smaller.IsZero() || !smaller.Less(move):
		return nil
	case tenfold(from, to):
		return &jump{field: priceField, from: from, to: to, size: absurd}
	case priceJumpMin.Less(move):
		return &jump{field: priceField, from: from, to: to, size: large}
	}
	return nil
}

// tenfold reports whether two prices are over nine times the smaller apart. A
// price of 0 is unknown, and far from none.
func tenfold(a, b market.Decimal) bool {
	if a == b || a.IsZero() || b.IsZero() {
		return false
	}
	return over(a.Sub(b).Abs(), 9, lesser(a.Abs(), b.Abs()))
}

// over reports whether a is more than n times b, neither being negative. It works
// through the bits of n, and stops before a wild value could overflow.
func over(a market.Decimal, n int, b market.Decimal) bool {
	for ; n > 1; n /= 2 {
		if n%2 == 1 {
			a = a.Sub(b)
		}
		if !b.Less(a) || !b.Less(a.Sub(b)) {
			return false
		}
		b = b.Add(b)
	}
	return b.Less(a)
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
