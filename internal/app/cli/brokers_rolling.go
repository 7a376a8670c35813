package cli

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/internal/india/rolling"
	"github.com/tickmux/tickmux/internal/query"
	"github.com/tickmux/tickmux/internal/query/listing"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// withContracts puts a period for each of its contracts in place of a rolling symbol's,
// since brokers and the store know only those. Each symbol comes once.
func (b *brokers) withContracts(cmd *cobra.Command, asked []query.Period) (periods []query.Period, err error) {
	for _, p := range asked {
		parts := []query.Period{p}
		if rolling.Is(p.Symbol) && b.masters != nil {
			parts, err = b.contractsOf(cmd, p)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", p.Symbol, err)
			}
		}
		for _, part := range parts {
			i := slices.IndexFunc(periods, func(other query.Period) bool { return other.Symbol == part.Symbol })
			if i < 0 {
				periods = append(periods, part)
				continue
			}
			periods[i].After = min(periods[i].After, part.After)
			periods[i].Until = max(periods[i].Until, part.Until)
		}
	}
	return periods, nil
}

// contractsOf says what it leaves out. It stores today's list of futures, from which
// history and replay tell what the symbol meant.
func (b *brokers) contractsOf(cmd *cobra.Command, p query.Period) (parts []query.Period, err error) {
	dir := string(b.config.DataDir)
	catalog := listing.NewLive(b.masters, store.InstrumentsIn(dir, store.Options{Log: logger(cmd)}), dir, time.Now, logger(cmd))
	stretches, err := catalog.Stretches(cmd.Context(), p.Symbol)
	if err != nil {
		return nil, err
	}
	if p.After < stretches[0].From {
		cmd.PrintErrf("%s: it is not known which contract it meant before %s, since expired ones are no longer listed. For earlier days, name a contract such as %s\n",
			p.Symbol, instrument.Date(stretches[0].From), stretches[0].Contract)
	}
	for _, s := range stretches {
		part := query.Period{Symbol: s.Contract, Timeframe: p.Timeframe, After: max(p.After, s.From), Until: min(p.Until, s.To)}
		if part.After >= min(part.Until, market.TimeOf(time.Now())) {
			continue
		}
		_, err := b.masters.Find(cmd.Context(), s.Contract)
		_, expired := errors.AsType[*feed.Refusal](err)
		if expired {
			cmd.PrintErrf("%s: leaving out %s, which has expired\n", p.Symbol, s.Contract)
			continue
		}
		parts = append(parts, part)
	}
	if len(parts) == 0 {
		return nil, errors.New("no contract of this period is still listed, and brokers have candles only of those that are")
	}
	return parts, nil
}
