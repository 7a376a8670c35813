package client_test

import (
	"fmt"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
	"github.com/tickmux/tickmux/market"
)

func some(n int64) market.Optional { return market.Some(market.Int(n)) }

func (r *rig) publishQuote(symbol market.Symbol, last int64) {
	r.source.Publish(&feed.Batch{Quotes: []market.Quote{{Symbol: symbol, Last: some(last)}}})
	synctest.Wait()
}

func TestEveryChannelArrivesWhole(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		all := client.Bars | client.Quotes | client.Ticks | client.Trades | client.Books
		l := r.stream(client.Subscription{Symbols: []string{" nse:sbin-eq", sbin}, Channels: all, Timeframe: market.Minute1, Depth: 2})
		l.expect(client.KindLive)
		shallow := r.stream(client.Subscription{Symbols: []string{sbin}, Channels: client.Books, Depth: 1})
		shallow.expect(client.KindLive)

		bar := hubtest.Bar(sbin, 60)
		bar.Timeframe = market.Minute1
		bar.Flags = market.Partial | market.Late
		bar.OpenInterest = some(7)
		gap := market.Gap{Symbol: sbin, Timeframe: market.Minute1, Start: 60_000, End: 120_000, Volume: some(9), Reason: market.GapUpstream}
		quote := market.Quote{
			Symbol: sbin, Time: 1, Last: some(2), Bid: some(3), BidSize: some(4), Ask: some(5), AskSize: some(6),
			OpenInterest: some(7), Volume: some(8), Open: some(9), High: some(10), Low: some(11), PrevClose: some(12),
			AveragePrice: some(13), LowerCircuit: some(14), UpperCircuit: some(15),
		}
		trade := market.Trade{Symbol: sbin, Time: 1, ID: "42", Price: market.Int(2), Size: market.MustDecimal("0.0000000001"), Side: market.Sell}
		levels := []market.Level{{Price: market.Int(3), Size: market.Int(4)}, {Price: market.Int(2), Size: market.Int(1)}}
		book := market.Book{Symbol: sbin, Time: 1, Bids: levels, Asks: levels[1:]}
		r.source.Publish(&feed.Batch{
			Entries: []series.Entry{hubtest.Bar(sbin, 60), bar, series.OfGap(gap)},
			Quotes:  []market.Quote{quote}, Trades: []market.Trade{trade}, Books: []market.Book{book},
		})
		for _, want := range []client.Event{
			{Kind: client.KindBar, Bar: bar.Bar}, {Kind: client.KindGap, Gap: &gap}, {Kind: client.KindTrade, Trade: &trade},
			{Kind: client.KindTick, Quote: &quote}, {Kind: client.KindBook, Book: &book}, {Kind: client.KindQuote, Quote: &quote},
		} {
			if want.Quote != nil {
				want.Age = market.TimeOf(time.Now()).Sub(quote.Time)
			}
			if got := l.expect(want.Kind); !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v\nwant %+v", got, want)
			}
		}
		equal(r, "levels at depth 1", len(shallow.expect(client.KindBook).Book.Bids), 1)

		snapshot := r.stream(client.Subscription{Symbols: []string{sbin}}).expect(client.KindQuote)
		equal(r, "snapshot", *snapshot.Quote, quote)
		equal(r, "snapshot is past", snapshot.Past, true)

		r.source.Tell(func(s feed.Sink) { s.SetStatus(feed.Status{Venue: "test", State: feed.LoginNeeded, Detail: "log in"}) })
		equal(r, "the detail", l.status("login_needed", "").Detail, "log in")
	})
}

func TestSymbolIsHeldUntilItsLastStreamEnds(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		first, second := r.live(sbin), r.live(sbin)
		r.source.Bars(sbin, 1, 1)
		first.bars(sbin, 1, 1)
		first.stop()
		time.Sleep(time.Second)
		r.source.Bars(sbin, 2, 2)
		second.bars(sbin, 1, 2)

		second.stop()
		time.Sleep(time.Second)
		equal(r, "symbols upstream", len(r.source.Wanted()), 0)
	})
}

func TestClosingOneTimeframeLeavesTheOtherAndItsQuotes(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		seconds := r.stream(client.Subscription{Symbols: []string{sbin}})
		minutes := r.stream(client.Subscription{Symbols: []string{sbin}, Timeframe: market.Minute1})
		seconds.expect(client.KindLive)
		minutes.expect(client.KindLive)
		minutes.stop()
		time.Sleep(time.Second)
		r.source.Bars(sbin, 1, 1)
		r.publishQuote(sbin, 1)
		seconds.bars(sbin, 1, 1)
		seconds.expect(client.KindQuote)
	})
}

func TestRotatingSymbolsFreeTheirCapacityFirst(t *testing.T) {
	bubble(t, func(r *rig) {
		r.source.Capacity = 2
		r.start()
		for n := range 5 {
			r.live(sbin, fmt.Sprintf("NSE.OPTION%d", n)).stop()
		}
	})
}

func TestSymbolsLingerForAProgramThatExits(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		r.live(sbin).stop()
		synctest.Wait()
		r.Close()
		time.Sleep(30 * time.Second)
		equal(r, "symbols upstream", len(r.source.Wanted()), 1)
	})
}

func TestOnlyWhatIsWantedNowIsAskedForAfterAReconnect(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		kept, closed := r.live(sbin), r.live("NSE.B-EQ")
		r.gateway.Stop()
		kept.status(client.Connecting, wire.CodeShutdown)
		closed.stop()
		added := r.stream(client.Subscription{Symbols: []string{tcs}})
		added.status(client.Connecting, wire.CodeShutdown)
		r.start()
		added.expect(client.KindLive)
		equal(r, "symbols upstream", fmt.Sprint(r.source.Wanted()), "map[NSE.SBIN-EQ:7 NSE.TCS-EQ:7]")
	})
}

func TestMoreSymbolsThanFitOneRequest(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		var symbols []string
		for n := range 10_001 {
			symbols = append(symbols, fmt.Sprintf("NSE.%096d", n))
		}
		l := r.live(symbols...)
		r.cut()
		l.expect(client.KindLive)
		equal(r, "symbols upstream", len(r.source.Wanted()), len(symbols))
	})
}

func TestRejectionsAreErrorsAndTheRestFlows(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		const index = "NSE.NIFTY50-INDEX"
		l := r.stream(client.Subscription{Symbols: []string{"SBIN", "NSE.NOPE-EQ", index}, Channels: client.Bars | client.Books})
		l.rejected(client.RejectedError{Symbol: "SBIN", Code: "unknown"})
		l.rejected(client.RejectedError{Symbol: "NSE.NOPE-EQ", Code: "unknown"})
		l.rejected(client.RejectedError{Symbol: index, Channel: "book", Code: "unsupported"})
		l.expect(client.KindLive)
		time.Sleep(time.Hour)
		equal(r, "subs", len(r.sentOf("sub")), 1)

		r.source.Bars(index, 1, 1)
		r.source.Tell(func(s feed.Sink) { s.Drop(index, feed.Bars, feed.Refusal{Code: feed.Unknown, Reason: "expired"}) })
		l.bars(index, 1, 1)
		l.rejected(client.RejectedError{Symbol: index, Code: "unknown"})
		l.ends()

		l = r.stream(client.Subscription{Symbols: []string{"NSE.NOPE-EQ"}, History: 5})
		l.rejected(client.RejectedError{Symbol: "NSE.NOPE-EQ", Code: "unknown"})
		l.ends()
	})
}

func TestCapacityIsReportedOnceAndRetriedEveryMinute(t *testing.T) {
	bubble(t, func(r *rig) {
		r.source.Capacity = 1
		r.source.Bars(tcs, 1, 5)
		r.start()
		holder := r.live(sbin)
		l := r.stream(client.Subscription{Symbols: []string{tcs}, History: 2})
		l.rejected(client.RejectedError{Symbol: tcs, Code: "capacity"})
		start := time.Now()
		time.Sleep(150 * time.Second)
		equal(r, "subs", len(r.sentOf("sub")), 4)
		holder.stop()
		equal(r, "past bars", l.bars(tcs, 4, 5), 2)
		equal(r, "accepted after", time.Since(start), 3*time.Minute)
	})
}

func TestSymbolDroppedAsUnavailableIsResumed(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		l := r.live(sbin)
		r.source.Bars(sbin, 1, 2)
		r.source.Tell(func(s feed.Sink) { s.Drop(sbin, feed.Bars, feed.Refusal{Code: feed.Unavailable, Reason: "later"}) })
		l.bars(sbin, 1, 2)
		l.rejected(client.RejectedError{Symbol: sbin, Code: "unavailable"})
		r.source.Bars(sbin, 3, 4)
		equal(r, "past bars", l.bars(sbin, 3, 4), 2)
	})
}

func TestBadSubscriptionIsTheOnlyThingYielded(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		one := []string{sbin}
		for name, sub := range map[string]client.Subscription{
			"at least one symbol": {},
			"unknown channels":    {Symbols: one, Channels: 64},
			"market.Minute1":      {Symbols: one, Timeframe: 60},
			"up to 10000 bars":    {Symbols: one, History: 10_001},
			"only bars":           {Symbols: one, History: 1, Channels: client.Quotes},
			"two ways to give tf": {Symbols: one, Timeframe: market.Minute1, Timeframes: []market.Timeframe{market.Day1}},
			"slices of quotes":    {Symbols: one, Slices: true, Channels: client.Quotes},
			"a negative timeout":  {Symbols: one, Timeout: -1},
			"up to 50 levels":     {Symbols: one, Channels: client.Books, Depth: 51},
		} {
			t.Log(name)
			r.stream(sub).fails(client.CodeBadRequest)
		}
	})
}

func TestLaggingLoopStallsNoOtherAndLosesNoBar(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		slow := r.stream(client.Subscription{Symbols: []string{sbin}, Channels: client.Bars | client.Ticks})
		slow.expect(client.KindLive)
		quick, start := r.live(sbin), time.Now()
		for n := 0; n < plenty; n += 5000 {
			r.source.Bars(sbin, n+1, n+5000)
			equal(r, "past bars of the quick loop", quick.bars(sbin, n+1, n+5000), 0)
		}
		equal(r, "the quick loop was held up for", time.Since(start), 100*time.Millisecond)
		for n := range int64(3) {
			r.publishQuote(sbin, n)
		}
		time.Sleep(time.Hour)

		const buffered = 16_384
		equal(r, "past bars", slow.bars(sbin, 1, buffered), 0)
		equal(r, "dropped", slow.expect(client.KindLagged).Dropped, 3)
		equal(r, "latest quote", slow.expect(client.KindQuote).Quote.Last, some(2))
		equal(r, "past bars", slow.bars(sbin, buffered+1, plenty), plenty-buffered)
		slow.expect(client.KindLive)
		r.source.Bars(sbin, plenty+1, plenty+1)
		equal(r, "past bars", slow.bars(sbin, plenty+1, plenty+1)+quick.bars(sbin, plenty+1, plenty+1), 0)
		equal(r, "connections", len(r.sentOf("hello")), 1)
	})
}

func TestSessionStreamBesideOneThatWantsEveryBar(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		r.source.Bars(sbin, 1, 3)
		r.source.OffSession(sbin, 4, 5)
		all := r.live(sbin)
		session := r.stream(client.Subscription{Symbols: []string{sbin}, Channels: client.Bars, History: 2, Session: true})
		session.bars(sbin, 2, 3)
		session.expect(client.KindLive)
		r.source.OffSession(sbin, 6, 6)
		r.source.Bars(sbin, 7, 7)
		equal(r, "the flags", all.expect(client.KindBar).Bar.Flags, market.OffSession)
		session.bars(sbin, 7, 7)
	})
}

func TestLoopThatKeepsGoingGetsABurstLive(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		l := r.live(sbin)
		r.source.Bars(sbin, 1, plenty)
		for n := 0; n < plenty; n += 100 {
			equal(r, "past bars", l.bars(sbin, n+1, n+100), 0)
			time.Sleep(30 * time.Millisecond)
		}
		equal(r, "subs", len(r.sentOf("sub")), 1)
	})
}

func TestLoopThatIsTooSlowForGoodIsParked(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		l := r.live(sbin)
		const bars = 200_000
		r.source.Bars(sbin, 1, bars)
		for n := 1; n <= 100; n++ {
			l.bars(sbin, n, n)
			time.Sleep(30 * time.Millisecond)
		}
		equal(r, "some come as the past", l.bars(sbin, 101, bars) > 0, true)
	})
}
