package importer

import (
	"context"
	"os"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// How much a preview shows.
const previewSymbols, previewEntries = 3, 10

// Preview imports the files into a temporary folder in place of opts.DataDir. It
// returns the first minutes of the first symbols, or their candles if those are longer.
func Preview(ctx context.Context, files []string, opts Options) (first []series.Entry, err error) {
	opts.DataDir, err = os.MkdirTemp("", "tickmux")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(opts.DataDir)
	if _, _, err := Import(ctx, files, opts); err != nil {
		return nil, err
	}
	stored, err := store.OpenReadOnly(opts.DataDir, store.ImportProvider)
	if err != nil {
		return nil, err
	}
	tf := market.Minute1
	if opts.Candles != nil {
		tf = max(tf, opts.Candles.Timeframe)
	}
	symbols := stored.Symbols()
	for _, symbol := range symbols[:min(len(symbols), previewSymbols)] {
		full := len(first) + previewEntries
		for e, err := range stored.Read(ctx, symbol, tf, 0, store.Forever) {
			if err != nil {
				return nil, err
			}
			first = append(first, e)
			if len(first) == full {
				break
			}
		}
	}
	return first, nil
}
