package e2e

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/internal/query"
	"github.com/tickmux/tickmux/internal/query/listing"
	"github.com/tickmux/tickmux/internal/query/replay"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/internal/testkit/wiretest"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

const bankIndex = "NSE.NIFTYBANK-INDEX"

// desk is a bubble whose venue lists BANKNIFTY's contracts. Those of 29 December 2026, a
// monthly expiry, end at noon, so that a test need not wait for the next morning.
type desk struct {
	*bubble
	market *fyersim.Market
}

func atDesk(t *testing.T, start string, plan fyersim.Plan, test func(*desk)) {
	prepare := func(b *bubble, c *config.Config) {
		c.Store.Quotes = true
		for _, in := range fyersim.WithChains(time.Now()) {
			if in.Expiry.Day() == 29 {
				in.Expiry = b.time("2026-12-29 12:00:00").UTC()
			}
			if in.Follows == bankIndex {
				b.List(in)
			}
		}
	}
	inBubbleWith(t, start, plan, prepare, func(b *bubble) {
		d := &desk{bubble: b, market: b.NewMarket()}
		d.market.Step()
		test(d)
	})
}

// run has everything tick twice a second, while the index moves by drift each time.
func (d *desk) run(seconds int, drift int64) {
	for range 2 * seconds {
		time.Sleep(300 * time.Millisecond)
		if drift != 0 {
			d.Trade(bankIndex, d.Quote(bankIndex).Last.OrZero().Add(market.Int(drift)), 0)
		}
		d.market.Step()
		time.Sleep(200 * time.Millisecond)
	}
	synctest.Wait()
}

// listener is a connection that keeps all that it is sent.
type listener struct {
	t    *testing.T
	conn net.Conn

	mu     sync.Mutex
	frames []string
}

func (b *bubble) listen(address string, requests ...string) *listener {
	conn, err := b.network.Dial(b.t.Context(), "unix", address)
	check(b.t, err)
	l := &listener{t: b.t, conn: conn}
	var reading sync.WaitGroup
	reading.Go(func() {
		frames := wire.NewReader(conn, wire.MaxServerFrame)
		for frame, err := frames.Next(); err == nil; frame, err = frames.Next() {
			if string(frame) == `{"t":"ping"}` {
				_, _ = conn.Write(wire.Frame(wire.Pong{})) // the next read fails too
			}
			l.mu.Lock()
			l.frames = append(l.frames, string(frame))
			l.mu.Unlock()
		}
	})
	b.t.Cleanup(func() {
		conn.Close()
		reading.Wait()
	})
	l.send(`{"t":"hello","v":1}`)
	l.send(requests...)
	return l
}

func (l *listener) send(requests ...string) {
	for _, request := range requests {
		_, err := l.conn.Write(wiretest.Frame(request))
		check(l.t, err)
	}
	synctest.Wait()
}

// of returns the frames of the given types.
func (l *listener) of(types ...string) (frames []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, frame := range l.frames {
		if kind, _ := wire.TypeOf([]byte(frame)); slices.Contains(types, kind) {
			frames = append(frames, frame)
		}
	}
	return frames
}

// last decodes the latest frame of T's type.
func last[T wire.Message](l *listener) T {
	l.t.Helper()
	var message T
	frames := l.of(message.Type())
	if len(frames) == 0 {
		l.t.Fatalf("no %s came, but %.600q", message.Type(), l.of("ack", "error", "dropped", "bye"))
	}
	return wiretest.Decode[T](l.t, frames[len(frames)-1])
}

// replay stops the gateway, and serves its recording from a time at the address returned.
func (b *bubble) replay(from string) (address string) {
	b.stopped()
	providers, err := store.OpenAll(b.dataDir)
	check(b.t, err)
	log := slog.New(slog.DiscardHandler)
	recording := replay.New(replay.Options{
		Past: query.Offline(providers, calendar.Default().For, log), Listed: listing.Open(b.dataDir), Log: log,
		MarketOf: func(market.Symbol) string { return "india" },
		Period:   func(market.Symbol) (market.Time, market.Time) { return b.time(from), store.Forever },
	})
	address = "replay " + from
	l, err := b.network.Listen(address)
	check(b.t, err)
	ctx, stop := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { server.New(recording, server.Options{MaxClients: 8, Log: log, Replay: true}).Serve(ctx, l) })
	b.t.Cleanup(func() {
		stop()
		serving.Wait()
	})
	return address
}

// played returns all that a replay sends for some requests.
func (b *bubble) played(address string, requests ...string) *listener {
	l := b.listen(address, requests...)
	time.Sleep(5 * time.Second)
	synctest.Wait()
	if bye := last[wire.Bye](l); bye.Code != wire.CodeEnd {
		b.t.Fatalf("the replay ended with %+v", bye)
	}
	return l
}

// playedInSteps is played for a client that keeps only the first steps of each answer, and rewinds.
func (b *bubble) playedInSteps(address, request string, types ...string) (frames []string) {
	conn, err := b.network.Dial(b.t.Context(), "unix", address)
	check(b.t, err)
	p := wiretest.New(b.t, conn)
	p.Send(`{"t":"hello","v":1,"steps":true}`)
	p.Send("%s", request)
	const stepsKept = 3
	for {
		p.Send(`{"t":"next","ahead":true}`)
		var steps []wire.Step
		for len(steps) == 0 || steps[len(steps)-1].More {
			frame := p.Next()
			switch kind, _ := wire.TypeOf([]byte(frame)); {
			case kind == "bye":
				return frames
			case kind == "step":
				steps = append(steps, wiretest.Decode[wire.Step](b.t, frame))
			case slices.Contains(types, kind) && len(steps) < stepsKept:
				frames = append(frames, frame)
			}
		}
		if len(steps) > stepsKept {
			p.Send(`{"t":"rewind","at":%d}`, steps[stepsKept-1].At)
		}
	}
}

func chainOf(symbol string, expiry any, strikes int) string {
	return fmt.Sprintf(`{"t":"sub","id":1,"symbols":[%q],"ch":["chain"],"expiry":%#v,"strikes":%d}`, symbol, expiry, strikes)
}

func TestClientsShareOneChainThatFollowsTheMoney(t *testing.T) {
	atDesk(t, "2026-12-23 10:00:00", fyersim.Prime, func(d *desk) {
		var clients []*listener
		for range 10 {
			clients = append(clients, d.listen("md.sock", chainOf(bankIndex, 1, 3)))
		}
		d.run(5, 0)
		first := last[wire.Chain](clients[0])
		const needed = 2*7 + 2 // with the index and the month's future
		if held := d.Subscribed(); len(held) != needed || len(first.Rows) != 7 || instrument.Date(first.Expiry) != "2026-12-29" {
			t.Fatalf("the venue streams %v for %+v", held, first)
		}
		for _, frame := range clients[0].of("chain") {
			for _, row := range wiretest.Decode[wire.Chain](t, frame).Rows {
				if row.Call.IV < 12 || row.Call.IV > 17 || row.Call.Delta-row.Put.Delta < 0.999 {
					t.Fatalf("a strike has %+v", row)
				}
			}
		}

		kept := first.Rows[0].Call.Symbol
		clients[1].send(fmt.Sprintf(`{"t":"sub","id":2,"symbols":[%q]}`, kept))
		d.run(20, 20)
		d.run(2, 0)
		moved := last[wire.Chain](clients[0])
		if centre := moved.Rows[3].Strike; centre.Sub(moved.Forward.OrZero()).Abs().Cmp(market.Int(75)) > 0 || centre.Less(first.Rows[6].Strike) {
			t.Errorf("with the forward at %v, the chain is centred on %v", moved.Forward, centre)
		}
		if held := d.Subscribed(); len(held) != needed+1 || !slices.Contains(held, string(kept)) {
			t.Errorf("after the move the venue streams %v", held)
		}
		if n := len(clients[0].of("chain")); n < 24 || n > 27 {
			t.Errorf("%d chains came in 27 s", n)
		}
		for _, c := range clients[1:] {
			expectSame(t, "another client", c.of("chain"), clients[0].of("chain"))
			c.send(`{"t":"unsub","id":3,"symbols":["` + bankIndex + `"]}`)
		}
		clients[0].conn.Close()
		d.run(2, 0)
		expectSame(t, "the venue, once the chain is released", d.Subscribed(), []string{string(kept)})
	})
}

func TestAChainThatCannotBeHadSaysWhatCan(t *testing.T) {
	plan := fyersim.Prime
	plan.Symbols = 50
	atDesk(t, "2026-12-23 10:00:00", plan, func(d *desk) {
		c := d.listen("md.sock")
		for _, test := range []struct{ request, code, says string }{
			{chainOf(bankIndex, 1, 15), "capacity", "64 symbols"},
			{chainOf(bankIndex, "2026-12-30", 3), "unknown", "2026-12-29, 2027-01-05"},
			{chainOf("NSE.SBIN-EQ", 1, 3), "unsupported", "NSE.BANKNIFTY"},
			{chainOf("banknifty", 1, 3), "unknown", bankIndex},
			{chainOf("NSE.BANKNIFTY", 1, 10), "", ""},
			{chainOf(bankIndex, 2, 10), "capacity", "43 symbols"}, // before the first has placed its strikes
		} {
			c.send(test.request)
			rejected := append(last[wire.Ack](c).Rejected, wire.Rejection{})[0]
			if rejected.Code != test.code || !strings.Contains(rejected.Reason, test.says) {
				t.Errorf("%s: %+v", test.request, rejected)
			}
		}
		d.run(3, 0)
		c.send(chainOf(bankIndex, 1, 5))
		if rejected := last[wire.Ack](c).Rejected; rejected != nil || d.Stats().OverCap > 0 {
			t.Errorf("a chain within one that is held: %+v", rejected)
		}
	})
}

func TestAChainIsStaleWhileTheFeedIsDown(t *testing.T) {
	atDesk(t, "2026-12-23 10:00:00", fyersim.Prime, func(d *desk) {
		request := chainOf(bankIndex, 1, 2)
		c := d.listen("md.sock", request)
		d.run(10, 0)
		d.SetFaults(simkit.Faults{Refuse: true, RESTDown: true})
		d.Drop()
		d.run(30, 0)
		chains := c.of("chain")
		if before := chains[len(chains)-2]; chains[len(chains)-1] != strings.TrimSuffix(before, "}")+`,"stale":true}` {
			t.Fatalf("the last chains in an outage are %q", chains[len(chains)-2:])
		}
		d.SetFaults(simkit.Faults{})
		d.run(70, 0)
		if chain := last[wire.Chain](c); chain.Stale || time.Since(chain.Time.UTC()) > 2*time.Second {
			t.Errorf("after the outage, the chain is %+v", chain)
		}
		address := d.replay("2026-12-23 00:00:00")
		expectSameChains(t, "a replay", d.played(address, request).of("chain"), c.of("chain"))
	})
}

func TestAReplayGivesTheChainsThatWereSent(t *testing.T) {
	atDesk(t, "2026-12-29 11:59:00", fyersim.Prime, func(d *desk) {
		d.listen("md.sock", `{"t":"sub","id":1,"symbols":["`+bankIndex+`"]}`)
		d.run(5, 15)
		nearest, dated := chainOf(bankIndex, 1, 3), chainOf(bankIndex, "2026-12-29", 3)
		live, liveDated := d.listen("md.sock", nearest), d.listen("md.sock", dated)
		for _, drift := range []int64{12, -12, 9, -20, 0, 15, -15} { // so that strikes leave, and come back
			d.run(12, drift)
		}
		if dropped := last[wire.Dropped](liveDated); dropped.ID != 1 || dropped.Channel != "chain" || !strings.Contains(dropped.Reason, "2027-01-05") {
			t.Errorf("a chain of the expired date ended with %+v", dropped)
		}
		d.run(1, 0)
		if expiry := instrument.Date(last[wire.Chain](live).Expiry); expiry != "2027-01-05" || len(d.Subscribed()) != 2*7+1 {
			t.Fatalf("after the expiry the chain is of %s, and the venue streams %v", expiry, d.Subscribed())
		}
		live.send(`{"t":"unsub","id":2,"symbols":["` + bankIndex + `"],"ch":["chain"]}`)
		d.run(10, 0)

		sent := live.of("chain")
		address := d.replay("2026-12-29 00:00:00")
		played := d.played(address, nearest).of("chain")
		if len(played) > len(sent)+1 { // a release is recorded to the second
			t.Errorf("%d chains were sent, and %d are played", len(sent), len(played))
		}
		expectSameChains(t, "a replay", played[:min(len(sent), len(played))], sent)
		expectSameChains(t, "a replay in steps", d.playedInSteps(address, nearest, "chain"), played)
		expectSameChains(t, "a replay of the date", d.playedInSteps(address, dated, "chain", "dropped"), liveDated.of("chain", "dropped"))

		for second := 12; second < 50; second += 18 {
			later := d.played(d.replay(fmt.Sprintf("2026-12-29 11:59:%d", second)), nearest).of("chain")
			if len(later) < len(played)-second {
				t.Errorf("a replay from second %d has %d chains of %d", second, len(later), len(played))
			}
			later = later[5:] // until the money has moved, the centre may be a strike aside
			expectSameChains(t, fmt.Sprint("a replay from second ", second), prices(later), prices(played[len(played)-len(later):]))
		}
	})
}

// expectSameChains shows the first row that differs.
func expectSameChains(t *testing.T, who string, got, want []string) {
	t.Helper()
	rows := func(chains []string) []string { return strings.Split(strings.Join(chains, `{"strike"`), `{"strike"`) }
	expectSame(t, who, rows(got), rows(want))
}

// prices leaves out the model's figures. Those from a last trade need to have seen it made.
func prices(chains []string) (bare []string) {
	figures := regexp.MustCompile(`,"iv":[^}]*`)
	for _, chain := range chains {
		bare = append(bare, figures.ReplaceAllString(chain, ""))
	}
	return bare
}

func TestInstrumentsCanBeNarrowedAndOutliveTheMasters(t *testing.T) {
	atDesk(t, "2026-12-23 10:00:00", fyersim.Prime, func(d *desk) {
		ask := func(c *listener, members string) []instrument.Spec {
			c.send(`{"t":"instruments","id":7,` + members + `}`)
			return last[wire.Instruments](c).Instruments
		}
		const option = "NSE.BANKNIFTY26DEC53400CE"
		c := d.listen("md.sock", `{"t":"sub","id":1,"symbols":["`+option+`"]}`)
		d.run(3, 0)
		var live [][]instrument.Spec
		questions := []string{`"symbol":"nse:niftybank-index"`, `"symbol":"NSE.BANKNIFTY","kind":"future"`, `"symbol":"NSE.BANKNIFTY","kind":["put"],"expiry":2`, `"symbol":"NSE.BANKNIFTY-FUT2"`}
		for _, members := range questions {
			live = append(live, ask(c, members))
		}
		put := live[2][0]
		switch {
		case live[0][0].Kind != instrument.Index || len(live[1]) != 3 || len(live[2]) != 51:
			t.Errorf("the lists begin with %+v, and have %d futures and %d puts", live[0][0], len(live[1]), len(live[2]))
		case put.Underlying != bankIndex || put.Lot != 30 || put.Strike != market.Int(50900) || instrument.Date(put.Expiry) != "2027-01-05":
			t.Errorf("the first put is %+v", put)
		case live[3][0] != live[1][1]:
			t.Errorf("the second future is %+v", live[3])
		}
		c.send(`{"t":"instruments","id":8,"symbol":"NSE.BANKNIFTY","expiry":"2026-12-30"}`)
		if failure := last[wire.Error](c); failure.Code != "unknown" || !strings.Contains(failure.Reason, "2026-12-29") {
			t.Errorf("a date with no expiry gives %+v", failure)
		}

		replayed := d.listen(d.replay("2026-12-23 00:00:00"))
		for i, members := range questions {
			expectSame(t, "a replay's "+members, ask(replayed, members), live[i])
		}
	})
}
