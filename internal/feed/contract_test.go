package feed_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/market"
)

// The tests in this file are what every venue must pass. A new one joins them
// in eachVenue.

const settle = 3 * time.Second // covers a venue's pauses between requests

func TestVenueRefusesOnlyWhatDoesNotExist(t *testing.T) {
	eachVenue(t, func(t *testing.T, v simulated, r *rig) {
		for _, symbol := range v.symbols {
			instrument, err := r.Lookup(t.Context(), symbol)
			if err != nil || instrument.Symbol != symbol || instrument.Channels&held != held {
				t.Errorf("%s: got %v, %v", symbol, instrument, err)
			}
			found, err := r.Search(t.Context(), strings.ToLower(symbol.Name()), 5)
			if err != nil || len(found) == 0 || found[0].Symbol != symbol {
				t.Errorf("searching for %s: got %v, %v", symbol, found, err)
			}
			to := market.TimeOf(time.Now().Truncate(time.Minute))
			candles, err := r.Candles(t.Context(), symbol, market.Minute1, to.Add(-10*time.Minute), to.Add(time.Hour))
			if err != nil || len(candles) != 10 || candles[9].End != to || candles[0].Symbol != symbol || !candles[0].Flags.Has(market.Backfill) {
				t.Errorf("candles of %s: got %v, %v", symbol, candles, err)
			}
		}
		_, err := r.Lookup(t.Context(), market.Symbol(v.symbols[0].Exchange()+".NOSUCH-EQ"))
		if refusal, ok := errors.AsType[*feed.Refusal](err); !ok || refusal.Code != feed.Unknown {
			t.Errorf("an unlisted symbol gave %v", err)
		}
		_, err = r.Candles(t.Context(), v.symbols[0], market.Second1, 0, market.TimeOf(time.Now()))
		equal(t, "no 1s candles", errors.Is(err, feed.ErrNoCandles), true)
		equalLists(t, "states", r.states())
	})
}

func TestVenueSubscriptionsFollowWhatIsWanted(t *testing.T) {
	eachVenue(t, func(t *testing.T, v simulated, r *rig) {
		a, b, c := v.symbols[0], v.symbols[1], v.symbols[2]
		for _, step := range []struct {
			do   func()
			want []market.Symbol
		}{
			{func() { r.want(held, a, b) }, []market.Symbol{a, b}},
			{func() { v.cut(false); r.want(0, b); r.want(held, c) }, []market.Symbol{a, c}},
			{func() { r.want(0, a) }, []market.Symbol{c}},
			{func() { r.want(0, c) }, nil},
		} {
			step.do()
			time.Sleep(settle)
			equalLists(t, "subscribed", v.subscribed(), step.want...)
		}
		equalLists(t, "states", r.states(), feed.Connecting, feed.Live, feed.Connecting, feed.Live, feed.Idle)
	})
}

func TestVenueLosesNoVolumeInAFailover(t *testing.T) {
	eachVenue(t, func(t *testing.T, v simulated, r *rig) {
		prices := []market.Decimal{market.MustDecimal("8930.5"), market.MustDecimal("3610.05"), market.MustDecimal("96.5475")}
		r.want(held, v.symbols...)
		time.Sleep(settle)
		for _, fault := range []func(){func() {}, func() { v.cut(false) }, func() { v.cut(true) }, v.accept} {
			fault()
			for range 30 {
				for i, symbol := range v.symbols {
					v.trade(symbol, prices[i], 10)
				}
				time.Sleep(time.Second)
			}
		}
		equalLists(t, "states", r.states(), feed.Connecting, feed.Live, feed.Connecting, feed.Live, feed.Connecting, feed.Degraded, feed.Live)
		r.stop()
		largest := market.Int(10)
		if v.slowPolls {
			largest = market.Int(20)
		}
		for i, symbol := range v.symbols {
			sum := r.audit(symbol)
			equal(t, "volume", sum.volume, market.Int(1200))
			equal(t, "largest bar", sum.largestBar, largest)
			equal(t, "polled", sum.flags.Has(market.Polled), true)
			for _, e := range r.tape.series(symbol, market.Second1) {
				if !e.IsGap() && e.Close != prices[i] {
					t.Fatalf("%v is not at %v", e, prices[i])
				}
			}
		}
		equalLists(t, "losses", r.seen().losses)
	})
}

func TestVenueBookGoesStaleAndComesBack(t *testing.T) {
	eachVenue(t, func(t *testing.T, v simulated, r *rig) {
		bid := market.Level{Price: market.Int(8000), Size: market.Int(7)}
		latest := func() market.Book {
			time.Sleep(settle)
			books := r.seen().books
			if len(books) == 0 {
				t.Fatal("no book came")
			}
			return books[len(books)-1]
		}
		v.setBid(v.symbols[0], bid)
		r.want(held|feed.Books, v.symbols[0])
		equal(t, "the bid is in the book", slices.Contains(latest().Bids, bid), true)
		v.cut(true)
		equal(t, "stale", latest().Stale, true)
		v.accept()
		time.Sleep(15 * time.Second)
		equal(t, "the bid is back", slices.Contains(latest().Bids, bid), true)
	})
}
