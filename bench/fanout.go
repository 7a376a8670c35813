package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tickmux/tickmux/internal/serve/wire"
)

// fanout is a workload of one publisher and many readers. The publisher goes
// round the symbols, a bar each: one such pass is a second of a market.
type fanout struct {
	name, title string
	contenders  []string

	readers int
	symbols int  // if fewer than maxSymbols
	fifth   bool // each reader holds a random fifth of the symbols
	stalled bool // one more reader never reads

	// If rate is set, bars go singly at that many a second. If pause is, passes
	// go at once and that far apart. Otherwise they go as fast as they are read.
	rate  int
	pause time.Duration

	longer int // if set, it runs for so many times -trial, to have enough bursts for a median
}

var (
	routers    = []string{ours, nats, redis}
	everybody  = []string{ours, nats, redis, relayUnix, relayTCP}
	transports = []string{oursWS, ours, pythonWS, relayUnix, relayTCP}
	onAndOff   = []string{ours, recording}
)

var fanouts = []fanout{
	{name: "every", title: "64 clients, each on every symbol", contenders: everybody, readers: 64},
	{name: "fifth", title: "64 clients, each on a random fifth", contenders: routers, readers: 64, fifth: true},
	{name: "burst", title: "5,000 bars at once to 64 clients, until the last has all", contenders: everybody, readers: 64, pause: 20 * time.Millisecond},
	{name: "latency", title: "10,000 bars a second to 10 clients", contenders: everybody, readers: 10, rate: 10_000},
	{name: "stalled", title: "The same, with one more client that never reads", contenders: routers, readers: 10, rate: 10_000, stalled: true},
	{name: "ws-few", title: "10 clients on 100 symbols", contenders: transports, readers: 10, symbols: 100},
	{name: "ws-many", title: "64 clients on 1,000 symbols", contenders: transports, readers: 64, symbols: 1000},
	{name: "record-burst", title: "5,000 bars at once to 64 clients, once a second", contenders: onAndOff, readers: 64, pause: time.Second, longer: 10},
}

// passesAhead is how far a publisher at full speed runs ahead of the slowest
// reader: enough to keep a server busy, and within tickmux's default queue.
const passesAhead = 2

// trial is one run of a fanout against one contender.
type trial struct {
	fanout
	*audience
	publisher net.Conn
	pass      []byte // the publisher's bytes; each bar takes an equal part

	members  []*member
	finished [passesAhead]atomic.Int64 // how many times a reader has finished a pass, by its number
	passed   chan struct{}             // all readers have finished one more pass
	passes   int                       // sent so far
}

// member is one reader's account of what it was sent.
type member struct {
	holds        []int // symbols, in the order published
	next, passes int
	arrivals     []time.Time // of each bar, if bars go singly
}

// run measures the workload on a new process of the named contender.
func (f fanout) run(ctx context.Context, name string, o options, dir string) (figures, error) {
	profile := ""
	if strings.HasPrefix(name, ours) {
		profile = o.profilePrefix(f.name + "." + name)
	}
	c, err := startContender(ctx, name, dir, profile)
	if err != nil {
		return nil, err
	}
	f.symbols = min(cmp.Or(f.symbols, maxSymbols), o.symbols)
	t := &trial{fanout: f, audience: newAudience(ctx), passed: make(chan struct{}, passesAhead)}
	found, err := t.measure(c, o.trial*time.Duration(max(f.longer, 1)))
	if err == nil {
		err = c.askForHeapProfile(ctx, profile)
	}
	return found, c.stop(cmp.Or(t.leave(), err, t.verify()))
}

func (t *trial) measure(c contender, length time.Duration) (found figures, err error) {
	if err := t.connect(c, length); err != nil {
		return nil, err
	}
	for range 2 { // so that buffers and caches are warm
		if err := t.burst(); err != nil {
			return nil, err
		}
	}
	publish, before := t.flood, t.passes
	if t.rate > 0 {
		publish = t.trickle
	} else if t.pause > 0 {
		publish = t.bursts
	}
	cpu, err := c.cpuDuring(func() (err error) {
		found, err = publish(length)
		return err
	})
	if err != nil {
		return nil, err
	}
	found[cpuEach] = float64(cpu) / t.deliveries(t.passes-before)
	return found, nil
}

func (t *trial) connect(c contender, length time.Duration) (err error) {
	names, random := make([]string, t.symbols), rand.New(rand.NewPCG(1, 1))
	for symbol := range names {
		names[symbol] = symbolName(symbol)
		frame := wire.AppendEntry(nil, new(firstBar(symbol)))
		t.pass = c.publisher.publish(t.pass, names[symbol], frame[wire.HeaderSize:])
	}
	if t.stalled {
		if err := t.join(c.readers, names, true, nil); err != nil {
			return err
		}
	}
	for range t.readers {
		m := &member{holds: chooseSymbols(random, t.symbols, t.fifth), arrivals: make([]time.Time, 0, int(length.Seconds()*float64(t.rate))+3*t.symbols)}
		var held []string
		for _, symbol := range m.holds {
			held = append(held, names[symbol])
		}
		t.members = append(t.members, m)
		if err := t.join(c.readers, held, !t.fifth, func(bar []byte, at time.Time) error { return t.receive(m, bar, at) }); err != nil {
			return err
		}
	}
	t.publisher, err = c.publisher.dial(t.ctx)
	if err != nil {
		return err
	}
	context.AfterFunc(t.ctx, func() { t.publisher.Close() })
	_, err = t.publisher.Write(c.publisher.introduce())
	return err
}

// chooseSymbols returns, in order, all of n symbols or a random fifth of them.
func chooseSymbols(random *rand.Rand, n int, fifth bool) []int {
	chosen := random.Perm(n)
	if fifth {
		chosen = chosen[:n/5]
	}
	slices.Sort(chosen)
	return chosen
}

// receive checks that a bar is the one that the reader is due.
func (t *trial) receive(m *member, bar []byte, at time.Time) error {
	if len(bar) != barBytes || symbolOf(bar) != m.holds[m.next] {
		return fmt.Errorf("%s was due, and it got %s", symbolName(m.holds[m.next]), bar)
	}
	if t.rate > 0 {
		m.arrivals = append(m.arrivals, at)
	}
	m.next++
	if m.next == len(m.holds) {
		if t.finished[m.passes%passesAhead].Add(1)%int64(t.readers) == 0 {
			select {
			case t.passed <- struct{}{}:
			default:
				return errors.New("more bars came than were published")
			}
		}
		m.next = 0
		m.passes++
	}
	return nil
}

// verify checks, once the readers have left, that each had every pass and no more.
func (t *trial) verify() error {
	for _, m := range t.members {
		if m.passes != t.passes || m.next != 0 {
			return fmt.Errorf("a reader got %d bars of %d", m.passes*len(m.holds)+m.next, t.passes*len(m.holds))
		}
	}
	return nil
}

func (t *trial) deliveries(passes int) float64 {
	return float64(passes * t.readers * len(t.members[0].holds))
}
