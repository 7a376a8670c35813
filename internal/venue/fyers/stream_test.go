package fyers_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

// expectTicks checks that the next n ticks are the simulator's own state.
func (r *rig) expectTicks(c *connection, n int, snapshot bool) {
	r.t.Helper()
	seen := map[market.Symbol]bool{}
	for range n {
		tick := next(r.t, c.ticks)
		if want := r.sim.Quote(tick.Symbol); tick.Quote != want || tick.Snapshot != snapshot || seen[tick.Symbol] {
			r.t.Errorf("\n got %v, snapshot %t\nwant %v, snapshot %t, once", tick.Quote, tick.Snapshot, want, snapshot)
		}
		seen[tick.Symbol] = true
	}
}

func (r *rig) expectSubscribed(want ...string) {
	r.t.Helper()
	synctest.Wait()
	if got := r.sim.Subscribed(); !slices.Equal(got, want) {
		r.t.Errorf("subscribed to %q, want %q", got, want)
	}
}

func TestEveryPriceReachesItsOwnSymbolAcrossReconnects(t *testing.T) {
	r := overTCP(t)
	r.sim.SetFaults(simkit.Faults{Shuffle: true})
	trading := r.sim.NewMarket()
	for range 3 {
		c := r.connect(quotes, r.symbols...)
		r.expectTicks(c, len(r.symbols), true)
		for range 10 {
			trading.Step()
			r.expectTicks(c, len(r.symbols), false)
		}
		r.sim.Drop()
		if err := next(t, c.ended); err == nil || errors.Is(err, feed.ErrToken) {
			t.Errorf("a drop gave %v", err)
		}
	}
}

func TestCurrencyHasOnePriceBySocketAndByREST(t *testing.T) {
	r := overTCP(t)
	r.sim.Trade(dollar, market.MustDecimal("96.5475"), 3)
	streamed := next(t, r.connect(quotes, dollar).ticks)
	polled, err := r.poll(dollar)
	if err != nil || streamed.Last != price("96.5475") || polled.Ticks[0].Last != streamed.Last || streamed.TradeTime != market.TimeOf(start) {
		t.Errorf("streamed %v, polled %v, %v", streamed, polled, err)
	}
}

func TestBook(t *testing.T) {
	r := overTCP(t)
	c := r.connect(quotes|feed.Books, sbin)
	next(t, c.books)
	level := func(price string, size int64) market.Level {
		return market.Level{Price: market.MustDecimal(price), Size: market.Int(size)}
	}
	r.sim.PushBook(market.Book{Symbol: sbin, Bids: []market.Level{level("812.45", 7), level("812.4", 9)}, Asks: []market.Level{level("812.55", 3)}})
	if book := next(t, c.books); fmt.Sprint(book.Symbol, book.Bids, book.Asks) != "NSE.SBIN-EQ[{812.45 7} {812.4 9}] [{812.55 3}]" {
		t.Errorf("got %v", book)
	}
}

func TestVenueHoldsExactlyWhatIsWanted(t *testing.T) {
	inFakeTime(t, fyersim.Plan{Name: "Prime", Symbols: 2}, func(t *testing.T, r *rig) {
		c := r.connect(quotes|feed.Books, sbin)
		r.expectSubscribed("NSE.SBIN-EQ", "NSE.SBIN-EQ depth")
		c.changes <- []feed.Interest{{Symbol: nifty, Channels: quotes}, {Symbol: sbin, Channels: quotes}}
		r.expectSubscribed("NSE.NIFTY50-INDEX", "NSE.SBIN-EQ")
		c.changes <- []feed.Interest{{Symbol: sbin}, {Symbol: tcs, Channels: quotes}}
		r.expectSubscribed("NSE.NIFTY50-INDEX", "NSE.TCS-EQ")
		r.expectTicks(c, 3, true)
		if stats := r.sim.Stats(); stats.OverCap != 0 || stats.Subscribes["NSE.SBIN-EQ"] != 1 {
			t.Errorf("the venue saw %+v", stats)
		}
	})
}

func TestChurnReachesTheVenueAtALimitedRate(t *testing.T) {
	inFakeTime(t, fyersim.Prime, func(t *testing.T, r *rig) {
		c := r.connect(quotes, sbin)
		for began := time.Now(); time.Since(began) < 10*time.Second; time.Sleep(10 * time.Millisecond) {
			r.expectTicks(c, 1, true)
			c.changes <- []feed.Interest{{Symbol: sbin}}
			c.changes <- []feed.Interest{{Symbol: sbin, Channels: quotes}}
		}
		if n := r.sim.Stats().Subscribes["NSE.SBIN-EQ"]; n < 50 || n > 110 {
			t.Errorf("the venue was asked %d times in 10 s", n)
		}
	})
}

func TestMoreTopicsThanFitOneMessage(t *testing.T) {
	inFakeTime(t, fyersim.Prime, func(t *testing.T, r *rig) {
		r.symbols = nil
		r.env.DataDir = t.TempDir()
		for _, in := range fyersim.Stocks(3100) {
			r.sim.List(in)
			r.symbols = append(r.symbols, in.Symbol)
		}
		r.restart()
		r.expectTicks(r.connect(quotes, r.symbols...), 3100, true)
	})
}

func TestTwoTickersOfOneIndex(t *testing.T) {
	inFakeTime(t, fyersim.Prime, func(t *testing.T, r *rig) {
		const alias = "NSE.NIFTYBANK-INDEX"
		r.canned = func(w http.ResponseWriter, request *http.Request) {
			if path.Ext(request.URL.Path) == ".json" {
				_, _ = io.WriteString(w, `{"NSE:NIFTY50-INDEX":"Nifty 50","NSE:NIFTYBANK-INDEX":"Nifty 50"}`)
			} else {
				r.sim.ServeHTTP(w, request)
			}
		}
		r.env.DataDir = t.TempDir()
		r.restart()
		c := r.connect(quotes, nifty)
		next(t, c.ticks)
		c.want(quotes, alias)
		if old, joined := next(t, c.ticks), next(t, c.ticks); old.Snapshot || !joined.Snapshot || joined.Symbol != alias {
			t.Errorf("joining gave %v and %v", old, joined)
		}
		c.want(0, nifty)
		r.expectSubscribed("NSE.NIFTY50-INDEX")
		r.sim.Trade(nifty, market.Int(24001), 0)
		if tick := next(t, c.ticks); tick.Symbol != alias || tick.Last != price("24001") {
			t.Errorf("got %v", tick)
		}
	})
}

func TestTopicWithNoSnapshotIsLost(t *testing.T) {
	for manner, want := range map[simkit.Manner]feed.Code{simkit.Explain: feed.Capacity, simkit.Ignore: feed.Unavailable} {
		inFakeTime(t, fyersim.Plan{Name: "Prime", Symbols: 1}, func(t *testing.T, r *rig) {
			r.sim.SetFaults(simkit.Faults{Manner: manner})
			c := r.connect(quotes, sbin)
			c.changes <- []feed.Interest{{Symbol: sbin, Channels: quotes | feed.Books}, {Symbol: tcs, Channels: quotes}}
			book, all := next(t, c.losses), next(t, c.losses)
			if book.Symbol != sbin || book.Channels != feed.Books || all.Symbol != tcs || all.Channels != 0 || all.Why.Code != want || time.Since(start) != 15*time.Second {
				t.Errorf("after %s lost %v and %v, want %s", time.Since(start), book, all, want)
			}
		})
	}
}

func TestQuietConnectionLivesOnPongs(t *testing.T) {
	inFakeTime(t, fyersim.Prime, func(t *testing.T, r *rig) {
		r.sim.SetFaults(simkit.Faults{Mute: true})
		c := r.connect(quotes, sbin)
		time.Sleep(10*time.Minute + time.Second)
		if len(c.ended)+len(c.losses)+len(c.ticks) != 0 || r.sim.Stats().Pings != 60 {
			t.Errorf("ended %d, lost %d, ticks %d, pings %d", len(c.ended), len(c.losses), len(c.ticks), r.sim.Stats().Pings)
		}
		r.sim.Hang()
		hung := time.Now()
		if err := next(t, c.ended); !errors.Is(err, context.DeadlineExceeded) || time.Since(hung) > 20*time.Second {
			t.Errorf("after %s: %v", time.Since(hung), err)
		}
	})
}

func TestEverySecondMessageIsAcked(t *testing.T) {
	inFakeTime(t, fyersim.Prime, func(t *testing.T, r *rig) {
		c := r.connect(quotes, sbin)
		for i := range 9 {
			next(t, c.ticks)
			r.sim.Trade(sbin, market.Int(int64(800+i)), 1)
		}
		synctest.Wait()
		if acks := r.sim.Stats().Acks; acks != 5 {
			t.Errorf("%d acks for 10 messages", acks)
		}
	})
}

// Only an explicit refusal is blamed on the token: a close or silence could be the network.
func TestDeadTokenEndsTheStreamInEveryManner(t *testing.T) {
	for _, manner := range []simkit.Manner{simkit.Explain, simkit.HangUp, simkit.Ignore} {
		inFakeTime(t, fyersim.Prime, func(t *testing.T, r *rig) {
			r.sim.SetFaults(simkit.Faults{Manner: manner})
			r.sim.ExpireToken()
			err := next(t, r.connect(quotes, sbin).ended)
			if err == nil || errors.Is(err, feed.ErrToken) != (manner == simkit.Explain) || time.Since(start) > 10*time.Second {
				t.Errorf("manner %d: after %s, %v", manner, time.Since(start), err)
			}
			r.writeToken(r.sim.NewToken())
			r.expectTicks(r.connect(quotes, sbin), 1, true)
		})
	}
}

func TestExpiredContractIsNotSubscribed(t *testing.T) {
	inFakeTime(t, fyersim.Prime, func(t *testing.T, r *rig) {
		time.Sleep(70 * 24 * time.Hour) // the simulator's contracts last two months
		if loss := next(t, r.connect(quotes, future, sbin).losses); loss.Symbol != future || loss.Why.Code != feed.Unknown {
			t.Errorf("lost %v", loss)
		}
		r.expectSubscribed("NSE.SBIN-EQ")
		r.sim.SetFaults(simkit.Faults{MastersDown: true})
		_, err := r.Lookup(t.Context(), future)
		if refusal, ok := errors.AsType[*feed.Refusal](err); !ok || *refusal != *india.ExpiredRefusal(future) {
			t.Errorf("an old master gave %v", err)
		}
	})
}
