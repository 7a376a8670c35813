package cli_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// The scripts in testdata/history find a recording in the folder data.
func TestHistory(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/history",
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("TICKMUX_DATA_DIR", filepath.Join(env.WorkDir, "data"))
			return recordForHistory(filepath.Join(env.WorkDir, "data"))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"parquet-symbols": func(ts *testscript.TestScript, _ bool, args []string) {
				rows, err := parquet.ReadFile[struct {
					Symbol string `parquet:"symbol"`
				}](ts.MkAbs(args[0]))
				ts.Check(err)
				for _, row := range rows {
					fmt.Fprint(ts.Stdout(), row.Symbol, ";")
				}
			},
			"truncate": func(ts *testscript.TestScript, _ bool, args []string) { ts.Check(os.Truncate(ts.MkAbs(args[0]), 100)) },
		},
	})
}

func recordForHistory(dir string) error {
	const sbin, day = "NSE.SBIN-EQ", 86_400
	opening := market.TimeOf(time.Date(2026, 12, 23, 3, 45, 0, 0, time.UTC))
	bar := func(symbol market.Symbol, second market.Time, price, volume string) series.Entry {
		p, start := market.MustDecimal(price), opening+second*1000
		return series.Entry{Bar: market.Bar{Symbol: symbol, Start: start, End: start + 1000, Open: p, High: p, Low: p, Close: p, Volume: market.MustDecimal(volume)}}
	}
	gap := func(from, to market.Time, volume market.Optional, reason market.GapReason) series.Entry {
		return series.OfGap(market.Gap{Symbol: sbin, Start: opening + from*1000, End: opening + to*1000 + 1, Volume: volume, Reason: reason})
	}
	flagged, minute := bar(sbin, 1, "812.65", "40"), bar(sbin, 0, "812.5", "1250")
	flagged.Flags = market.Partial | market.Late
	flagged.OpenInterest = market.Some(market.Int(7))
	flat := bar(sbin, 120, "812.65", "0")
	flat.Flags = market.Flat
	minute.Timeframe = market.Minute1
	minute.End = opening + 60_000

	s, err := store.Open(dir, store.Options{})
	if err != nil {
		return err
	}
	s.Provider("fyers_live").Append([]series.Entry{
		bar(sbin, 0, "812.5", "250"), flagged, gap(1, 60, market.Some(market.Int(1000)), market.GapUpstream), minute,
		flat, gap(120, day, market.Optional{}, market.GapRestart), bar(sbin, day, "815", "5"), bar("=A.B,C", 0, "1", "1"),
	}, nil, nil)
	s.Provider("gemini_live").Append([]series.Entry{bar("GEMINI.BTCUSD", 0, "9000000000000", "0.0000000001")}, nil, nil)
	m, err := store.BeginImport(dir, store.ImportProvider, store.Options{})
	if err != nil {
		return errors.Join(err, s.Close())
	}
	err = m.Append(context.Background(), []series.Entry{bar(sbin, -day, "700", "1"), bar(sbin, 0, "701", "2")})
	_, _, commitErr := m.Commit(context.Background())
	return errors.Join(err, commitErr, m.Close(), s.Close())
}
