package verify_test

import (
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/query/verify"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/internal/store/importer"
	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/internal/testkit/brokertest"
	"github.com/tickmux/tickmux/market"
)

// capturedTrades reads a capture with none of the bar rules: a trade is a rise of the total.
func capturedTrades(t *testing.T, file, timeColumn, priceColumn, totalColumn string) (trades []trade) {
	number := func(text string) float64 {
		n, _ := strconv.ParseFloat(text, 64) // a row with no total is passed over
		return n
	}
	var total float64
	for _, row := range brokertest.CapturedRows(t, file) {
		at, err := time.Parse("2006-01-02 15:04:05Z07:00", row[timeColumn])
		if err != nil {
			at = time.Unix(int64(number(row[timeColumn])), 0)
		}
		rise := number(row[totalColumn]) - total
		if rise > 0 && total > 0 {
			trades = append(trades, trade{at: market.TimeOf(at), paise: int64(math.Round(100 * number(row[priceColumn]))), size: int64(rise)})
		}
		total += max(0, rise)
	}
	return trades
}

func TestRealCaptures(t *testing.T) {
	for _, c := range []struct {
		symbol       market.Symbol
		ours, theirs string
		columns      [3]string
		shifts       []time.Duration
	}{
		{"NSE.TCS-EQ", "fyers/ticks/tcs_nse.csv", "fyers/ticks/tcs_nse.csv", [3]string{"last_traded_time", "ltp", "vol_traded_today"}, []time.Duration{7 * time.Second, time.Minute, -time.Hour}},
		{"BSE.TCS-A", "fyers/ticks/tcs_bse.csv", "fyers/ticks/tcs_bse.csv", [3]string{"last_traded_time", "ltp", "vol_traded_today"}, []time.Duration{30 * time.Second, -time.Minute}},
		{"NSE.NIFTY25DECFUT", "dhan/ticks/nifty_fut_dhan.csv", "dhan/ticks/nifty_fut_kite.csv", [3]string{"last_trade_time", "last_price", "volume_traded"}, []time.Duration{30 * time.Second, time.Minute}},
	} {
		t.Run(c.ours, func(t *testing.T) {
			trades := capturedTrades(t, c.theirs, c.columns[0], c.columns[1], c.columns[2])
			dir := t.TempDir()
			_, _, err := importer.Import(t.Context(), []string{filepath.Join(os.Getenv("TICKMUX_REAL_DATA"), c.ours)}, importer.Options{
				DataDir: dir, Calendar: calendar.Default(), Grace: 2 * time.Second, Read: tickfile.Options{Symbol: string(c.symbol)},
				Report: func(string) {}, Log: slog.New(slog.DiscardHandler),
			})
			if err != nil {
				t.Fatal(err)
			}
			ours, err := store.OpenAll(dir)
			if err != nil {
				t.Fatal(err)
			}
			against := func(change func(*trade)) verify.Report {
				return compare(t, c.symbol, ours, barsOf(changed(trades, change), market.Minute1))
			}

			r := against(func(*trade) {})
			t.Logf("of %d minutes, %v agree", r.Compared, r.Agree)
			if r.Compared < 5 {
				t.Errorf("%d minutes were compared", r.Compared)
			}
			expectFaults(t, r)
			expectFaults(t, against(func(t *trade) { t.paise *= 100 }), verify.PriceScale)
			expectFaults(t, against(func(t *trade) { t.size *= 75 }), verify.VolumeUnit)
			for _, shift := range c.shifts {
				expectFaults(t, against(func(t *trade) { t.at = t.at.Add(shift) }), verify.ShiftedClock)
			}
		})
	}
}
