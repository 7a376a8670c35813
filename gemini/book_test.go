package gemini_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/gemini"
	"github.com/tickmux/tickmux/market"
)

// diff writes a depth frame. Levels are written "price:size price:size".
func diff(symbol string, first, last int, bids, asks string) string {
	side := func(levels string) string {
		var pairs []string
		for level := range strings.FieldsSeq(levels) {
			pairs = append(pairs, `["`+strings.ReplaceAll(level, ":", `","`)+`"]`)
		}
		return strings.Join(pairs, ",")
	}
	return fmt.Sprintf(`{"e":"depthUpdate","E":1790000000000000001,"s":%q,"U":%d,"u":%d,"b":[%s],"a":[%s]}`,
		symbol, first, last, side(bids), side(asks))
}

// book returns a book that is live at update 500, with one level a side.
func (v *venue) book(symbol string) *gemini.Book {
	v.t.Helper()
	b := v.OrderBook(symbol)
	v.peer().accept(symbol + "@depth@100ms")
	v.peer().send(diff(symbol, 500, 500, "10:1", "11:1"))
	wantBook(v.t, b, "500 [{10 1}] [{11 1}]")
	return b
}

// resubscribe plays the exchange's part in a resync.
func (p *peer) resubscribe(symbol string) {
	p.t.Helper()
	p.ack(p.expect(unsubscribe(symbol + "@depth@100ms")))
	p.accept(symbol + "@depth@100ms")
}

func wantBook(t *testing.T, b *gemini.Book, want string) {
	t.Helper()
	top, err := b.Top(0)
	if want == "stale" {
		is(t, err, gemini.ErrStale)
		_, _, err = b.Best()
		is(t, err, gemini.ErrStale)
		equal(t, b.State() == gemini.Active, false)
		return
	}
	is(t, err)
	equal(t, fmt.Sprint(top.UpdateID, top.Bids, top.Asks), want)
	equal(t, b.State(), gemini.Active)
}

func TestSnapshotBeforeTheAcknowledgementGoesLive(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		b := v.OrderBook("A")
		m := v.peer().expect(subscribe("a@depth@100ms"))
		wantBook(t, b, "stale")
		v.peer().send(diff("a", 490, 500, "9:1 10:2 8:3", ""))
		v.peer().ack(m)
		time.Sleep(time.Hour) // silence is not staleness
		wantBook(t, b, "500 [{10 2} {9 1} {8 3}] []")
		equal(t, show(must(b.Top(2))), "a 500 [{10 2} {9 1}] []")
		equal(t, must(b.Top(9)).Time.UnixNano(), 1790000000000000001)
		bid, ask, err := b.Best()
		is(t, err)
		equal(t, [2]market.Level{bid, ask}, [2]market.Level{{Price: dec("10"), Size: dec("2")}, {}})
	})
}

func TestSequenceRules(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		b, p := v.book("a"), v.peer()
		p.send(diff("a", 480, 500, "10:7", ""))
		wantBook(t, b, "500 [{10 1}] [{11 1}]")
		p.send(diff("a", 500, 531, "10:2 7:0", ""))
		wantBook(t, b, "531 [{10 2}] [{11 1}]")
		p.send(diff("a", 520, 540, "12:1", "")) // crossed, as the sandbox can be
		wantBook(t, b, "540 [{12 1} {10 2}] [{11 1}]")
		p.expectNothing()
		p.send(diff("a", 541, 560, "", ""))
		wantBook(t, b, "stale")
	})
}

func TestLevelsCompareByValue(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		b := v.book("a")
		v.peer().send(diff("a", 500, 501, "0.50:1 0.5:2 10.00:0.000", "11.00000000000000000002:1 11.00000000000000000001:2 100:1"),
			diff("a", 501, 502, "0.500:3", "11.0:0"))
		wantBook(t, b, "502 [{0.5 3}] [{11.00000000000000000001 2} {11.00000000000000000002 1} {100 1}]")
	})
}

func TestTroubleResyncsOneSymbolAndReplacesItsBook(t *testing.T) {
	for name, frame := range map[string]string{
		"gap":           diff("a", 501, 502, "9:1", ""),
		"bad level":     diff("a", 500, 502, "9:1 8:NaN", ""),
		"short level":   diff("a", 500, 502, "9:1 8", ""),
		"negative size": diff("a", 500, 502, "9:-1", ""),
		"backwards":     diff("a", 500, 499, "9:1", ""),
	} {
		t.Run(name, func(t *testing.T) {
			script(t, func(t *testing.T, v *venue) {
				a, b, p := v.book("a"), v.book("b"), v.peer()
				p.send(frame, diff("a", 502, 502, "7:1", ""), diff("b", 500, 503, "10:5", ""))
				wantBook(t, a, "stale")
				equal(t, a.State(), gemini.Reconnecting)
				wantBook(t, b, "503 [{10 5}] [{11 1}]")
				p.resubscribe("a")
				wantBook(t, a, "stale")
				p.send(diff("a", 600, 600, "5:1", "6:1"))
				wantBook(t, a, "600 [{5 1}] [{6 1}]")
				equal(t, len(v.dialled()), 1)
			})
		})
	}
}

func TestDiffIsNeverTakenForABrokenSnapshot(t *testing.T) {
	for _, broken := range []string{diff("a", 1, 1, "x:1", ""), `{"e":"depthUpdate","U":1,"u":1}`, `{"e":"depthUp`} {
		script(t, func(t *testing.T, v *venue) {
			b := v.OrderBook("a")
			v.peer().accept("a@depth@100ms")
			v.peer().send(broken, diff("a", 1, 2, "9:1", ""))
			wantBook(t, b, "stale")
			v.peer().resubscribe("a")
		})
	}
}

func TestDoubtfulResyncReconnects(t *testing.T) {
	for name, answer := range map[string]func(*peer){
		"range of ids":    func(p *peer) { p.resubscribe("a"); p.send(diff("a", 502, 503, "9:1", "")) },
		"zero size":       func(p *peer) { p.resubscribe("a"); p.send(diff("a", 503, 503, "9:0", "")) },
		"no answer":       func(*peer) { time.Sleep(30 * time.Second) },
		"half the answer": func(p *peer) { p.ack(p.expect(unsubscribe("a@depth@100ms"))); time.Sleep(30 * time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			script(t, func(t *testing.T, v *venue) {
				b, p := v.book("a"), v.peer()
				p.send(diff("a", 501, 502, "", ""))
				answer(p)
				equal(t, p.closed(), true)
				wantBook(t, b, "stale")
				v.peer().accept("a@depth@100ms")
				v.peer().send(diff("a", 7, 7, "1:1", ""))
				wantBook(t, b, "7 [{1 1}] []")
			})
		})
	}
}

func TestMissingSnapshotIsAskedForAgain(t *testing.T) {
	script(t, func(_ *testing.T, v *venue) {
		v.OrderBook("a")
		v.peer().accept("a@depth@100ms")
		time.Sleep(30 * time.Second)
		v.peer().resubscribe("a")
	})
}

func TestEndlessResyncsBackOffAndFail(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		b, p, bad := v.book("a"), v.peer(), diff("a", 1, 1, "x:1", "")
		p.send(bad)
		p.resubscribe("a")
		p.send(bad)
		p.ack(p.expect(unsubscribe("a@depth@100ms")))
		p.expectNothing()
		time.Sleep(250 * time.Millisecond)
		p.accept("a@depth@100ms")
		p.send(bad)
		_, err := b.Top(1)
		is(t, err, gemini.ErrGaveUp, gemini.ErrMalformed)
		equal(t, b.State(), gemini.Failed)
	}, func(o *gemini.Options) { o.Reconnect.Attempts = 2 })
}

func TestBookOverTheLevelLimitIsStale(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		b := v.book("a")
		var bids strings.Builder
		for price := range 100_000 {
			fmt.Fprintf(&bids, "%d:1 ", 20+price)
		}
		v.peer().send(diff("a", 500, 501, bids.String(), ""))
		wantBook(t, b, "stale")
		is(t, b.Err(), gemini.ErrOverflow)
	}, func(o *gemini.Options) { o.MaxMessageBytes = 2 << 20 })
}

func TestBooksOfOneSymbolShareAndAreWoken(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		first, second := v.book("a"), v.OrderBook("A")
		woken := func(want int) {
			t.Helper()
			v.peer()
			for _, b := range []*gemini.Book{first, second} {
				equal(t, len(b.Changed()), want)
				if want > 0 {
					<-b.Changed()
				}
			}
		}
		v.peer().expectNothing()
		woken(1)
		v.peer().send(diff("a", 400, 500, "", ""))
		woken(0)
		v.peer().send(diff("a", 500, 501, "10:2", ""), diff("a", 501, 502, "10:3", ""))
		woken(1)
		v.peer().drop()
		woken(1)
		wantBook(t, second, "stale")
		v.peer().accept("a@depth@100ms")
		v.peer().send(diff("a", 9, 9, "1:1", ""))
		woken(1)

		is(t, first.Close(v.ctx))
		_, open := <-first.Changed()
		equal(t, open, false)
		_, err := first.Top(1)
		is(t, err, gemini.ErrClosed)
		wantBook(t, second, "9 [{1 1}] []")
		closed := start(t, func() error { return second.Close(v.ctx) })
		v.peer().ack(v.peer().expect(unsubscribe("a@depth@100ms")))
		is(t, closed())
	})
}

func TestOneWildUpdateIDDoesNotFreezeABook(t *testing.T) {
	const wild = 100_000_000_000_000_000
	later := strings.Replace(diff("a", 500, 510, "10:2", ""), "1790000000", "1790000060", 1)
	for name, frames := range map[string][]string{
		"in a diff":                  {diff("a", 500, 500, "10:1", ""), diff("a", 500, wild, "10:2", ""), diff("a", 510, 520, "10:3", "")},
		"in the snapshot":            {diff("a", wild, wild, "10:1", ""), diff("a", 500, 510, "10:2", ""), diff("a", 510, 520, "10:3", "")},
		"in a quiet book's snapshot": {diff("a", wild, wild, "10:1", ""), later},
	} {
		t.Run(name, func(t *testing.T) {
			script(t, func(t *testing.T, v *venue) {
				b := v.OrderBook("a")
				v.peer().accept("a@depth@100ms")
				v.peer().send(frames...)
				wantBook(t, b, "stale")
				v.peer().resubscribe("a")
				v.peer().send(diff("a", 520, 520, "10:3", ""), diff("a", 520, 530, "10:4", ""))
				wantBook(t, b, "530 [{10 4}] []")
			})
		})
	}
}
