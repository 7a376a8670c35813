package cli

import (
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tickmux/tickmux/internal/india/moment"
	"github.com/tickmux/tickmux/internal/query"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// period is the --from and --to of a command, as they were typed: what they mean
// depends on each symbol's zone.
type period struct{ from, to string }

func (p *period) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&p.from, "from", "", "first date or `time`, such as 2026-12-23 or \"2026-12-23 09:15\", in the exchange's zone unless one is given")
	cmd.Flags().StringVar(&p.to, "to", "", "last date or `time`; a date includes that whole day")
}

// of returns the period for a symbol as the bounds of store.Reader.Read. A flag
// that was not given leaves its side open.
func (p *period) of(symbol market.Symbol, now time.Time) (after, until market.Time, err error) {
	now = now.In(moment.Zone(symbol))
	until = store.Forever
	if p.from != "" {
		after, _, err = moment.Parse(p.from, now)
		if err != nil {
			return 0, 0, usagef("--from %.60q: %w", p.from, err)
		}
	}
	if p.to != "" {
		_, until, err = moment.Parse(p.to, now)
		if err != nil {
			return 0, 0, usagef("--to %.60q: %w", p.to, err)
		}
	}
	if until <= after {
		return 0, 0, usagef("--to %q is not after --from %q", p.to, p.from)
	}
	return after, until, nil
}

// ofEach returns the period of each symbol, once.
func (p *period) ofEach(symbols []string, tf market.Timeframe) (periods []query.Period, err error) {
	now := time.Now()
	for _, symbol := range symbols {
		one := query.Period{Timeframe: tf}
		one.Symbol, err = market.ParseSymbol(symbol)
		if err != nil {
			return nil, usagef("%.110q: %w", symbol, err)
		}
		one.After, one.Until, err = p.of(one.Symbol, now)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(periods, one) {
			periods = append(periods, one)
		}
	}
	return periods, nil
}

// firstYear is before any venue's candles.
const firstYear = 1990

// pastOf is ofEach for a command that asks a venue, and so needs a start.
func (p *period) pastOf(symbols []string, tf market.Timeframe) ([]query.Period, error) {
	periods, err := p.ofEach(symbols, tf)
	switch {
	case err != nil:
		return nil, err
	case p.from == "":
		return nil, usagef("--from is required: a date such as 2026-12-23, or yesterday")
	case periods[0].After > market.TimeOf(time.Now()):
		return nil, usagef("--from %q is in the future", p.from)
	case periods[0].After.UTC().In(moment.Zone(periods[0].Symbol)).Year() < firstYear:
		return nil, usagef("--from %q is before %d, and no venue has candles that old", p.from, firstYear)
	}
	return periods, nil
}
