package e2e

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/testkit/wiretest"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

func TestARangeOfBarsIsFetchedWithNothingHeld(t *testing.T) {
	inBubble(t, "2026-12-23 10:00:00", fyersim.Prime, func(b *bubble) {
		ask := func(members string) *listener {
			c := b.listen("md.sock", `{"t":"history","id":4,`+members+`}`)
			time.Sleep(15 * time.Second)
			return c
		}
		twoDays := fmt.Sprintf(`"symbols":["NSE.SBIN-EQ"],"from":%d,"to":%d`, b.time("2026-12-21 00:00:00"), b.time("2026-12-23 00:00:00"))
		whole := ask(twoDays)
		bars := whole.of("bar", "gap")
		if end := last[wire.History](whole); len(bars) != 2*375 || end.Incomplete != nil || end.More || len(b.Subscribed()) != 0 {
			t.Fatalf("%d bars and gaps came, and then %+v", len(bars), end)
		}

		packed := last[wire.Columns](ask(twoDays + `,"columns":true`))
		if packed.Count != len(bars) || len(packed.Start.Data) != 4*len(bars) {
			t.Fatalf("the columns have %d bars, with starts of %d bytes", packed.Count, len(packed.Start.Data))
		}
		for row, frame := range bars {
			bar := wiretest.Decode[event](t, frame)
			end := packed.Start.Base + int64(binary.LittleEndian.Uint32(packed.Start.Data[4*row:])) + packed.Length.Base
			paise := packed.Close.Base + int64(binary.LittleEndian.Uint16(packed.Close.Data[2*row:]))
			if market.Time(end) != bar.End || market.NewDecimal(paise, packed.Close.Places) != bar.Close {
				t.Fatalf("row %d of the columns is not %s", row, frame)
			}
		}

		page := ask(twoDays + `,"limit":100`)
		expectSame(t, "a page", page.of("bar", "gap"), bars[:100])
		recent := ask(`"symbols":["NSE.SBIN-EQ","NSE.TCS-EQ"],"last":3,"tf":["5m","1m"]`)
		if !last[wire.History](page).More || len(recent.of("bar")) != 2*2*3 || last[wire.History](recent).Short != nil {
			t.Errorf("a page ends with %+v, and the last bars are %q", last[wire.History](page), recent.of("bar", "history"))
		}

		for members, code := range map[string]string{
			`"symbols":["NSE.SBIN-EQ","NSE.NOPE-EQ"],"from":1790000000000`: "unknown",
			`"symbols":["NSE.SBIN-EQ"],"from":1`:                           wire.CodeBadRequest,
			`"symbols":["NSE.SBIN-EQ"],"from":1700000000000,"tf":"1s"`:     wire.CodeBadRequest,
			`"symbols":["NSE.SBIN-EQ"],"from":1790000000000,"to":5`:        wire.CodeBadRequest,
			`"symbols":["NSE.SBIN-EQ"]`:                                    wire.CodeBadRequest,
		} {
			if c := ask(members); last[wire.Error](c).Code != code || c.of("bar", "history") != nil {
				t.Errorf("%s gives %+v", members, last[wire.Error](c))
			}
		}

		unlisted := ask(fmt.Sprintf(`"symbols":["NSE.NIFTY-FUT1"],"from":%d`, b.time("2026-12-22 00:00:00")))
		if got := story(t, unlisted.of("bar", "gap")); len(got) != 46+1 && !strings.HasPrefix(got[0], "gap 23 00:00") || last[wire.History](unlisted).Incomplete[0].Code != "unknown" {
			t.Errorf("before its contract is certain, a rolling symbol has %.3q", got)
		}
		b.SetFaults(simkit.Faults{RESTDown: true})
		down := ask(strings.Replace(twoDays, "SBIN", "INFY", 1))
		if end := last[wire.History](down); len(end.Incomplete) != 1 || len(down.of("gap")) == 0 {
			t.Errorf("with the venue down, the answer is %q", down.of("bar", "gap", "history"))
		}
	})
}

func TestThePriceNowNeedsNoHolderAndLittleRoom(t *testing.T) {
	plan := fyersim.Prime
	plan.Symbols = 2
	inBubble(t, "2026-12-23 10:00:00", plan, func(b *bubble) {
		gone := b.listen("md.sock", `{"t":"sub","id":1,"symbols":["NSE.SBIN-EQ"]}`)
		b.tradeFor(3, "800", "NSE.SBIN-EQ", "NSE.TCS-EQ", "NSE.INFY-EQ", "NSE.NIFTY27JANFUT")
		gone.conn.Close()
		c := b.listen("md.sock", `{"t":"quotes","id":5,"symbols":["nse:tcs-eq","NSE.SBIN-EQ","RELIANCE","NSE.INFY-EQ","NSE.NIFTY-FUT1"]}`)
		time.Sleep(5 * time.Second)
		answer := last[wire.Quotes](c)
		var got []string
		for _, quote := range answer.Quotes {
			if text := string(quote); strings.Contains(text, `"last":800,`) && strings.Contains(text, `"ts":`) && strings.Contains(text, `"age":`) {
				got = append(got, string(wiretest.Decode[event](t, text).Symbol))
			}
		}
		expectSame(t, "the answer", got, []string{"NSE.TCS-EQ", "NSE.SBIN-EQ", "NSE.INFY-EQ", "NSE.NIFTY-FUT1"})
		if len(answer.Rejected) != 1 || answer.Rejected[0].Code != "unknown" || !strings.Contains(answer.Rejected[0].Reason, "NSE.RELIANCE-EQ") {
			t.Errorf("rejected: %+v", answer.Rejected)
		}
		expectSame(t, "the venue", b.Subscribed(), []string{"NSE.SBIN-EQ"})
	})
}

func TestAReplayAnswersAsOfItsMoment(t *testing.T) {
	inBubble(t, "2026-12-23 10:00:00", fyersim.Prime, func(b *bubble) {
		b.listen("md.sock", `{"t":"sub","id":1,"symbols":["NSE.SBIN-EQ"]}`)
		b.tradeFor(10, "800", "NSE.SBIN-EQ")
		b.tradeFor(10, "801", "NSE.SBIN-EQ")
		c := b.listen(b.replay("2026-12-23 10:00:10"),
			`{"t":"quotes","id":1,"symbols":["NSE.SBIN-EQ"]}`,
			fmt.Sprintf(`{"t":"history","id":2,"symbols":["NSE.SBIN-EQ"],"tf":"1s","from":%d}`, b.time("2026-12-23 10:00:05")))
		if quote := string(last[wire.Quotes](c).Quotes[0]); !strings.Contains(quote, `"last":800`) {
			t.Errorf("with no quotes recorded, the price is %s", quote)
		}
		if bars := c.of("bar", "gap"); len(bars) != 5 || last[wire.History](c).To != b.time("2026-12-23 10:00:10") {
			t.Errorf("the range has %q", bars)
		}
	})
}
