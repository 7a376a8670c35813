package client_test

import (
	"context"
	"iter"
	"testing"
	"time"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/testkit/wiretest"
	"github.com/tickmux/tickmux/market"
)

func (r *rig) loopOverRange(span client.Range) *loop {
	return r.loopOver(func(ctx context.Context) iter.Seq2[client.Event, error] { return r.Range(ctx, span) })
}

func TestRangeComesWholeAcrossPagesAndBreaks(t *testing.T) {
	bubble(t, func(r *rig) {
		const last = 20_000
		r.source.Bars(sbin, 1, last+1)
		r.source.Bars(tcs, 1, 3)
		r.locked(func() { r.cutAfter = []int{5000, 1_500_000} })
		l := r.loopOverRange(client.Range{
			Symbols: []string{"nse:sbin-eq", "NSE.NOPE-EQ", tcs}, From: "1970-01-01 05:30:01", To: market.Time(1000 * last).String(),
		})
		r.start()
		equal(r, "past bars", l.bars(sbin, 2, last), last-1)
		l.rejected(client.RejectedError{Symbol: "NSE.NOPE-EQ", Code: "unknown"})
		l.bars(tcs, 2, 3)
		l.ends()
		equal(r, "breaks still to come", len(r.cutAfter), 0)
	})
}

func TestRangeThatIsNotReadHoldsUpNothing(t *testing.T) {
	bubble(t, func(r *rig) {
		r.source.Bars(sbin, 1, plenty)
		r.start()
		r.loopOverRange(client.Range{Symbols: []string{sbin}, From: "1970-01-01 05:30:01", To: "1970-01-01"}).bars(sbin, 2, 2)
		live := r.live(tcs)
		time.Sleep(time.Minute)
		r.source.Bars(tcs, 1, 1)
		live.bars(tcs, 1, 1)
		equal(r, "pages", len(r.sentOf("history")), 1)
	})
}

func TestRangeIsByTheExchangesDaysAndSaysWhatItLacks(t *testing.T) {
	for symbol, midnight := range map[string]string{sbin: "2026-12-22T18:30:00Z", "GEMINI.BTCUSD": "2026-12-23T00:00:00Z"} {
		bubble(t, func(r *rig) {
			listener := r.listen()
			defer listener.Close()
			l := r.loopOverRange(client.Range{Symbols: []string{symbol}, From: "23 Dec 2026", To: "2026-12-23"})
			peer := r.accept(listener)
			peer.Send(`{"t":"welcome","v":1}`)
			go func() {
				request := wiretest.Decode[wire.HistoryRequest](r, peer.Expect("history"))
				equal(r, "from", request.From.String(), midnight)
				equal(r, "length", request.To.Sub(request.From), 24*time.Hour)
				peer.Send(`{"t":"gap","s":%q,"start":0,"end":1000,"reason":"upstream","id":1}`, symbol)
				peer.Send(`{"t":"history","id":1,"incomplete":[{"symbol":%q,"code":"unavailable","reason":"no login"}]}`, symbol)
			}()
			l.expect(client.KindGap)
			l.rejected(client.RejectedError{Symbol: symbol, Code: "unavailable"})
			l.ends()
		})
	}
}

func TestBadRangeFailsWithoutAGateway(t *testing.T) {
	bubble(t, func(r *rig) {
		one := []string{sbin}
		for _, bad := range []client.Range{
			{From: "2026-12-23"},
			{Symbols: one},
			{Symbols: one, From: "01/02/2026"},
			{Symbols: one, From: "2026-12-23", To: "2026-12-22"},
		} {
			r.loopOverRange(bad).fails(client.CodeBadRequest)
		}
	})
}

func TestMonitorDoesNotWaitForAGateway(t *testing.T) {
	bubble(t, func(r *rig) {
		monitor := client.Open(client.Options{Socket: socket, Monitor: true, Dial: r.network.Dial})
		defer monitor.Close()
		_, err := monitor.Expiries(r.Context(), sbin)

		equal(r, "code", codeOf(err), client.CodeUnreachable)
	})
}
