package faultsim

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

// brokers are the venues of the Indian market. A day has one or more of them.
var brokers = []*row{fyersRow, kiteRow, dhanRow}

var brokerFaults = []venueFault{stall, deadToken, lastingTrouble(mute), wildTick}

// broker is what the simulators of the Indian brokers share. Each has its own
// copy of the exchange, so that one can be told what the others are not.
type broker struct {
	simkit.Faulty
	exchange  *fyersim.Venue
	day       *day
	manner    simkit.Manner
	tokenFile string
}

// brokerSimulator is a simulator with a broker in it.
type brokerSimulator interface {
	simkit.Faulty

	// garble sends one tick with a wrong value.
	garble(market.Symbol, fyersim.Field, int32)

	// connections counts the sockets that it has accepted.
	connections() int
}

func (v *venue) broker() brokerSimulator { return v.simulator.(brokerSimulator) }

// newBroker leaves Faulty to its caller.
func newBroker(d *day, name string, opts fyersim.Options) *broker {
	opts.Seed = d.seed
	opts.Now = d.clock.venue
	exchange := fyersim.New(opts)
	for _, symbol := range indianSymbols {
		exchange.List(fyersim.Instrument{Symbol: symbol, Price: market.Int(basePrice(symbol))})
	}
	return &broker{
		exchange:  exchange,
		day:       d,
		manner:    pick(newDice(d.seed, name+"'s manner"), simkit.Explain, simkit.HangUp, simkit.Ignore),
		tokenFile: filepath.Join(d.dir, name+".token"),
	}
}

func (b *broker) commonSettings() string {
	return fmt.Sprintf("token_file = %q\ncalendar_file = %q\n", b.tokenFile, calendarFile)
}

func (b *broker) trade(t market.Trade) {
	size, _ := t.Size.Scaled(0)
	b.exchange.Trade(t.Symbol, t.Price, size)
}

func (b *broker) quote(symbol market.Symbol, bid market.Level, lastTrade market.Time) {
	b.exchange.Push(market.Quote{Symbol: symbol, Bid: market.Some(bid.Price), BidSize: market.Some(bid.Size)}, lastTrade)
}

func (b *broker) logIn() { must(b.day.T, os.WriteFile(b.tokenFile, []byte(b.NewToken()), 0o600)) }

func (b *broker) drop() { b.Drop() }
func (b *broker) hang() { b.Hang() }

func (b *broker) suffer(t troubles) {
	b.SetFaults(simkit.Faults{
		Refuse: t[refusing], Mute: t[mute], RESTDown: t[restDown], Throttle: t[throttled],
		Shuffle: true, Manner: b.manner,
	})
}

// stall leaves the open sockets answering pings, and sending no data.
func stall(s *script, r *row, at time.Duration) {
	s.add(at, r.name+" stalls", func(d *day) { d.venue(r).broker().Stall() })
}

func deadToken(s *script, r *row, at time.Duration) {
	s.lasting(at, s.dice.upTo(3*time.Minute), r.name+"'s token is dead",
		func(d *day) { d.venue(r).broker().ExpireToken() },
		func(d *day) { d.venue(r).logIn() })
}

// wildTick sends one value that is far from the truth.
func wildTick(s *script, r *row, at time.Duration) {
	const aDay = 24 * 60 * 60
	now := int32(dayStart.Unix())
	symbol := pick(s.dice, r.symbols...)
	type wild struct {
		name  string
		field fyersim.Field
		value int32
	}
	w := pick(s.dice,
		wild{"stamp", fyersim.FeedTime, now + 365*aDay}, wild{"stamp", fyersim.FeedTime, now - 3*aDay},
		wild{"trade time", fyersim.TradeTime, now + 365*aDay}, wild{"trade time", fyersim.TradeTime, 19800},
		wild{"total", fyersim.Volume, 2_000_000_000}, wild{"total", fyersim.Volume, -294_967_296},
		wild{"price", fyersim.Last, 2_000_000_000}, wild{"price", fyersim.Last, 1},
		wild{"high", fyersim.High, 2_000_000_000}, wild{"low", fyersim.Low, 1},
	)
	s.add(at, fmt.Sprintf("%s sends %s a %s of %d", r.name, symbol, w.name, w.value), func(d *day) {
		d.venue(r).broker().garble(symbol, w.field, w.value)
		d.pause()
		d.quote(symbol)
	})
}
