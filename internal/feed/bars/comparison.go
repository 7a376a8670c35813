package bars

import (
	"cmp"
	"time"

	"github.com/tickmux/tickmux/market"
)

const (
	// leadMax is how long one stream may be ahead of another by sampling alone.
	leadMax = 2500 * time.Millisecond

	// apartMax is how long their prices may differ at the same totals. A broker
	// may send a trade's price a moment before its volume.
	apartMax = 5 * time.Second
)

// side is one of the two streams of a symbol.
type side uint8

const (
	feederSide side = iota
	standbySide
)

func (s side) other() side { return 1 - s }

// sample is the last trade that a stream has shown.
type sample struct {
	time    market.Time     // 0 if the stream has shown nothing since it last broke
	total   market.Optional // today's; unknown for an index
	price   market.Decimal
	arrived time.Duration // monotonic

	// priceFirst is set if the price has moved and the total has not, so that the
	// price may be that of the next trade.
	priceFirst bool
}

// spread is how the streams' prices stood when they were last compared.
type spread uint8

const (
	together    spread = iota
	apart              // sampling may explain it, for a while
	conflicting        // each gave its own price for one and the same trade
)

// lead is a trade that one stream has shown, and the other has yet to reach.
type lead struct {
	sample // the zero value if the streams are level
	by     side
	judged bool
}

// agreement is whether two streams describe the same trading.
type agreement uint8

const (
	untested agreement = iota
	agreed
	disputed
)

// comparison follows a symbol's feeder and its standby. Brokers sample the same
// running total at different moments, so each passes the other's totals within a
// second or two. One that does not has stalled, or has other numbers.
type comparison struct {
	stream Stream // the standby's
	latest [2]sample
	lead   lead
	shared market.Optional // the last total that both have shown
	day    market.Time     // the start of the day that the totals are of

	agreement  agreement
	disputedAt time.Duration // monotonic
	prices     spread
	apartSince time.Duration // monotonic
	lagging    bool          // the standby is over leadMax behind

	// backlog is the standby's ticks that are ahead of the feeder's, oldest first.
	// The symbol's bars stay open for them.
	backlog []reading

	// reached is how far the last feeder had got, until the new one is as far.
	reached sample
}

// order compares how far two samples are: by their totals, unless those are
// unknown or in dispute.
func (c *comparison) order(a, b *sample) int {
	if c.byTime(a, b) {
		return cmp.Compare(a.time, b.time)
	}
	return a.total.OrZero().Cmp(b.total.OrZero())
}

func (c *comparison) byTime(a, b *sample) bool {
	return c.agreement == disputed || !a.total.Known() || !b.total.Known()
}

func (c *comparison) hasBoth() bool {
	return c.latest[feederSide].time != 0 && c.latest[standbySide].time != 0
}

func (c *comparison) leads(s side) bool { return c.lead.time != 0 && c.lead.by == s }

// forget notes that a stream has broken. A dispute outlives that.
func (c *comparison) forget(s side) {
	c.latest[s] = sample{}
	c.lead = lead{}
	c.backlog = c.backlog[:0]
	c.lagging = false
	c.prices = together
}

// note takes in a stream's next sample.
func (c *comparison) note(from side, next sample) {
	c.latest[from] = next
	if !c.hasBoth() {
		return
	}
	now, other := next.arrived, &c.latest[from.other()]
	if c.leads(from.other()) && c.order(&next, &c.lead.sample) >= 0 {
		c.lagging = from == standbySide && now-c.lead.arrived > leadMax
		c.compare(&next, &c.lead.sample, now)
		c.lead = lead{sample: *other, by: from.other()}
	}
	if sameTrade(&next, other) {
		c.compare(&next, other, now)
	}
	switch order := c.order(&next, other); {
	case order == 0:
		c.lead = lead{}
		c.lagging = false
	case order < 0 && !c.leads(from.other()):
		c.lead = lead{sample: *other, by: from.other()}
		c.lead.arrived = now
	case order > 0 && (!c.leads(from) || c.order(&next, &c.lead.sample) < 0):
		c.lead = lead{sample: next, by: from}
		c.lagging = false
	}
}

func sameTrade(a, b *sample) bool {
	return a.total == b.total && (a.total.Known() || a.time == b.time)
}

// compare weighs two samples of about the same moment, one from each stream.
func (c *comparison) compare(a, b *sample, now time.Duration) {
	same := sameTrade(a, b)
	if same {
		c.shared = a.total
	}
	switch {
	case within(a.price, b.price, 500):
		c.prices = together
	case !same && within(a.price, b.price, 10):
		// The price may have moved between them.
	case c.prices == together:
		c.prices = apart
		c.apartSince = now
	case now-c.apartSince >= apartMax:
		c.dispute(now)
	}
	if c.prices == apart && same && !a.priceFirst && !b.priceFirst {
		c.prices = conflicting
	}
	// Before the day's first trade all totals are 0, which settles no dispute.
	traded := !a.total.Known() || !a.total.OrZero().IsZero()
	if c.prices == together && (same && traded || c.agreement == untested) {
		c.agreement = agreed
	}
}

// within reports whether two prices differ by less than one part in n. A price of 0 is unknown.
func within(a, b market.Decimal, n int) bool {
	return a == b || a.IsZero() || b.IsZero() || over(a.Abs(), n, a.Sub(b).Abs())
}

func (c *comparison) dispute(now time.Duration) {
	if c.agreement != disputed {
		c.agreement = disputed
		c.disputedAt = now
	}
	c.lead = lead{}
	c.backlog = c.backlog[:0]
}

// reviewAt returns the monotonic time at which review has something to decide.
func (c *comparison) reviewAt() time.Duration {
	switch {
	case c.lead.time != 0 && !c.lead.judged:
		return c.lead.arrived + leadMax
	case c.lead.time == 0 && c.prices != together && c.agreement != disputed:
		return c.apartSince + apartMax
	}
	return noDeadline
}

// review decides what a difference means that has lasted, and reports whether it
// is that the stream behind has stalled. If heardSince, the feeder's stream has brought
// other ticks meanwhile.
func (c *comparison) review(now time.Duration, heardSince bool) (stalled bool) {
	ahead, behind := &c.latest[c.lead.by], &c.latest[c.lead.by.other()]
	switch {
	case c.lead.time == 0: // level, at different prices
		c.dispute(now)
	case !c.byTime(ahead, behind) && c.totalsConflict(ahead, behind, heardSince):
		c.dispute(now)
	case c.byTime(ahead, behind) && ahead.time <= behind.time+second:
		// Brokers may date one trade a second apart.
		c.lead = lead{}
		c.backlog = c.backlog[:0]
	default:
		c.lead.judged = true
		c.lagging = c.lead.by == feederSide
		return true
	}
	return false
}

// totalsConflict reports whether the stream with the lower total cannot merely be
// late, since it has shown the same trades or later ones.
func (c *comparison) totalsConflict(ahead, behind *sample, heardSince bool) bool {
	// A stream that stops between two trades of one second is also as late as the other.
	stopped := behind.total == c.shared && (c.lead.by == feederSide || !heardSince)
	return behind.time > c.lead.time+second || behind.time >= ahead.time && !stopped
}
