package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/testkit/wiretest"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/market"
)

const (
	front    = "NSE.BANKNIFTY-FUT1"
	december = "NSE.BANKNIFTY26DECFUT"
	january  = "NSE.BANKNIFTY27JANFUT"
	february = "NSE.BANKNIFTY27FEBFUT"
)

// event is what a test reads of a bar, a gap, a roll or a marker.
type event struct {
	Type     string          `json:"t"`
	Symbol   market.Symbol   `json:"s"`
	End      market.Time     `json:"end"`
	At       market.Time     `json:"at"`
	Close    market.Decimal  `json:"c"`
	Contract string          `json:"contract"`
	From     string          `json:"from"`
	To       string          `json:"to"`
	Missing  []market.Symbol `json:"missing"`
}

// story returns a line for each event, whether it came live or in the past.
func story(t *testing.T, frames []string) (lines []string) {
	for _, frame := range frames {
		e := wiretest.Decode[event](t, frame)
		words := []any{e.Type, max(e.End, e.At).UTC().In(india).Format("02 15:04"), e.Symbol, e.Contract, e.From, e.To}
		if e.Type == "bar" {
			words = append(words, e.Close)
		}
		for _, missing := range e.Missing {
			words = append(words, "missing", missing)
		}
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprintln(words...)), " "))
	}
	return lines
}

func expectBeginnings(t *testing.T, who string, lines []string, want ...string) {
	t.Helper()
	if !slices.EqualFunc(lines, want, strings.HasPrefix) {
		t.Fatalf("%s got\n%s\nwant\n%s", who, strings.Join(lines, "\n"), strings.Join(want, "\n"))
	}
}

func TestARollingFutureIsOneSeriesAcrossItsRoll(t *testing.T) {
	atDesk(t, "2026-12-29 11:57:55", fyersim.Prime, func(d *desk) {
		const request = `{"t":"sub","id":1,"symbols":["` + front + `"],"ch":["bar"],"tf":"1m","closed":true,"session":true`
		live := d.listen("md.sock", request+"}")
		next := d.listen("md.sock", `{"t":"sub","id":1,"symbols":["NSE.BANKNIFTY-FUT2"],"ch":["quote","book"]}`)
		d.run(130, 0)
		expectSame(t, "the venue, after the roll", d.Subscribed(), []string{february, february + " depth", january})
		expectBeginnings(t, "a holder of quotes", story(t, next.of("roll")), "roll 29 12:00 NSE.BANKNIFTY-FUT2 "+january+" "+february)
		back := last[wire.Ack](d.listen("md.sock", `{"t":"sub","id":1,"symbols":["NSE.BANKNIFTY-FUT2"],"ch":["quote"]}`))
		if want := wiretest.Decode[wire.Roll](t, next.of("roll")[0]); !slices.Equal(back.Rolls, []wire.Roll{want}) {
			t.Errorf("a holder of quotes that comes back is told of %+v, want %+v", back.Rolls, want)
		}
		d.run(120, 0)

		sent := story(t, live.of("bar", "gap", "roll", "closed"))
		expectBeginnings(t, "a strategy", sent,
			"bar 29 11:58 "+front+" "+december, "closed 29 11:58",
			"bar 29 11:59 "+front+" "+december, "closed 29 11:59",
			"bar 29 12:00 "+front+" "+december, "roll 29 12:00 "+front+" "+december+" "+january, "closed 29 12:00",
			"bar 29 12:01 "+front+" "+january, "closed 29 12:01",
			"bar 29 12:02 "+front+" "+january, "closed 29 12:02")
		quotes := next.of("quote")
		if want := d.Quote(february).Last.String(); !strings.Contains(quotes[len(quotes)-1], `"s":"NSE.BANKNIFTY-FUT2"`) || !strings.Contains(quotes[len(quotes)-1], `"last":`+want[:3]) {
			t.Errorf("with February at %s, the last quote is %s", want, quotes[len(quotes)-1])
		}

		resumed := d.listen("md.sock", fmt.Sprintf(`%s,"after":%d}`, request, d.time("2026-12-29 11:58:00")))
		expectSame(t, "a resume", story(t, resumed.of("bar", "gap", "roll", "closed")), sent[2:])
		warm := d.listen("md.sock", request+`,"history":4}`)
		d.run(10, 0)
		expectSame(t, "a warm-up", story(t, warm.of("bar", "gap", "roll", "closed")), sent[2:])
		bars := story(t, live.of("bar"))
		asked := d.listen("md.sock", fmt.Sprintf(`{"t":"history","id":1,"symbols":[%q],"from":%d,"session":true}`, front, d.time("2026-12-29 11:58:00")))
		expectSame(t, "a range", story(t, asked.of("bar", "gap")), bars[1:])

		address := d.replay("2026-12-29 00:00:00")
		expectSame(t, "a replay", story(t, d.played(address, request+"}").of("bar", "gap", "roll", "closed"))[:len(sent)], sent)
		expectSame(t, "a replay in steps", story(t, d.playedInSteps(address, request+"}", "bar", "gap", "roll", "closed"))[:len(sent)], sent)
		replayed := d.played(address, `{"t":"sub","id":1,"symbols":["NSE.BANKNIFTY-FUT2"],"ch":["quote"]}`)
		expectSame(t, "a replay of quotes", replayed.of("roll", "quote"), next.of("roll", "quote"))
		later := d.played(d.replay("2026-12-29 12:00:30"), request+`,"history":2}`)
		expectSame(t, "a replay from after the roll", story(t, later.of("bar", "gap", "roll", "closed"))[:len(sent)-2], sent[2:])
	})
}

func TestARollingFutureCanBeRecordedAndLingers(t *testing.T) {
	prepare := func(_ *bubble, c *config.Config) { c.Record = []market.Symbol{"NSE.NIFTY-FUT1"} }
	plan := fyersim.Prime
	plan.Symbols = 2
	inBubbleWith(t, "2026-12-23 10:00:00", plan, prepare, func(b *bubble) {
		const nifty, crude = "NSE.NIFTY27JANFUT", "MCX.CRUDEOIL27JANFUT"
		c := b.listen("md.sock", `{"t":"sub","id":1,"symbols":["`+nifty+`","MCX.CRUDEOIL-FUT1","MCX.CRUDEOIL-FUT2","NSE.SBIN-FUT1"]}`)
		if ack := last[wire.Ack](c); len(ack.Symbols) != 2 || len(ack.Rejected) != 2 || ack.Rejected[0].Code != "unknown" || ack.Rejected[1].Code != "unknown" ||
			!strings.Contains(ack.Rejected[1].Reason, "NSE.NIFTY") {
			t.Errorf("a contract and its rolling symbol should take one place: %+v", ack)
		}
		c.conn.Close()
		b.tradeFor(5, "24100", nifty)
		expectSame(t, "the venue", b.Subscribed(), []string{crude, nifty})
		b.listen("md.sock", `{"t":"sub","id":1,"symbols":["NSE.SBIN-EQ"]}`)
		time.Sleep(5 * time.Second)
		expectSame(t, "the venue, once the lingering one has given way", b.Subscribed(), []string{nifty, "NSE.SBIN-EQ"})

		bars := b.played(b.replay("2026-12-23 00:00:00"), `{"t":"sub","id":1,"symbols":["NSE.NIFTY-FUT1"],"ch":["bar"]}`).of("bar")
		if len(bars) < 5 || !strings.Contains(bars[3], `"c":24100,`) || !strings.Contains(bars[3], `"contract":"`+nifty) {
			t.Errorf("the recording has %q", bars)
		}
	})
}
