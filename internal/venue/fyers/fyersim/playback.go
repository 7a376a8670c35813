package fyersim

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

const (
	// A Playback waits while any connection has this many bytes unwritten.
	playBacklog = 1 << 20

	// patience is how long a Playback waits for a client to catch up before an
	// outage, and to come back after one. It outlasts the gateway's backoff.
	patience = 2 * time.Minute
)

var errChanged = errors.New("the recording changed while it was playing")

// Playback plays a recording so that a client sees every row, at any speed.
type Playback struct {
	venue *Venue
	ticks iter.Seq2[*tickfile.Tick, error]

	// The outages cut the recording into stretches. A symbol's first row in each
	// is what a subscriber finds on connecting, so it is known ahead.
	snapshots []map[market.Symbol]*tickfile.Tick
}

// NewPlayback reads the recording through, and lists its symbols with their
// first rows as their state. Run reads it again.
func (v *Venue) NewPlayback(ticks iter.Seq2[*tickfile.Tick, error]) (*Playback, error) {
	p := &Playback{venue: v, ticks: ticks}
	var first []*tickfile.Tick
	needs := map[market.Symbol]*prices{}
	for tick, err := range ticks {
		if err != nil {
			return nil, err
		}
		if tick.AfterOutage || p.snapshots == nil {
			p.snapshots = append(p.snapshots, map[market.Symbol]*tickfile.Tick{})
		}
		if stretch := p.snapshots[len(p.snapshots)-1]; stretch[tick.Symbol] == nil {
			stretch[tick.Symbol] = tick
		}
		if tick.First {
			first = append(first, tick)
			needs[tick.Symbol] = new(prices)
		}
		needs[tick.Symbol].add(&tick.Quote)
	}
	if len(first) == 0 {
		return nil, errors.New("there are no ticks to play")
	}

	v.mu.Lock()
	defer v.mu.Unlock()
	for _, tick := range first {
		need := needs[tick.Symbol]
		spec := Instrument{Symbol: tick.Symbol, Price: cmp.Or(tick.PrevClose.OrZero(), tick.Last.OrZero())}
		if need.places > 2 {
			spec.Precision = 4
		}
		in, err := v.list(spec, tick.Time.UTC())
		if err != nil {
			return nil, err
		}
		for _, price := range []market.Decimal{need.finest, need.largest} {
			if _, err := in.raw(price); err != nil {
				return nil, err
			}
		}
		in.state[tradeTime] = noValue
		in.state[prevClose] = 0
		must(in.set(tick.Quote, tick.TradeTime))
		in.counted = in.total
	}
	return p, nil
}

// prices holds those of a symbol that are hardest to fit on the wire.
type prices struct {
	largest, finest market.Decimal
	places          int // of finest
}

func (p *prices) add(q *market.Quote) {
	for _, f := range quoteFields(q) {
		if !f.price {
			continue
		}
		price := f.value.OrZero().Abs()
		if p.largest.Less(price) {
			p.largest = price
		}
		if _, fraction, _ := strings.Cut(price.String(), "."); len(fraction) > p.places {
			p.finest = price
			p.places = len(fraction)
		}
	}
}

// Run plays the recording, once, at speed times its own pace or, if speed is 0,
// as fast as the clients read. When it returns nil they have read it all.
func (p *Playback) Run(ctx context.Context, speed float64) error {
	v, pace := p.venue, pacer{speed: speed}
	stretch := 0
	for tick, err := range p.ticks {
		if err != nil {
			return err
		}
		if tick.AfterOutage {
			stretch++
			if stretch == len(p.snapshots) {
				return errChanged
			}
			if err := v.playOutage(ctx, p.snapshots[stretch], func() { pace.wait(ctx, tick.At) }); err != nil {
				return err
			}
			pace = pacer{speed: speed}
		}
		if _, snapshot := p.snapshots[stretch][tick.Symbol]; snapshot {
			delete(p.snapshots[stretch], tick.Symbol)
			pace.restart(tick.At)
			continue
		}
		pace.wait(ctx, tick.At)
		for _, feed := range v.attached() {
			feed.AwaitBacklog(ctx, playBacklog)
		}
		if err := errors.Join(ctx.Err(), v.play(tick)); err != nil {
			return err
		}
	}
	v.drain(ctx)
	return ctx.Err()
}

func (v *Venue) play(tick *tickfile.Tick) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	in := v.symbols[tick.Symbol]
	if in == nil {
		return errChanged
	}
	err := v.apply(in, tick.Quote, tick.TradeTime)
	v.publish(in)
	return err
}

// playOutage takes every broker's feed and REST away until wait returns. The clients' timers
// do not share the playback's speed, so it then holds the market still until
// they have subscribed again.
func (v *Venue) playOutage(ctx context.Context, snapshots map[market.Symbol]*tickfile.Tick, wait func()) (err error) {
	v.drain(ctx)
	held := map[*simkit.Feed]int{}
	for _, feed := range v.attached() {
		held[feed] = feed.Subscriptions()
		feed.SetAway(true)
	}
	wait()
	for _, tick := range snapshots {
		err = errors.Join(err, v.play(tick))
	}
	for feed := range held {
		feed.SetAway(false)
	}

	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for feed, subscriptions := range held {
		feed.AwaitSubscriptions(ctx, subscriptions)
	}
	return err
}

// drain waits until the clients have read all that was sent.
func (v *Venue) drain(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, feed := range v.attached() {
		feed.Drain(ctx)
	}
}

// A pacer turns a recording's times into waits.
type pacer struct {
	speed  float64
	origin market.Time // of the recording, at start
	start  time.Time   // zero until the first wait
}

// restart moves the origin up to at, unless playing has begun. The first rows
// are snapshots, whose stamps can be hours old.
func (p *pacer) restart(at market.Time) {
	if p.start.IsZero() {
		p.origin = max(p.origin, at)
	}
}

func (p *pacer) wait(ctx context.Context, until market.Time) {
	if p.start.IsZero() {
		p.start = time.Now()
	}
	if p.speed == 0 {
		return
	}
	if left := time.Duration(float64(until.Sub(p.origin))/p.speed) - time.Since(p.start); left > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(left):
		}
	}
}
