package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/market"
)

const (
	// Each beat, one in so many of the symbols trades: four ticks a second each.
	beat, beatsPerRound = 10 * time.Millisecond, 25

	// A tick that counts has a bid size of stampBase plus the microseconds at which
	// it was made, modulo stampBase. That fits the venue's 32 bits.
	stampBase = 1_000_000_000

	openSeconds = 4 // the last of a run, whose bars may not have closed

	timedPerClient = 10_000 // about how many ticks each client keeps the latency of
)

// ticker makes the venue trade, and accounts for each tick at each client.
type ticker struct {
	*audience
	venue  *fyersim.Venue
	quiet  bool
	random *rand.Rand
	stocks []stock

	began   time.Time
	beats   int
	stride  int64 // a client times one in so many
	clients []*tally
}

type stock struct {
	symbol       market.Symbol
	paise, total int64
	stamped      int64 // ticks so far
}

type tally struct {
	holds   []int // of the stocks
	stamped atomic.Int64
	bars    atomic.Int64
	took    []float64 // µs
}

func newTicker(a *audience, venue *fyersim.Venue, symbols int, quiet bool, length time.Duration) *ticker {
	t := &ticker{audience: a, venue: venue, quiet: quiet, random: rand.New(rand.NewPCG(1, 1))}
	for _, listed := range fyersim.Stocks(symbols) {
		paise, _ := listed.Price.Scaled(2)
		t.stocks = append(t.stocks, stock{symbol: listed.Symbol, paise: paise})
	}
	t.stride = int64(length/beat)*int64(symbols)/beatsPerRound/timedPerClient + 1
	return t
}

// open returns once the clients hold their symbols and the venue has heard of each.
func (t *ticker) open(gateway endpoint, clients int, fifth bool) error {
	wanted := map[int]bool{}
	for range clients {
		c := &tally{holds: chooseSymbols(t.random, len(t.stocks), fifth)}
		var symbols []string
		for _, i := range c.holds {
			symbols = append(symbols, string(t.stocks[i].symbol))
			wanted[i] = true
		}
		t.clients = append(t.clients, c)
		if err := t.join(gateway, symbols, !fifth, func(body []byte, at time.Time) error { return t.receive(c, body, at) }); err != nil {
			return err
		}
	}
	return await(t.ctx, func() error {
		if held := len(t.venue.Stats().Subscribes); held < len(wanted) {
			return fmt.Errorf("the gateway subscribed to %d symbols of %d", held, len(wanted))
		}
		conn, err := gateway.dial(t.ctx)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// play trades for the given time, on from where it last stopped.
func (t *ticker) play(length time.Duration, stamp bool) error {
	if t.beats == 0 {
		t.began = time.Now()
	}
	for range max(length/beat, 1) {
		time.Sleep(time.Until(t.began.Add(time.Duration(t.beats) * beat)))
		for i := t.beats % beatsPerRound; i < len(t.stocks) && !t.quiet; i += beatsPerRound {
			t.trade(&t.stocks[i], stamp)
		}
		t.beats++
	}
	return context.Cause(t.ctx)
}

func (t *ticker) played() time.Duration { return time.Duration(t.beats) * beat }

func (t *ticker) trade(s *stock, stamp bool) {
	s.paise = max(s.paise+5*(t.random.Int64N(5)-2), 100)
	s.total += 1 + int64(25*t.random.ExpFloat64())
	now, bidSize := time.Now(), int64(1)
	if stamp {
		bidSize = stampBase + now.UnixMicro()%stampBase
		s.stamped++
	}
	price := func(paise int64) market.Optional { return market.Some(market.NewDecimal(paise, 2)) }
	t.venue.Push(market.Quote{
		Symbol: s.symbol, Last: price(s.paise), Bid: price(s.paise), Ask: price(s.paise + 5),
		BidSize: market.Some(market.Int(bidSize)), Volume: market.Some(market.Int(s.total)),
	}, market.TimeOf(now))
}

func (t *ticker) receive(c *tally, body []byte, at time.Time) error {
	const digits = len("1000000000")
	if bytes.HasPrefix(body, []byte(`{"t":"bar"`)) {
		c.bars.Add(1)
		return nil
	}
	_, size, _ := bytes.Cut(body, []byte(`_size":`))
	if bytes.IndexByte(size, ',') != digits {
		return nil // a tick of the warm-up
	}
	if (c.stamped.Load()+1)%t.stride == 0 {
		stamp, err := strconv.ParseInt(string(size[:digits]), 10, 64)
		if err != nil {
			return err
		}
		c.took = append(c.took, float64((at.UnixMicro()-stamp)%stampBase))
	}
	c.stamped.Add(1)
	return nil
}

// settle waits until each client has had every stamped tick and a bar a second, and returns the latencies.
func (t *ticker) settle() (took []float64, err error) {
	if stats := t.venue.Stats(); stats.Connections > 1 {
		return nil, fmt.Errorf("the gateway connected %d times, and the venue dropped it %d times for falling behind", stats.Connections, stats.Overflows)
	}
	for _, c := range t.clients {
		var due int64
		for _, i := range c.holds {
			due += t.stocks[i].stamped
		}
		err := await(t.ctx, func() error {
			if got := c.stamped.Load(); got != due {
				return fmt.Errorf("a client got %d ticks of %d", got, due)
			}
			if got, due := int(c.bars.Load()), len(c.holds)*(int(t.played().Seconds())-openSeconds); got < due && !t.quiet {
				return fmt.Errorf("a client got %d bars of at least %d", got, due)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		took = append(took, c.took...)
	}
	return took, nil
}
