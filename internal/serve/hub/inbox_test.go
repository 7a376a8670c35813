package hub_test

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
	"github.com/tickmux/tickmux/market"
)

func TestWhatOutlastsAnOverflowIsRecordedUnderTheVenueThatFedIt(t *testing.T) {
	var recorded []string
	var free chan struct{}
	source := &hubtest.Source{OnRecord: func(batch *feed.Batch) {
		<-free
		for _, e := range batch.Entries {
			recorded = append(recorded, fmt.Sprint(batch.Venue, " ", e.Symbol, " ", e.End.UTC().Unix(), " ", e.IsGap()))
		}
		for _, m := range batch.Marks {
			recorded = append(recorded, fmt.Sprint(batch.Venue, " ", m.Symbol, " marked"))
		}
	}}
	inFakeTime(t, source, config.Limits{InboxBars: 2}, func(r *rig) {
		free = make(chan struct{})
		crowded(source) // which keeps the hub busy until free is closed
		feedFrom := func(venue string, symbol market.Symbol, second int) {
			r.Publish(&feed.Batch{Venue: venue, Entries: []series.Entry{hubtest.Bar(symbol, second)}, Marks: []series.Mark{{Symbol: symbol}}})
		}
		feedFrom("first", a, 1)
		feedFrom("second", b, 1)
		feedFrom("first", a, 2)
		feedFrom("second", b, 2)
		close(free)
		synctest.Wait()
	})
	want := []string{
		"first NSE.A-EQ 1 true", "first NSE.A-EQ marked", "second NSE.B-EQ 1 true", "second NSE.B-EQ marked",
		"first NSE.A-EQ 2 false", "first NSE.A-EQ marked", "second NSE.B-EQ 2 false", "second NSE.B-EQ marked",
	}
	if !slices.Equal(recorded, want) {
		t.Errorf("recorded %q", recorded)
	}
}

func TestThoseWhoHoldTicksOrTradesAreToldOfAnOverflow(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{InboxBars: 100}, func(r *rig) {
		ticks, trades, quotes, other := r.client("ticks"), r.client("trades"), r.client("quotes"), r.client("other")
		ticks.Sub(`"symbols":[%q],"ch":["tick"]`, a)
		trades.Sub(`"symbols":[%q],"ch":["trade"]`, b)
		quotes.Sub(`"symbols":[%q],"ch":["quote"]`, a)
		other.Sub(`"symbols":[%q],"ch":["tick"]`, c)
		var batch feed.Batch
		for n := range int64(101) {
			batch.Quotes = append(batch.Quotes, market.Quote{Symbol: a, Last: market.Some(market.Int(n))})
			batch.Trades = append(batch.Trades, market.Trade{Symbol: b, Price: market.Int(n)})
		}
		r.Publish(&batch)
		ticks.Expect(`"t":"unrecorded"`)
		ticks.Expect(`"t":"tick"`, `"last":1}`)
		trades.Expect(`"t":"unrecorded"`)
		trades.Expect(`"t":"trade"`, `"p":1,`)
		quotes.Expect(`"t":"quote"`, `"last":100}`)
		other.Stats()
	})
}

func TestABurstOfSmallBatchesIsRoutedTogether(t *testing.T) {
	var sizes []int
	source := &hubtest.Source{OnRecord: func(batch *feed.Batch) {
		sizes = append(sizes, len(batch.Entries))
		time.Sleep(time.Millisecond) // as writing to many clients does
	}}
	inFakeTime(t, source, config.Limits{}, func(r *rig) {
		for second := range 10 {
			r.Bars(a, second+1, second+1)
		}
	})
	if len(sizes) > 3 || sizes[0] != 1 {
		t.Errorf("routed in batches of %v, and not the first at once and the rest in one or two", sizes)
	}
}
