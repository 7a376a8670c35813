package gemini_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/gemini"
)

func TestStreamNames(t *testing.T) {
	for name, open := range map[string]func(*venue){
		"btcusd@trade":            func(v *venue) { v.Trades(" BTCUSD ") },
		"gemi-a1-up@bookTicker":   func(v *venue) { v.BookTicker("GEMI-A1-UP") },
		"a@depth":                 func(v *venue) { v.DepthUpdates("A", gemini.EverySecond) },
		"a@depth@100ms":           func(v *venue) { v.DepthUpdates("A", gemini.Every100ms) },
		"a@depth5":                func(v *venue) { v.Depth("A", 5, gemini.EverySecond) },
		"a@depth20@100ms":         func(v *venue) { v.Depth("A", 20, gemini.Every100ms) },
		"contractStatus":          func(v *venue) { v.ContractStatus() },
		"requestForQuote":         func(v *venue) { v.RFQs() },
		"requestForQuote@session": func(v *venue) { v.RFQDeliveries(gemini.SessionScope) },
		"orders@account":          func(v *venue) { v.Orders(gemini.AccountScope) },
		"balances@account@1s":     func(v *venue) { v.Balances(gemini.Periodic) },
		"positions@account":       func(v *venue) { v.Positions(gemini.OnChange) },
	} {
		script(t, func(_ *testing.T, v *venue) {
			open(v)
			v.peer().expect(subscribe(name))
		})
	}
}

func TestBadArgumentsFailWithoutDialling(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		for _, s := range []interface {
			Ready(context.Context) error
			Close(context.Context) error
		}{
			v.Trades(" "), v.Trades("a@depth"), v.Trades(`a","b`), v.Trades("a b"), v.BookTicker(strings.Repeat("a", 257)), v.OrderBook("é"),
			v.Depth("a", 7, gemini.EverySecond), v.DepthUpdates("a", "fast"), v.Orders(""), v.Balances("often"),
		} {
			is(t, s.Ready(v.ctx), gemini.ErrInvalid)
			is(t, s.Close(v.ctx))
		}
		equal(t, len(v.dialled()), 0)
	})
}

func TestVariantsThatLookAlikeCannotShareAConnection(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		v.Orders(gemini.AccountScope)
		is(t, v.Orders(gemini.SessionScope).Ready(v.ctx), gemini.ErrInvalid)
		v.DepthUpdates("a", gemini.EverySecond)
		is(t, v.DepthUpdates("a", gemini.Every100ms).Ready(v.ctx), gemini.ErrInvalid)
	})
}

func TestDataBeforeTheAcknowledgementIsKept(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		s := v.Trades("a")
		m := v.peer().expect(subscribe("a@trade"))
		v.peer().send(trade("A", 1), trade("b", 2))
		v.peer().ack(m)
		wantEvents(t, s, "subscribed 1")
	})
}

func TestStreamsOfOneNameShareASubscription(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		first, other, p := v.trades("a"), v.trades("b"), v.peer()
		second := v.Trades("A")
		equal(t, second.CorrelationID(), first.CorrelationID())
		equal(t, other.CorrelationID() == first.CorrelationID(), false)
		p.send(trade("a", 1))
		wantEvents(t, first, "1")

		is(t, first.Close(v.ctx))
		is(t, first.Close(v.ctx))
		p.expectNothing()
		p.send(trade("a", 2))
		wantEvents(t, first, "")
		wantEvents(t, second, "subscribed 1 2")

		closed := start(t, func() error { return second.Close(v.ctx) })
		p.ack(p.expect(unsubscribe("a@trade")))
		is(t, closed())
		p.expectNothing()
		p.send(trade("b", 3))
		wantEvents(t, other, "3")
	})
}

func TestLaterStreamStartsWithTheCurrentState(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		balances := func(rows string) string { return `{"e":"balanceUpdate","E":1,"u":1,"B":[` + rows + `]}` }
		first := v.Balances(gemini.OnChange)
		v.peer().send(balances(`{"a":"USD","f":"5","c":"5"},{"a":"BTC","f":"1","c":"1"}`))
		early := v.Balances(gemini.OnChange)
		v.peer().send(balances(`{"a":"USD","f":"2","c":"3"},{"a":"ETH","f":"7","c":"7"}`))
		equal(t, fmt.Sprint(until(v.ctx, t, v.Balances(gemini.OnChange), anything).Balances), "[{USD 2 3} {BTC 1 1} {ETH 7 7}]")
		equal(t, fmt.Sprint(until(v.ctx, t, early, anything).Balances), "[{USD 5 5} {BTC 1 1}]")
		wantEvents(t, first, "subscribed data data")

		v.peer().drop()
		v.peer().accept("balances@account")
		wantEvents(t, v.Balances(gemini.OnChange), "subscribed") // nothing from before the drop

		v.BookTicker("a")
		v.peer().send(`{"u":1,"E":1,"s":"a","b":"1","B":"1","a":"","A":""}`, `{"u":2,"E":1,"s":"a","b":"2","B":"1","a":"","A":""}`)
		equal(t, until(v.ctx, t, v.BookTicker("a"), anything).UpdateID, 2)
	})
}

func TestCloseCleansUpWithoutAnAnswer(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		a, b, c, p := v.trades("a"), v.trades("b"), v.trades("c"), v.peer()
		began := time.Now()
		is(t, a.Close(v.ctx), gemini.ErrTimeout)
		equal(t, time.Since(began), 30*time.Second)

		ctx, cancel := context.WithTimeout(v.ctx, 5*time.Second)
		defer cancel()
		is(t, b.Close(ctx), context.DeadlineExceeded)
		_, err := b.Next(v.ctx)
		is(t, err, gemini.ErrClosed)

		closed := start(t, func() error { return c.Close(v.ctx) })
		p.drop()
		is(t, closed())
		v.peer().expectNothing()
	})
}

func TestReopeningWaitsForTheUnsubscribe(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		old, p := v.trades("a"), v.peer()
		closed := start(t, func() error { return old.Close(v.ctx) })
		m := p.expect(unsubscribe("a@trade"))
		s := v.Trades("a")
		p.send(trade("a", 1))
		p.expectNothing()
		p.ack(m)
		is(t, closed())
		p.accept("a@trade")
		wantEvents(t, s, "subscribed")
	})
}

func TestSubscribeTimeoutIsFollowedByUnsubscribe(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		s := v.Trades("a")
		is(t, s.Ready(v.ctx), gemini.ErrTimeout)
		late := v.peer().expect(subscribe("a@trade"))
		v.peer().expect(unsubscribe("a@trade"))
		v.peer().ack(late)
		wantEvents(t, s, "error")
	})
}

func TestRateLimitedSubscribeIsDeferred(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		s := v.Trades("a")
		p := v.peer()
		p.reject(p.expect(subscribe("a@trade")), 429, -1003)
		time.Sleep(9 * time.Second)
		p.expectNothing()
		time.Sleep(time.Second)
		p.accept("a@trade")
		wantEvents(t, s, "subscribed")
	})
}

// Until it is through, the other scope would get each update twice.
func TestRateLimitedUnsubscribeIsSentAgain(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		old := v.Orders(gemini.AccountScope)
		p := v.peer()
		p.accept("orders@account")
		closed := start(t, func() error { return old.Close(v.ctx) })
		p.reject(p.expect(unsubscribe("orders@account")), 429, -1003)
		equal(t, as[*gemini.APIError](t, closed()).Code, -1003)

		s := v.Orders(gemini.SessionScope)
		p.expectNothing()
		time.Sleep(10 * time.Second)
		p.ack(p.expect(unsubscribe("orders@account")))
		p.accept("orders@session")
		wantEvents(t, s, "subscribed")
	})
}

func TestCancelledContextEndsOnlyTheLoop(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		s := v.trades("a")
		ctx, cancel := context.WithCancel(v.ctx)
		loop := start(t, func() (last error) {
			for _, err := range s.Events(ctx) {
				last = err
			}
			return last
		})
		cancel()
		is(t, loop(), context.Canceled)
		v.peer().send(trade("a", 1), trade("a", 2))
		for range s.Events(v.ctx) {
			break
		}
		wantEvents(t, s, "2")
	})
}

func TestDepthConnectionEndsWithItsStream(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		s := v.Depth("a", 5, gemini.EverySecond)
		p := v.peer()
		p.accept("a@depth5")
		p.send(`{"lastUpdateId":1,"symbol":"a","bids":[["2","1"]],"asks":[]}`,
			`{"lastUpdateId":2,"symbol":"b","bids":[],"asks":[]}`,
			`{"lastUpdateId":3,"bids":[],"asks":[["3","1"]]}`)
		events := must(drain(s))
		equal(t, len(events), 3)
		equal(t, show(events[1].Data), "a 1 [{2 1}] []")
		equal(t, show(events[2].Data), "a 3 [] [{3 1}]")

		closed := start(t, func() error { return s.Close(v.ctx) })
		p.ack(p.expect(unsubscribe("a@depth5")))
		is(t, closed())
		equal(t, len(v.open()), 0)

		v.Depth("b", 5, gemini.EverySecond)
		v.peer().reject(v.peer().expect(subscribe("b@depth5")), 400, -1013)
		equal(t, len(v.open()), 0)
	})
}

func show(d gemini.Depth) string { return fmt.Sprint(d.Symbol, " ", d.UpdateID, d.Bids, d.Asks) }

func sendTrades(p *peer, from, to int) {
	var frames []string
	for id := from; id <= to; id++ {
		frames = append(frames, trade("a", id))
	}
	p.send(frames...)
}

func TestOverflowIsReportedAndStallsNobody(t *testing.T) {
	for name, limit := range map[string]gemini.Buffer{"events": {Events: 3}, "bytes": {Bytes: 3 * len(trade("a", 1))}} {
		t.Run(name, func(t *testing.T) {
			script(t, func(t *testing.T, v *venue) {
				slow, quick := v.trades("a"), v.Trades("a")
				wantEvents(t, quick, "subscribed")
				for id := 1; id <= 9; id++ {
					v.peer().send(trade("a", id))
					wantEvents(t, quick, fmt.Sprint(id))
				}
				wantEvents(t, slow, "lost:6 7 8 9")
				equal(t, v.count("overflow"), 1)
			}, func(o *gemini.Options) { o.Buffer = limit })
		})
	}
}

func TestDefaultBufferHoldsTenThousand(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		s := v.trades("a")
		sendTrades(v.peer(), 1, 10_002)
		equal(t, must(s.Next(v.ctx)), gemini.Event[gemini.Trade]{Kind: gemini.Lost, Count: 2, Err: gemini.ErrOverflow})
		equal(t, must(s.Next(v.ctx)).Data.ID, 3)
	})
}

func TestOverflowKeepsTheLatestNews(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		s := v.trades("a")
		v.peer().drop()
		wantEvents(t, s, "interrupted")
		v.peer().accept("a@trade")
		sendTrades(v.peer(), 1, 5)
		wantEvents(t, s, "resubscribed lost:3 4 5")
	}, func(o *gemini.Options) { o.Buffer.Events = 2 })
}

func TestOverflowCanFailTheStream(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		slow, quick := v.trades("a"), v.Trades("a")
		wantEvents(t, quick, "subscribed")
		sendTrades(v.peer(), 1, 2)
		wantEvents(t, quick, "1 2")
		sendTrades(v.peer(), 3, 4)
		wantEvents(t, slow, "1 2 error")
		is(t, slow.Err(), gemini.ErrOverflow)
		v.peer().expectNothing()

		sendTrades(v.peer(), 5, 5)
		wantEvents(t, quick, "3 4 error")
		v.peer().expect(unsubscribe("a@trade"))
	}, func(o *gemini.Options) { o.Buffer = gemini.Buffer{Events: 2, Fail: true} })
}

func TestMalformedFramesAreCountedOnTheirOwnStream(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		s, sibling := v.trades("a"), v.BookTicker("a")
		v.peer().accept("a@bookTicker")
		for _, change := range [][2]string{{`"1.5"`, `"NaN"`}, {`"1.5"`, `"1e3"`}, {`"1.5"`, `1.5`}, {`"1.5"`, `null`}, {`"p"`, `"P"`}, {`"t":7`, `"t":7.5`}, {`false`, `"no"`}} {
			v.peer().send(strings.Replace(trade("a", 7), change[0], change[1], 1))
			event := must(s.Next(v.ctx))
			equal(t, event.Kind, gemini.Lost)
			is(t, event.Err, gemini.ErrMalformed)
		}
		v.peer().send(`{"u":1,"E":1,"s":"a","b":"","B":"","a":"","A":""}`, `{"e":"news","s":"a"}`, `{"type":"settlements"}`, trade("a", 8))
		wantEvents(t, s, "8")
		wantEvents(t, sibling, "subscribed data")
		equal(t, v.count("malformed frame"), 7)
	})
}

func TestFrameOfUnknownOwnerIsLostToAllWhoMayOwnIt(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		a, b, tickers := v.trades("a"), v.trades("b"), v.BookTicker("a")
		v.peer().accept("a@bookTicker")
		v.peer().send(strings.Replace(trade("a", 1), `"s":"a",`, "", 1))
		wantEvents(t, a, "lost:1")
		wantEvents(t, b, "lost:1")
		wantEvents(t, tickers, "subscribed")

		orders := v.Orders(gemini.AccountScope)
		v.peer().accept("orders@account")
		v.peer().send(`{"e":"orderUpdate","X":"FILL`)
		wantEvents(t, orders, "subscribed lost:1")
		wantEvents(t, a, "")
	})
}

func TestRepeatedRFQDeliveryIsDropped(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		delivery := func(id string) string {
			return `{"e":"requestForQuote","i":"` + id + `","E":1,"r":"r1","x":"ACCEPTED","S":"CONFIRMING"}`
		}
		s := v.RFQDeliveries(gemini.AccountScope)
		v.peer().send(delivery("x"), delivery("x"))
		v.peer().drop()
		v.peer().send(delivery("x"), delivery("y"))
		wantEvents(t, s, "subscribed data interrupted resubscribed data")
	})
}
