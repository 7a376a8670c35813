package feed_test

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// counter is a Sink that does next to nothing.
type counter struct{ quotes int }

func (c *counter) Publish(b *feed.Batch)                         { c.quotes += len(b.Quotes) }
func (*counter) SetStatus(...feed.Status)                        {}
func (*counter) Drop(market.Symbol, feed.Channels, feed.Refusal) {}

// busyMarket is symbols that trade in turn, and brokers that show every trade.
type busyMarket struct {
	brokers []*script
	symbols []market.Symbol
	sink    counter
	update  feed.Update
	trades  int
}

// startBusyMarket returns once every broker has delivered its snapshots.
func startBusyMarket(t testing.TB, brokers, symbols int) (m *busyMarket, stop func()) {
	m = &busyMarket{symbols: stocks(symbols), update: feed.Update{Ticks: make([]feed.Tick, 1)}}
	var venues []feed.Venue
	for i := range brokers {
		s := newScript(t, prime)
		s.traits.Name = fmt.Sprint("broker", i)
		s.traits.Calendar = calendar.AlwaysOpen(time.UTC)
		m.brokers = append(m.brokers, s)
		venues = append(venues, s)
	}
	source := feed.NewMarket("test", venues, feed.Options{Grace: 2 * time.Second})
	for _, symbol := range m.symbols {
		source.Want([]feed.Interest{{Symbol: symbol, Channels: held}})
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { source.Run(ctx, &m.sink) })
	for _, stats := range []int{0, brokers - 1} {
		for source.Stats()[stats].Ticks < uint64(symbols) {
			time.Sleep(time.Millisecond)
		}
	}
	return m, func() {
		cancel()
		running.Wait()
	}
}

// trade delivers the next symbol's trade. The brokers take turns to be first with it.
func (m *busyMarket) trade() {
	symbol, round := m.symbols[m.trades%len(m.symbols)], m.trades/len(m.symbols)
	tick := &m.update.Ticks[0]
	tick.Symbol = symbol
	tick.Time = market.TimeOf(time.Now().Truncate(time.Second))
	tick.TradeTime = tick.Time
	tick.Last = market.Some(market.Int(int64(100 + round%3)))
	tick.Volume = market.Some(market.Int(int64(round + 1)))
	for i := range m.brokers {
		m.brokers[(round+i)%len(m.brokers)].socket.deliver(&m.update)
	}
	m.trades++
}

func TestATickIsPublishedAtOnceWithNoAllocation(t *testing.T) {
	for _, brokers := range []int{1, 2} {
		synctest.Test(t, func(t *testing.T) {
			sleepUntil(wednesday(10, 0))
			m, stop := startBusyMarket(t, brokers, 1)
			defer stop()
			equal(t, "allocations", testing.AllocsPerRun(1000, m.trade), 0)
			equal(t, "quotes, the snapshot's included", m.sink.quotes, 1002)
		})
	}
}

func BenchmarkTick(b *testing.B) {
	m, stop := startBusyMarket(b, 1, 5000)
	defer stop()
	b.ReportAllocs()
	for b.Loop() {
		m.trade()
	}
}

// BenchmarkStandby plays five seconds in which each of 5,000 symbols trades twice a
// second, with one broker and then with two. It measures the feed alone, without the
// decoders before it or the hub and the store after it.
func BenchmarkStandby(b *testing.B) {
	const symbols, perMillisecond, span = 5000, 10, 5 * time.Second
	measure := func(brokers int) (cpu time.Duration, heap uint64) {
		empty := liveHeap()
		m, stop := startBusyMarket(b, brokers, symbols)
		defer stop()
		before, start := cpuTime(b), time.Now()
		for played := time.Duration(0); played < span; played += 50 * time.Millisecond {
			time.Sleep(time.Until(start.Add(played)))
			for range 50 * perMillisecond {
				m.trade()
			}
		}
		return cpuTime(b) - before, liveHeap() - empty
	}
	for b.Loop() {
		cpuAlone, heapAlone := measure(1)
		cpu, heap := measure(2)
		b.ReportMetric(cpuAlone.Seconds()/span.Seconds(), "cores-alone")
		b.ReportMetric(float64(heapAlone)/symbols, "B/symbol-alone")
		b.ReportMetric(cpu.Seconds()/cpuAlone.Seconds(), "cpu-ratio")
		b.ReportMetric(float64(heap)/float64(heapAlone), "memory-ratio")
	}
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
