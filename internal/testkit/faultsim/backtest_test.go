package faultsim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/query"
	"github.com/tickmux/tickmux/internal/query/replay"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/internal/venue/drivers"
	"github.com/tickmux/tickmux/market"
)

// A strategy decides in a replay what it decided live, whatever befell the live run.
func TestBacktestIsTheLiveRun(t *testing.T) {
	eachSeed(t, 10, func(t *testing.T, seed uint64) {
		s := calmScript(seed, anyBrokers(seed)...)
		s.taped = true
		restart(s, s.dice.between(firstOpen, faultsEnd))
		s.scatter(5+s.dice.IntN(15), append(s.someOf(s.venueFaults()), lag, restart))
		traded := pick(s.dice, indianSymbols, geminiSymbols, symbols)
		withDay(t, s, func(d *day) {
			d.gateway.start()
			from := d.clock.now()
			live := d.tradeLive(traded)
			backtest := d.backtest(traded, from)
			checkSame(t, "the live run", live.slices, "the backtest", backtest.slices)
			checkAgain(t, live.decisions, backtest.decisions)
			if live.orders == 0 {
				t.Error("the strategy never traded, so nothing was compared")
			}
		})
	})
}

// checkAgain demands that the backtest has all that the live run had. It has more
// only for the time that the live one was cut off from its gateway.
func checkAgain(t *testing.T, live, backtest map[market.Time]string) {
	t.Helper()
	var lines [2][]string
	for _, end := range slices.Sorted(maps.Keys(live)) {
		lines[0] = append(lines[0], stamp(end)+live[end])
		lines[1] = append(lines[1], stamp(end)+backtest[end])
	}
	checkSame(t, "the live run", lines[0], "the backtest", lines[1])
}

// trader is a strategy that buys when a 5-second close and the latest tick are
// above the last minute's close, and sells when both are below.
type trader struct {
	minute, last map[market.Symbol]market.Decimal
	orders       int

	slices []string // all that it was given

	// decisions has, by the end of each 5-second slice, the ticks since the one before
	// and the orders. There is none for a catch-up, which is too old to trade on, or
	// while the ticks still differ for it: "Ticks and trades from the break are not
	// sent", and the first slice afterwards may have waited for the stream.
	decisions map[market.Time]string

	newTicks string
	inTime   int // 5-second slices since the stream last caught up
}

// runTrader runs it, unchanged, against whatever serves at an address.
func (d *day) runTrader(ctx context.Context, address string, traded []market.Symbol) *trader {
	c := client.Open(client.Options{Socket: address, Name: "trader", Dial: d.network.Dial})
	defer c.Close()
	sub := client.Subscription{
		Channels: client.Bars | client.Ticks, Timeframes: []market.Timeframe{market.Second5, market.Minute1}, Slices: true, History: 3,
	}
	for _, symbol := range traded {
		sub.Symbols = append(sub.Symbols, string(symbol))
	}
	t := &trader{
		minute: map[market.Symbol]market.Decimal{}, last: map[market.Symbol]market.Decimal{},
		decisions: map[market.Time]string{},
	}
	for e, err := range c.Stream(ctx, sub) {
		rejected, _ := errors.AsType[*client.RejectedError](err)
		switch {
		case rejected != nil && rejected.Retrying():
		case err != nil:
			d.Errorf("at %s the trader got: %v", address, err)
		case e.Kind == client.KindLive:
			t.inTime = 0
		case e.Kind == client.KindTick || e.Kind == client.KindQuote:
			t.newTicks += fmt.Sprint("\n\t\t", *e.Quote)
			t.last[e.Quote.Symbol] = e.Quote.Last.OrZero()
		case e.Kind == client.KindSlice && e.Slice.End > lastEnd:
			return t
		case e.Kind == client.KindSlice:
			t.onSlice(e.Slice)
		}
	}
	return t
}

func (t *trader) onSlice(s *client.Slice) {
	// A replay "starts at --from, or later if the market's recording does".
	if len(s.Bars) == 0 && s.End.UTC().Before(dayStart.Add(firstOpen)) {
		return
	}
	t.slices = append(t.slices, describeSlice(s))
	if s.Timeframe == market.Minute1 {
		for symbol, bar := range s.Bars {
			t.minute[symbol] = bar.Close
		}
		return
	}
	if !s.Past && t.inTime >= 2 {
		t.decisions[s.End] = t.newTicks + t.decide(s)
	}
	t.newTicks = ""
	t.inTime++
}

func (t *trader) decide(s *client.Slice) (orders string) {
	for _, symbol := range slices.Sorted(maps.Keys(s.Bars)) {
		side := s.Bars[symbol].Close.Cmp(t.minute[symbol])
		if side != 0 && side == t.last[symbol].Cmp(t.minute[symbol]) {
			t.orders++
			orders += fmt.Sprintf("\n\t\torder %+d %s at %v", side, symbol, t.last[symbol])
		}
	}
	return orders
}

func describeSlice(s *client.Slice) string {
	lines := []string{fmt.Sprintf("slice of %v to %s, missing %v", s.Timeframe, stamp(s.End), s.Missing)}
	add := func(role string, e series.Entry) {
		lines = append(lines, role+describeWhole(&e))
	}
	for _, bar := range s.Bars {
		add("", series.Entry{Bar: bar})
	}
	for _, bar := range s.Late {
		add("late: ", series.Entry{Bar: bar})
	}
	for _, gap := range s.Gaps {
		// One that joins the candles to the first bar ever recorded is made for the
		// connection. A stream that has resumed meanwhile is told by "short" instead.
		if gap.Start.UTC().After(dayStart) {
			add("", series.OfGap(gap))
		}
	}
	slices.Sort(lines[1:])
	return strings.Join(lines, "\n\t\t")
}

func (d *day) tradeLive(traded []market.Symbol) (t *trader) {
	ctx, stop := context.WithCancel(d.Context())
	defer stop()
	var running sync.WaitGroup
	running.Go(func() { t = d.runTrader(ctx, socket, traded) })
	d.playScript()
	d.tradeUntil(dayEnd + 20*time.Second)
	stop()
	running.Wait()
	d.gateway.stop()
	return t
}

// backtest serves the day's recording as `tickmux replay` does.
func (d *day) backtest(traded []market.Symbol, from market.Time) *trader {
	const address = "replay.sock"
	settings, log := d.gateway.config, d.gateway.log
	providers, err := store.OpenAll(string(settings.DataDir))
	must(d.T, err)
	hours, err := drivers.Schedules(settings, log)
	must(d.T, err)
	recording := replay.New(replay.Options{
		Past: query.Offline(providers, hours, log), MarketOf: marketOf, Log: log,
		Period: func(market.Symbol) (market.Time, market.Time) { return from, store.Forever },
	})
	listener, err := d.network.Listen(address)
	must(d.T, err)

	ctx, stop := context.WithTimeout(d.Context(), time.Hour)
	var serving sync.WaitGroup
	defer serving.Wait()
	defer stop()
	serving.Go(func() {
		options := server.Options{MaxClients: 1, QueueFrames: settings.Limits.QueueFrames, Log: log, Replay: true}
		server.New(recording, options).Serve(ctx, listener)
	})
	return d.runTrader(ctx, address, traded)
}

func marketOf(symbol market.Symbol) string {
	for _, m := range drivers.Markets() {
		if slices.Contains(m.Exchanges, symbol.Exchange()) {
			return m.Name
		}
	}
	return ""
}
