package feed_test

import (
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

// badDay is 50 stocks at FYERS. The prices of the nth are 1,000 n and up to 9
// more, so that one under the wrong symbol shows.
type badDay struct {
	*fyersRig
	*rig
	symbols []market.Symbol
	random  *rand.Rand
}

func newBadDay(t *testing.T, plan fyersim.Plan) *badDay {
	d := &badDay{symbols: stocks(50), random: rand.New(rand.NewPCG(1, 2))}
	var instruments []fyersim.Instrument
	for i, symbol := range d.symbols {
		instruments = append(instruments, fyersim.Instrument{Symbol: symbol, Price: market.Int(int64(1000 * (i + 1)))})
	}
	d.fyersRig = newFyers(t, plan, instruments...)
	d.rig = run(t, d.Venue, time.Now)
	return d
}

// tradeUntil makes a trade every two seconds, mostly in the first stock.
func (d *badDay) tradeUntil(hour, minute int) {
	for time.Now().Before(wednesday(hour, minute)) {
		time.Sleep(2 * time.Second)
		i := 0
		if d.random.IntN(100) == 0 {
			i = d.random.IntN(len(d.symbols))
		}
		d.sim.Trade(d.symbols[i], market.Int(int64(1000*(i+1)+d.random.IntN(10))), 1+d.random.Int64N(100))
	}
}

func TestABadDayAtFyers(t *testing.T) {
	// The free plan is polled for most of the session, to try the day's limit.
	for plan, pollFrom := range map[fyersim.Plan]int{fyersim.Standard: 9, fyersim.Prime: 13} {
		t.Run(plan.Name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sleepUntil(wednesday(9, 0))
				d := newBadDay(t, plan)
				d.live(t, pollFrom)
				d.check(t)
			})
		})
	}
}

func (d *badDay) live(t *testing.T, pollFrom int) {
	d.want(held, d.symbols...)
	sleepUntil(wednesday(9, 15))
	d.tradeUntil(9, 30)
	d.expect(feed.Live, "")

	d.sim.SetFaults(simkit.Faults{Shuffle: true})
	d.sim.Stall()
	d.tradeUntil(pollFrom, 45)
	d.expect(feed.Live, "")
	equal(t, "connections after a stall", d.sim.Stats().Connections, 2)

	d.sim.SetFaults(simkit.Faults{Mute: true})
	d.sim.Stall()
	d.tradeUntil(pollFrom, 50)
	d.expect(feed.Degraded, "polling REST")

	bad := d.symbols[len(d.symbols)-1]
	before := d.sim.Stats().Calls["quotes"]
	d.sim.SetFaults(simkit.Faults{Refuse: true, BadCalls: []market.Symbol{bad}})
	for len(d.seen().losses) == 0 && d.sim.Stats().Calls["quotes"]-before < 13 {
		time.Sleep(100 * time.Millisecond)
	}
	if losses := d.seen().losses; len(losses) != 1 || losses[0].Symbol != bad {
		t.Fatalf("after 13 calls, the losses are %v", losses)
	}
	d.want(0, d.symbols[6:]...) // a few are enough for the rest of the day
	d.symbols = d.symbols[:6]
	for range 60 { // more than a minute's worth, among the polls
		if _, err := d.Candles(t.Context(), d.symbols[0], market.Minute1, market.TimeOf(wednesday(9, 15)), market.TimeOf(wednesday(9, 20))); err != nil {
			t.Fatal(err)
		}
	}
	d.tradeUntil(14, 10)
	d.expect(feed.Degraded, "polling REST")

	d.sim.SetFaults(simkit.Faults{Shuffle: true})
	d.sim.ExpireToken()
	d.tradeUntil(14, 12)
	d.expect(feed.LoginNeeded, "tickmux login fyers")
	refused := d.sim.Stats().BadTokens
	d.tradeUntil(14, 45)
	equal(t, "uses of a token known to be dead", d.sim.Stats().BadTokens-refused, 0)

	d.logIn(t)
	time.Sleep(2 * time.Second)
	d.expect(feed.Live, "")
	d.tradeUntil(15, 29)
	time.Sleep(time.Second)
	d.stop()
}

func (d *badDay) check(t *testing.T) {
	equalLists(t, "states", d.states(), feed.Connecting, feed.Live, feed.Connecting, feed.Live,
		feed.Connecting, feed.Degraded, feed.LoginNeeded, feed.Connecting, feed.Live)
	equal(t, "breaches", d.sim.Stats().Breaches, 0)
	equal(t, "topics over the cap", d.sim.Stats().OverCap, 0)
	for i, symbol := range d.symbols {
		equal(t, "the volume of "+string(symbol), d.audit(symbol).volume, market.Int(d.sim.Traded(symbol)))
		low := market.Int(int64(1000 * (i + 1)))
		for _, e := range d.tape.series(symbol, market.Second1) {
			if !e.IsGap() && (e.Low.Less(low) || low.Add(market.Int(9)).Less(e.High)) {
				t.Fatalf("a price under the wrong symbol: %v", e)
			}
		}
	}
	equal(t, "gaps in the busy stock", len(d.audit(d.symbols[0]).gaps), 3)
}
