package gemini

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tickmux/tickmux/gemini/geminitest"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/testkit/captures"
	"github.com/tickmux/tickmux/internal/venue/quota"
	"github.com/tickmux/tickmux/market"
)

func (r *rig) poll(c feed.Cursor) (u feed.Update, err error) {
	err = r.venue.Poll(r.t.Context(), []feed.Cursor{c}, &u)
	return u, err
}

func TestPollPagesThroughEveryTradeOnce(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		for i := range 1201 {
			r.Trade("BTCUSD", []market.Side{market.Buy, market.Sell}[i%2], dec("9000000000000"), dec("0.0000000001"))
			time.Sleep(time.Millisecond)
		}
		var got []market.Trade
		for c, more := (feed.Cursor{Symbol: btc, Since: epoch}), true; more; {
			u, err := r.poll(c)
			must(t, err)
			for _, trade := range u.Trades {
				got, c.TradeID = append(got, trade.Trade), trade.Number
			}
			more = u.More
			equal(t, "skipped", u.Skipped, false)
		}
		if want := r.Trades("BTCUSD")[1:]; !slices.Equal(got, want) {
			t.Errorf("got %d trades, want the %d after the first", len(got), len(want))
		}
		equal(t, "calls", r.calls("/"), 3)

		r.instead = func(w http.ResponseWriter, request *http.Request) {
			request.URL.RawQuery = "limit_trades=500" // the newest page, whatever the cursor
			r.ServeHTTP(w, request)
		}
		u, err := r.poll(feed.Cursor{Symbol: btc, TradeID: 1<<53 + 4})
		must(t, err)
		equal(t, "the newest page skipped trades", u.Skipped, true)
	})
}

func TestAWildTradeIsPolledInItsPlace(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		row := func(id, stamp int64, price, size string) string {
			return fmt.Sprintf(`{"tid":%d,"timestampms":%d,"price":%q,"amount":%q,"type":"buy"}`, id, stamp, price, size)
		}
		for wild, want := range map[string]string{
			row(1e17, 2, "5", "1"):  "100000000000000000 5 1",
			row(1, 2, "5", "1"):     "1 5 1",
			row(20, 1e15, "5", "1"): "20 5 1",
			row(20, 2, "0", "1"):    "20 0 1",
			row(20, 2, "5", "-5"):   "20 5 -5",
			row(20, 2, "NaN", "1"):  "20 0 1",
		} {
			r.answer(200, "["+row(30, 3, "5", "1")+","+wild+","+row(10, 1, "5", "1")+"]")
			u, err := r.poll(feed.Cursor{Symbol: btc, TradeID: 10})
			must(t, err)
			var got []string
			for _, trade := range u.Trades {
				got = append(got, fmt.Sprint(trade.Number, trade.Price, trade.Size))
			}
			equal(t, wild, strings.Join(got, ", "), want+", 30 5 1")
		}
	})
}

func TestAWildTradeIsStreamedLikeAnyOther(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		changes := make(chan []feed.Interest, 1)
		changes <- []feed.Interest{{Symbol: btc, Channels: feed.Trades}}
		got := make(chan string, 10)
		ctx, cancel := context.WithCancel(t.Context())
		var streaming sync.WaitGroup
		streaming.Go(func() {
			_ = r.venue.Stream(ctx, changes, func(u *feed.Update) {
				for _, trade := range u.Trades {
					got <- fmt.Sprint(trade.Number, trade.Price, trade.Size)
				}
			})
		})
		synctest.Wait()
		for _, want := range []string{"100000000000000000 5 1", "11 0 1", "12 5 -5", "13 5 1"} {
			v := strings.Fields(want)
			r.Conns()[0].Send(fmt.Sprintf(`{"E":1,"s":"btcusd","t":%s,"p":%q,"q":%q,"m":false}`, v[0], v[1], v[2]))
			equal(t, "trade", <-got, want)
		}
		equal(t, "dials", r.Dials(), 1)
		cancel()
		streaming.Wait()
	})
}

func TestACursorOlderThanTheVenuesTradesIsAGap(t *testing.T) {
	for name, faults := range map[string]geminitest.Faults{"streaming": {}, "polling": {ConnectStatus: 403}} {
		t.Run(name, func(t *testing.T) {
			withGateway(t, func(t *testing.T, g *gateway) {
				g.source.Want([]feed.Interest{{Symbol: btc, Channels: noBook}})
				g.after(time.Second)
				old := g.Trade("BTCUSD", market.Buy, dec("5"), dec("1"))
				g.after(2 * time.Second)
				g.instead = func(w http.ResponseWriter, request *http.Request) {
					if request.FormValue("since_tid") != fmt.Sprint(old-1) {
						g.ServeHTTP(w, request)
						return
					}
					w.WriteHeader(http.StatusBadRequest)
					_, _ = w.Write([]byte(`{"result":"error","reason":"HistoricalDataNotAvailable","message":"too old"}`))
				}
				g.SetFaults(faults)
				g.Conns()[0].Drop()
				g.after(time.Minute)
				g.Trade("BTCUSD", market.Buy, dec("7"), dec("3"))
				got := g.after(10 * time.Second)
				equal(t, "drops", len(got.drops), 0)
				equal(t, "a gap", slices.ContainsFunc(got.Entries, func(e series.Entry) bool { return e.IsGap() && e.VolumeUnknown }), true)
				equal(t, "a later bar", slices.ContainsFunc(got.Entries, func(e series.Entry) bool { return !e.IsGap() && e.Volume == dec("3") }), true)
			})
		})
	}
}

func TestTradesOfLastWeekAreSkipped(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		u, err := r.poll(feed.Cursor{Symbol: btc, Since: epoch.Add(-8 * 24 * time.Hour)})
		must(t, err)
		equal(t, "skipped", u.Skipped, true)
	})
}

func TestPollErrors(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		_, err := r.poll(feed.Cursor{Symbol: "GEMINI.GONE"})
		equal(t, "delisted", errors.Is(err, feed.ErrBadBatch), true)

		r.SetFaults(geminitest.Faults{RESTPerMinute: 1})
		_, err = r.poll(feed.Cursor{Symbol: btc})
		exceeded, ok := errors.AsType[*quota.Exceeded](err)
		equal(t, "rate limit", ok && exceeded.RetryAfter == time.Minute && r.venue.Traits().Budget.Paused() > 0, true)

		failure := func(status int, body string) error {
			r.answer(status, body)
			_, err := r.poll(feed.Cursor{Symbol: btc})
			if err == nil || errors.Is(err, feed.ErrBadBatch) {
				t.Fatalf("HTTP %d with %.20q gave %v", status, body, err)
			}
			return err
		}
		_ = failure(502, "<html>")
		equal(t, "an escape reaches the log", strings.Contains(failure(503, `{"message":"down\u001b"}`).Error(), "\x1b"), false)
		equal(t, "not JSON", errors.As(failure(200, "<html>"), new(*jsontext.SyntacticError)), true)
		equal(t, "no usable trade", errors.Is(failure(200, `[{"tid":1}]`), errNoUsableTrade), true)
		equal(t, "too large", errors.As(failure(200, strings.Repeat(" ", 33<<20)), new(*http.MaxBytesError)), true)
	})
}

func TestCandles(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		for tf := range market.Day1 + 1 {
			from := epoch.Add(-3 * tf.Duration())
			bars, err := r.venue.Candles(t.Context(), btc, tf, from, epoch)
			if !slices.Contains(strings.Fields("1m 3m 5m 10m 15m 30m 1h 1d"), tf.String()) {
				equal(t, tf.String(), errors.Is(err, feed.ErrNoCandles), true)
				continue
			}
			must(t, err)
			equal(t, tf.String(), fmt.Sprint(len(bars), bars[0].Start, bars[2].End, bars[2].Close, bars[2].Flags), fmt.Sprint(3, from, epoch, 64000, market.Backfill))
		}
		bars, err := r.venue.Candles(t.Context(), "GEMINI.BTCGUSDPERP", market.Minute1, 0, epoch)
		must(t, err)
		equal(t, "minutes of a perpetual", len(bars), 1439)

		r.answer(200, `[[120000,5,7,6,6.5,1E-10],[60000,5,5,5,5,0]]`)
		bars, err = r.venue.Candles(t.Context(), btc, market.Minute1, 0, epoch)
		must(t, err)
		equal(t, "idle", bars[0].Flags, market.Backfill|market.Flat)
		equal(t, "an open below the low", fmt.Sprint(bars[1].Open, bars[1].High, bars[1].Low, bars[1].Close, bars[1].Volume), "5 7 5 6.5 0.0000000001")

		// Of three periods, the first lacks its start and the last its middle.
		r.answer(200, `[[120000,1,1,1,1,1],[180000,1,1,1,1,0],[240000,5,9,5,6,1],[300000,6,7,4,7,2],[360000,7,7,7,7,1],[480000,7,7,7,7,1]]`)
		bars, err = r.venue.Candles(t.Context(), btc, market.Minute3, 0, epoch)
		must(t, err)
		equal(t, "periods", len(bars), 2)
		equal(t, "one that lacks a part is possible", feed.Possible(bars[1]), false)
		equal(t, "added up", bars[0], market.Bar{
			Symbol: btc, Timeframe: market.Minute3, Flags: market.Backfill, Start: 180000, End: 360000,
			Open: dec("5"), High: dec("9"), Low: dec("4"), Close: dec("7"), Volume: dec("3"),
		})
	})
}

func TestAFastClockMakesNoCandleFinalBeforeTheSocketHasSpoken(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		time.Sleep(30 * time.Second)
		source := feed.NewMarket("test", []feed.Venue{r.venue}, feed.Options{Now: func() time.Time { return time.Now().Add(5 * time.Minute) }})
		candles, err := source.Candles(t.Context(), "gemini", btc, market.Minute1, epoch.Add(-time.Minute), epoch.Add(time.Hour))
		must(t, err)
		equal(t, "the end of the last candle", last(candles).End, epoch)
	})
}

func TestOneBadCandleSpoilsOnlyItself(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		for _, bad := range []string{
			"[240000,null,null,null,null,null]", "[240000,5,4,6,5,1]", "[240000,0,6,4,5,1]", "[240000,5,6,4,9,1]",
			"[240000,50,6,4,5,1]", "[240000,5,6,4,5,-1]", `[240000,5,"NaN",4,5,1]`, "[240001,5,6,4,5,1]", "[240000]",
		} {
			r.answer(200, "[[180000,5,6,4,5,1],"+bad+",[300000,5,6,4,5,1],[360000,5,6,4,5,1],[420000,5,6,4,5,1],[480000,5,6,4,5,1]]")
			for tf, want := range map[market.Timeframe]string{market.Minute1: "[false true false false false false]", market.Minute3: "[true false]"} {
				bars, err := r.venue.Candles(t.Context(), btc, tf, 0, epoch)
				must(t, err)
				entries, _ := feed.CheckCandles(r.venue.Traits().Calendar.For(btc), bars)
				var gaps []bool
				for _, e := range entries {
					gaps = append(gaps, e.IsGap())
				}
				equal(t, fmt.Sprint("gaps in ", tf, " with ", bad), fmt.Sprint(gaps), want)
			}
		}
	})
}

func TestDaysFromAnotherZoneAreRebuiltFromHours(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.instead = func(w http.ResponseWriter, request *http.Request) {
			if strings.HasSuffix(request.URL.Path, "/1day") {
				_, _ = w.Write([]byte(`[[14400000,5,5,5,5,1]]`))
			} else {
				r.ServeHTTP(w, request)
			}
		}
		days, err := r.venue.Candles(t.Context(), btc, market.Day1, 0, epoch)
		must(t, err)
		equal(t, "days", len(days), 60)
		hours, err := r.venue.Candles(t.Context(), btc, market.Hour1, epoch.Add(-24*time.Hour), epoch)
		must(t, err)
		var volume market.Decimal
		for _, hour := range hours {
			volume = volume.Add(hour.Volume)
		}
		day := last(days)
		equal(t, "yesterday", fmt.Sprint(day.Start, day.End, day.Open, day.Close, day.Volume),
			fmt.Sprint(hours[0].Start, epoch, hours[0].Open, last(hours).Close, volume))
	})
}

func TestRecordedReplies(t *testing.T) {
	text := captures.Read(t, "gemini/rest/public_replies.json")
	var replies map[string][]struct {
		Data jsontext.Value `json:"data"`
	}
	must(t, json.Unmarshal(text, &replies))
	withRig(t, func(t *testing.T, r *rig) {
		r.answer(200, string(replies["/v1/symbols"][0].Data))
		equal(t, "listed", r.lookup("PAXGUSD"), "spot")
		equal(t, "misspelt", r.lookup("LNIKUSD"), "unknown: Gemini does not list LNIKUSD; did you mean GEMINI.LINKUSD?")

		pages := slices.Concat(replies["/v1/trades/BTCUSD"], replies["/v1/trades/btcusd"])
		equal(t, "pages", len(pages), 5)
		for _, page := range pages {
			var rows []map[string]jsontext.Value
			must(t, json.Unmarshal(page.Data, &rows))
			r.answer(200, string(page.Data))
			u, err := r.poll(feed.Cursor{Symbol: btc})
			must(t, err)
			equal(t, "trades and more", fmt.Sprint(len(u.Trades), u.More), fmt.Sprint(len(rows), len(rows) == 500))
			for i, got := range u.Trades {
				row := rows[len(rows)-1-i]
				number := func(key string) market.Decimal { return dec(strings.Trim(string(row[key]), `"`)) }
				equal(t, "trade", fmt.Sprintf("%s %d %s %s %q", got.ID, got.Time, got.Price, got.Size, got.Side),
					fmt.Sprintf("%s %s %s %s %s", row["tid"], row["timestampms"], number("price"), number("amount"), row["type"]))
			}
		}
	})
}

func FuzzReplies(f *testing.F) {
	f.Add([]byte(`[{"tid":9,"timestampms":5,"price":"1.5","amount":"2","type":"buy"},{"tid":7,"timestampms":4,"price":"1","amount":"1"}]`))
	f.Add([]byte(`[[120000,5,7,6,6.5,1E-10],[60000,5,5,5,5,0]]`))
	f.Fuzz(func(t *testing.T, text []byte) {
		var page []restTrade
		var u feed.Update
		if json.Unmarshal(text, &page) == nil && appendPage(&u, feed.Cursor{TradeID: 7}, page) == nil {
			for _, trade := range u.Trades {
				if !slices.ContainsFunc(page, func(sent restTrade) bool { return uint64(sent.ID) == trade.Number && sent.Size == trade.Size }) {
					t.Fatalf("trade %d was never sent", trade.Number)
				}
			}
		}
		var rows []feed.CandleRow
		if json.Unmarshal(text, &rows) == nil {
			schedule := calendar.AlwaysOpen(time.UTC).For(btc)
			minutes, _ := feed.CheckCandles(schedule, barsOf(btc, market.Minute1, rows, epoch))
			sums, _ := feed.CheckCandles(schedule, addUp(minutes, market.Minute3))
			for _, entries := range [][]series.Entry{minutes, sums} {
				for i, e := range entries {
					if i > 0 && e.Start < entries[i-1].End || e.High.Less(e.Open) || e.Close.Less(e.Low) {
						t.Fatalf("bad bars: %v", entries)
					}
				}
			}
		}
	})
}
