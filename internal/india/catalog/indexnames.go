package catalog

import (
	"cmp"
	"context"
	"io"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/internal/india/daily"
	"github.com/tickmux/tickmux/market"
)

const (
	indexNamesFile = "index_hsm_mapping.json"
	maxIndexName   = 200 // bytes; a whole topic of the feed must fit 255
)

// wellKnownIndices stands in while the published list of names cannot be had.
var wellKnownIndices = map[market.Symbol]string{
	"NSE.NIFTY50-INDEX": "Nifty 50", "NSE.NIFTYBANK-INDEX": "Nifty Bank", "NSE.FINNIFTY-INDEX": "Nifty Fin Service",
	"NSE.MIDCPNIFTY-INDEX": "NIFTY MID SELECT", "NSE.NIFTYNXT50-INDEX": "Nifty Next 50", "NSE.INDIAVIX-INDEX": "India VIX",
	"NSE.NIFTYIT-INDEX": "Nifty IT", "NSE.NIFTY500-INDEX": "Nifty 500",
}

// complete gives an index its Token.
func (c *Catalog) complete(ctx context.Context, in Instrument) Instrument {
	if IsIndex(in.Symbol) {
		in.Token = c.indexName(ctx, in.Symbol)
	}
	return in
}

// indexName falls back on the ticker, since many have no published name.
func (c *Catalog) indexName(ctx context.Context, symbol market.Symbol) string {
	if names, err := c.indexNames.Get(ctx, "", daily.Today); err == nil {
		if row, ok := names.Find(string(symbol)); ok {
			return strings.Clone(row.Field(fieldToken))
		}
	}
	return cmp.Or(wellKnownIndices[symbol], strings.TrimSuffix(symbol.Name(), indexSuffix))
}

// readIndexNames adds rows of a symbol and its name.
func readIndexNames(body io.Reader, add func(daily.Row)) (skipped int, err error) {
	var names map[string]string
	if err := json.UnmarshalRead(body, &names); err != nil {
		return 0, err
	}
	for ticker, name := range names {
		symbol, err := market.ParseSymbol(ticker)
		if err != nil || name == "" || len(name) > maxIndexName {
			skipped++
			continue
		}
		add(daily.NewRow(string(symbol), name))
	}
	return skipped, nil
}
