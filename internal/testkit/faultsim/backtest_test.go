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
	const usual = 10
	var days, lost int
	eachSeed(t, usual, func(t *testing.T, seed uint64) {
		days++
		s := calmScript(seed, anyBrokers(seed)...)
		s.taped = true
		stop := []fault{restart, crashInABurst}[seed%2]
		stop(s, s.dice.between(firstOpen, faultsEnd))
		s.scatter(5+s.dice.IntN(15), append(s.someOf(s.venueFaults()), lag, quickRestart, stop))
		traded := pick(s.dice, indianSymbols, geminiSymbols, symbols)
		withDay(t, s, func(d *day) {
			d.gateway.start()
			from := d.clock.now()
			live := d.tradeLive(traded)
			backtest := d.backtest(traded, from)
			checkSame(t, "the live run", live.slices, "the backtest", backtest.slices)
			lost += d.checkMoves(live, backtest)
			d.checkLosses(backtest.losses)
			if !slices.ContainsFunc(live.moves, func(m move) bool { return m.kind == orderMove }) {
				t.Error("the strategy never traded, so nothing was compared")
			}
		})
	})
	if lost == 0 && days >= usual {
		t.Errorf("no crash lost a tick in %d days, so no mark of a loss was tested", days)
	}
}

// crashInABurst comes too soon after some ticks for the recorder to have written them.
func crashInABurst(s *script, at time.Duration) {
	s.add(at, "a burst of ticks", func(d *day) {
		for range 4 * len(symbols) {
			time.Sleep(time.Millisecond)
			d.move()
		}
	})
	crash(s, at)
}

func quickRestart(s *script, at time.Duration) { s.stopGateway(at, s.dice.upTo(3*time.Second)) }

type moveKind int

const (
	tickMove moveKind = iota
	sliceMove
	orderMove
)

// move is something that a strategy was given or did.
type move struct {
	kind moveKind
	text string
	at   market.Time // when a tick came, or the end of a slice
}

// checkMoves demands the same ticks, slices and orders in the same order. It returns
// how many ticks a crash took from the recording, which the backtest must say it lacks.
func (d *day) checkMoves(live, backtest *trader) (lost int) {
	recorded := withoutUnmatched(live.moves, backtest.moves, func(at market.Time) bool {
		return d.gateway.crashedJustAfter(at) && overlaps(backtest.losses, at, at)
	})
	// "Ticks and trades from the break are not sent".
	received := withoutUnmatched(backtest.moves, live.moves, func(at market.Time) bool { return overlaps(live.breaks, at, at) })
	texts := func(moves []move) (lines []string) {
		for _, m := range moves {
			// Live, the slices of a catch-up come among newer ticks, and are not traded on.
			isCatchUp := m.kind != tickMove && live.caughtUp[m.at]
			mayRestOnLostTick := m.kind == orderMove && overlaps(backtest.losses, m.at.Add(-tickLife), m.at.Add(tickLife))
			if !isCatchUp && !mayRestOnLostTick {
				lines = append(lines, m.text)
			}
		}
		return lines
	}
	checkSame(d.T, "the live run", texts(recorded), "the backtest", texts(received))
	return len(live.moves) - len(recorded)
}

// withoutUnmatched leaves out the ticks that came at an excused time, unless the other run has them too.
func withoutUnmatched(moves, other []move, excused func(at market.Time) bool) []move {
	return slices.DeleteFunc(slices.Clone(moves), func(m move) bool {
		matches := func(o move) bool { return o.text == m.text && o.at.Sub(m.at).Abs() < transit }
		return m.kind == tickMove && excused(m.at) && !slices.ContainsFunc(other, matches)
	})
}

func overlaps(spans []client.Span, from, to market.Time) bool {
	return slices.ContainsFunc(spans, func(s client.Span) bool { return s.Start <= to && from <= s.End })
}

func (g *gateway) crashedJustAfter(at market.Time) bool {
	return slices.ContainsFunc(g.downs, func(down downtime) bool { return down.crashed && down.from.Sub(at).Abs() < time.Second })
}

// checkLosses demands that the backtest lacks nothing of the time when the gateway ran.
func (d *day) checkLosses(losses []client.Span) {
	var downs []client.Span
	for _, down := range d.gateway.downs {
		downs = append(downs, client.Span{Start: down.from, End: down.to})
	}
	for _, loss := range losses {
		for at := loss.Start; at < loss.End; at = at.Add(time.Second) {
			if !overlaps(downs, at.Add(-tapeSilence), at.Add(tapeSilence)) {
				d.Errorf("the backtest lacks %s to %s, but the gateway ran at %s", stamp(loss.Start), stamp(loss.End), stamp(at))
				break
			}
		}
	}
}

const (
	transit     = 10 * time.Millisecond // more than a tick takes from the gateway to a strategy
	tapeSilence = 5 * time.Second       // after which a replay takes the gateway to have stopped
	tickLife    = 10 * time.Second      // how far from the end of a slice a tick may be, and count in its orders
)

// trader is a strategy that buys when a 5-second close and the latest tick are
// above the last minute's close, and sells when both are below.
type trader struct {
	minute map[market.Symbol]market.Decimal
	last   map[market.Symbol]market.Quote

	slices   []string // in full
	moves    []move
	caughtUp map[market.Time]bool // the ends of the slices that came as the past, or were held up
	losses   []client.Span        // that a replay marked
	breaks   []client.Span        // in which it had no stream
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
	t := &trader{minute: map[market.Symbol]market.Decimal{}, last: map[market.Symbol]market.Quote{}, caughtUp: map[market.Time]bool{}}
	for e, err := range c.Stream(ctx, sub) {
		rejected, _ := errors.AsType[*client.RejectedError](err)
		switch {
		case rejected != nil && rejected.Retrying():
		case err != nil:
			d.Errorf("at %s the trader got: %v", address, err)
		case e.Kind == client.KindUnrecorded:
			t.losses = append(t.losses, *e.Unrecorded)
		case e.Kind == client.KindStatus && e.Status.Venue == "" && e.Status.State == client.Connecting:
			t.onBreak(d.clock.now())
		case e.Kind == client.KindLive:
			t.onStream(d.clock.now())
		case e.Kind == client.KindTick || e.Kind == client.KindQuote:
			t.onStream(d.clock.now())
			t.onQuote(&e)
		case e.Kind == client.KindSlice && e.Slice.End > lastEnd:
			return t
		case e.Kind == client.KindSlice:
			t.onSlice(e.Slice)
		}
	}
	return t
}

func (t *trader) isCutOff() bool {
	return len(t.breaks) > 0 && t.breaks[len(t.breaks)-1].End == store.Forever
}

func (t *trader) onBreak(now market.Time) {
	if !t.isCutOff() {
		t.breaks = append(t.breaks, client.Span{Start: now, End: store.Forever})
	}
}

func (t *trader) onStream(now market.Time) {
	if t.isCutOff() {
		t.breaks[len(t.breaks)-1].End = now
	}
}

// wasHeldUp reports whether a slice had to wait for a gateway that was down for long.
// A replay plays by their ends the bars of a time in which the tape stood still.
func (t *trader) wasHeldUp(s *client.Slice) bool {
	return slices.ContainsFunc(t.breaks, func(b client.Span) bool { return b.End.Sub(b.Start) > tapeSilence && s.End <= b.End })
}

func (t *trader) onQuote(e *client.Event) {
	t.last[e.Quote.Symbol] = *e.Quote
	if e.Kind == client.KindTick {
		t.moves = append(t.moves, move{kind: tickMove, text: fmt.Sprint(*e.Quote), at: e.Quote.Time.Add(e.Age)})
	}
}

func (t *trader) onSlice(s *client.Slice) {
	// "The replay starts later if the market's recording does."
	if len(s.Bars) == 0 && s.End.UTC().Before(dayStart.Add(firstOpen)) {
		return
	}
	t.slices = append(t.slices, describeSlice(s))
	t.moves = append(t.moves, move{kind: sliceMove, text: fmt.Sprintf("slice of %v to %s", s.Timeframe, stamp(s.End)), at: s.End})
	if s.Past || t.wasHeldUp(s) {
		t.caughtUp[s.End] = true
	}
	for _, symbol := range slices.Sorted(maps.Keys(s.Bars)) {
		if s.Timeframe == market.Minute1 {
			t.minute[symbol] = s.Bars[symbol].Close
		} else if !s.Past {
			t.decide(s.Bars[symbol])
		}
	}
}

func (t *trader) decide(bar market.Bar) {
	tick, minute := t.last[bar.Symbol], t.minute[bar.Symbol]
	side := bar.Close.Cmp(minute)
	if side != 0 && side == tick.Last.OrZero().Cmp(minute) && tick.Time.Sub(bar.End).Abs() < tickLife {
		t.moves = append(t.moves, move{kind: orderMove, text: fmt.Sprintf("order %+d %s at %v", side, bar.Symbol, tick.Last), at: bar.End})
	}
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
